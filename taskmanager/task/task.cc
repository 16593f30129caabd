#include "taskmanager/task/task.h"

#include <sched.h>

#include "common/base/memory_guard.h"
#include "common/values/utf8.h"
#include "taskmanager/task/terminal_operator.h"

namespace millrace {
namespace {

// Lets state expire in a task that has no input.
constexpr int64_t kLongestWaitMs = 1000;

}  // namespace

void ReportFailure(const TaskEnvironment& environment, const Error& error) {
  proto::WorkerEvent event;
  event.mutable_failure()->set_fault(static_cast<int>(error.fault()));
  // Protobuf refuses a string that is not UTF-8.
  event.mutable_failure()->set_message(RepairUtf8(error.what()));
  environment.Send(std::move(event));
}

Task::Task(const TaskEnvironment& environment, int vertex, int subtask)
    : environment_(environment),
      vertex_(vertex),
      subtask_(subtask),
      uploader_(environment, subtask),
      paused_(environment.deployment.paused()) {
  Check(mailbox_.AddOutput() == kResultOutput, "the first output is the result's");
  const proto::JobGraph& graph = environment.graph();
  for (int index = 0; index < graph.nodes_size(); ++index) {
    const proto::Node& node = graph.nodes(index);
    if (node.vertex() != vertex) continue;
    NodeRunner& added = *(runners_[index] = std::make_unique<NodeRunner>(environment, index, subtask, mailbox_));
    has_result_ |= node.has_result();
    if (head_ == nullptr) {
      head_ = &added;
    } else {
      Check(node.inputs_size() == 1 && runners_.contains(node.inputs(0).node()),
            "a chained node has one chained input");
      runner(node.inputs(0).node()).Chain(added, node.inputs(0).dead_letters());
    }
  }
}

size_t Task::AddInput(int port, bool has_no_split, std::function<void(int)> grant) {
  progress_.AddChannel(port, has_no_split);
  return mailbox_.AddInput(std::move(grant));
}

void Task::Run() {
  NameThisThread(fmt::format("{}/{} {}", vertex_, subtask_, head_->node().name()));
  // A task that is woken then does not preempt its producer, so both work on several batches at a stretch.
  const sched_param no_priority{};
  sched_setscheduler(0, SCHED_BATCH, &no_priority);
  try {
    try {
      const MemoryGuard guard(head_->node().name());
      Open();
      Loop();
    } catch (const Cancelled&) {
      PublishCompleted();
    }
  } catch (...) {
    ReportFailure(environment_, CurrentError());
  }
  uploader_.Abandon();
  source_.reset();
  for (const auto& [node, runner] : runners_) runner->Close();
}

void Task::Open() {
  for (const auto& [node, runner] : runners_) {
    runner->Open();
    uploader_.Track(node, runner->inherited());
  }
  if (head_->node().has_source()) source_ = std::make_unique<SourceDriver>(environment_, *head_);
  Report(proto::TaskUpdate::RUNNING);
}

void Task::Loop() {
  while (true) {
    MemoryGuard::Restart();
    mailbox_.RunOrders();
    if (done_) return Report(proto::TaskUpdate::DONE);
    if (mailbox_.cancelled()) throw Cancelled();
    if (mailbox_.TakeWake() && source_) source_->OnWake();
    Tick();
    if (source_ ? StepSource() : StepInput()) continue;
    if (!input_ended_) head_->Flush();
    mailbox_.Wait(std::clamp<int64_t>(Tick() - WallMillis(), 0, kLongestWaitMs));
  }
}

int64_t Task::Tick() {
  // What is emitted after the barrier of a stop would be emitted again by the job that goes on from it.
  if (paused_ || input_ended_) return kEndOfTime;
  const int64_t now = WallMillis();
  int64_t next = source_ ? source_->Tick(now) : kEndOfTime;
  for (const auto& [node, runner] : runners_) next = std::min(next, runner->Tick(now));
  return next;
}

bool Task::StepSource() {
  if (paused_ || input_ended_) return false;
  const SourceDriver::Progress progress = [&] {
    const MemoryGuard guard("reading one batch of records", kMaxWorkingBytes);
    return source_->Step();
  }();
  if (progress == SourceDriver::Progress::kEnded) EndInput();
  return progress == SourceDriver::Progress::kRead;
}

bool Task::StepInput() {
  const std::optional<Mailbox::Delivery> delivery = mailbox_.Poll();
  if (!delivery) return false;
  const auto& [channel, message] = *delivery;
  if (message.kind == Message::Kind::kBarrier) {
    if (!progress_.Align()) return true;
    Checkpoint(message.value);
    mailbox_.Unblock();
    return true;
  }

  if (message.kind == Message::Kind::kMarker) {
    head_->PassMarker(message.value);
    return true;
  }

  progress_.Observe(channel, message);
  if (message.kind == Message::Kind::kBatch) {
    idle_ = false;
    const int64_t start = SteadyNanos();
    head_->Process(progress_.port(channel), message.batch);
    mailbox_.ReportBatchCost(SteadyNanos() - start);
  } else if (progress_.ended()) {
    EndInput();
  } else {
    head_->AdvanceWatermark(progress_.watermark());
    const int port = progress_.port(channel);
    if (message.kind == Message::Kind::kEnd && progress_.ended(port)) head_->EndPort(port);
    if (!std::exchange(idle_, progress_.idle()) && idle_) head_->MarkIdle();
  }
  return true;
}

void Task::EndInput() {
  // No later checkpoint needs this task's state.
  uploader_.Abandon();
  head_->EndInput();
  input_ended_ = true;
  Report(proto::TaskUpdate::INPUT_ENDED);
}

void Task::Trigger(const proto::Barrier& barrier) {
  if (barrier.is_savepoint()) source_->SendUnsentRows();
  if (barrier.stops_job() && source_ && !input_ended_) source_->EmptyListeners();
  if (barrier.drain_first()) head_->AdvanceWatermark(kEndOfTime);
  Checkpoint(barrier.checkpoint());
}

void Task::Checkpoint(int64_t checkpoint) {
  if (!input_ended_) head_->Flush();
  head_->SendBarrier(checkpoint);
  std::vector<NodeRunner::Snapshot> snapshots;
  const bool full = uploader_.needs_full_snapshot();
  for (const auto& [node, runner] : runners_) snapshots.push_back(runner->TakeSnapshot(checkpoint, full));
  if (source_) source_->Snapshot(checkpoint, snapshots[0].checkpoint);
  uploader_.Upload(checkpoint, std::move(snapshots));
}

void Task::PublishCompleted() {
  const int64_t checkpoint = completed_checkpoint_;
  for (const auto& [node, runner] : runners_) runner->Publish(checkpoint);
  if (source_) source_->Commit(checkpoint);
}

void Task::Handle(const proto::WorkerCommand& command) {
  const bool is_source = head_->node().has_source();
  const auto is_head = [&](int node) { return node == head_->info().node; };
  if (command.has_trigger()) {
    mailbox_.Post([this, is_source, barrier = command.trigger()] {
      if (is_source) Trigger(barrier);
      paused_ = barrier.then_pause();
    });
  } else if (command.has_resume()) {
    mailbox_.Post([this] { paused_ = false; });
  } else if (command.has_completed()) {
    completed_checkpoint_ = command.completed().checkpoint();
    mailbox_.Post([this, is_last = command.completed().is_last()] {
      PublishCompleted();
      done_ = is_last;
    });
  } else if (command.has_add_splits() && is_head(command.add_splits().node()) &&
             command.add_splits().subtask() == subtask_) {
    mailbox_.Post([this, splits = command.add_splits()] { source_->AddSplits(splits); });
  } else if (command.has_limit_watermark() && is_head(command.limit_watermark().node())) {
    mailbox_.Post([this, limit = command.limit_watermark().watermark()] { source_->LimitWatermark(limit); });
  } else if (command.has_result_taken_from() && has_result_ && command.result_taken_from() == subtask_) {
    mailbox_.AddCredits(kResultOutput, 1);
  }
}

void Task::Cancel() {
  uploader_.Abandon();
  mailbox_.Cancel();
}

void Task::Report(proto::TaskUpdate::State state) {
  proto::WorkerEvent event;
  event.mutable_task()->set_state(state);
  *event.mutable_task()->mutable_metrics() = Metrics();
  environment_.Send(std::move(event));
}

proto::TaskMetrics Task::Metrics() const {
  constexpr int64_t kNanosInMilli = 1'000'000;
  const int64_t idle = mailbox_.idle_nanos();
  const int64_t backpressured = mailbox_.backpressured_nanos();
  proto::TaskMetrics metrics;
  metrics.set_vertex(vertex_);
  metrics.set_subtask(subtask_);
  metrics.set_idle_ms(idle / kNanosInMilli);
  metrics.set_backpressured_ms(backpressured / kNanosInMilli);
  metrics.set_busy_ms((SteadyNanos() - created_nanos_ - idle - backpressured) / kNanosInMilli);
  for (const auto& [node, runner] : runners_) *metrics.add_nodes() = runner->Metrics();
  return metrics;
}

}  // namespace millrace
