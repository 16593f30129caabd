#include "connectors/databases/address.h"

#include <curl/curl.h>

#include <algorithm>
#include <map>
#include <memory>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/text.h"

namespace millrace::databases {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

std::string Unescape(std::string_view text) {
  if (text.empty()) return {};
  int size = 0;
  const std::unique_ptr<char, void (*)(void*)> plain(
      curl_easy_unescape(nullptr, text.data(), static_cast<int>(text.size()), &size), curl_free);
  return {plain.get(), static_cast<size_t>(size)};
}

std::string TlsMode(const std::string& value) {
  static const std::map<std::string, std::string> kModes = {
      {"disable", "disable"},     {"disabled", "disable"},        {"allow", "allow"},
      {"prefer", "prefer"},       {"preferred", "prefer"},        {"require", "require"},
      {"required", "require"},    {"trust", "require"},           {"verify-ca", "verify-ca"},
      {"verify_ca", "verify-ca"}, {"verify-full", "verify-full"}, {"verify_identity", "verify-full"}};
  const auto mode = kModes.find(AsciiLower(value));
  if (mode != kModes.end()) return mode->second;
  Fail(Fault::kUser, "sslmode must be disable, prefer, require, verify-ca or verify-full, not '{}'", Excerpt(value));
}

std::string OpenFile(const std::string& path) {
  CheckOpenToSql(path);
  return path;
}

void ParseServer(std::string_view server, Address& address) {
  if (const size_t at = server.rfind('@'); at != kNowhere) {
    const size_t colon = std::min(server.find(':'), at);
    address.user = Unescape(server.substr(0, colon));
    if (colon < at) address.password = Unescape(server.substr(colon + 1, at - colon - 1));
    server.remove_prefix(at + 1);
  }
  if (server.find(',') != kNowhere) Fail(Fault::kUser, "option 'url' may name only one server");
  if (const size_t colon = server.rfind(':'); colon != kNowhere && !server.ends_with(']')) {
    const int64_t port = ParseWholeNumber(server.substr(colon + 1)).value_or(0);
    if (port < 1 || port > UINT16_MAX) Fail(Fault::kUser, "the port in option 'url' must be from 1 to 65535");
    address.port = static_cast<int>(port);
    server = server.substr(0, colon);
  }
  if (server.starts_with('[') && server.ends_with(']')) server = server.substr(1, server.size() - 2);
  address.host = server.empty() ? "localhost" : server;
}

}  // namespace

void Address::SetProperty(std::string_view name, const std::string& value) {
  const std::string key = AsciiLower(name);
  const bool is_on = ParseFlag(value).value_or(true);
  const auto mentions = [&](std::string_view word) { return key.find(word) != kNowhere; };
  if (key == "user") {
    user = value;
  } else if (key == "password") {
    password = value;
  } else if (key == "sslmode") {
    tls_mode = TlsMode(value);
  } else if (key == "ssl" || key == "usessl" || key == "requiressl") {
    if (tls_mode == "prefer" && is_on) tls_mode = key == "ssl" ? "verify-full" : "require";
    if (tls_mode == "prefer" && key != "requiressl") tls_mode = "disable";
  } else if (key == "verifyservercertificate") {
    if (is_on) tls_mode = "verify-full";
  } else if (key == "sslrootcert" || key == "serversslcert") {
    tls_authority_file = OpenFile(value);
  } else if (key == "sslcert") {
    tls_certificate_file = OpenFile(value);
  } else if (key == "sslkey") {
    tls_key_file = OpenFile(value);
  } else if (key == "currentschema") {
    schemas = value;
  } else if (key == "servertimezone" || key == "connectiontimezone") {
    time_zone = EqualsIgnoreCase(value, "local") ? "" : value;
  } else if (key == "applicationname") {
    application = value;
  } else if (mentions("ssl") || mentions("tls") || mentions("keystore") || mentions("truststore") || key == "options" ||
             key == "sessionvariables") {
    Fail(Fault::kUser,
         "the connection property '{}' is not supported. TLS is set up with sslmode, and the PEM files sslrootcert, "
         "sslcert and sslkey",
         Excerpt(name));
  }
}

std::string Address::ToString() const {
  return product == Product::kSqlite ? database : fmt::format("{}:{}/{}", host, port, database);
}

Address ParseJdbcUrl(std::string_view url) {
  url = Trim(url);
  const size_t colon = url.find(':', 5);
  if (!url.starts_with("jdbc:") || colon == kNowhere)
    Fail(Fault::kUser, "option 'url' must look like 'jdbc:postgresql://host:5432/database'");
  const std::string product = AsciiLower(url.substr(5, colon - 5));
  const size_t query = std::min(url.find('?', colon), url.size());
  std::string_view place = url.substr(colon + 1, query - colon - 1);

  Address address;
  if (product == "sqlite") {
    if (place.empty() || place == ":memory:") Fail(Fault::kUser, "option 'url' must name an SQLite file");
    address.product = Product::kSqlite;
    address.database = place.starts_with("file:") ? LocalPath(place) : std::string(place);
    return address;
  }
  if (product != "postgresql" && product != "mysql" && product != "mariadb") {
    Fail(Fault::kUser,
         "the database '{}' is not supported: option 'url' must start with jdbc:postgresql:, jdbc:mysql:, "
         "jdbc:mariadb: or jdbc:sqlite:. Another database's changes can be read in the format 'debezium-json'",
         Excerpt(product));
  }
  address.product = product == "postgresql" ? Product::kPostgres : Product::kMysql;
  address.port = product == "postgresql" ? 5432 : 3306;
  if (!place.starts_with("//")) Fail(Fault::kUser, "option 'url' must look like 'jdbc:{}://host/database'", product);
  place.remove_prefix(2);
  const size_t slash = std::min(place.find('/'), place.size());
  ParseServer(place.substr(0, slash), address);
  if (slash < place.size()) address.database = Unescape(place.substr(slash + 1));
  for (const std::string& property : Split(url.substr(std::min(query + 1, url.size())), '&')) {
    const size_t equals = property.find('=');
    address.SetProperty(property.substr(0, equals), equals == kNowhere ? "" : Unescape(property.substr(equals + 1)));
  }
  return address;
}

}  // namespace millrace::databases
