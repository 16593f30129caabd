#include "connectors/http/record_cursor.h"

#include <absl/time/time.h>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/rows/keys.h"
#include "connectors/http/json_answer.h"
#include "connectors/sdk/roles.h"

namespace millrace::http {
namespace {

std::optional<long double> AsNumber(const std::string& text) {
  char* end = nullptr;
  const long double number = std::strtold(text.c_str(), &end);
  const bool is_decimal = !text.empty() && text.find_first_not_of("0123456789.-") == std::string::npos;
  return is_decimal && *end == '\0' ? std::optional(number) : std::nullopt;
}

std::optional<absl::Time> AsInstant(const std::string& text) {
  absl::Time time;
  return absl::ParseTime(absl::RFC3339_full, text, &time, nullptr) ? std::optional(time) : std::nullopt;
}

// Numbers, also in quotes, and times with an offset compare as such. Other values compare as text.
bool IsAfter(const std::string& value, const std::string& other) {
  if (const auto left = AsNumber(value), right = AsNumber(other); left && right && *left != *right)
    return *left > *right;
  if (const auto left = AsInstant(value), right = AsInstant(other); left && right) return *left > *right;
  return value > other;
}

}  // namespace

RecordCursor::RecordCursor(const sdk::Options& options)
    : field_(options.String("cursor.field")), asked_{options.String("cursor.start")}, highest_(asked_) {
  if (is_used() == options.String("cursor.parameter").empty())
    Fail(Fault::kUser, "the options 'cursor.field' and 'cursor.parameter' go together");
}

bool RecordCursor::Take(const JsonToken& record) {
  if (!is_used()) return true;
  const std::optional<std::string> value = ScalarAt(record, field_);
  if (!value) Fail(Fault::kData, "a record has no '{}', which is the 'cursor.field': {}", field_, Excerpt(record.text));
  if (IsAfter(*value, highest_.value)) highest_ = {*value};
  if (!IsAfter(highest_.value, *value)) highest_.records.insert(HashBytes(record.text));
  // A service may round the cursor down, and give earlier records again.
  return IsAfter(*value, asked_.value) ||
         (!IsAfter(asked_.value, *value) && !asked_.records.contains(HashBytes(record.text)));
}

bool RecordCursor::EndPass() {
  const bool has_moved = highest_.value != asked_.value;
  asked_ = highest_;
  return has_moved;
}

std::string RecordCursor::Save() const {
  std::vector<std::string> marks;
  for (const Mark* mark : {&asked_, &highest_}) {
    std::vector<std::string> parts = {mark->value};
    for (const uint64_t hash : mark->records) parts.push_back(std::to_string(hash));
    marks.push_back(sdk::Pack(parts));
  }
  return sdk::Pack(marks);
}

void RecordCursor::Restore(const std::string& saved) {
  const std::vector<std::string> marks = sdk::Unpack(saved);
  for (Mark* mark : {&asked_, &highest_}) {
    const std::vector<std::string> parts = sdk::Unpack(marks.at(mark == &asked_ ? 0 : 1));
    *mark = {parts.at(0)};
    for (size_t i = 1; i < parts.size(); ++i) mark->records.insert(std::stoull(parts[i]));
  }
}

}  // namespace millrace::http
