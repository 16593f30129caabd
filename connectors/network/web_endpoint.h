#pragma once

#include <curl/curl.h>

#include <memory>

#include "connectors/network/url.h"
#include "connectors/sdk/table.h"

namespace millrace::network {

// The server of an HTTP or WebSocket table: its address, the headers and credentials that it wants, and TLS.
class WebEndpoint {
 public:
  static std::vector<sdk::Option> WithOptions(std::vector<sdk::Option> others);

  // `scheme` is the one without TLS: "http" or "ws". Sets the table's summary.
  WebEndpoint(sdk::Table& table, const std::string& scheme);

  const Url& url() const { return url_; }
  // Such as "Authorization: Bearer ...".
  const std::vector<std::string>& headers() const { return headers_; }
  bool HasHeader(std::string_view name) const;

  // The handle, with only what all of the table's requests share. It keeps its connections.
  CURL* Reset(const Url& url);
  // Why the last transfer has failed.
  std::string Explain(CURLcode code) const;
  // The start of an answer, for a message. The engine masks secrets only as they were written, and only if whole.
  std::string Quote(std::string answer) const;
  // A new connection with TLS and nothing else, for curl_easy_send. It lasts until the next call.
  CURL* Connect();

 private:
  const sdk::Table& table_;
  const Url url_;
  std::vector<std::string> headers_;
  char error_[CURL_ERROR_SIZE] = "";
  std::unique_ptr<CURL, void (*)(CURL*)> handle_{nullptr, curl_easy_cleanup};
};

// "name: value". Throws Error(kUser) if either could break out of its line.
std::string HeaderLine(std::string_view name, std::string_view value);

// Whether the same request may succeed later.
constexpr bool IsPassing(int64_t status) { return status == 408 || status == 425 || status == 429 || status >= 500; }

}  // namespace millrace::network
