#pragma once

#include "connectors/network/signature.h"
#include "connectors/network/web_endpoint.h"

namespace millrace::http {

struct Request {
  std::string method = "GET";
  network::Url url;
  std::string_view body;
  std::vector<std::string> default_headers;  // "Name: value", unless the table has a header of that name.
  bool may_be_absent = false;                // Whether 404 is an answer.
};

struct Response {
  long status = 0;
  std::string body;
  std::string links;  // Its Link headers, joined by commas.
};

// Asks a table's server, signed and at the table's rate, until it gets a success. For one thread.
class HttpClient {
 public:
  static std::vector<sdk::Option> WithOptions(std::vector<sdk::Option> others);

  // The rate is shared among this many clients of each subtask.
  explicit HttpClient(sdk::Table& table, int clients = 1);

  const network::Url& url() const { return endpoint_.url(); }
  // Throws unless the server can be reached. It sends no request.
  void Verify() { endpoint_.Connect(); }
  // Throws Error(kUser) if the server refuses, and Error(kExternal) after 'retry.timeout' or a cancel.
  Response Send(const Request& request);

 private:
  struct Attempt {
    Response response;
    std::string failure;  // Empty if there is a response.
    std::string location;
    curl_off_t retry_after_seconds = 0;
  };

  Attempt Try(const Request& request);
  std::vector<std::string> HeadersOf(const Request& request) const;
  void Pause(std::chrono::nanoseconds time) const;

  const sdk::Table& table_;
  network::WebEndpoint endpoint_;
  const network::Signature signature_;
  std::chrono::nanoseconds gap_{0};
  std::chrono::steady_clock::time_point next_turn_;
};

}  // namespace millrace::http
