#include "connectors/network/web_endpoint.h"

#include <absl/strings/str_replace.h>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "connectors/network/signature.h"

namespace millrace::network {
namespace {

Url UrlOf(const sdk::Options& options, const std::string& scheme) {
  const std::string text(Trim(options.String("url")));
  const std::string lower = AsciiLower(text);
  if (!lower.starts_with(scheme + "://") && !lower.starts_with(scheme + "s://"))
    Fail(Fault::kUser, "option 'url' must start with {0}:// or {0}s://", scheme);
  return Url(text);
}

}  // namespace

std::string HeaderLine(std::string_view name, std::string_view value) {
  const auto is_token = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.'; };
  const auto is_control = [](unsigned char c) { return c != '\t' && std::iscntrl(c) != 0; };
  if (name.empty() || !std::ranges::all_of(name, is_token))
    Fail(Fault::kUser, "'{}' is no header's name", Excerpt(name));
  if (std::ranges::any_of(value, is_control))
    Fail(Fault::kUser, "the header '{}' holds a line break or another control character", name);
  return fmt::format("{}: {}", name, value);
}

std::vector<sdk::Option> WebEndpoint::WithOptions(std::vector<sdk::Option> others) {
  using sdk::Option;
  others.insert(
      others.begin(),
      {Option::String("url", "The server's address.").Required(),
       Option::Secret("headers.*", "A header for each request."),
       Option::Secret("bearer-token", "Sent as 'Authorization: Bearer'."),
       Option::String("username", "For basic authentication."), Option::Secret("password", "For basic authentication."),
       Option::String("tls.ca-file", "A PEM file of the certificates to trust, in place of the system's."),
       Option::String("tls.certificate-file", "A PEM file of the client's certificate, and perhaps its key."),
       Option::String("tls.key-file", "A PEM file of that key."),
       Option::Duration("request.timeout", "The longest time for one request.").Default("30s").Range(1)});
  return others;
}

WebEndpoint::WebEndpoint(sdk::Table& table, const std::string& scheme)
    : table_(table), url_(UrlOf(table.options(), scheme)) {
  const sdk::Options& options = table.options();
  const sdk::Options headers = options.WithPrefix("headers.");
  for (const auto& [name, value] : headers.values()) headers_.push_back(HeaderLine(name, value));
  const auto authorize = [&](const std::string& value) {
    if (HasHeader("Authorization")) Fail(Fault::kUser, "its options give two sets of credentials");
    headers_.push_back(HeaderLine("Authorization", value));
  };
  if (options.Has("bearer-token")) authorize("Bearer " + options.String("bearer-token"));
  if (options.Has("username") || options.Has("password"))
    authorize("Basic " + Base64(options.String("username") + ':' + options.String("password")));
  if (!url_.login().empty()) authorize("Basic " + Base64(url_.login()));
  if (!HasHeader("User-Agent")) headers_.emplace_back("User-Agent: millrace");
  table.traits().summary = url_.shown();
}

bool WebEndpoint::HasHeader(std::string_view name) const {
  return std::ranges::any_of(
      headers_, [&](std::string_view line) { return EqualsIgnoreCase(line.substr(0, line.find(':')), name); });
}

CURL* WebEndpoint::Reset(const Url& url) {
  if (!handle_) handle_.reset(curl_easy_init());
  CURL* curl = handle_.get();
  curl_easy_reset(curl);
  error_[0] = '\0';
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, error_);
  curl_easy_setopt(curl, CURLOPT_URL, url.text().c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, static_cast<long>(table_.options().Integer("request.timeout")));
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &table_);
  const curl_xferinfo_callback is_cancelled = [](void* table, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    return static_cast<const sdk::Table*>(table)->cancelled() ? 1 : 0;
  };
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_cancelled);
  for (const auto& [name, option] : {std::pair{"tls.ca-file", CURLOPT_CAINFO},
                                     {"tls.certificate-file", CURLOPT_SSLCERT},
                                     {"tls.key-file", CURLOPT_SSLKEY}}) {
    if (!table_.options().Has(name)) continue;
    CheckOpenToSql(table_.options().String(name));
    curl_easy_setopt(curl, option, table_.options().String(name).c_str());
    if (option == CURLOPT_CAINFO) curl_easy_setopt(curl, CURLOPT_CAPATH, nullptr);
  }
  return curl;
}

std::string WebEndpoint::Explain(CURLcode code) const { return error_[0] != '\0' ? error_ : curl_easy_strerror(code); }

std::string WebEndpoint::Quote(std::string answer) const {
  constexpr size_t kLongest = 300;
  constexpr size_t kShortestSecret = 6;
  std::vector<std::string> secrets =
      Split(url_.target().substr(std::min(url_.target().find('?'), url_.target().size())), '&');
  for (std::string& parameter : secrets) parameter.erase(0, parameter.find('=') + 1);
  for (const std::string& line : headers_) secrets.push_back(line.substr(line.rfind(' ') + 1));
  answer.resize(std::min<size_t>(answer.size(), 64 << 10));
  for (const std::string& secret : secrets) {
    if (secret.size() >= kShortestSecret) absl::StrReplaceAll({{secret, "******"}}, &answer);
  }
  return Excerpt(answer, kLongest);
}

CURL* WebEndpoint::Connect() {
  handle_.reset();
  const bool has_tls = url_.scheme() == "https" || url_.scheme() == "wss";
  CURL* curl = Reset(url_.WithScheme(has_tls ? "https" : "http"));
  curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, 1L);
  curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  curl_easy_setopt(curl, CURLOPT_HTTPPROXYTUNNEL, url_.scheme() == "http" ? 0L : 1L);
  if (const CURLcode code = curl_easy_perform(curl); code != CURLE_OK)
    Fail(Fault::kExternal, "cannot connect to {}: {}", url_.shown(), Explain(code));
  return curl;
}

}  // namespace millrace::network
