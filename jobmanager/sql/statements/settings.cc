#include "jobmanager/sql/statements/settings.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "common/base/text.h"
#include "common/values/time_zone.h"
#include "jobmanager/sql/binder/binder.h"

namespace millrace::sql {
namespace {

enum class Value : uint8_t {
  kText,
  kFlag,
  kDuration,
  kParallelism,
  kZone,
  kChoice,
  kOnlyChoice,  // Flink has other values, which change results and are not supported.
};

struct Key {
  std::string_view name;  // One that ends in a dot stands for all that start so.
  Value value;
  std::string_view choices = "";
};

constexpr Key kHonoured[] = {
    {"execution.checkpointing.dir", Value::kText},
    {"execution.checkpointing.interval", Value::kDuration},
    {"execution.checkpointing.min-pause", Value::kDuration},
    {"execution.checkpointing.savepoint-dir", Value::kText},
    {"execution.checkpointing.timeout", Value::kDuration},
    {"execution.runtime-mode", Value::kChoice, "streaming,batch"},
    {"execution.savepoint.ignore-unclaimed-state", Value::kFlag},
    {"execution.savepoint.path", Value::kText},
    {"execution.state-recovery.ignore-unclaimed-state", Value::kFlag},
    {"execution.state-recovery.path", Value::kText},
    {"millrace.dead-letter.table", Value::kText},
    {"millrace.source.rows-per-second", Value::kText},
    {"millrace.state-recovery.allow-changed-input", Value::kFlag},
    {"millrace.state-recovery.allow-empty-state", Value::kFlag},
    {"parallelism.default", Value::kParallelism},
    {"pipeline.auto-watermark-interval", Value::kDuration},
    {"pipeline.max-parallelism", Value::kParallelism},
    {"pipeline.name", Value::kText},
    {"restart-strategy", Value::kText},
    {"restart-strategy.", Value::kText},
    {"s3.", Value::kText},
    {"state.checkpoints.dir", Value::kText},
    {"state.savepoints.dir", Value::kText},
    {"table.builtin-catalog-name", Value::kOnlyChoice, kCatalogName},
    {"table.builtin-database-name", Value::kOnlyChoice, kDefaultDatabase},
    {"table.column-expansion-strategy", Value::kOnlyChoice, ""},
    {"table.dml-sync", Value::kFlag},
    {"table.dynamic-table-options.enabled", Value::kFlag},
    {"table.exec.emit.allow-lateness", Value::kOnlyChoice, "0,0 ms,0 s,0s"},
    {"table.exec.emit.early-fire.enabled", Value::kOnlyChoice, "false"},
    {"table.exec.emit.late-fire.enabled", Value::kOnlyChoice, "false"},
    {"table.exec.legacy-cast-behaviour", Value::kOnlyChoice, "disabled"},
    {"table.exec.resource.default-parallelism", Value::kParallelism},
    {"table.exec.sink.nested-constraint-enforcer", Value::kOnlyChoice, "ignore"},
    {"table.exec.sink.not-null-enforcer", Value::kChoice, "error,drop"},
    {"table.exec.sink.type-length-enforcer", Value::kChoice, "ignore,trim_pad,error"},
    {"table.exec.sink.upsert-materialize", Value::kChoice, "auto,none,force"},
    {"table.exec.sort.default-limit", Value::kOnlyChoice, "-1"},
    {"table.exec.source.cdc-events-duplicate", Value::kFlag},
    {"table.exec.source.idle-timeout", Value::kDuration},
    {"table.exec.state.ttl", Value::kDuration},
    {"table.local-time-zone", Value::kZone},
    {"table.sql-dialect", Value::kOnlyChoice, "default"},
};

// Where Flink's other keys start. They tune its JVM, planner, network or client.
constexpr std::string_view kFlinkPrefixes[] = {
    "akka.",        "blob.",    "classloader.", "client.",           "cluster.", "env.",
    "execution.",   "fs.",      "heartbeat.",   "high-availability", "io.",      "jobmanager.",
    "kubernetes.",  "metrics.", "pekko.",       "pipeline.",         "python.",  "rest.",
    "security.",    "slot.",    "sql-client.",  "sql-gateway.",      "state.",   "table.",
    "taskmanager.", "web.",     "yarn."};

const Key* FindKey(const std::string& name) {
  const Key* key = std::ranges::find_if(kHonoured, [&](const Key& known) {
    return known.name.ends_with('.') ? name.starts_with(known.name) : name == known.name;
  });
  return key == std::end(kHonoured) ? nullptr : key;
}

// What the value should have been, or "" if it is right.
std::string ExpectedOf(const Key& key, const std::string& value) {
  switch (key.value) {
    case Value::kText:
      return "";
    case Value::kFlag:
      return ParseFlag(value) ? "" : "true or false";
    case Value::kDuration:
      return ParseDurationMillis(value) ? "" : "a duration, such as '10 s'";
    case Value::kParallelism: {
      const int64_t number = ParseWholeNumber(value).value_or(0);
      return (number > 0 && number <= INT32_MAX) || number == -1 ? "" : "a positive whole number";
    }
    case Value::kZone:
      return value == "default" || TimeZone::Find(value) ? "" : "a time zone, such as 'Asia/Shanghai' or 'GMT+08:00'";
    case Value::kChoice:
    case Value::kOnlyChoice:
      break;
  }
  const std::vector<std::string> choices = Split(key.choices, ',');
  if (value == key.choices || std::ranges::find(choices, AsciiLower(Trim(value))) != choices.end()) return "";
  return key.value == Value::kChoice ? "one of " + Join(choices, ", ") : "left as it is";
}

std::string NearKey(const std::string& key) {
  std::vector<std::string> names;
  for (const Key& known : kHonoured) names.emplace_back(known.name);
  return DidYouMean(key, names);
}

std::string NoticeOfIgnored(const std::string& key) {
  const bool flinks =
      std::ranges::any_of(kFlinkPrefixes, [&](std::string_view prefix) { return key.starts_with(prefix); });
  return fmt::format("'{}' is ignored: {}.{}", Excerpt(key),
                     flinks ? "Millrace has no use for it" : "there is no such setting", NearKey(key));
}

// The zone's name goes into the job, so that every worker uses the same one.
std::string SystemTimeZone() {
  constexpr std::string_view kFolder = "zoneinfo/";
  const char* variable = std::getenv("TZ");
  std::array<char, 256> link{};
  if (variable == nullptr && readlink("/etc/localtime", link.data(), link.size() - 1) < 0) return "UTC";
  std::string_view name = variable != nullptr ? variable : link.data();
  if (name.starts_with(':')) name.remove_prefix(1);
  if (const size_t folder = name.find(kFolder); folder != std::string_view::npos)
    name.remove_prefix(folder + kFolder.size());
  return std::string(TimeZone::Find(name) ? name : "UTC");
}

}  // namespace

std::string Settings::Set(const std::string& key, const std::string& value) {
  const Key* known = FindKey(key);
  if (known == nullptr && key.starts_with("millrace.")) {
    Fail(Fault::kUser, "there is no setting '{}'.{}", Excerpt(key), NearKey(key));
  }
  if (const std::string expected = known != nullptr ? ExpectedOf(*known, value) : ""; !expected.empty()) {
    if (known->value == Value::kOnlyChoice) Fail(Fault::kUser, "'{}' = '{}' is not supported", key, Excerpt(value));
    Fail(Fault::kUser, "'{}' must be {}, not '{}'", key, expected, Excerpt(value));
  }
  values_[key] = value;
  return known != nullptr ? "" : NoticeOfIgnored(key);
}

std::string Settings::SetDefault(const std::string& key, const std::string& value) {
  std::string notice = Set(key, value);
  defaults_[key] = value;
  return notice;
}

void Settings::Reset(const std::optional<std::string>& key) {
  if (!key) {
    values_ = defaults_;
  } else if (const auto initial = defaults_.find(*key); initial != defaults_.end()) {
    values_[*key] = initial->second;
  } else {
    values_.erase(*key);
  }
}

std::string Settings::Get(const std::string& key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? "" : found->second;
}

std::string Settings::TimeZoneName() const {
  const std::string zone = Get("table.local-time-zone");
  return zone.empty() || zone == "default" ? SystemTimeZone() : zone;
}

BindOptions Settings::ForBinder() const {
  using enum BindOptions::Lengths;
  const auto is = [&](const std::string& key, std::string_view choice) {
    return EqualsIgnoreCase(Trim(Get(key)), choice);
  };
  const std::string lengths = "table.exec.sink.type-length-enforcer";
  return {.batch_mode = is("execution.runtime-mode", "batch"),
          .time_zone = TimeZoneName(),
          .options_hints = !is("table.dynamic-table-options.enabled", "false"),
          .drop_nulls = is("table.exec.sink.not-null-enforcer", "drop"),
          .lengths = is(lengths, "trim_pad") ? kTrimAndPad
                     : is(lengths, "error")  ? kError
                                             : kIgnore};
}

}  // namespace millrace::sql
