#include "jobmanager/job/job_monitor.h"

#include "common/base/clock.h"
#include "common/values/utf8.h"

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

// `is_first` tells a watermark that no subtask has reported from one that a subtask lacks.
void AddSubtask(const proto::NodeMetrics& part, bool is_first, proto::NodeMetrics& sum) {
  for (const auto& [name, count] : part.counters()) (*sum.mutable_counters())[name] += count;
  for (const auto& [name, value] : part.gauges()) (*sum.mutable_gauges())[name] += value;
  for (const auto& [name, text] : part.notes()) {
    std::string& notes = (*sum.mutable_notes())[name];
    notes += (notes.empty() ? "" : ", ") + text;
  }
  sum.set_state_bytes(sum.state_bytes() + part.state_bytes());
  const auto watermark = [](const proto::NodeMetrics& m) { return m.has_watermark() ? m.watermark() : kNoWatermark; };
  if (!is_first && watermark(part) >= watermark(sum)) return;
  part.has_watermark() ? sum.set_watermark(part.watermark()) : sum.clear_watermark();
  sum.set_slowest_split(part.slowest_split());
}

}  // namespace

JobMonitor::JobMonitor(const proto::JobGraph& graph, proto::JobStatus stored) : status_(std::move(stored)) {
  if (!status_.nodes().empty()) return;
  for (const proto::Node& node : graph.nodes()) {
    proto::NodeStatus& shown = *status_.add_nodes();
    shown.set_name(node.name());
    shown.set_details(node.details());
    shown.set_vertex(node.vertex());
    for (const proto::Input& input : node.inputs()) shown.add_inputs(input.node());
  }
}

void JobMonitor::SetState(proto::JobState state) {
  status_.set_state(state);
  status_.set_ended_at_ms(state >= proto::FINISHED ? WallMillis() : 0);
  if (state != proto::STARTING && state != proto::RUNNING) status_.set_slots(0);
}

void JobMonitor::OnAttempt(int slots, const std::vector<int>& parallelism, const proto::Manifest* restored) {
  SetState(proto::STARTING);
  tasks_.clear();
  status_.set_slots(slots);
  status_.set_parallelism(*std::max_element(parallelism.begin(), parallelism.end()));
  status_.set_restored_checkpoint(restored != nullptr ? restored->checkpoint() : 0);
  for (int index = 0; index < status_.nodes_size(); ++index) {
    proto::NodeStatus& node = *status_.mutable_nodes(index);
    node.set_parallelism(parallelism[node.vertex()]);
    node.clear_busy();
    node.clear_backpressured();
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

proto::JobStatus JobMonitor::Status() const {
  proto::JobStatus status = status_;
  for (const auto& [place, task] : tasks_) {
    for (const proto::NodeMetrics& part : task.latest.nodes()) {
      proto::NodeStatus& node = *status.mutable_nodes(part.node());
      AddSubtask(part, place.second == 0, *node.mutable_metrics());
      node.set_busy(std::max(node.busy(), task.busy));
      node.set_backpressured(std::max(node.backpressured(), task.backpressured));
    }
  }
  return status;
}

}  // namespace millrace
