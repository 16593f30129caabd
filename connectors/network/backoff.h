#pragma once

#include <algorithm>
#include <chrono>
#include <random>

namespace millrace::network {

// Pauses that double from 100 ms to 10 s. Each is cut by up to half, so that many clients do not return at once.
class Backoff {
 public:
  std::chrono::milliseconds Next() {
    const int64_t longest = std::min<int64_t>(int64_t{100} << std::min(failures_++, 7), 10'000);
    std::random_device random;
    return std::chrono::milliseconds(std::uniform_int_distribution<int64_t>(longest / 2, longest)(random));
  }
  void Reset() { failures_ = 0; }

 private:
  int failures_ = 0;
};

}  // namespace millrace::network
