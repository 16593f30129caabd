#pragma once

#include <algorithm>

#include "common/base/copy.h"

namespace millrace {

// CopyBytes for one string after another, whose sizes cannot be predicted. The usual ones share one branch.
inline void CopyTextBytes(char* to, const char* from, size_t size) {
  constexpr size_t kStep = 32;
  const size_t last = size - kStep;
  if (last > 3 * kStep) return CopyBytes(to, from, size);
  const auto copy = [&](size_t at) { std::memcpy(to + at, from + at, kStep); };
  copy(0);
  copy(std::min(kStep, last));
  copy(std::min(2 * kStep, last));
  copy(last);
}

}  // namespace millrace
