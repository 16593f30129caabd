#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string_view>
#include <utility>

#include "common/base/error.h"

namespace millrace {

// Throws Error(kExternal): "cannot <action> <what>", and the system's reason.
[[noreturn]] inline void FailSystemCall(std::string_view action, std::string_view what, int code = errno) {
  Fail(Fault::kExternal, "cannot {} {}: {}", action, what, std::strerror(code));
}

// Owns a file descriptor, or none if it is negative.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

  // `name` is for the message of a failure.
  void WriteAll(std::string_view bytes, std::string_view name) const {
    while (!bytes.empty()) {
      const ssize_t size = write(number_, bytes.data(), bytes.size());
      if (size < 0 && errno != EINTR) FailSystemCall("write", name);
      if (size > 0) bytes.remove_prefix(size);
    }
  }

 private:
  int number_;
};

}  // namespace millrace
