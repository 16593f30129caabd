#pragma once

#include <string>
#include <string_view>

namespace millrace::network {

// An absolute URL, as libcurl reads it.
class Url {
 public:
  // Throws Error(kUser) if it is malformed. The message does not repeat it.
  explicit Url(const std::string& text);

  // `reference` may be relative to this. A user and password carry over within an origin.
  Url Resolve(const std::string& reference) const;
  // In place of any parameter of that name.
  Url With(std::string_view parameter, std::string_view value) const;
  Url WithScheme(const std::string& scheme) const;

  const std::string& text() const { return text_; }
  std::string scheme() const;
  // "host", or "host:port" if the URL names a port.
  std::string authority() const;
  // "scheme://host:port", in lower case.
  std::string origin() const;
  // The path and the query.
  std::string target() const;
  // "user:password", or "".
  std::string login() const;
  // For messages: without the parts that tend to hold secrets.
  std::string shown() const;

 private:
  std::string text_;
};

std::string PercentEncode(std::string_view text);

}  // namespace millrace::network
