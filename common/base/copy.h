#pragma once

#include <cstring>

namespace millrace {

// memcpy for sizes that are usually a few dozen bytes, where the call would cost more than the copy.
inline void CopyBytes(char* to, const char* from, size_t size) {
  if (size > 128 || size < 8) {
    std::memcpy(to, from, size);
  } else if (size > 64) {
    std::memcpy(to, from, 64);
    std::memcpy(to + size - 64, from + size - 64, 64);
  } else if (size > 32) {
    std::memcpy(to, from, 32);
    std::memcpy(to + size - 32, from + size - 32, 32);
  } else if (size > 16) {
    std::memcpy(to, from, 16);
    std::memcpy(to + size - 16, from + size - 16, 16);
  } else {
    std::memcpy(to, from, 8);
    std::memcpy(to + size - 8, from + size - 8, 8);
  }
}

}  // namespace millrace
