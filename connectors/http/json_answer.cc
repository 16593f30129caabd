#include "connectors/http/json_answer.h"

#include "common/base/error.h"
#include "common/base/text.h"

namespace millrace::http {
namespace {

// A key may itself hold dots, as "@odata.nextLink" does.
const JsonToken* Follow(const JsonToken& from, std::string_view path) {
  if (path.empty() || from.kind == JsonKind::kNull) return &from;
  if (const JsonToken* whole = from.Find(path)) return whole;
  const size_t dot = path.find('.');
  const JsonToken* inner = dot == std::string_view::npos ? nullptr : from.Find(path.substr(0, dot));
  return inner == nullptr ? nullptr : Follow(*inner, path.substr(dot + 1));
}

}  // namespace

std::optional<std::string> ScalarAt(const JsonToken& object, const std::string& path) {
  const JsonToken* value = Follow(object, path);
  if (value == nullptr || value->kind == JsonKind::kNull) return std::nullopt;
  if (value->kind >= JsonKind::kArray) Fail(Fault::kData, "'{}' in the answer is no string or number", path);
  std::string scratch;
  return std::string(value->Unescaped(scratch));
}

JsonAnswer::JsonAnswer(std::string body, const std::string& origin) : origin_(origin), text_(std::move(body)) {
  if (text_.starts_with("\xEF\xBB\xBF")) text_.erase(0, 3);
  if (text_.empty()) text_ = "null";
  text_ += '\n';
  const size_t size = text_.size();
  text_.resize(size + JsonTape::kPadding);
  const std::string_view text(text_.data(), size);
  const JsonParse parse = tape_.Parse(text);
  if (parse.status != JsonParse::Status::kOk || !Trim(text.substr(parse.stop - text.data())).empty())
    Fail(Fault::kExternal, "the answer of {} is not one JSON value: {}", origin_, Excerpt(text));
}

std::vector<const JsonToken*> JsonAnswer::Records(const std::string& path) const {
  const JsonToken* found = Follow(tape_.root(), path);
  if (found != nullptr && found->kind == JsonKind::kNull) return {};
  if (found == nullptr || found->kind < JsonKind::kArray) {
    Fail(Fault::kData, "the answer of {} has no array or object at the 'records-path', '{}': {}", origin_, path,
         Excerpt(tape_.root().text));
  }
  if (found->kind == JsonKind::kObject) return {found};
  std::vector<const JsonToken*> records;
  for (const JsonToken* record = found->first(); record != found->next(); record = record->next())
    records.push_back(record);
  return records;
}

std::optional<std::string> JsonAnswer::Scalar(const std::string& path) const { return ScalarAt(tape_.root(), path); }

}  // namespace millrace::http
