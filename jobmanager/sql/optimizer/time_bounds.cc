#include "jobmanager/sql/optimizer/time_bounds.h"

#include <algorithm>

#include "jobmanager/sql/optimizer/rewriting.h"

namespace millrace::logical {
namespace {

// Thousands of years, and far from overflow.
constexpr int64_t kLongestShift = int64_t{1} << 48;

// A column of whole milliseconds plus a constant.
struct ShiftedTime {
  int column = 0;
  int64_t shift_ms = 0;
};

int64_t UnitMillis(std::string_view unit) {
  if (unit == "MILLISECOND") return 1;
  if (unit == "SECOND") return 1000;
  if (unit == "MINUTE") return 60'000;
  if (unit == "HOUR") return 3'600'000;
  return unit == "DAY" ? 86'400'000 : 0;
}

std::optional<ShiftedTime> AsShiftedTime(const Expr& expr) {
  if (!expr.type.IsTimestamp()) return std::nullopt;
  if (expr.IsColumn()) return expr.type.precision() <= 3 ? std::optional(ShiftedTime{expr.column}) : std::nullopt;
  if (expr.IsCall("CAST")) {
    const Expr& value = *expr.args[0];
    const bool exact = value.type.id() == expr.type.id() && value.type.precision() <= expr.type.precision();
    return exact ? AsShiftedTime(value) : std::nullopt;
  }

  std::optional<ShiftedTime> time;
  std::optional<int64_t> count;
  int64_t unit_ms = 0;
  if ((expr.IsCall("+") || expr.IsCall("-")) && expr.args[1]->type.id() == TypeId::kIntervalMillis) {
    time = AsShiftedTime(*expr.args[0]);
    count = AsInt64(*expr.args[1]);
    unit_ms = expr.IsCall("+") ? 1 : -1;
  } else if (expr.IsCall("TIMESTAMPADD")) {
    time = AsShiftedTime(*expr.args[2]);
    count = AsInt64(*expr.args[1]);
    unit_ms = UnitMillis(AsText(*expr.args[0]).value_or(""));
  }
  if (!time || !count || unit_ms == 0) return std::nullopt;
  const Int128 shift = Int128{*count} * unit_ms + time->shift_ms;
  if (shift > kLongestShift || shift < -kLongestShift) return std::nullopt;
  return ShiftedTime{time->column, static_cast<int64_t>(shift)};
}

}  // namespace

std::vector<TimeBounds> FindTimeBounds(const Exprs& terms, int left_width) {
  std::vector<TimeBounds> found;
  for (const ExprPtr& term : terms) {
    if (Mirrored(term->function).empty()) continue;
    std::optional<ShiftedTime> left = AsShiftedTime(*term->args[0]);
    std::optional<ShiftedTime> right = AsShiftedTime(*term->args[1]);
    if (!left || !right || (left->column < left_width) == (right->column < left_width)) continue;
    std::string_view comparison = term->function;
    if (left->column >= left_width) {
      std::swap(left, right);
      comparison = Mirrored(comparison);
    }

    auto bounds = std::ranges::find_if(
        found, [&](const TimeBounds& other) { return other.left == left->column && other.right == right->column; });
    if (bounds == found.end()) bounds = found.insert(bounds, {.left = left->column, .right = right->column});
    const int64_t limit = right->shift_ms - left->shift_ms;
    if (comparison[0] != '>')
      bounds->upper_ms = std::min(bounds->upper_ms.value_or(limit), comparison == "<" ? limit - 1 : limit);
    if (comparison[0] != '<')
      bounds->lower_ms = std::max(bounds->lower_ms.value_or(limit), comparison == ">" ? limit + 1 : limit);
    bounds->terms.push_back(term);
  }
  std::erase_if(found, [](const TimeBounds& bounds) { return !bounds.lower_ms || !bounds.upper_ms; });
  return found;
}

}  // namespace millrace::logical
