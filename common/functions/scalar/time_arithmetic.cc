#include <algorithm>

#include "common/functions/registry.h"
#include "common/functions/scalar/time_units.h"
#include "common/values/numbers.h"
#include "common/values/temporal.h"

namespace millrace {
namespace {

using enum TypeId;

int64_t Plus(int64_t a, uint64_t b) { return static_cast<int64_t>(a + b); }

int64_t AddMonthsToMillis(int64_t millis, int64_t months) {
  const int64_t days = FloorDiv(millis, kMillisPerDay);
  return Plus(millis, static_cast<uint64_t>(AddMonths(days, months) - days) * kMillisPerDay);
}

KernelPtr CompileShift(const CallSite& site) {
  const uint64_t sign = site.call.function == "-" ? -1 : 1;
  const bool by_months = site.type(1).id() == kIntervalMonths;
  const int precision = site.result().precision();
  if (site.result().id() == kDate) {
    return PerRow([=](int64_t days, int64_t interval) {
      const auto shift = static_cast<int64_t>(sign * interval);
      return WrapInteger(by_months ? AddMonths(days, shift) : days + shift / kMillisPerDay, SpareBits(kInt));
    });
  }
  if (site.result().id() == kTime) {
    if (by_months) return PerRow([](int64_t nanos, int64_t /*months*/) { return nanos; });
    return PerRow([=](int64_t nanos, int64_t millis) {
      const int64_t shifted = Plus(nanos, sign * (millis % kMillisPerDay) * kNanosPerMilli);
      return TruncateTime(FloorMod(shifted, kNanosPerDay), precision);
    });
  }
  if (by_months) {
    return PerRow([sign](Int128 time, int64_t months) {
      return MakeTimestamp(AddMonthsToMillis(MillisOf(time), static_cast<int64_t>(sign * months)), NanosOfMilli(time));
    });
  }
  return EveryRow([=](Int128 time, int64_t millis) {
    const Int128 shifted = MakeTimestamp(Plus(MillisOf(time), sign * millis), NanosOfMilli(time));
    return precision >= 3 ? shifted : TruncateTimestamp(shifted, precision);
  });
}

ExprPtr BindTimestampAdd(Call& call) {
  const TimeUnit& unit = UnitNamed(*call.args[0]);
  const Type& type = call.type(2);
  ExprPtr time = call.args[2];
  if (type.id() == kDate && unit.millis % kMillisPerDay != 0) {
    time = Coerce(time, Type::Timestamp(unit.millis == 1 ? 3 : 6));
  } else if (unit.millis == 1 && type.precision() < 3) {
    time = Coerce(time, Type(type.id(), 3));
  }
  const ExprPtr one =
      Int64Literal(Type(unit.months != 0 ? kIntervalMonths : kIntervalMillis), unit.months + unit.millis);
  return BindCall("+", {time, BindCall("*", {one, call.args[1]})});
}

// Whole months from one time to another.
int64_t MonthsBetween(int64_t from, int64_t to) {
  if (to < from) return -MonthsBetween(to, from);
  const CivilDate start = ToCivil(FloorDiv(from, kMillisPerDay));
  const CivilDate end = ToCivil(FloorDiv(to, kMillisPerDay));
  const int64_t months = (end.year - start.year) * 12 + end.month - start.month;
  return AddMonthsToMillis(from, months) > to ? months - 1 : months;
}

// Makes timestamps of one kind from two arguments.
void AlignTimes(Call& call, size_t first) {
  const bool instants = call.type(first).id() == kTimestampLtz || call.type(first + 1).id() == kTimestampLtz;
  for (const size_t i : {first, first + 1}) {
    call.args[i] = Coerce(call.args[i], Type(instants ? kTimestampLtz : kTimestamp, call.type(i).precision()));
  }
}

ExprPtr BindTimestampDiff(Call& call) {
  UnitNamed(*call.args[0]);
  AlignTimes(call, 1);
  return call.Strict(Type::Int());
}

KernelPtr CompileTimestampDiff(const CallSite& site) {
  const int spare = SpareBits(site.result().id());
  return PerRow([spare, unit = UnitNamed(*site.call.args[0])](Cell /*unit*/, Int128 from, Int128 to) {
    if (unit.months != 0) return MonthsBetween(MillisOf(from), MillisOf(to)) / unit.months;
    return WrapInteger(Plus(MillisOf(to), -static_cast<uint64_t>(MillisOf(from))) / unit.millis, spare);
  });
}

ExprPtr BindTimestampMinus(Call& call) {
  const bool in_months = UnitNamed(*call.args[2]).months != 0;
  AlignTimes(call, 0);
  Call difference{"TIMESTAMPDIFF", {TextLiteral(in_months ? "MONTH" : "MILLISECOND"), call.args[1], call.args[0]}};
  return difference.Strict(Type(in_months ? kIntervalMonths : kIntervalMillis));
}

ExprPtr BindOverlaps(Call& call) {
  ExprPtr starts[2];
  ExprPtr ends[2];
  for (size_t i = 0; i < 2; ++i) {
    const ExprPtr& one = call.args[2 * i];
    const ExprPtr& given = call.args[2 * i + 1];
    const ExprPtr other = given->type.IsInterval() ? BindCall("+", {one, given}) : given;
    const ExprPtr in_order = BindCall("<=", {one, other});
    starts[i] = BindCall("CASE", {in_order, one, other});
    ends[i] = BindCall("CASE", {in_order, other, one});
  }
  return BindCall("AND", {BindCall(">=", {ends[0], starts[1]}), BindCall(">=", {ends[1], starts[0]})});
}

constexpr Function kFunctions[] = {
    {.doc = {"+(time TIMESTAMP|DATE|TIME, shift INTERVAL) -> as time",
             "A later time. A day past the end of the new month becomes its last; a DATE moves by whole days.",
             "DATE '2024-01-31' + INTERVAL '1' MONTH", "2024-02-29"},
     .compile = CompileShift},
    {.doc = {"+(shift INTERVAL, time TIMESTAMP|DATE|TIME) -> the type of time", "A later time.",
             "INTERVAL '2' HOUR + TIME '23:00:00'", "01:00:00"},
     .bind =
         [](Call& call) {
           return BindCall("+", {call.args[1], call.args[0]});
         }},
    {.doc = {"-(time TIMESTAMP|DATE|TIME, shift INTERVAL) -> as time", "An earlier time.",
             "TIMESTAMP '2024-03-01 00:00:00' - INTERVAL '1' SECOND", "2024-02-29 23:59:59"},
     .compile = CompileShift},
    {.doc = {"TIMESTAMPADD(unit KEYWORD, count INTEGER, time TIMESTAMP|DATE|TIME) -> the type of time",
             "Adds units, from MILLISECOND to MILLENNIUM. A DATE plus less than days is a TIMESTAMP.",
             "TIMESTAMPADD(WEEK, 1, DATE '2024-02-25')", "2024-03-03"},
     .bind = BindTimestampAdd},
    {.doc = {"TIMESTAMPDIFF(unit KEYWORD, from TIMESTAMP|DATE|TIME, to TIMESTAMP|DATE|TIME) -> INT",
             "The whole units from one time to another.", "TIMESTAMPDIFF(DAY, DATE '2024-02-01', DATE '2024-03-01')",
             "29"},
     .compile = CompileTimestampDiff,
     .bind = BindTimestampDiff},
    {.doc = {"TIMESTAMP MINUS(a TIMESTAMP|DATE|TIME, b TIMESTAMP|DATE|TIME, unit KEYWORD) -> INTERVAL",
             "The interval from b to a.", "(DATE '2024-03-01' - DATE '2024-02-28') DAY", "+2 00:00:00.000"},
     .bind = BindTimestampMinus},
    {.doc = {"OVERLAPS(start TIMESTAMP|DATE|TIME, end ANY, other_start TIMESTAMP|DATE|TIME, other_end ANY) -> BOOLEAN",
             "Whether two periods meet, ends included. An end may be an interval.",
             "(TIME '02:55:00', INTERVAL '1' HOUR) OVERLAPS (TIME '03:30:00', TIME '05:00:00')", "TRUE"},
     .bind = BindOverlaps},
};

}  // namespace

Family TimeArithmeticFunctions() { return {"Arithmetic on times", kFunctions}; }

}  // namespace millrace
