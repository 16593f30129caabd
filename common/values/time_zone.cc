#include "common/values/time_zone.h"

#include <absl/time/time.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/calendar.h"
#include "common/values/digits.h"
#include "common/values/numbers.h"

namespace millrace {

struct TimeZone::Rules {
  absl::TimeZone zone;
};

namespace {

// Abseil lists transitions only so far ahead, though it applies the rules for ever.
constexpr int64_t kEndOfListedTransitions = ToDays({2400, 1, 1}) * kMillisPerDay;

int64_t MillisOfCivil(absl::CivilSecond civil) { return (civil - absl::CivilSecond(1970)) * kMillisPerSecond; }
absl::CivilSecond CivilOfMillis(int64_t millis) { return absl::CivilSecond(1970) + FloorDiv(millis, kMillisPerSecond); }

std::optional<int64_t> ParseFixedOffset(std::string_view name) {
  if (name == "Z") return 0;
  for (const std::string_view prefix : {"UTC", "GMT", "UT"}) {
    if (name == prefix) return 0;
    if (name.starts_with(prefix)) {
      name.remove_prefix(prefix.size());
      break;
    }
  }
  const bool negative = Consume(name, '-');
  int hours = 0;
  int minutes = 0;
  if ((!negative && !Consume(name, '+')) || !ConsumeDigits(name, 1, 2, hours)) return std::nullopt;
  if ((Consume(name, ':') || !name.empty()) && !ConsumeDigits(name, 2, 2, minutes)) return std::nullopt;
  if (!name.empty() || hours > 18 || minutes > 59) return std::nullopt;
  return (hours * 60 + minutes) * (negative ? -kMillisPerMinute : kMillisPerMinute);
}

// Abseil would also open any path that it is given.
bool LooksLikeRegion(std::string_view name) {
  return !name.empty() && name.size() < 64 && name[0] >= 'A' && name[0] <= 'Z' &&
         std::ranges::all_of(name, [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '/' || c == '_' || c == '-' || c == '+';
         });
}

}  // namespace

std::optional<TimeZone> TimeZone::Find(std::string_view name) {
  TimeZone result;
  if (const std::optional<int64_t> offset = ParseFixedOffset(name)) {
    result.offset_ = *offset;
    return result;
  }
  absl::TimeZone zone;
  if (!LooksLikeRegion(name) || !absl::LoadTimeZone(std::string(name), &zone)) return std::nullopt;
  result.rules_ = std::make_shared<Rules>(Rules{zone});
  result.LookUp(0);
  return result;
}

TimeZone TimeZone::Named(std::string_view name) {
  std::optional<TimeZone> zone = Find(name);
  if (!zone) {
    Fail(Fault::kUser, "'{}' is not a time zone. Use a name such as 'Europe/Berlin', or an offset such as 'GMT+08:00'.",
         Excerpt(name));
  }
  return *std::move(zone);
}

void TimeZone::LookUp(int64_t instant) {
  const absl::Time time = absl::FromUnixSeconds(FloorDiv(instant, kMillisPerSecond));
  offset_ = rules_->zone.At(time).offset * kMillisPerSecond;
  if (instant > kEndOfListedTransitions) {
    from_ = until_ = instant;
    local_from_ = INT64_MAX;
    local_until_ = INT64_MIN;
    return;
  }
  from_ = local_from_ = INT64_MIN;
  until_ = local_until_ = kEndOfListedTransitions;
  absl::TimeZone::CivilTransition change;
  if (rules_->zone.PrevTransition(time + absl::Seconds(1), &change)) {
    from_ = MillisOfCivil(change.to) - offset_;
    local_from_ = MillisOfCivil(std::max(change.from, change.to));
  }
  if (rules_->zone.NextTransition(time, &change)) {
    until_ = MillisOfCivil(change.from) - offset_ - 1;
    local_until_ = MillisOfCivil(std::min(change.from, change.to)) - 1;
  }
}

int64_t TimeZone::LookUpLocal(int64_t local) {
  const int64_t seconds = absl::ToUnixSeconds(rules_->zone.At(CivilOfMillis(local)).pre);
  const int64_t instant = Plus(local, (seconds - FloorDiv(local, kMillisPerSecond)) * kMillisPerSecond);
  OffsetAt(instant);
  return instant;
}

int64_t TimeZone::ToLatestInstant(int64_t local) {
  if (local >= local_from_ && local <= local_until_) return Plus(local, -offset_);
  const absl::TimeZone::TimeInfo info = rules_->zone.At(CivilOfMillis(local));
  if (info.kind == absl::TimeZone::TimeInfo::UNIQUE) return LookUpLocal(local);
  if (info.kind == absl::TimeZone::TimeInfo::SKIPPED) return absl::ToUnixMillis(info.trans);
  return absl::ToUnixMillis(info.post) + FloorMod(local, kMillisPerSecond);
}

std::string TimeZone::AbbreviationAt(int64_t instant) const {
  if (rules_ != nullptr) return rules_->zone.At(absl::FromUnixMillis(instant)).zone_abbr;
  if (offset_ == 0) return "UTC";
  const int64_t minutes = std::abs(offset_) / kMillisPerMinute;
  return fmt::format("GMT{}{:02}:{:02}", offset_ < 0 ? '-' : '+', minutes / 60, minutes % 60);
}

}  // namespace millrace
