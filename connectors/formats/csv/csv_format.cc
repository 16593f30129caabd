#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "common/base/text.h"
#include "common/types/field_index.h"
#include "connectors/formats/built_in.h"
#include "connectors/formats/csv/csv_encoder.h"
#include "connectors/formats/csv/field_reader.h"
#include "connectors/formats/csv/header.h"
#include "connectors/formats/records/record_decoder.h"
#include "connectors/formats/text/charset.h"

namespace millrace::formats {
namespace {

bool IsBare(const CsvField& field) {
  return !field.is_quoted && field.text.find_first_not_of(" \t") == std::string_view::npos;
}

class CsvDecoder final : public RecordDecoder {
 public:
  CsvDecoder(const DecoderSpec& spec, const sdk::Options& options)
      : RecordDecoder(spec, options),
        columns_(spec.columns),
        given_dialect_(spec.table, spec.option_prefix, spec.columns, options),
        dialect_(given_dialect_),
        column_readers_(columns_.size()) {
    const ValueSyntax syntax(spec, options);
    const FieldIndex positions(columns_);
    for (size_t i = 0; i < spec.projection.size(); ++i) {
      const int position = positions.Find(spec.projection[i].name);
      column_readers_.at(position).emplace(columns_[position].type, slots().root().children()[i], dialect_, syntax);
    }
  }

  std::vector<Cut> CutFile(const FileBytes& file, std::span<const int64_t> near) override {
    constexpr size_t kLargestStart = 256 << 10;
    const std::string head = ReadWindow(file, 0, kLargestStart);
    const size_t mark = head.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
    const std::optional<CsvStart> start = ReadCsvStart(
        std::string_view(head).substr(mark), std::ssize(head) == file.size, given_dialect_, columns_, nullptr);
    if (!start) return {};
    Adopt(start->layout);
    return FindCuts(file, near, static_cast<int64_t>(mark + start->size),
                    CsvDialect::kMaxMultilineField + kLargestStart,
                    [&](std::string_view window, bool at_end) { return dialect_.FindRecordStart(window, at_end); });
  }

 private:
  std::string Learnt() const override { return layout_ ? layout_->ToString() : std::string(); }
  void Recall(std::string_view learnt) override {
    layout_.reset();
    may_be_header_ = false;
    if (!learnt.empty()) Adopt(CsvLayout::Parse(learnt));
  }

  void Adopt(const CsvLayout& layout) {
    layout_ = layout;
    dialect_.delimiter = layout.delimiter;
    dialect_.skips_spaces = layout.skips_spaces;
    field_readers_.clear();
    for (const int column : layout.columns) {
      field_readers_.push_back(column >= 0 && column_readers_.at(column) ? &*column_readers_[column] : nullptr);
    }
  }

  bool ExpectsLines() const override { return layout_ && dialect_.delimiter.size() == 1 && !field_readers_.empty(); }
  void MatchLines(const LineBlock& block, size_t first_slot, LineFlags& matched) override {
    may_be_header_ = false;
    MatchCsvLines(dialect_, field_readers_, block, first_slot, matched);
  }

  void DecodeWholeMessage(std::string_view message) override {
    if (!layout_) Adopt(CsvLayout::Plain(given_dialect_, columns_.size()));
    while (!message.empty()) message.remove_prefix(DecodeRecord(message, true));
  }

  size_t DecodeRecord(std::string_view text, bool at_end) override {
    if (!layout_) {
      const std::optional<CsvStart> start = ReadCsvStart(text, at_end, given_dialect_, columns_, &bad_records());
      if (!start) return 0;
      Adopt(start->layout);
      if (start->size > 0) return start->size;
      may_be_header_ = given_dialect_.header == CsvDialect::Header::kDetected;
    }
    const CsvSplit split = dialect_.Split(text, at_end, fields_);
    const std::string_view record = text.substr(0, split.size);
    if (split.size == 0 || IsBlank() || !bad_records().CheckUtf8(record)) return split.size;
    if (split.fault != nullptr) {
      bad_records().Report(split.at, record,
                           fmt::format("malformed CSV: {}. If quotes are ordinary characters, set {} = 'true'.",
                                       split.fault, bad_records().OptionName("disable-quote-character")));
    } else {
      ReadFields(record);
    }
    may_be_header_ = false;
    return split.size;
  }

  // Below a header, a line of bare delimiters is a spreadsheet's empty row. Without one it is a row of NULLs, and the
  // blank line of a table with one string column is a row too, as Flink writes both.
  bool IsBlank() const {
    if (layout_->has_header) return std::ranges::all_of(fields_, IsBare);
    const bool is_row = columns_.size() == 1 && columns_[0].type.layout() == Layout::kString;
    return fields_.empty() || (fields_.size() == 1 && IsBare(fields_[0]) && !is_row);
  }

  void ReadFields(std::string_view record) {
    const size_t expected = field_readers_.size();
    while (fields_.size() > expected && (layout_->has_header || fields_.size() == expected + 1) &&
           Trim(fields_.back().text).empty()) {
      fields_.pop_back();
    }
    if (fields_.size() > expected) return bad_records().Report(record.data(), record, ExplainCount(record));
    ValueFaults faults = bad_records().NewFaults();
    const size_t slot = slots().Claim();
    bool goes_on = fields_.size() == expected || faults.Add(record.data(), [&] { return ExplainCount(record); });
    for (size_t i = 0; goes_on && i < fields_.size(); ++i) {
      goes_on = field_readers_[i] == nullptr || field_readers_[i]->Read(fields_[i], slot, faults);
    }
    if (!goes_on && may_be_header_) {
      faults.reason += fmt::format(" If the line is a header with other names than the columns', set {} = 'true'.",
                                   bad_records().OptionName("header"));
    }
    if (bad_records().Settle(faults, record)) slots().Keep(slot);
  }

  std::string ExplainCount(std::string_view record) const {
    std::string reason =
        fmt::format("the record has {} field{}, but the {} has {}.", fields_.size(), fields_.size() == 1 ? "" : "s",
                    layout_->has_header ? "header" : "table", field_readers_.size());
    for (const char other : {';', '\t', '|', ','}) {
      const size_t fields = std::ranges::count(record, other) + 1;
      if (other == dialect_.delimiter[0] || fields != field_readers_.size() || fields == 1) continue;
      return fmt::format("{} If they are separated otherwise, set {} = '{}'.", reason,
                         bad_records().OptionName("field-delimiter"), other == '\t' ? "\\t" : std::string(1, other));
    }
    if (fields_.size() > field_readers_.size()) return reason + " A value that holds the delimiter must be in quotes.";
    const int column = layout_->columns[fields_.size()];
    return column < 0 ? reason : fmt::format("{} It ends before column `{}`.", reason, columns_[column].name);
  }

  Schema columns_;
  CsvDialect given_dialect_;
  // As the header has changed it.
  CsvDialect dialect_;
  std::vector<std::optional<CsvFieldReader>> column_readers_;
  // Nothing until the start of the stream has been read.
  std::optional<CsvLayout> layout_;
  std::vector<CsvFieldReader*> field_readers_;
  std::vector<CsvField> fields_;
  bool may_be_header_ = false;
};

}  // namespace

Format CsvFormat() {
  return WithCharset({.name = "csv",
                      .description = "One line of delimited values for each row.",
                      .options = CsvDialect::Options(),
                      .make_decoder = MakeDecoder<CsvDecoder>,
                      .make_encoder = MakeCsvEncoder});
}

}  // namespace millrace::formats
