#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "common/base/error.h"

namespace millrace {

// A refusal with its own status code.
class HttpError : public Error {
 public:
  HttpError(int status, const std::string& message) : Error(Fault::kUser, message), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

// One request, whose body is still unread, and the means to answer it. For one thread.
class HttpCall {
 public:
  virtual ~HttpCall() = default;

  std::string method;  // "GET" for a HEAD too.
  std::string path;    // As it was sent, without the query.
  // Decoded: those of the query, and those that the route names in its path.
  std::map<std::string, std::string> parameters;
  bool is_encrypted = false;
  bool is_from_loopback = false;

  // "" if there is none.
  virtual std::string Header(const char* name) const = 0;
  // Throws HttpError if it has more than `limit` bytes.
  virtual std::string ReadBody(size_t limit) = 0;

  // Before the answer.
  virtual void AddHeader(std::string_view name, std::string_view value) = 0;
  virtual void Reply(int status, std::string_view content_type, std::string_view body) = 0;
  // In place of Reply: sends the next piece of a 200, which ends when the handler returns. Waits for a slow reader.
  virtual void Stream(std::string_view content_type, std::string_view piece) = 0;
  // Whether the client has hung up.
  virtual bool IsAbandoned() const = 0;
};

// It answers, or throws an Error, which becomes the answer {"errors":[message]}.
using HttpHandler = std::function<void(HttpCall&)>;

inline constexpr std::string_view kJsonType = "application/json; charset=utf-8";

std::string ErrorsJson(std::string_view message);
// Resolves each %XX. Throws HttpError unless the result is UTF-8.
std::string PercentDecoded(std::string_view text);

}  // namespace millrace
