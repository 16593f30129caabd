#pragma once

#include <string>

#include "common/base/error.h"

namespace millrace::logical {

// Where a clause starts in the script. Line 0 is nowhere.
struct Position {
  int line = 0;
  int column = 0;
};

// A statement that cannot be planned. The message does not hold the position: the session adds it, with the text there.
class Refusal : public Error {
 public:
  Refusal(Position at, const std::string& message) : Error(Fault::kUser, message), at_(at) {}
  Position at() const { return at_; }

 private:
  Position at_;
};

template <typename... Args>
[[noreturn]] void Refuse(Position at, fmt::format_string<Args...> format, Args&&... args) {
  throw Refusal(at, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace millrace::logical
