#pragma once

#include "jobmanager/sql/logical/expressions.h"

namespace millrace::logical {

// What a join's condition says of a left timestamp minus a right one. Positions are in the joined row.
struct TimeBounds {
  int left = 0;
  int right = 0;
  std::optional<int64_t> lower_ms;
  std::optional<int64_t> upper_ms;
  Exprs terms;  // Those that say it.
};

// One for each pair of columns whose difference the terms bound from both sides.
std::vector<TimeBounds> FindTimeBounds(const Exprs& terms, int left_width);

}  // namespace millrace::logical
