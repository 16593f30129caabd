#include "jobmanager/job/diagnosis.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "jobmanager/job/node_roles.h"
#include "jobmanager/job/status_text.h"
#include "proto/job_graph.pb.h"

namespace millrace {
namespace {

using proto::Finding;

// A shorter pause is no news.
constexpr int64_t kSilenceMs = 3000;
constexpr int64_t kSlowCheckpointMs = 10'000;
// A job that has run for this long since its last failure has got over it.
constexpr int64_t kRecoveredMs = 60'000;
constexpr int64_t kFarFutureMs = int64_t{24} * 3'600'000;
// Shares of a task's time.
constexpr double kBusy = 0.8;
constexpr double kBlocked = 0.3;

int64_t WatermarkOf(const proto::NodeStatus& node) {
  return node.metrics().has_watermark() ? node.metrics().watermark() : kNoWatermark;
}

std::string WatermarkText(int64_t watermark) {
  return watermark == kNoWatermark ? "there is no watermark yet" : "the watermark is at " + TimeText(watermark);
}

class Diagnosis {
 public:
  Diagnosis(const JobFacts& facts, proto::JobStatus& status)
      : facts_(facts), graph_(facts.graph), status_(status), in_state_ms_(facts.now_ms - status.state_since_ms()) {}

  // Causes come before their effects.
  void Make() {
    status_.clear_diagnosis();
    CheckFailures();
    CheckStart();
    if (status_.state() == proto::RUNNING) {
      CheckWatermarks();
      CheckInputs();
      CheckOutputs();
      CheckBottlenecks();
      CheckCheckpoints();
      CheckUncommittedRows();
    }
    CheckRowsLeftOut();
    auto& findings = *status_.mutable_diagnosis();
    std::stable_partition(findings.pointer_begin(), findings.pointer_end(),
                          [](const Finding* finding) { return finding->is_problem(); });
  }

 private:
  const proto::NodeStatus& node(int index) const { return status_.nodes(index); }
  const proto::SourceProgress& source(int index) const { return node(index).metrics().source(); }
  std::string Title(int index) const { return NodeTitle(graph_, index); }

  void Add(Finding::Kind kind, bool is_problem, std::optional<int> index, std::string text, std::string advice = "") {
    Finding& finding = *status_.add_diagnosis();
    finding.set_kind(kind);
    finding.set_is_problem(is_problem);
    if (index) finding.set_node(*index);
    finding.set_text(std::move(text));
    finding.set_advice(std::move(advice));
  }

  // The nodes whose rows reach this one.
  std::set<int> Upstream(int index) const {
    std::set<int> found(node(index).inputs().begin(), node(index).inputs().end());
    for (int earlier = index - 1; earlier >= 0; --earlier) {
      if (found.contains(earlier)) found.insert(node(earlier).inputs().begin(), node(earlier).inputs().end());
    }
    return found;
  }

  void CheckFailures() {
    if (status_.failures().empty()) return;
    const proto::Failure& last = *status_.failures().rbegin();
    if (status_.state() == proto::FAILED) return Add(Finding::FAILURE, true, {}, "the job failed: " + last.message());
    const bool is_over =
        status_.state() >= proto::FINISHED || (status_.state() == proto::RUNNING && in_state_ms_ > kRecoveredMs);
    const bool waits = status_.state() == proto::WAITING && facts_.starts_in_ms > 0;
    Add(Finding::FAILURE, !is_over, {},
        fmt::format("the last of {} was {} ago: {}", Counted(status_.restarts(), "failure"),
                    DurationText(std::max<int64_t>(facts_.now_ms - last.at_ms(), 0)), last.message()),
        waits ? "the job starts again in " + DurationText(facts_.starts_in_ms) : "");
  }

  void CheckStart() {
    if (status_.state() == proto::WAITING && facts_.cluster_slots == 0) {
      Add(Finding::NO_SLOT, true, {}, "the cluster has no worker", "start a TaskManager");
    } else if (status_.state() == proto::WAITING && facts_.starts_in_ms <= 0 && in_state_ms_ >= kSilenceMs) {
      Add(Finding::NO_SLOT, true, {}, "other jobs hold the cluster's " + Counted(facts_.cluster_slots, "slot"),
          "start another TaskManager, or end another job");
    } else if (status_.state() == proto::STARTING && in_state_ms_ >= kSilenceMs) {
      Add(Finding::SLOW_START, true, {}, "the job has been starting for " + DurationText(in_state_ms_),
          status_.restored_checkpoint() > 0
              ? fmt::format("it restores checkpoint {} and opens its tables", status_.restored_checkpoint())
              : "it lists its splits and opens its tables");
    }
  }

  // The sources whose watermarks the node gets.
  std::vector<int> ClocksOf(int index) const {
    std::vector<int> clocks;
    for (const int earlier : Upstream(index)) {
      if (graph_.nodes(earlier).source().has_watermarking()) clocks.push_back(earlier);
    }
    return clocks;
  }

  std::optional<int> SlowestOf(const std::vector<int>& clocks) const {
    std::optional<int> slowest;
    for (const int clock : clocks) {
      if (source(clock).is_idle() || source(clock).unfinished_splits() == 0) continue;
      if (!slowest || WatermarkOf(node(clock)) < WatermarkOf(node(*slowest))) slowest = clock;
    }
    return slowest;
  }

  std::string SlowestSplit(int clock) const {
    return fmt::format("split '{}' of {}", Excerpt(node(clock).metrics().slowest_split(), 300), Title(clock));
  }

  void CheckWatermarks() {
    std::set<int> blamed;
    for (int index = 0; index < graph_.nodes_size(); ++index) {
      if (!WaitsForWatermark(graph_.nodes(index))) continue;
      const std::vector<int> clocks = ClocksOf(index);
      const std::optional<int> slowest = SlowestOf(clocks);
      if (!slowest || source(*slowest).slowest_split_silent_ms() < kSilenceMs) continue;
      const int64_t silent_ms = source(*slowest).slowest_split_silent_ms();
      int64_t ahead = kNoWatermark;
      bool others_flow = false;
      for (const int clock : clocks) {
        if (source(clock).has_highest_watermark()) ahead = std::max(ahead, source(clock).highest_watermark());
        others_flow |= source(clock).unfinished_splits() > 0 && source(clock).silent_ms() < silent_ms / 2;
      }
      if (ahead <= WatermarkOf(node(*slowest)) || !blamed.insert(*slowest).second) continue;
      const int64_t timeout_ms = graph_.nodes(*slowest).source().watermarking().idle_timeout_ms();
      Add(Finding::WATERMARK_HELD, others_flow, slowest,
          fmt::format("{} has had no row for {}, so {}, though other splits have reached {}", SlowestSplit(*slowest),
                      DurationText(silent_ms), WatermarkText(WatermarkOf(node(*slowest))), TimeText(ahead)),
          timeout_ms > 0 ? fmt::format("its idle timeout releases it after {}", DurationText(timeout_ms))
                         : "to go on without it, SET 'table.exec.source.idle-timeout' = '1 min' or give the table "
                           "'scan.watermark.idle-timeout'; its later rows may then be late");
    }
  }

  void CheckInputs() {
    if (in_state_ms_ < kSilenceMs) return;
    for (int index = 0; index < graph_.nodes_size(); ++index) {
      if (!node(index).metrics().has_source() || WatermarkOf(node(index)) == kEndOfTime) continue;
      if (source(index).unfinished_splits() > 0 && source(index).silent_ms() < kSilenceMs) continue;
      if (source(index).unfinished_splits() == 0) {
        Add(Finding::NO_INPUT, false, index,
            Title(index) + (source(index).splits() == 0 ? " has found nothing to read yet"
                                                        : " has read all that it has found, and looks for more"));
      } else if (CounterOf(node(index), "records_in") == 0) {
        Add(Finding::NO_INPUT, false, index, Title(index) + " has given no row yet",
            "check that rows arrive there, and where its options make it start");
      } else {
        Add(Finding::NO_INPUT, false, index,
            fmt::format("{} has given no row for {}", Title(index), DurationText(source(index).silent_ms())));
      }
    }
  }

  std::string WhyNoOutput(int index) const {
    const proto::Node& planned = graph_.nodes(index);
    for (const int input : node(index).inputs()) {
      if (planned.name().ends_with("Join") && CounterOf(node(input), "records_out") == 0) {
        return "it has had nothing from " + Title(input);
      }
    }
    if (WaitsForWatermark(planned) && !graph_.batch_mode()) {
      const std::optional<int> slowest = SlowestOf(ClocksOf(index));
      return fmt::format("it waits for the watermark to pass them; {}, and only newer rows{} can move it",
                         WatermarkText(WatermarkOf(node(index))), slowest ? " from " + SlowestSplit(*slowest) : "");
    }
    if (planned.name() == "Calc") return "none has passed its condition";
    if (planned.name() == "LookupJoin") return "no key has been found";
    if (graph_.batch_mode() || planned.name() == "Sort") return "it waits for the end of its input";
    if (planned.name().ends_with("Join")) return "none has found a match";
    return planned.name().find("Window") != std::string::npos ? "its first window has not ended" : "";
  }

  void CheckOutputs() {
    if (in_state_ms_ < kSilenceMs) return;
    for (int index = 0; index < graph_.nodes_size(); ++index) {
      const int64_t taken = CounterOf(node(index), "records_in");
      if (!graph_.nodes(index).has_operation() || taken == 0 || CounterOf(node(index), "records_out") > 0) continue;
      Add(Finding::NO_OUTPUT, false, index,
          fmt::format("{} has taken {} and given none", Title(index), Counted(taken, "row")), WhyNoOutput(index));
    }
  }

  std::string HowToSpeedUp(int index) const {
    const proto::NodeStatus& slow = node(index);
    const proto::Node& planned = graph_.nodes(index);
    if (planned.name() == "LookupJoin") return "a cache, 'lookup.cache' = 'PARTIAL', saves lookups of the same key";
    if (slow.parallelism() > 1 && slow.mean_busy() < slow.busy() * 2 / 3) {
      return fmt::format("its {} subtasks average {:.0f}%, so a few keys or splits bring most of the work",
                         slow.parallelism(), slow.mean_busy() * 100);
    }
    if (graph_.vertices(slow.vertex()).parallelism() == 1) return "it runs as one subtask at any parallelism";
    return planned.has_sink() ? "if the system that it writes to has room, raise the parallelism"
                              : "add workers, or raise the parallelism";
  }

  // A vertex that is busy all the time, and in it the node that takes most of that time.
  void CheckBottlenecks() {
    if (in_state_ms_ < kSilenceMs) return;
    std::map<int, int> slowest_by_vertex;
    for (int index = 0; index < graph_.nodes_size(); ++index) {
      if (graph_.nodes(index).has_result() && node(index).backpressured() > kBusy) {
        return Add(Finding::BOTTLENECK, false, index, "the query waits for its client, which reads rows slowly");
      }
      if (node(index).busy() < kBusy) continue;
      int& slowest = slowest_by_vertex.try_emplace(node(index).vertex(), index).first->second;
      if (node(index).time_share() > node(slowest).time_share()) slowest = index;
    }
    for (const auto& [vertex, index] : slowest_by_vertex) {
      const bool blocks =
          std::ranges::any_of(Upstream(index), [&](int earlier) { return node(earlier).backpressured() > kBlocked; });
      // A bounded job is meant to run flat out.
      Add(Finding::BOTTLENECK, !status_.is_bounded(), index,
          fmt::format("{} is the bottleneck: its task is busy {:.0f}% of the time{}", Title(index),
                      std::min(node(index).busy(), 1.0) * 100, blocks ? ", and holds back those before it" : ""),
          HowToSpeedUp(index));
    }
  }

  void CheckCheckpoints() {
    if (!status_.checkpoints().empty() && !status_.checkpoints().rbegin()->failure().empty()) {
      const proto::CheckpointStatus& last = *status_.checkpoints().rbegin();
      Add(Finding::CHECKPOINT_TROUBLE, true, {}, fmt::format("checkpoint {} failed: {}", last.id(), last.failure()));
    }
    if (facts_.checkpoint_running_ms > kSlowCheckpointMs) {
      Add(Finding::CHECKPOINT_TROUBLE, true, {},
          "the current checkpoint has taken " + DurationText(facts_.checkpoint_running_ms) + " so far",
          "a task is stuck in a connector, or checkpoint storage is slow");
    }
  }

  void CheckUncommittedRows() {
    const bool waits_for_end = graph_.batch_mode() || facts_.checkpoint_interval_ms == 0;
    for (int index = 0; index < graph_.nodes_size(); ++index) {
      if (node(index).uncommitted_rows() == 0) continue;
      const std::string held = fmt::format("{} holds {}", Title(index), Counted(node(index).uncommitted_rows(), "row"));
      if (waits_for_end) {
        Add(Finding::AWAITS_CHECKPOINT, !status_.is_bounded(), index, held + " until the job ends",
            status_.is_bounded() ? "" : "SET 'execution.checkpointing.interval' to publish them as it runs");
        continue;
      }
      const bool is_due = facts_.checkpoint_running_ms > 0 || facts_.next_checkpoint_in_ms <= 0;
      Add(Finding::AWAITS_CHECKPOINT, false, index,
          fmt::format("{} for the next checkpoint, which {}", held,
                      is_due ? "is under way" : "starts in " + DurationText(facts_.next_checkpoint_in_ms)),
          "'execution.checkpointing.interval' is " + DurationText(facts_.checkpoint_interval_ms));
    }
  }

  std::string HowToKeepLateRows() const {
    for (int index = 0; index < graph_.nodes_size(); ++index) {
      if (!source(index).has_highest_watermark()) continue;
      const int64_t highest = source(index).highest_watermark();
      if (highest < facts_.now_ms + kFarFutureMs) continue;
      return fmt::format("a row of {} has moved the watermark into the future, to {}", Title(index), TimeText(highest));
    }
    return "a longer delay in the WATERMARK clause would keep them";
  }

  void CheckRowsLeftOut() {
    const auto check = [&](const std::string& counter, std::string_view what, std::string advice) {
      const int64_t rows = CounterOf(status_, counter);
      if (rows == 0) return;
      const auto most =
          std::ranges::max_element(status_.nodes(), {}, [&](auto& one) { return CounterOf(one, counter); });
      Add(Finding::ROWS_LEFT_OUT, true, static_cast<int>(most - status_.nodes().begin()),
          fmt::format("{}: {}", what, WithSeparators(rows)), std::move(advice));
    };
    check("late_rows", "rows dropped for being late", HowToKeepLateRows());
    check("bad_records_skipped", "records skipped by 'ignore-parse-errors'",
          "SET 'millrace.dead-letter.table' to keep such records");
    check("bad_values_nulled", "values read as NULL by 'ignore-parse-errors'", "");
    check("dead_letters", "rows sent to the dead-letter table", "");
  }

  const JobFacts& facts_;
  const proto::JobGraph& graph_;
  proto::JobStatus& status_;
  const int64_t in_state_ms_;
};

}  // namespace

void Diagnose(const JobFacts& facts, proto::JobStatus& status) { Diagnosis(facts, status).Make(); }

}  // namespace millrace
