#pragma once

#include <nlohmann/json.hpp>

#include "common/http/call.h"

namespace google::protobuf {
class Message;
}

namespace millrace::rest {

using Json = nlohmann::json;

// On one line, which ends with a line feed.
std::string LineOf(const Json& json);
void ReplyJson(HttpCall& call, int status, const Json& json);
// With the field names of its .proto file.
std::string MessageJson(const google::protobuf::Message& message);

// The body, which is an object or empty. Throws HttpError.
Json ReadObject(HttpCall& call);
// Throws Error(kUser) for any other key: a misspelt one must not pass for an absent one.
void CheckKeys(const Json& object, const std::vector<std::string>& keys);
// The member, or `fallback` if it is absent or null. Throws Error(kUser) unless it is of the same kind as that.
Json Member(const Json& object, const std::string& key, const Json& fallback);

}  // namespace millrace::rest
