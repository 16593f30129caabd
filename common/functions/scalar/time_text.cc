#include <cmath>

#include "common/base/text.h"
#include "common/functions/registry.h"
#include "common/functions/scalar/compiled.h"
#include "common/functions/scalar/time_parsing.h"
#include "common/functions/scalar/time_pattern.h"
#include "common/values/numbers.h"

namespace millrace {
namespace {

using Text = std::string_view;
using Patterns = Compiled<TimePattern>;
using enum TimePattern::Dialect;

constexpr Text kDefaultPattern = "yyyy-MM-dd HH:mm:ss";

StringRef Keep(const StringRef& text, ColumnBuilder& out) {
  return text.is_inline() ? text : out.CopyText(text.view());
}

StringRef FormatInstant(TimePattern& pattern, Int128 instant, TimeZone& zone, ColumnBuilder& out) {
  const int64_t offset = zone.OffsetAt(MillisOf(instant));
  return Keep(pattern.Format(zone.TimestampToLocal(instant), offset, zone), out);
}

// Of a time that occurs twice, SimpleDateFormat takes the later, and DateTimeFormatter the earlier.
int64_t InstantOf(const ParsedTimestamp& time, TimeZone& zone, TimePattern::Dialect dialect = kLenient) {
  if (time.offset_millis) return MillisOf(time.InUtc());
  const int64_t earlier = zone.ToInstant(MillisOf(time.wall_clock));
  return dialect == kStrict ? earlier : std::max(earlier, zone.ToLatestInstant(MillisOf(time.wall_clock)));
}

// A zone named by an argument, where Java's old abbreviations count too.
struct NamedZone {
  explicit NamedZone(Text name) {
    constexpr std::pair<Text, Text> kAbbreviations[] = {
        {"PST", "America/Los_Angeles"}, {"CST", "America/Chicago"}, {"AST", "America/Anchorage"},
        {"BET", "America/Sao_Paulo"},   {"ECT", "Europe/Paris"},    {"CTT", "Asia/Shanghai"},
        {"JST", "Asia/Tokyo"},          {"IST", "Asia/Kolkata"},    {"BST", "Asia/Dhaka"},
        {"AET", "Australia/Sydney"},    {"NST", "Pacific/Auckland"}};
    for (const auto& [abbreviation, full] : kAbbreviations) name = name == abbreviation ? full : name;
    const std::optional<TimeZone> found = TimeZone::Find(name);
    is_known = found.has_value();
    zone = found.value_or(TimeZone());
  }

  TimeZone zone;
  bool is_known;
};

// Whether the pattern in the second argument could be wrong.
template <TimePattern::Dialect kDialect>
bool PatternCanFail(const Expr& call) {
  const std::optional<Text> pattern = AsText(*call.args[1]);
  try {
    if (pattern) TimePattern(*pattern, kDialect);
    return !pattern;
  } catch (const Error&) {
    return true;
  }
}

KernelPtr CompileDateFormat(const CallSite& site) {
  const TimeZone zone = site.type(0).id() == TypeId::kTimestampLtz ? site.zone() : TimeZone();
  return PerRow([patterns = Patterns(site, 1), zone = zone](Int128 time, Text pattern, ColumnBuilder& out) mutable {
    return FormatInstant(patterns.For(pattern, kStrict), time, zone, out);
  });
}

KernelPtr CompileReformat(const CallSite& site) {
  return PerRow([patterns = Patterns(site, 1), source = TimePattern(kDefaultPattern, kLenient), zone = TimeZone()](
                    Text text, Text pattern, ColumnBuilder& out) mutable -> std::optional<StringRef> {
    ParsedTimestamp time;
    if (!source.Parse(text, time)) return std::nullopt;
    return FormatInstant(patterns.For(pattern, kLenient), MakeTimestamp(InstantOf(time, zone)), zone, out);
  });
}

KernelPtr CompileFromUnixTime(const CallSite& site) {
  return PerRow(
      [patterns = Patterns(site, 1), zone = site.zone()](int64_t seconds, Text pattern, ColumnBuilder& out) mutable {
        const auto millis = static_cast<int64_t>(static_cast<uint64_t>(seconds) * kMillisPerSecond);
        return FormatInstant(patterns.For(pattern, kLenient), MakeTimestamp(millis), zone, out);
      });
}

KernelPtr CompileUnixTimestamp(const CallSite& site) {
  return PerRow([patterns = Patterns(site, 1), zone = site.zone()](Text text, Text pattern) mutable {
    ParsedTimestamp time;
    return patterns.For(pattern, kLenient).Parse(text, time) ? InstantOf(time, zone) / kMillisPerSecond : INT64_MIN;
  });
}

std::optional<Int128> PlainTimestamp(Text text) {
  Int128 time = 0;
  return ParseSqlTimestamp(Trim(text), time) ? std::optional(MakeTimestamp(MillisOf(time))) : std::nullopt;
}

KernelPtr CompileToTimestamp(const CallSite& site) {
  return PerRow([patterns = Patterns(site, 1)](Text text, Text pattern) mutable {
    ParsedTimestamp time;
    return patterns.For(pattern, kStrict).Parse(text, time) ? MakeTimestamp(MillisOf(time.wall_clock))
                                                            : PlainTimestamp(text);
  });
}

KernelPtr CompileToDate(const CallSite& site) {
  return PerRow([patterns = Patterns(site, 1)](Text text, Text pattern) mutable -> std::optional<int64_t> {
    ParsedTimestamp time;
    if (!patterns.For(pattern, kLenient).Parse(text, time)) return std::nullopt;
    return FloorDiv(MillisOf(time.InUtc()), kMillisPerDay);
  });
}

KernelPtr CompileTextToInstant(const CallSite& site) {
  return PerRow([patterns = Patterns(site, 1), zones = Compiled<NamedZone>(site, 2)](
                    Text text, Text pattern, Text zone_name) mutable -> std::optional<Int128> {
    NamedZone& named = zones.For(zone_name);
    if (!named.is_known) Fail(Fault::kData, "There is no time zone '{}'.", Excerpt(zone_name));
    ParsedTimestamp time;
    if (!patterns.For(pattern, kStrict).Parse(text, time) && !ParseSqlTimestamp(text, time.wall_clock)) {
      Fail(Fault::kData, "TO_TIMESTAMP_LTZ cannot read '{}' as '{}'.", Excerpt(text), Excerpt(pattern));
    }
    return MakeTimestamp(InstantOf(time, named.zone, kStrict));
  });
}

// NULL outside the years 0 to 9999.
template <typename Number>
std::optional<Int128> EpochToInstant(Number count, int64_t precision) {
  constexpr int64_t kFirst = ToDays({0, 1, 1}) * kMillisPerDay;
  constexpr int64_t kEnd = ToDays({10'000, 1, 1}) * kMillisPerDay;
  if (precision != 0 && precision != 3) {
    Fail(Fault::kData, "The precision of TO_TIMESTAMP_LTZ is 0 for seconds or 3 for milliseconds, not {}.", precision);
  }
  const Number millis = precision == 0 ? count * kMillisPerSecond : count;
  return millis >= kFirst && millis < kEnd ? std::optional(MakeTimestamp(static_cast<int64_t>(millis))) : std::nullopt;
}

bool PrecisionCanFail(const Expr& call) { return AsInt64(*call.args[1]) != 0 && AsInt64(*call.args[1]) != 3; }

KernelPtr CompileConvertZone(const CallSite& site) {
  return PerRow([pattern = TimePattern(kDefaultPattern, kLenient), sources = Compiled<NamedZone>(site, 1),
                 targets = Compiled<NamedZone>(site, 2)](Text text, Text from, Text to,
                                                         ColumnBuilder& out) mutable -> std::optional<StringRef> {
    ParsedTimestamp time;
    if (!pattern.Parse(text, time)) return std::nullopt;
    return FormatInstant(pattern, MakeTimestamp(InstantOf(time, sources.For(from).zone)), targets.For(to).zone, out);
  });
}

constexpr Function kFunctions[] = {
    {.doc = {"DATE_FORMAT(time TIMESTAMP|DATE, pattern STRING) -> STRING",
             "The time as text, by a pattern of Java's DateTimeFormatter.",
             "DATE_FORMAT(TIMESTAMP '2024-02-29 13:45:30', 'EEE d MMM, HH:mm')", "Thu 29 Feb, 13:45"},
     .compile = CompileDateFormat,
     .bind =
         [](Call& call) {
           if (!call.type(0).IsTimestamp()) call.args[0] = Coerce(call.args[0], Type::Timestamp(0));
           return call.Exactly(call.declared);
         },
     .can_fail = PatternCanFail<kStrict>},
    {.doc = {"DATE_FORMAT(text STRING, pattern STRING) -> STRING or NULL",
             "Reads `yyyy-MM-dd HH:mm:ss`, and writes it by a pattern of Java's SimpleDateFormat.",
             "DATE_FORMAT('2024-02-29 13:45:30', 'yy/M/d')", "24/2/29"},
     .compile = CompileReformat,
     .can_fail = PatternCanFail<kLenient>},
    {.doc = {"FROM_UNIXTIME(seconds INTEGER, pattern STRING = 'yyyy-MM-dd HH:mm:ss') -> STRING",
             "Seconds since the epoch as text, in the session's time zone.", "FROM_UNIXTIME(86400)",
             "1970-01-02 00:00:00"},
     .compile = CompileFromUnixTime,
     .can_fail = PatternCanFail<kLenient>},
    {.doc = {"UNIX_TIMESTAMP(text STRING, pattern STRING = 'yyyy-MM-dd HH:mm:ss') -> BIGINT",
             "Seconds since the epoch, for text in the session's time zone; the smallest BIGINT if it cannot be read.",
             "UNIX_TIMESTAMP('1970-01-02 00:00:00')", "86400"},
     .compile = CompileUnixTimestamp,
     .can_fail = PatternCanFail<kLenient>},
    {.doc = {"TO_TIMESTAMP(text STRING) -> TIMESTAMP(3) or NULL", "Reads a date, with or without a time.",
             "TO_TIMESTAMP('2024-02-29 13:45:30.5')", "2024-02-29 13:45:30.500"},
     .compile = Plain([](Text text) { return PlainTimestamp(text); })},
    {.doc = {"TO_TIMESTAMP(text STRING, pattern STRING) -> TIMESTAMP(3) or NULL",
             "Reads by a pattern, or else as with none.", "TO_TIMESTAMP('29.02.2024', 'dd.MM.yyyy')",
             "2024-02-29 00:00:00.000"},
     .compile = CompileToTimestamp,
     .can_fail = PatternCanFail<kStrict>},
    {.doc = {"TO_DATE(text STRING) -> DATE or NULL", "Reads a date.", "TO_DATE('2024-02-29 13:45:30')", "2024-02-29"},
     .bind = [](Call& call) { return BindTryCast(call.args[0], Type::Date()); }},
    {.doc = {"TO_DATE(text STRING, pattern STRING) -> DATE or NULL", "Reads a date by a pattern.",
             "TO_DATE('20240229', 'yyyyMMdd')", "2024-02-29"},
     .compile = CompileToDate,
     .can_fail = PatternCanFail<kLenient>},
    {.doc = {"TO_TIMESTAMP_LTZ(count INTEGER, precision INTEGER = 3) -> TIMESTAMP_LTZ(3) or NULL",
             "The instant so many seconds (precision 0) or milliseconds (3) after the epoch.",
             "TO_TIMESTAMP_LTZ(1500, 3)", "1970-01-01 00:00:01.500"},
     .compile = Plain([](int64_t count, int64_t precision) { return EpochToInstant(Int128{count}, precision); }),
     .can_fail = PrecisionCanFail},
    {.doc = {"TO_TIMESTAMP_LTZ(count DECIMAL, precision INTEGER = 3) -> TIMESTAMP_LTZ(3) or NULL",
             "The same, for the whole part.", "TO_TIMESTAMP_LTZ(1.5, 0)", "1970-01-01 00:00:01.000"},
     .bind =
         [](Call& call) {
           return BindCall(call.name, {Coerce(call.args[0], Type::BigInt()), call.args[1]});
         }},
    {.doc = {"TO_TIMESTAMP_LTZ(count DOUBLE, precision INTEGER = 3) -> TIMESTAMP_LTZ(3) or NULL",
             "The same, with a fraction.", "TO_TIMESTAMP_LTZ(1.5e0, 0)", "1970-01-01 00:00:01.500"},
     .compile = Plain([](double count, int64_t precision) { return EpochToInstant(count, precision); }),
     .can_fail = PrecisionCanFail},
    {.doc = {"TO_TIMESTAMP_LTZ(text STRING, pattern STRING = 'yyyy-MM-dd HH:mm:ss', zone STRING = 'UTC') -> "
             "TIMESTAMP_LTZ(3) or NULL",
             "Reads a time in a zone, unless it has an offset of its own. Fails if it cannot.",
             "TO_TIMESTAMP_LTZ('2024-02-29 09:00', 'yyyy-MM-dd HH:mm', 'Asia/Tokyo')", "2024-02-29 00:00:00.000"},
     .compile = CompileTextToInstant,
     .can_fail = Always},
    {.doc = {"CONVERT_TZ(text STRING, from STRING, to STRING) -> STRING or NULL",
             "Moves `yyyy-MM-dd HH:mm:ss` from one time zone to another. An unknown zone counts as UTC.",
             "CONVERT_TZ('2024-02-29 00:00:00', 'UTC', 'Asia/Kolkata')", "2024-02-29 05:30:00"},
     .compile = CompileConvertZone},
};

}  // namespace

Family TimeTextFunctions() { return {"Times to and from text and numbers", kFunctions}; }

}  // namespace millrace
