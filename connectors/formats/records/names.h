#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "common/base/text.h"

namespace millrace::formats {

// The position of exactly this name, else of one in another letter case, else -1.
inline int FindName(const std::vector<std::string>& names, std::string_view name) {
  auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    found = std::ranges::find_if(names, [&](const std::string& other) { return EqualsIgnoreCase(other, name); });
  }
  return found == names.end() ? -1 : static_cast<int>(found - names.begin());
}

}  // namespace millrace::formats
