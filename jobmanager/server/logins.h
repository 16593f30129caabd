#pragma once

#include <mutex>
#include <string>

namespace millrace {

// Who may call the REST API: a holder of the token, or of a pass. A browser keeps a pass in place of the token, and
// sends it in a header. There is no cookie, so no other site or port gets the use of it. Thread-safe.
class Logins {
 public:
  explicit Logins(std::string token) : token_(std::move(token)) {}

  // For a login link, which ends up in logs: it works once, and not for long. It replaces the one before.
  std::string NewCode(int64_t now_ms);
  // A pass for the token or the code; else "". A pass outlives the JobManager, but not its token.
  std::string LogIn(const std::string& secret, int64_t now_ms);
  // Whether the value of an Authorization header carries the token or a pass.
  bool Admits(const std::string& header, int64_t now_ms) const;

 private:
  std::string PassUntil(int64_t until_ms) const;

  const std::string token_;
  std::mutex mutex_;
  std::string code_;
  int64_t code_until_ms_ = 0;
};

}  // namespace millrace
