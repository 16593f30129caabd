#pragma once

#include <map>
#include <string>

namespace millrace {

// Signed requests about one bucket, with retries. Thread-safe.
class S3Client {
 public:
  using Query = std::map<std::string, std::string>;
  struct Reply {
    std::string body;
    std::string etag;
  };

  // `settings` has Flink's 's3.' keys. Without an endpoint among them, this process's AWS_ variables fill in.
  S3Client(std::string bucket, const std::map<std::string, std::string>& settings);

  // Throws Error(kExternal) unless the answer is a success. `range` is as in "0-99".
  Reply Send(const char* method, const std::string& key, const Query& query = {}, const std::string& body = "",
             const std::string& range = "") const;

 private:
  std::string bucket_;
  std::string base_url_;
  std::string region_;
  std::string access_key_;
  std::string secret_key_;
  std::string session_token_;
};

// The text of the next element of that name from `position` on, which moves past it; or npos if there is none.
std::string NextXmlText(const std::string& xml, const std::string& name, size_t& position);

}  // namespace millrace
