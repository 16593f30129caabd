#include "jobmanager/job/job_settings.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/rows/keys.h"
#include "jobmanager/checkpoints/manifest_file.h"
#include "proto/job_graph.pb.h"

namespace millrace {
namespace {

constexpr int64_t kSecond = 1000;
constexpr int64_t kMinute = 60 * kSecond;

// Each getter takes a key and then its older spellings.
class Reader {
 public:
  using Keys = std::initializer_list<const char*>;

  explicit Reader(const proto::JobGraph& graph) : settings_(graph.settings()) {}

  std::string Text(Keys keys, const std::string& fallback = "") const {
    return Read(keys, fallback, "text", [](const std::string& text) { return std::optional(text); });
  }
  int64_t Duration(Keys keys, int64_t fallback) const {
    return Read(keys, fallback, "a duration such as '5 s'", ParseDurationMillis);
  }
  int64_t Number(Keys keys, int64_t fallback) const { return Read(keys, fallback, "a whole number", ParseWholeNumber); }
  bool Flag(Keys keys) const { return Read(keys, false, "'true' or 'false'", ParseFlag); }
  double Factor(Keys keys, double fallback) const {
    return Read(keys, fallback, "a number from 1 up", [](const std::string& text) {
      const double factor = std::strtod(text.c_str(), nullptr);
      return factor >= 1 ? std::optional(factor) : std::nullopt;
    });
  }

 private:
  template <typename T, typename Parse>
  T Read(Keys keys, T fallback, const char* expected, Parse parse) const {
    for (const char* key : keys) {
      if (!settings_.contains(key)) continue;
      if (const auto value = parse(settings_.at(key))) return *value;
      Fail(Fault::kUser, "'{}' must be {}, not '{}'", key, expected, Excerpt(settings_.at(key)));
    }
    return fallback;
  }

  const google::protobuf::Map<std::string, std::string>& settings_;
};

RestartStrategy ReadRestartStrategy(const Reader& read, bool is_embedded) {
  std::string type = AsciiLower(read.Text({"restart-strategy.type", "restart-strategy"}));
  std::erase(type, '-');
  if (type == "none" || type == "off" || type == "disable") return {.most_failures = 0};
  if (type == "fixeddelay") {
    const int64_t delay = read.Duration({"restart-strategy.fixed-delay.delay"}, kSecond);
    return {delay, 1, delay, read.Number({"restart-strategy.fixed-delay.attempts"}, 1)};
  }
  if (type == "failurerate") {
    const int64_t delay = read.Duration({"restart-strategy.failure-rate.delay"}, kSecond);
    return {delay, 1, delay, read.Number({"restart-strategy.failure-rate.max-failures-per-interval"}, 1),
            read.Duration({"restart-strategy.failure-rate.failure-rate-interval"}, kMinute)};
  }
  if (!type.empty() && type != "exponentialdelay") {
    Fail(Fault::kUser, "'restart-strategy.type' must be none, fixed-delay, failure-rate or exponential-delay");
  }
  const int64_t most_failures = is_embedded && type.empty() ? 3 : INT64_MAX;
  return {
      .first_delay_ms = read.Duration({"restart-strategy.exponential-delay.initial-backoff"}, 50),
      .multiplier = read.Factor({"restart-strategy.exponential-delay.backoff-multiplier"}, is_embedded ? 5 : 2),
      .longest_delay_ms = read.Duration({"restart-strategy.exponential-delay.max-backoff"}, 30 * kSecond),
      .most_failures = read.Number({"restart-strategy.exponential-delay.attempts-before-reset-backoff"}, most_failures),
      .reset_after_ms = read.Duration({"restart-strategy.exponential-delay.reset-backoff-threshold"}, kMinute)};
}

}  // namespace

void CheckParallelism(int64_t parallelism) {
  if (parallelism < 1 || parallelism > kKeyGroups) {
    Fail(Fault::kUser, "the parallelism must be from 1 to {}, not {}", kKeyGroups, parallelism);
  }
}

JobSettings::JobSettings(const proto::JobGraph& graph, bool is_embedded) {
  const Reader read(graph);
  name = read.Text({"pipeline.name"}, graph.default_name());
  is_query = std::ranges::any_of(graph.nodes(), &proto::Node::has_result);
  overwrites = std::ranges::any_of(graph.nodes(), [](const auto& node) { return node.sink().write().overwrite(); });
  client_waits = is_embedded || read.Flag({"table.dml-sync"});

  // Flink spells "not set" as -1.
  const int64_t wanted = read.Number({"table.exec.resource.default-parallelism"}, -1);
  if (const int64_t fixed = wanted != -1 ? wanted : read.Number({"parallelism.default"}, -1); fixed != -1) {
    CheckParallelism(fixed);
    parallelism = static_cast<int>(fixed);
  }
  const int64_t cap = read.Number({"pipeline.max-parallelism"}, -1);
  max_parallelism = cap < 1 || cap > kKeyGroups ? kKeyGroups : static_cast<int>(cap);
  source_rows_per_second = read.Number({"millrace.source.rows-per-second"}, 0);

  checkpoint_interval_ms = read.Duration({"execution.checkpointing.interval"}, is_query ? 0 : 5 * kSecond);
  if (overwrites) checkpoint_interval_ms = 0;
  checkpoint_pause_ms = read.Duration({"execution.checkpointing.min-pause"}, 0);
  checkpoint_timeout_ms = read.Duration({"execution.checkpointing.timeout"}, 10 * kMinute);
  checkpoint_folder = read.Text({"execution.checkpointing.dir", "state.checkpoints.dir"});
  savepoint_folder = read.Text({"execution.checkpointing.savepoint-dir", "state.savepoints.dir"});
  storage.insert(graph.settings().begin(), graph.settings().end());

  restore_from = read.Text({"execution.state-recovery.path", "execution.savepoint.path"});
  if (restore_from.ends_with(std::string("/") + kManifestName)) restore_from.erase(restore_from.rfind('/'));
  may_drop_state =
      read.Flag({"execution.state-recovery.ignore-unclaimed-state", "execution.savepoint.ignore-unclaimed-state"});
  may_change_input = read.Flag({"millrace.state-recovery.allow-changed-input"});
  may_start_empty = read.Flag({"millrace.state-recovery.allow-empty-state"});
  restarts = ReadRestartStrategy(read, is_embedded);
}

}  // namespace millrace
