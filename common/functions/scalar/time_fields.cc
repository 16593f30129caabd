#include <algorithm>

#include "common/functions/registry.h"
#include "common/functions/scalar/time_units.h"
#include "common/values/numbers.h"
#include "common/values/temporal.h"

namespace millrace {
namespace {

using enum TypeId;

template <int64_t kPeriod, int64_t kUnit>
KernelPtr ClockField() {
  return EveryRow([](Cell /*unit*/, Int128 time) { return FloorMod(MillisOf(time), kPeriod) / kUnit; });
}

struct DateField {
  std::string_view name;
  int64_t (*of)(int64_t days);
};

constexpr DateField kDateFields[] = {
    {"MILLENNIUM", [](int64_t days) { return FloorDiv(ToCivil(days).year + 999, 1000); }},
    {"CENTURY", [](int64_t days) { return FloorDiv(ToCivil(days).year + 99, 100); }},
    {"DECADE", [](int64_t days) { return FloorDiv(ToCivil(days).year, 10); }},
    {"YEAR", [](int64_t days) { return ToCivil(days).year; }},
    {"ISOYEAR", [](int64_t days) { return IsoWeekOf(days).year; }},
    {"QUARTER", [](int64_t days) -> int64_t { return (ToCivil(days).month + 2) / 3; }},
    {"MONTH", [](int64_t days) -> int64_t { return ToCivil(days).month; }},
    {"WEEK", [](int64_t days) -> int64_t { return IsoWeekOf(days).week; }},
    {"DAY", [](int64_t days) -> int64_t { return ToCivil(days).day; }},
    {"DOY", [](int64_t days) -> int64_t { return DayOfYear(days); }},
    {"DOW", [](int64_t days) -> int64_t { return IsoWeekday(days) % 7 + 1; }},
    {"ISODOW", [](int64_t days) -> int64_t { return IsoWeekday(days); }},
};

// These two give nullptr for a field that there is not.
KernelPtr FieldOfTimestamp(std::string_view field, bool has_date) {
  if (field == "HOUR") return ClockField<kMillisPerDay, kMillisPerHour>();
  if (field == "MINUTE") return ClockField<kMillisPerHour, kMillisPerMinute>();
  if (field == "SECOND") return ClockField<kMillisPerMinute, kMillisPerSecond>();
  if (field == "MILLISECOND") return ClockField<kMillisPerSecond, 1>();
  if (field == "EPOCH") return EveryRow([](Cell /*unit*/, Int128 time) { return FloorDiv(MillisOf(time), 1000); });
  if (field == "MICROSECOND" || field == "NANOSECOND") {
    return PerRow([unit = field == "NANOSECOND" ? 1 : 1000](Cell /*unit*/, Int128 time) {
      return (FloorMod(MillisOf(time), kMillisPerSecond) * kNanosPerMilli + NanosOfMilli(time)) / unit;
    });
  }
  const DateField* found = std::ranges::find(kDateFields, field, &DateField::name);
  if (!has_date || found == std::end(kDateFields)) return nullptr;
  return PerRow([of = found->of](Cell /*unit*/, Int128 time) { return of(FloorDiv(MillisOf(time), kMillisPerDay)); });
}

KernelPtr FieldOfInterval(std::string_view field, bool of_months) {
  const TimeUnit* unit = std::ranges::find(kTimeUnits, field == "EPOCH" ? "SECOND" : field, &TimeUnit::name);
  if (unit == std::end(kTimeUnits) || (of_months ? unit->months : unit->millis) == 0) return nullptr;
  const int64_t size = unit->months + unit->millis;
  int64_t period = INT64_MAX;
  if (of_months && size < 12) period = 12;
  if (!of_months && size < kMillisPerDay && field != "EPOCH") period = unit[-1].millis;
  return PerRow([size, period, first = field == "QUARTER" ? 1 : 0](Cell /*unit*/, int64_t interval) {
    return (interval % period - first) / size + first;
  });
}

KernelPtr FieldOf(std::string_view field, const Type& type) {
  return type.IsInterval() ? FieldOfInterval(field, type.id() == kIntervalMonths)
                           : FieldOfTimestamp(field, type.id() != kTime);
}

ExprPtr BindExtract(Call& call) {
  const std::string_view field = *AsText(*call.args[0]);
  const Type type = call.type(1);
  if (!FieldOf(field, type))
    Fail(Fault::kUser, "A value of type {} has no {}.", type.WithNullable(true).ToString(), field);
  if (!type.IsInterval() && !(field == "EPOCH" && type.IsTimestamp())) {
    call.args[1] = Coerce(call.args[1], Type::Timestamp(type.precision()));
  }
  return call.Strict(Type::BigInt());
}

// YEAR(x) and its kin.
ExprPtr BindShorthand(Call& call) {
  const std::string_view name = call.name;
  const std::string_view field = name == "DAYOFYEAR"    ? "DOY"
                                 : name == "DAYOFWEEK"  ? "DOW"
                                 : name == "DAYOFMONTH" ? "DAY"
                                                        : name;
  return BindCall("EXTRACT", {TextLiteral(field), call.args[0]});
}

// Rounds wall-clock milliseconds to a unit. Weeks start on Sunday, and centuries with their year 1.
class Rounding {
 public:
  explicit Rounding(const CallSite& site) : unit_(UnitNamed(*site.call.args[1])), up_(site.call.function == "CEIL") {}

  bool within_day() const { return unit_.months == 0 && unit_.millis < kMillisPerDay; }

  int64_t operator()(int64_t millis, int64_t nanos_of_milli) const {
    const int64_t floor = unit_.months != 0 ? StartOfMonths(millis) : StartOfMillis(millis);
    if (!up_ || (floor == millis && nanos_of_milli == 0)) return floor;
    return unit_.months != 0 ? AddMonths(floor / kMillisPerDay, unit_.months) * kMillisPerDay : floor + unit_.millis;
  }

 private:
  int64_t StartOfMillis(int64_t millis) const {
    constexpr int64_t kFirstSunday = 3 * kMillisPerDay;
    return millis - FloorMod(millis - kFirstSunday, unit_.millis);
  }
  int64_t StartOfMonths(int64_t millis) const {
    const CivilDate date = ToCivil(FloorDiv(millis, kMillisPerDay));
    int64_t months = date.year * 12 + date.month - 1;
    months -= FloorMod(unit_.months >= 1200 ? months - 12 : months, unit_.months);
    return ToDays({FloorDiv(months, 12), static_cast<int>(FloorMod(months, 12)) + 1, 1}) * kMillisPerDay;
  }

  TimeUnit unit_;
  bool up_;
};

KernelPtr CompileRounding(const CallSite& site) {
  const Rounding round(site);
  switch (site.result().id()) {
    case kDate:
      return PerRow([round](int64_t days) { return round(days * kMillisPerDay, 0) / kMillisPerDay; });
    case kTime:
      return PerRow([round](int64_t nanos) {
        return FloorMod(round(nanos / kNanosPerMilli, nanos % kNanosPerMilli), kMillisPerDay) * kNanosPerMilli;
      });
    case kTimestamp:
      return PerRow([round](Int128 time) { return MakeTimestamp(round(MillisOf(time), NanosOfMilli(time))); });
    default:
      return PerRow([round, zone = site.zone()](Int128 time) mutable {
        const int64_t offset = zone.OffsetAt(MillisOf(time));
        const int64_t local = round(MillisOf(time) + offset, NanosOfMilli(time));
        return MakeTimestamp(round.within_day() ? local - offset : zone.ToInstant(local));
      });
  }
}

ExprPtr BindRounding(Call& call) {
  UnitNamed(*call.args[1]);
  return call.Exactly(call.declared);
}

constexpr Function Shorthand(Function::Doc doc) { return {.doc = doc, .bind = BindShorthand}; }

constexpr Function kFunctions[] = {
    {.doc = {"EXTRACT(field KEYWORD, time TIMESTAMP|DATE|TIME|INTERVAL) -> BIGINT",
             "A field: MILLENNIUM, CENTURY, DECADE, YEAR, ISOYEAR, QUARTER, MONTH, WEEK, DAY, DOY, DOW, ISODOW, HOUR, "
             "MINUTE, SECOND, MILLISECOND, MICROSECOND, NANOSECOND or EPOCH.",
             "EXTRACT(DAY FROM DATE '2024-02-29')", "29"},
     .compile = [](const CallSite& site) { return FieldOf(site.keyword(0), site.type(1)); },
     .bind = BindExtract},
    Shorthand({"YEAR(time ANY) -> BIGINT", "The year.", "YEAR(DATE '2024-02-29')", "2024"}),
    Shorthand({"QUARTER(time ANY) -> BIGINT", "The quarter, from 1.", "QUARTER(DATE '2024-04-01')", "2"}),
    Shorthand({"MONTH(time ANY) -> BIGINT", "The month, from 1.", "MONTH(DATE '2024-02-29')", "2"}),
    Shorthand({"WEEK(time ANY) -> BIGINT", "The ISO week.", "WEEK(DATE '2021-01-03')", "53"}),
    Shorthand({"DAYOFYEAR(time ANY) -> BIGINT", "The day of the year.", "DAYOFYEAR(DATE '2024-02-29')", "60"}),
    Shorthand({"DAYOFMONTH(time ANY) -> BIGINT", "The day of the month.", "DAYOFMONTH(DATE '2024-02-29')", "29"}),
    Shorthand(
        {"DAYOFWEEK(time ANY) -> BIGINT", "The day of the week; Sunday is 1.", "DAYOFWEEK(DATE '2024-02-29')", "5"}),
    Shorthand({"HOUR(time ANY) -> BIGINT", "The hour.", "HOUR(TIMESTAMP '1969-07-20 20:17:40')", "20"}),
    Shorthand({"MINUTE(time ANY) -> BIGINT", "The minute.", "MINUTE(TIME '20:17:40')", "17"}),
    Shorthand({"SECOND(time ANY) -> BIGINT", "The second.", "SECOND(TIME '20:17:40')", "40"}),
    {.doc = {"FLOOR(time TIMESTAMP|DATE|TIME, unit KEYWORD) -> as time",
             "Rounds down to a unit, from MILLISECOND to MILLENNIUM. Weeks start on Sunday.",
             "FLOOR(TIMESTAMP '2024-02-29 13:45:30' TO HOUR)", "2024-02-29 13:00:00"},
     .compile = CompileRounding,
     .bind = BindRounding},
    {.doc = {"CEIL or CEILING(time TIMESTAMP|DATE|TIME, unit KEYWORD) -> as time", "Rounds up to a unit.",
             "CEIL(DATE '2024-02-29' TO MONTH)", "2024-03-01"},
     .compile = CompileRounding,
     .bind = BindRounding},
};

}  // namespace

Family TimeFieldFunctions() { return {"Fields of times", kFunctions}; }

}  // namespace millrace
