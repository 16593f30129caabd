#pragma once

#include <string_view>
#include <unordered_map>

#include "common/types/type.h"

namespace millrace {

// FindField for a loop over many names. The schema outlives it, unchanged.
class FieldIndex {
 public:
  explicit FieldIndex(const Schema& schema) : positions_(schema.size()) {
    int position = 0;
    for (const Field& field : schema) positions_.emplace(field.name, position++);
  }

  int Find(std::string_view name) const {
    const auto found = positions_.find(name);
    return found == positions_.end() ? -1 : found->second;
  }

 private:
  std::unordered_map<std::string_view, int> positions_;
};

}  // namespace millrace
