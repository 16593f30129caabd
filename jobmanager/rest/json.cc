#include "jobmanager/rest/json.h"

#include <google/protobuf/util/json_util.h>

#include "common/base/text.h"

namespace millrace::rest {
namespace {

constexpr size_t kLargestBody = 1 << 20;
constexpr int kDeepestNesting = 16;

}  // namespace

std::string LineOf(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n'; }

void ReplyJson(HttpCall& call, int status, const Json& json) { call.Reply(status, kJsonType, LineOf(json)); }

std::string MessageJson(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.always_print_primitive_fields = options.preserve_proto_field_names = true;
  std::string json;
  Check(google::protobuf::util::MessageToJsonString(message, &json, options).ok(), "a message can be written as JSON");
  return json;
}

Json ReadObject(HttpCall& call) {
  const std::string body = call.ReadBody(kLargestBody);
  if (Trim(body).empty()) return Json::object();
  // Copying a value is recursive.
  const auto limit_depth = [](int depth, Json::parse_event_t /*event*/, const Json& /*value*/) {
    if (depth > kDeepestNesting)
      throw HttpError(400, fmt::format("the body is nested more than {} deep", kDeepestNesting));
    return true;
  };
  Json parsed = Json::parse(body, limit_depth, false);
  if (!parsed.is_object()) throw HttpError(400, "the body is not a JSON object");
  return parsed;
}

void CheckKeys(const Json& object, const std::vector<std::string>& keys) {
  for (auto member = object.begin(); member != object.end(); ++member) {
    if (std::ranges::count(keys, member.key()) > 0) continue;
    Fail(Fault::kUser, "unknown key '{}'; the keys are: {}", Excerpt(member.key()), Join(keys, ", "));
  }
}

Json Member(const Json& object, const std::string& key, const Json& fallback) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return fallback;
  if (fallback.is_number_integer()) {
    const bool fits = found->is_number_integer() && std::abs(found->get<double>()) <= std::numeric_limits<int>::max();
    if (!fits) Fail(Fault::kUser, "'{}' must be a whole number of 32 bits", Excerpt(key));
  } else if (found->type() != fallback.type()) {
    Fail(Fault::kUser, "'{}' must be a JSON {}", Excerpt(key), fallback.type_name());
  } else if (found->is_string() && found->get_ref<const std::string&>().find('\0') != std::string::npos) {
    Fail(Fault::kUser, "'{}' must not hold a NUL", Excerpt(key));
  }
  return *found;
}

}  // namespace millrace::rest
