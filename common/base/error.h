#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>

namespace millrace {

// Whose fault an error is, which decides whether trying again can help.
enum class Fault {
  kUser,      // A statement, option or setting is wrong.
  kData,      // A record is malformed, or an expression fails on it. It would fail again.
  kExternal,  // A disk, network or outside system failed. The job restarts.
  kBug,       // Millrace broke its own rules.
};

// The one way in which anything reports a failure. The message is for the user: it names the cause, and the fix.
class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message) : std::runtime_error(message), fault_(fault) {}
  Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

[[noreturn]] void Throw(Fault fault, fmt::string_view format, fmt::format_args args);

template <typename... Args>
[[noreturn]] void Fail(Fault fault, fmt::format_string<Args...> format, Args&&... args) {
  Throw(fault, format, fmt::make_format_args(args...));
}

// Throws kBug unless `holds`.
inline void Check(bool holds, const char* rule) {
  if (!holds) [[unlikely]] {
    Fail(Fault::kBug, "internal error: {}", rule);
  }
}

// The exception being handled, as an Error. Call only inside a catch block.
Error CurrentError();

}  // namespace millrace
