#include "connectors/webhook/gate.h"

#include <utility>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/secrets.h"
#include "common/base/text.h"
#include "common/values/json_tape.h"
#include "common/values/utf8.h"

namespace millrace::webhook {
namespace {

bool IsLoopback(const std::string& host) {
  return host == "localhost" || host == "::1" ||
         (host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string::npos);
}

bool HoldsJsonRecords(std::string& body) {
  body.reserve(body.size() + JsonTape::kPadding);
  JsonTape tape;
  std::string_view rest = body;
  if (rest.starts_with("\xEF\xBB\xBF")) rest.remove_prefix(3);
  for (rest = Trim(rest); !rest.empty();) {
    const JsonParse parse = tape.Parse(rest);
    if (parse.status != JsonParse::Status::kOk || tape.root().kind < JsonKind::kArray) return false;
    for (const JsonToken* element = tape.root().first();
         tape.root().kind == JsonKind::kArray && element != tape.root().next(); element = element->next()) {
      if (element->kind != JsonKind::kObject) return false;
    }
    rest.remove_prefix(parse.stop - rest.data());
  }
  return IsValidUtf8(body);
}

}  // namespace

Gate::Gate(const sdk::Options& options)
    : path_(options.String("path")),
      token_(options.String("bearer-token")),
      signature_(options),
      largest_body_(options.Integer("max-body-size")),
      expects_json_(AsciiLower(Trim(options.String("format"))).ends_with("json") &&
                    EqualsIgnoreCase(options.String("charset"), "UTF-8")) {
  if (!path_.starts_with('/')) Fail(Fault::kUser, "option 'path' must start with '/'");
  if (options.Has("bearer-token") && token_.empty()) Fail(Fault::kUser, "option 'bearer-token' is empty");
  if (!IsLoopback(options.String("host")) && token_.empty() && !signature_.is_used() &&
      !options.Boolean("allow-anyone")) {
    Fail(Fault::kUser,
         "anybody who reaches {} could send rows. Set 'hmac.secret' or 'bearer-token', or else 'allow-anyone' = 'true'",
         Excerpt(options.String("host")));
  }
}

std::optional<Refusal> Gate::CheckHead(std::string_view method, std::string_view path, const Headers& headers) const {
  if (path != path_) return Refusal{404, "there is no such path"};
  if (method != "POST" && method != "PUT") return Refusal{405, "the method must be POST or PUT"};
  const std::string_view credentials = headers("Authorization");
  constexpr std::string_view kScheme = "Bearer ";
  if (!token_.empty() && !(EqualsIgnoreCase(credentials.substr(0, kScheme.size()), kScheme) &&
                           SameSecret(credentials.substr(kScheme.size()), token_))) {
    return Refusal{401, "the bearer token is missing or wrong"};
  }
  // Only browsers send it, and without this any page could post to a port on its visitor's machine.
  if (token_.empty() && !signature_.is_used() && !headers("Origin").empty())
    return Refusal{403, "a web page needs credentials to send rows"};
  if (!headers("Content-Encoding").empty() && !EqualsIgnoreCase(headers("Content-Encoding"), "identity"))
    return Refusal{415, "the body must not be compressed"};
  if (std::cmp_greater(ParseWholeNumber(headers("Content-Length")).value_or(0), largest_body_)) return kTooLarge;
  return std::nullopt;
}

std::optional<Refusal> Gate::CheckBody(std::string& body, const Headers& headers) const {
  constexpr int64_t kToleranceSeconds = 300;
  if (signature_.is_used()) {
    const std::string_view time = signature_.time_header().empty() ? "" : headers(signature_.time_header());
    if (!SameSecret(headers(signature_.header()), signature_.Of(body, time)))
      return Refusal{401, "the signature is missing or wrong"};
    const int64_t signed_at = ParseWholeNumber(time).value_or(0);
    const int64_t now = WallMillis() / 1000;
    if (!signature_.time_header().empty() &&
        (signed_at < now - kToleranceSeconds || signed_at > now + kToleranceSeconds))
      return Refusal{401, "the signature's time is more than 5 minutes off"};
  }
  // Once it is in the journal it could only fail the job, and its sender would not know.
  if (expects_json_ && !HoldsJsonRecords(body))
    return Refusal{400, "the body must be JSON objects, or an array of them"};
  return std::nullopt;
}

bool Gate::IsCredential(std::string_view header) const {
  return EqualsIgnoreCase(header, "Authorization") || EqualsIgnoreCase(header, "Proxy-Authorization") ||
         EqualsIgnoreCase(header, "Cookie") || EqualsIgnoreCase(header, signature_.header());
}

}  // namespace millrace::webhook
