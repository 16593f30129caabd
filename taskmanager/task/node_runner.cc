#include "taskmanager/task/node_runner.h"

#include <cstdio>

#include "common/base/memory_guard.h"
#include "common/expressions/expr_proto.h"
#include "common/types/dead_letters.h"
#include "common/values/utf8.h"
#include "connectors/host/plugin_functions.h"
#include "taskmanager/operators/calc.h"
#include "taskmanager/operators/operator_factory.h"
#include "taskmanager/task/terminal_operator.h"

namespace millrace {
namespace {

// Only the task's thread writes, so no locked instruction is needed.
void Add(std::atomic<int64_t>& counter, size_t amount) {
  counter.store(counter.load(std::memory_order_relaxed) + static_cast<int64_t>(amount), std::memory_order_relaxed);
}

// Raises the flag while the node works. Reports sample it, which finds a chain's slow node without reading a clock.
class Working {
 public:
  explicit Working(std::atomic<bool>& flag) : flag_(flag) { flag_.store(true, std::memory_order_relaxed); }
  ~Working() { flag_.store(false, std::memory_order_relaxed); }

 private:
  std::atomic<bool>& flag_;
};

}  // namespace

NodeRunner::NodeRunner(const TaskEnvironment& environment, int node, int subtask, Mailbox& mailbox)
    : environment_(environment),
      node_(environment.graph().nodes(node)),
      mailbox_(mailbox),
      info_{.job_id = environment.attempt.job_id(),
            .attempt = environment.attempt.number(),
            .node = node,
            .subtask = subtask,
            .parallelism = environment.ParallelismOf(node),
            .time_zone = environment.graph().time_zone()},
      eval_{.time_zone = info_.time_zone, .resolve_external = ResolvePluginFunction},
      output_schema_(FromProto(node_.output())),
      dead_letters_(Type::Row(DeadLetterSchema())) {
  for (const proto::Input& input : node_.inputs()) {
    const proto::Node& producer = environment.graph().nodes(input.node());
    if (input.port() >= std::ssize(ports_)) ports_.resize(input.port() + 1);
    Port& port = ports_[input.port()];
    port.schema = input.dead_letters() ? DeadLetterSchema() : FromProto(producer.output());
    port.updates |= !input.dead_letters() && producer.output_mode() != proto::INSERT_ONLY;
  }
}

NodeRunner::~NodeRunner() = default;

void NodeRunner::Chain(NodeRunner& next, bool takes_dead_letters) {
  (takes_dead_letters ? dead_letter_outputs_ : outputs_).chained.push_back(&next);
}

Router& NodeRunner::AddRouter(const proto::Input& edge) {
  auto keys = edge.routing() == proto::Input::HASH ? std::optional(FromProto(edge.keys())) : std::nullopt;
  auto& routers = (edge.dead_letters() ? dead_letter_outputs_ : outputs_).routers;
  return *routers.emplace_back(std::make_unique<Router>(mailbox_, std::move(keys)));
}

void NodeRunner::Open() {
  // A series that starts at zero shows its first increase.
  if (node_.keeps_state()) Count("late_rows", 0);
  if (node_.source().has_scan()) Count("bad_records_skipped", 0);
  if (keeps_dead_letters()) Count("dead_letters", 0);
  if (node_.has_source()) return;
  const auto& before = restored().subtasks();
  if (!before.empty()) eval_.watermark = std::ranges::min(before, {}, &proto::SubtaskCheckpoint::watermark).watermark();
  if (!node_.has_operation()) {
    std::unique_ptr<TerminalOperator> terminal = MakeTerminalOperator(environment_, *this, mailbox_);
    terminal_ = terminal.get();
    operator_ = std::move(terminal);
    return;
  }
  // Every subtask of a keyed operator sees the end of its input on the same side of a barrier.
  finished_ = !before.empty() && std::ranges::all_of(before, &proto::SubtaskCheckpoint::finished);
  operator_ = MakeOperator(node_.operation(), *this);
  if (state_) RestoreState();
}

void NodeRunner::Close() {
  terminal_ = nullptr;
  operator_.reset();
  state_.reset();
}

StateSpace& NodeRunner::state() {
  const auto key_groups = KeyGroupRange::Of(info_.subtask, info_.parallelism);
  if (!state_) state_ = std::make_unique<OperatorState>(environment_.state_backend, key_groups);
  return state_->space();
}

void NodeRunner::RestoreState() {
  const auto mine = KeyGroupRange::Of(info_.subtask, info_.parallelism);
  const std::string path = fmt::format("{}/restore-{}-{}.sst", environment_.scratch_folder, info_.node, info_.subtask);
  for (int old = 0; old < restored().subtasks_size(); ++old) {
    const auto theirs = KeyGroupRange::Of(old, restored().subtasks_size());
    if (theirs.end <= mine.begin || theirs.begin >= mine.end) continue;
    for (const proto::StateFile& file : restored().subtasks(old).files()) {
      if (mailbox_.cancelled()) throw Cancelled();
      environment_.storage->Download(file.name(), path);
      try {
        state_->Restore(path);
      } catch (const Error& error) {
        Fail(error.fault(), "cannot restore {} from the checkpoint file {}: {}", node_.name(), file.name(),
             error.what());
      }
      std::remove(path.c_str());
    }
  }
}

const proto::SubtaskCheckpoint* NodeRunner::inherited() const {
  return restored().subtasks_size() == info_.parallelism ? &restored().subtasks(info_.subtask) : nullptr;
}

template <typename Pass>
void NodeRunner::ForEachChained(Pass pass) {
  for (NodeRunner* next : outputs_.chained) pass(*next);
  for (NodeRunner* next : dead_letter_outputs_.chained) pass(*next);
}

template <typename Pass>
void NodeRunner::ForEachRouter(Pass pass) {
  for (const auto& router : outputs_.routers) pass(*router);
  for (const auto& router : dead_letter_outputs_.routers) pass(*router);
}

void NodeRunner::Broadcast(Message::Kind kind, int64_t value) {
  ForEachRouter([&](Router& router) { router.Broadcast(kind, value); });
}

void NodeRunner::Outputs::Send(const Batch& batch) const {
  for (NodeRunner* next : chained) next->Process(0, batch);
  for (const auto& router : routers) router->Send(batch);
}

void NodeRunner::Process(int port, const Batch& batch) {
  const Working working(is_working_);
  Add(records_in_, batch.rows);
  finished_ = false;  // A restored job whose query was edited may have more input.
  // Other operators may grow their state, or load a table.
  const MemoryGuard guard =
      node_.name() == "Calc" ? MemoryGuard("computing one batch of rows", kMaxWorkingBytes) : MemoryGuard(node_.name());
  operator_->Process(port, batch);
  AfterOperatorCall();
}

void NodeRunner::Emit(const Batch& batch) {
  if (mailbox_.cancelled()) throw Cancelled();
  EmitDeadLetters();
  if (batch.rows == 0) return;
  Add(records_out_, batch.rows);
  outputs_.Send(batch);
  MemoryGuard::Restart();
}

void NodeRunner::AfterOperatorCall() {
  EmitDeadLetters();
  if (!state_) return;
  state_->Maintain(WallMillis());
  state_bytes_.store(static_cast<int64_t>(state_->size_bytes()), std::memory_order_relaxed);
}

void NodeRunner::RaiseWatermark(int64_t watermark) {
  const Working working(is_working_);
  if (watermark > eval_.watermark) {
    const MemoryGuard guard(node_.name());
    eval_.watermark = watermark;
    if (operator_) operator_->OnWatermark(watermark);
    AfterOperatorCall();
  }
  shown_watermark_.store(eval_.watermark, std::memory_order_relaxed);
}

void NodeRunner::AdvanceWatermark(int64_t watermark) {
  RaiseWatermark(watermark);
  int64_t output = eval_.watermark;
  if (operator_ && output != kEndOfTime && __builtin_sub_overflow(output, operator_->watermark_delay(), &output))
    return;
  if (output <= sent_watermark_) return;
  sent_watermark_ = output;
  ForEachChained([&](NodeRunner& next) { next.AdvanceWatermark(output); });
  Broadcast(Message::Kind::kWatermark, output);
}

void NodeRunner::MarkIdle() {
  ForEachChained([](NodeRunner& next) { next.MarkIdle(); });
  Broadcast(Message::Kind::kIdle);
}

void NodeRunner::PassMarker(int64_t left_source_at) {
  if (terminal_ != nullptr) Observe("latency_seconds", static_cast<double>(WallMicros() - left_source_at) / 1e6);
  for (NodeRunner* next : outputs_.chained) next->PassMarker(left_source_at);
  for (const auto& router : outputs_.routers) router->SendMarker(left_source_at);
}

void NodeRunner::Flush() {
  const Working working(is_working_);
  if (operator_ && !finished_) operator_->Flush();
  AfterOperatorCall();
  ForEachChained([](NodeRunner& next) { next.Flush(); });
  ForEachRouter([](Router& router) { router.Flush(); });
}

void NodeRunner::SendBarrier(int64_t checkpoint) {
  ForEachChained([&](NodeRunner& next) { next.SendBarrier(checkpoint); });
  Broadcast(Message::Kind::kBarrier, checkpoint);
}

void NodeRunner::EndInput() {
  // It is not passed on, since Finish may still emit.
  RaiseWatermark(kEndOfTime);
  if (operator_ && !finished_) {
    const Working working(is_working_);
    operator_->Flush();
    operator_->Finish();
  }
  finished_ = true;
  EmitDeadLetters();
  ForEachChained([](NodeRunner& next) { next.EndInput(); });
  Broadcast(Message::Kind::kEnd);
}

void NodeRunner::EndPort(int port) {
  const Working working(is_working_);
  if (finished_) return;
  operator_->OnInputEnd(port);
  AfterOperatorCall();
}

NodeRunner::Snapshot NodeRunner::TakeSnapshot(int64_t checkpoint, bool full) {
  const Working working(is_working_);
  Snapshot snapshot{.node = info_.node};
  snapshot.checkpoint.set_watermark(eval_.watermark);
  snapshot.checkpoint.set_finished(finished_);
  if (terminal_ != nullptr) terminal_->Stage(checkpoint, snapshot.checkpoint);
  if (state_ && !finished_) snapshot.state = state_->Snapshot(full);

  auto& counters = *snapshot.checkpoint.mutable_counters();
  counters = Metrics().counters();
  if (info_.subtask != 0) return snapshot;
  for (const proto::SubtaskCheckpoint& before : restored().subtasks()) {
    for (const auto& [name, count] : before.counters()) counters[name] += count;
  }
  return snapshot;
}

void NodeRunner::Publish(int64_t checkpoint) {
  const Working working(is_working_);
  if (terminal_ != nullptr) terminal_->Publish(checkpoint);
}

int64_t NodeRunner::Tick(int64_t wall_millis) {
  const bool has_timer = operator_ && !finished_;
  if (has_timer && wall_millis >= wake_at_) {
    const Working working(is_working_);
    wake_at_ = kEndOfTime;
    operator_->OnProcessingTime(wall_millis);
    AfterOperatorCall();
  }
  int64_t next = has_timer ? wake_at_ : kEndOfTime;
  ForEachRouter([&](Router& router) { next = std::min(next, router.Tick(wall_millis)); });
  return next;
}

void NodeRunner::DropLate(int port, const Batch& batch, RowIndices rows) {
  if (rows.empty()) return;
  Count("late_rows", std::ssize(rows));
  if (!keeps_dead_letters()) return;
  for (const RowIndex row : rows) {
    KeepDeadLetter("late", "the row is behind the watermark", "",
                   RowText(input_schema(port), batch, row, info_.time_zone));
  }
}

void NodeRunner::AddDeadLetter(std::string_view reason, std::string_view origin, std::string_view record) {
  // Only a decoder knows where a record came from.
  KeepDeadLetter(origin.empty() ? "failed" : "malformed", reason, origin, record);
}

void NodeRunner::KeepDeadLetter(std::string_view kind, std::string_view reason, std::string_view origin,
                                std::string_view record) {
  Count("dead_letters", 1);
  size_t field = 0;
  for (const std::string_view text : {kind, reason, origin.empty() ? std::string_view(node_.name()) : origin, record}) {
    dead_letters_.child(field++).AppendText(RepairUtf8(text));
  }
  dead_letters_.child(field).Append(MakeTimestamp(WallMillis()));
  dead_letters_.CloseStruct();
}

void NodeRunner::EmitDeadLetters() {
  if (dead_letters_.size() == 0) return;
  const ColumnPtr letters = dead_letters_.Finish();
  dead_letter_outputs_.Send({.rows = letters->size(), .columns = letters->children()});
}

proto::NodeMetrics NodeRunner::Metrics() const {
  proto::NodeMetrics metrics = named_metrics_.Read();
  metrics.set_node(info_.node);
  metrics.set_is_working(is_working_);
  metrics.set_state_bytes(state_bytes_);
  if (const int64_t watermark = shown_watermark_; watermark != kNoWatermark) metrics.set_watermark(watermark);
  (*metrics.mutable_counters())["records_in"] = node_.has_source() ? records_out_ : records_in_;
  (*metrics.mutable_counters())["records_out"] = records_out_;
  return metrics;
}

}  // namespace millrace
