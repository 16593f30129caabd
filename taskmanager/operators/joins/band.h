#pragma once

#include "taskmanager/operators/joins/join_plan.h"

namespace millrace::joins {

// What inequalities between the two sides, such as `l.x BETWEEN r.low AND r.high`, say of a match: each row has a range
// of numbers, and the ranges of two matching rows overlap. The reverse need not hold, so the condition is still tested.
class Band {
 public:
  struct Range {
    int64_t low;
    int64_t high;

    uint64_t width() const { return high > low ? static_cast<uint64_t>(high) - static_cast<uint64_t>(low) : 0; }
    // No range of at most this width overlaps this one if it starts lower.
    int64_t LowestOverlapping(uint64_t widest) const {
      return static_cast<int64_t>(std::max<Int128>(Int128{low} - widest, INT64_MIN));
    }
  };

  // nullptr if the condition has no such inequality.
  static std::unique_ptr<Band> Of(const JoinPlan& plan, const EvalContext& eval);

  // `rows` has the side's kept columns. The numbers are a stored format.
  void Measure(int side, const Batch& rows, std::vector<Range>& ranges);

 private:
  struct Side {
    std::vector<ExprPtr> ends;  // The low one, then the high one if there is any.
    Evaluator evaluator;
  };

  std::vector<Side> sides_;
};

}  // namespace millrace::joins
