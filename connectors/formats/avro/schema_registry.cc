#include "connectors/formats/avro/schema_registry.h"

#include <httplib.h>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "common/values/json_tape.h"
#include "common/values/json_text.h"
#include "connectors/formats/format.h"

namespace millrace::formats {
namespace {

constexpr time_t kTimeoutSeconds = 10;

std::string PercentEncode(std::string_view text) {
  std::string encoded;
  for (const uint8_t byte : text) {
    const bool is_plain = std::isalnum(byte) != 0 || byte == '-' || byte == '_' || byte == '.';
    encoded += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

std::optional<std::string> MemberOf(const std::string& json, std::string_view key) {
  const Chunk padded = CopyToChunk(json);
  JsonTape tape;
  const JsonToken* value = tape.Parse(padded.bytes).status == JsonParse::Status::kOk ? tape.root().Find(key) : nullptr;
  std::string scratch;
  return value != nullptr ? std::optional<std::string>(value->Unescaped(scratch)) : std::nullopt;
}

}  // namespace

std::vector<sdk::Option> SchemaRegistry::Options() {
  using sdk::Option;
  return {
      Option::String("url", "The Schema Registry.").Required().Alias("schema-registry.url"),
      Option::Enum("basic-auth.credentials-source", {"USER_INFO", "URL"}, "It has no effect: either is used if given."),
      Option::Secret("basic-auth.user-info", "user:password."),
      Option::Enum("bearer-auth.credentials-source", {"STATIC_TOKEN"}, "It has no effect."),
      Option::Secret("bearer-auth.token", "A token for the registry."),
      Option::String("ssl.truststore.location", "A PEM file of the certificates to trust."),
      Option::String("ssl.keystore.location", "A PEM file of the client's certificate and key."),
  };
}

SchemaRegistry::SchemaRegistry(const sdk::Options& options, const std::string& option_prefix)
    : options_(options), user_info_(options.String("basic-auth.user-info")) {
  const std::string url = options.String("url");
  if (!url.starts_with("http://") && !url.starts_with("https://")) {
    Fail(Fault::kUser, "'{}url' must start with http:// or https://", option_prefix);
  }
  const size_t host = url.find("//") + 2;
  const size_t at = url.rfind('@');
  const size_t after_user = at == std::string::npos ? host : at + 1;
  const size_t path = std::min(url.find('/', after_user), url.size());
  if (after_user > host) user_info_ = httplib::detail::decode_url(url.substr(host, at - host), false);
  origin_ = url.substr(0, host) + url.substr(after_user, path - after_user);
  base_path_ = url.substr(path, url.size() - path - (url.ends_with('/') ? 1 : 0));
  if (options.String("bearer-auth.token").find_first_of("\r\n") != std::string::npos) {
    Fail(Fault::kUser, "'{}bearer-auth.token' holds a line break", option_prefix);
  }
  for (const char* store : {"ssl.truststore.location", "ssl.keystore.location"}) {
    if (!options.Has(store)) continue;
    CheckOpenToSql(options.String(store));
    if (ReadFile(options.String(store)).find("-----BEGIN ") != std::string::npos) continue;
    Fail(Fault::kUser, "'{}{}' must be a PEM file. Java's key stores are not read.", option_prefix, store);
  }
}

std::optional<std::string> SchemaRegistry::Ask(const std::string& path, const std::string& body,
                                               std::string_view member) const {
  const std::string key_store = options_.String("ssl.keystore.location");
  httplib::Client client(origin_, key_store, key_store);
  if (!client.is_valid()) Fail(Fault::kUser, "the Schema Registry's address {} or its key store is not valid", origin_);
  client.set_connection_timeout(kTimeoutSeconds);
  client.set_read_timeout(kTimeoutSeconds);
  client.set_url_encode(false);
  if (options_.Has("ssl.truststore.location")) client.set_ca_cert_path(options_.String("ssl.truststore.location"));
  if (options_.Has("bearer-auth.token")) client.set_bearer_token_auth(options_.String("bearer-auth.token"));
  if (const size_t colon = user_info_.find(':'); colon != std::string::npos) {
    client.set_basic_auth(user_info_.substr(0, colon), user_info_.substr(colon + 1));
  }
  const httplib::Result answer = body.empty()
                                     ? client.Get(base_path_ + path)
                                     : client.Post(base_path_ + path, body, "application/vnd.schemaregistry.v1+json");
  if (!answer)
    Fail(Fault::kExternal, "the Schema Registry at {} does not answer: {}", origin_,
         httplib::to_string(answer.error()));
  const int status = answer->status;
  // A proxy's or a wrong path's 404 says nothing about the schema.
  if (status == 404 && body.empty() && MemberOf(answer->body, "error_code") == "40403") return std::nullopt;
  std::optional<std::string> value = MemberOf(answer->body, member);
  if (status == 200 && value) return value;
  Fail(status >= 500 || status == 408 || status == 429 ? Fault::kExternal : Fault::kUser,
       "the Schema Registry at {} answers {} to {}: {}", origin_, status, path,
       Excerpt(MemberOf(answer->body, "message").value_or("no reason given"), 400));
}

std::optional<std::string> SchemaRegistry::Fetch(uint32_t id) const {
  return Ask(fmt::format("/schemas/ids/{}", id), "", "schema");
}

uint32_t SchemaRegistry::Register(const std::string& subject, const std::string& schema) const {
  std::string body = R"({"schema":)";
  AppendJsonString(schema, body);
  const std::optional<int64_t> id =
      ParseWholeNumber(*Ask(fmt::format("/subjects/{}/versions", PercentEncode(subject)), body + '}', "id"));
  if (!id) Fail(Fault::kUser, "the Schema Registry at {} gives an id that is no number", origin_);
  return static_cast<uint32_t>(*id);
}

}  // namespace millrace::formats
