#include "tests/sql/slt_file.h"

#include <absl/strings/str_replace.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <cmath>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/text.h"

namespace millrace::testing {
namespace {

TextRow ParseRow(const std::string& json) {
  google::protobuf::ListValue list;
  if (!google::protobuf::util::JsonStringToMessage(json, &list).ok())
    throw std::logic_error("not a JSON array: " + json);
  TextRow row;
  for (const auto& value : list.values())
    row.push_back(value.has_null_value() ? std::nullopt : std::optional(value.string_value()));
  return row;
}

std::string Show(const TextRow& row) {
  std::vector<std::string> values;
  for (const auto& value : row) values.push_back(value ? '"' + *value + '"' : "null");
  return '[' + Join(values, ", ") + ']';
}

// Without nullability and strings' lengths.
Type Plain(const Type& type) {
  if (type.IsText()) return Type::String();
  if (type.IsBinary()) return Type::Bytes();
  if (type.id() == TypeId::kArray) return Type::Array(Plain(type.element()));
  if (type.id() == TypeId::kMap) return Type::Map(Plain(type.key()), Plain(type.value()));
  if (type.id() == TypeId::kMultiset) return Type::Multiset(Plain(type.key()));
  if (type.id() != TypeId::kRow) return type.WithNullable(true);
  Schema fields = type.fields();
  for (Field& field : fields) field.type = Plain(field.type);
  return Type::Row(fields);
}

bool SameValue(const Type& type, const std::optional<std::string>& got, const std::optional<std::string>& wanted) {
  if (got == wanted || !got || !wanted || !type.IsFloating()) return got == wanted;
  const double a = std::strtod(got->c_str(), nullptr);
  const double b = std::strtod(wanted->c_str(), nullptr);
  const double tolerance = type.id() == TypeId::kFloat ? 1e-5 : 1e-9;
  return std::isfinite(a - b) && std::abs(a - b) <= std::max(tolerance * std::max(std::abs(a), std::abs(b)), 1e-12);
}

std::string Difference(const SltRecord& record, const QueryResult& result) {
  if (record.expected.empty()) return "has no recorded result";
  TextRow columns;
  for (const Field& column : result.columns) {
    columns.push_back(column.name + ' ' + absl::StrReplaceAll(Plain(column.type).ToString(), {{"`", ""}}));
  }
  if (columns != ParseRow(record.expected[0])) return "columns " + Show(columns) + ", expected " + record.expected[0];
  if (record.Has("append") && !result.append_only()) return "retracts rows, but the query is insert-only";

  const bool ordered = record.Has("ordered");
  std::vector<TextRow> rows = result.Table();
  if (ordered) {
    rows.clear();
    for (const auto& change : result.changes) rows.push_back(change.second);
  }
  for (size_t line = 1; line < record.expected.size(); ++line) {
    const TextRow wanted = ParseRow(record.expected[line]);
    const auto match = std::ranges::find_if(rows, [&](const TextRow& row) {
      for (size_t index = 0; index < row.size(); ++index) {
        if (!SameValue(result.columns[index].type, row[index], wanted.at(index))) return false;
      }
      return true;
    });
    if (match == rows.end() || (ordered && match != rows.begin())) {
      return "expected row " + Show(wanted) +
             (rows.empty() ? "; none is left" : "; the first unmatched is " + Show(rows[0]));
    }
    rows.erase(match);
  }
  return rows.empty() ? "" : std::to_string(rows.size()) + " extra rows, such as " + Show(rows[0]);
}

void WriteFileRecord(const SltRecord& record, const std::string& folder) {
  std::string content;
  for (const std::string& line : record.body) content += line.substr(1) + (record.Has("crlf") ? "\r\n" : "\n");
  WriteFile(folder + '/' + record.header.at(1), content);
}

}  // namespace

bool SltRecord::Has(const std::string& word) const {
  return std::find(header.begin() + 1, header.end(), word) != header.end();
}

std::vector<SltRecord> ReadSltFile(const std::string& path) {
  std::vector<SltRecord> records(1);
  bool below_rule = false;
  int number = 0;
  for (const std::string& line : Split(ReadFile(path) + '\n', '\n')) {
    SltRecord& record = records.back();
    ++number;
    if (line.empty()) {
      below_rule = false;
      record.header.empty() ? record = {} : records.emplace_back();
    } else if (record.header.empty() && line.starts_with('#')) {
      record.comments += line + '\n';
    } else if (record.header.empty()) {
      record.line = number;
      record.header = Split(Trim(line), ' ');
    } else if (line == "----" && !below_rule) {
      below_rule = true;
    } else {
      (below_rule ? record.expected : record.body).push_back(line);
    }
  }
  records.pop_back();
  return records;
}

std::string CheckCase(const std::vector<SltRecord>& records, size_t index, Disturbance disturbance) {
  const TemporaryFolder folder;
  const auto sql = [&](const SltRecord& record) {
    return absl::StrReplaceAll(Join(record.body, "\n"), {{"${DIR}", folder.path()}});
  };
  std::map<std::string, std::string> settings;
  for (const SltRecord& record : records) {
    if (record.header[0] == "mode") settings["execution.runtime-mode"] = record.header.at(1);
    if (record.header[0] == "file") WriteFileRecord(record, folder.path());
  }
  try {
    SqlSession session(settings, disturbance);
    for (size_t above = 0; above < index; ++above) {
      if (records[above].header[0] == "statement" && records[above].Has("ok")) session.Run(sql(records[above]));
    }
    const SltRecord& record = records[index];
    if (record.header[0] == "query") return Difference(record, session.Run(sql(record)));
    const std::string message = session.ErrorOf(sql(record));
    if (message.empty()) return "succeeded, but must fail";
    for (const std::string& comment : Split(record.comments, '\n')) {
      constexpr std::string_view kSays = "# says: ";
      if (comment.starts_with(kSays) && message.find(comment.substr(kSays.size())) == std::string::npos) {
        return "the message lacks '" + comment.substr(kSays.size()) + "': " + message;
      }
    }
    return "";
  } catch (const std::exception& error) {
    return error.what();
  }
}

}  // namespace millrace::testing
