#include "connectors/formats/csv/field_reader.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/values/digits.h"

namespace millrace::formats {

CsvFieldReader::CsvFieldReader(const Type& declared, SlotColumn& column, const CsvDialect& dialect,
                               const ValueSyntax& syntax)
    : column_(&column), dialect_(&dialect), null_literal_option_(syntax.option_prefix + "null-literal") {
  if (declared.id() != TypeId::kRow) {
    parsers_.emplace_back(std::in_place, declared.IsNested() ? column.children()[0] : column, syntax);
    return;
  }
  for (const Field& field : declared.fields()) {
    const int index = FindField(column.type().fields(), field.name);
    parsers_.emplace_back();
    if (index >= 0) parsers_.back().emplace(column.children()[index], syntax);
  }
}

bool CsvFieldReader::Read(const CsvField& field, size_t slot, ValueFaults& faults) {
  const std::string_view text = dialect_->Unescape(field, scratch_);
  if (dialect_->null_literal && (text == *dialect_->null_literal || field.text == *dialect_->null_literal)) return true;
  if (column_->type().IsNested()) return ReadParts(text, field, slot, faults);
  return ReadValue(*parsers_[0], text, field, slot, faults);
}

bool CsvFieldReader::ReadValue(ValueParser& parser, std::string_view text, const CsvField& field, size_t slot,
                               ValueFaults& faults) const {
  if (parser.Parse(text, !field.has_escapes, slot) || Trim(text) == dialect_->null_literal) return true;
  return faults.Add(field.text.data(), [&] {
    if (std::ranges::any_of(text, IsDigit)) return parser.Explain(text);
    return fmt::format("{} If it stands for NULL, set '{}'.", parser.Explain(text), null_literal_option_);
  });
}

bool CsvFieldReader::ReadParts(std::string_view text, const CsvField& field, size_t slot, ValueFaults& faults) {
  parts_.clear();
  for (size_t begin = 0; !text.empty() && begin <= text.size();) {
    const size_t end = std::min(text.find(dialect_->element_delimiter, begin), text.size());
    parts_.push_back(text.substr(begin, end - begin));
    begin = end + dialect_->element_delimiter.size();
  }
  const bool is_array = column_->type().id() == TypeId::kArray;
  if (is_array) {
    slot = column_->SetList(slot, parts_.size());
  } else if (!parts_.empty()) {
    const auto describe = [&] {
      return fmt::format("column `{}`: '{}' has {} parts, but the ROW has {} fields", column_->name(), Excerpt(text),
                         parts_.size(), parsers_.size());
    };
    if (parts_.size() != parsers_.size() && !faults.Add(field.text.data(), describe)) return false;
    parts_.resize(std::min(parts_.size(), parsers_.size()));
    column_->nulls()[slot] = 0;
  }
  for (size_t i = 0; i < parts_.size(); ++i) {
    std::optional<ValueParser>& parser = parsers_[is_array ? 0 : i];
    if (!parser || parts_[i] == dialect_->null_literal) continue;
    if (!ReadValue(*parser, parts_[i], field, is_array ? slot + i : slot, faults)) return false;
  }
  return true;
}

}  // namespace millrace::formats
