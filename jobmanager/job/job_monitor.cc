#include "jobmanager/job/job_monitor.h"

#include "common/base/clock.h"
#include "common/values/utf8.h"
#include "jobmanager/job/node_roles.h"
#include "jobmanager/job/status_text.h"

namespace millrace {
namespace {

constexpr int kRememberedEvents = 20;

template <typename Event>
void Remember(Event event, google::protobuf::RepeatedPtrField<Event>& events) {
  if (events.size() == kRememberedEvents) events.DeleteSubrange(0, 1);
  events.Add(std::move(event));
}

int64_t TotalMillis(const proto::TaskMetrics& task) {
  return task.busy_ms() + task.backpressured_ms() + task.idle_ms();
}

int64_t WatermarkOf(const proto::NodeMetrics& node) { return node.has_watermark() ? node.watermark() : kNoWatermark; }

void AddSubtask(const proto::SourceProgress& part, proto::SourceProgress& sum) {
  if (part.unfinished_splits() > 0) {
    sum.set_silent_ms(sum.unfinished_splits() > 0 ? std::min(sum.silent_ms(), part.silent_ms()) : part.silent_ms());
  }
  sum.set_splits(sum.splits() + part.splits());
  sum.set_unfinished_splits(sum.unfinished_splits() + part.unfinished_splits());
  sum.set_weight(sum.weight() + part.weight());
  sum.set_weight_read(sum.weight_read() + part.weight_read());
  if (part.has_lag_ms() && (!sum.has_lag_ms() || part.lag_ms() > sum.lag_ms())) sum.set_lag_ms(part.lag_ms());
  if (part.has_highest_watermark() &&
      (!sum.has_highest_watermark() || part.highest_watermark() > sum.highest_watermark())) {
    sum.set_highest_watermark(part.highest_watermark());
  }
}

void AddSubtask(const proto::NodeMetrics& part, proto::NodeMetrics& sum) {
  for (const auto& [name, count] : part.counters()) (*sum.mutable_counters())[name] += count;
  for (const auto& [name, value] : part.gauges()) (*sum.mutable_gauges())[name] += value;
  for (const auto& [name, text] : part.notes()) {
    std::string& notes = (*sum.mutable_notes())[name];
    notes += (notes.empty() ? "" : ", ") + text;
  }
  sum.set_state_bytes(sum.state_bytes() + part.state_bytes());
  if (part.has_source()) AddSubtask(part.source(), *sum.mutable_source());
}

// The subtask whose watermark is its node's: the lowest of those that are not idle, or else the highest.
struct Slowest {
  const proto::NodeMetrics* part = nullptr;
  bool is_idle = false;

  void Consider(const proto::NodeMetrics& other, bool other_is_idle) {
    const bool replaces = part == nullptr            ? true
                          : is_idle != other_is_idle ? is_idle
                          : is_idle                  ? WatermarkOf(other) > WatermarkOf(*part)
                                                     : WatermarkOf(other) < WatermarkOf(*part);
    if (replaces) *this = {&other, other_is_idle};
  }

  void ShowIn(proto::NodeMetrics& sum) const {
    if (part->has_watermark()) sum.set_watermark(part->watermark());
    if (!part->has_source()) return;
    sum.set_slowest_split(part->slowest_split());
    sum.mutable_source()->set_is_idle(is_idle);
    sum.mutable_source()->set_slowest_split_silent_ms(part->source().slowest_split_silent_ms());
  }
};

// The last node that is at work has been called by the others. Older samples fade.
void SampleWorkingNode(const proto::TaskMetrics& task, std::map<int, double>& shares) {
  constexpr double kNewestSample = 0.15;
  if (task.nodes().empty()) return;
  int working = task.nodes(0).node();
  for (const proto::NodeMetrics& node : task.nodes()) working = node.is_working() ? node.node() : working;
  for (auto& [node, share] : shares) share *= 1 - kNewestSample;
  shares[working] += kNewestSample;
}

void SetProgress(proto::JobStatus& status) {
  double weight = 0;
  double read = 0;
  for (const proto::NodeStatus& node : status.nodes()) {
    const proto::SourceProgress& source = node.metrics().source();
    if (source.weight() == 0 && source.unfinished_splits() > 0) return;
    weight += static_cast<double>(source.weight());
    read += static_cast<double>(source.weight_read());
  }
  if (weight > 0) status.set_progress(read / weight);
}

}  // namespace

JobMonitor::JobMonitor(const proto::JobGraph& graph, proto::JobStatus stored, bool holds_results)
    : status_(std::move(stored)) {
  for (const int sink : status_.exactly_once_sinks()) publishers_[sink] = {};
  for (int node = 0; node < graph.nodes_size(); ++node) {
    if (holds_results && graph.nodes(node).has_result()) publishers_[node].is_known_to_hold = true;
  }
  if (!status_.nodes().empty()) return;
  for (const proto::Node& node : graph.nodes()) {
    proto::NodeStatus& shown = *status_.add_nodes();
    shown.set_name(node.name());
    shown.set_details(node.details());
    shown.set_table(TableOf(node));
    shown.set_vertex(node.vertex());
    for (const proto::Input& input : node.inputs()) {
      shown.add_inputs(input.node());
      shown.add_hashed_inputs(input.routing() == proto::Input::HASH);
    }
  }
}

void JobMonitor::SetState(proto::JobState state) {
  status_.set_state(state);
  status_.set_state_since_ms(WallMillis());
  status_.set_ended_at_ms(state >= proto::FINISHED ? WallMillis() : 0);
  if (state != proto::STARTING && state != proto::RUNNING) status_.set_slots(0);
}

void JobMonitor::OnAttempt(int slots, const std::vector<int>& parallelism, const proto::Manifest* restored) {
  SetState(proto::STARTING);
  tasks_.clear();
  status_.clear_progress();
  for (auto& [node, publisher] : publishers_) publisher.published_rows = 0;
  if (restored != nullptr) OnPublished(*restored);
  status_.set_slots(slots);
  status_.set_parallelism(*std::max_element(parallelism.begin(), parallelism.end()));
  status_.set_restored_checkpoint(restored != nullptr ? restored->checkpoint() : 0);
  for (int index = 0; index < status_.nodes_size(); ++index) {
    proto::NodeStatus& node = *status_.mutable_nodes(index);
    node.set_parallelism(parallelism[node.vertex()]);
    node.clear_busy();
    node.clear_backpressured();
    node.clear_mean_busy();
    node.clear_time_share();
    node.clear_metrics();
    if (restored == nullptr) continue;
    for (const proto::SubtaskCheckpoint& subtask : restored->nodes(index).subtasks()) {
      for (const auto& [name, count] : subtask.counters()) (*node.mutable_metrics()->mutable_counters())[name] += count;
    }
  }
}

void JobMonitor::OnMetrics(const proto::TaskMetrics& metrics) {
  TaskView& task = tasks_[{metrics.vertex(), metrics.subtask()}];
  const auto elapsed = static_cast<double>(TotalMillis(metrics) - TotalMillis(task.latest));
  if (elapsed > 0) {
    task.busy = static_cast<double>(metrics.busy_ms() - task.latest.busy_ms()) / elapsed;
    task.backpressured = static_cast<double>(metrics.backpressured_ms() - task.latest.backpressured_ms()) / elapsed;
    SampleWorkingNode(metrics, task.time_shares);
  }
  // A periodic report can be overtaken by the task's own, later one.
  const auto records = [](const proto::TaskMetrics& report) {
    int64_t sum = 0;
    for (const proto::NodeMetrics& node : report.nodes()) {
      for (const auto& [name, count] : node.counters()) sum += count;
    }
    return sum;
  };
  if (records(metrics) >= records(task.latest)) task.latest = metrics;
}

void JobMonitor::OnFailure(const Error& error, bool restarts) {
  proto::Failure failure;
  failure.set_fault(static_cast<int>(error.fault()));
  failure.set_message(RepairUtf8(error.what()));
  failure.set_at_ms(WallMillis());
  Remember(std::move(failure), *status_.mutable_failures());
  if (restarts) status_.set_restarts(status_.restarts() + 1);
}

void JobMonitor::OnCheckpoint(proto::CheckpointStatus checkpoint) {
  if (checkpoint.failure().empty()) {
    status_.set_completed_checkpoints(status_.completed_checkpoints() + 1);
  } else {
    status_.set_failed_checkpoints(status_.failed_checkpoints() + 1);
  }
  Remember(std::move(checkpoint), *status_.mutable_checkpoints());
}

void JobMonitor::OnPublished(const proto::Manifest& checkpoint) {
  for (auto& [node, publisher] : publishers_) {
    publisher.published_rows = 0;
    for (const proto::SubtaskCheckpoint& subtask : checkpoint.nodes(node).subtasks()) {
      if (subtask.counters().contains("records_in")) publisher.published_rows += subtask.counters().at("records_in");
      publisher.is_known_to_hold |= !subtask.staged().empty();
    }
  }
}

proto::JobStatus JobMonitor::Status() const {
  proto::JobStatus status = status_;
  std::map<int, Slowest> slowest;
  for (const auto& [place, task] : tasks_) {
    for (const proto::NodeMetrics& part : task.latest.nodes()) {
      proto::NodeStatus& node = *status.mutable_nodes(part.node());
      AddSubtask(part, *node.mutable_metrics());
      slowest[part.node()].Consider(part, task.latest.nodes(0).source().is_idle());
      node.set_busy(std::max(node.busy(), task.busy));
      node.set_backpressured(std::max(node.backpressured(), task.backpressured));
      node.set_mean_busy(node.mean_busy() + task.busy / node.parallelism());
    }
    for (const auto& [index, share] : task.time_shares) {
      proto::NodeStatus& node = *status.mutable_nodes(index);
      node.set_time_share(node.time_share() + share * task.busy / node.parallelism());
    }
  }
  for (const auto& [node, subtask] : slowest) subtask.ShowIn(*status.mutable_nodes(node)->mutable_metrics());
  for (const auto& [index, publisher] : publishers_) {
    proto::NodeStatus& node = *status.mutable_nodes(index);
    // A sink that has taken rows through a checkpoint and staged nothing holds none.
    const bool holds =
        status.state() == proto::RUNNING && (publisher.is_known_to_hold || publisher.published_rows == 0);
    node.set_uncommitted_rows(holds ? std::max<int64_t>(CounterOf(node, "records_in") - publisher.published_rows, 0)
                                    : 0);
  }
  if (status.is_bounded()) SetProgress(status);
  return status;
}

}  // namespace millrace
