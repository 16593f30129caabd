#pragma once

#include <atomic>

#include "common/columns/column_builder.h"
#include "taskmanager/exchange/router.h"
#include "taskmanager/operators/operator.h"
#include "taskmanager/task/journal_files.h"
#include "taskmanager/task/named_metrics.h"
#include "taskmanager/task/task_environment.h"

namespace millrace {

class TerminalOperator;

// One node of a task's chain: its operator, that operator's view of the task, and where its output goes.
// A source node has no operator: SourceDriver emits through it. Calls that the whole chain must see are passed down it.
class NodeRunner final : public OperatorContext {
 public:
  // One node's part of a checkpoint, before its state is written.
  struct Snapshot {
    int node;
    proto::SubtaskCheckpoint checkpoint;
    std::unique_ptr<StateSnapshot> state;  // nullptr once it has finished.
  };

  NodeRunner(const TaskEnvironment& environment, int node, int subtask, Mailbox& mailbox);
  ~NodeRunner() override;

  // Before the task starts.
  void Chain(NodeRunner& next, bool takes_dead_letters);
  Router& AddRouter(const proto::Input& edge);

  // On the task's thread. Makes the operator, and restores its state.
  void Open();
  // Frees the operator and its state.
  void Close();

  // Passed down the chain.
  void Process(int port, const Batch& batch);
  void AdvanceWatermark(int64_t watermark);
  void MarkIdle();
  void PassMarker(int64_t left_source_at);
  void Flush();
  void SendBarrier(int64_t checkpoint);
  void EndInput();

  // For this node alone.
  void EndPort(int port);
  Snapshot TakeSnapshot(int64_t checkpoint, bool full);
  void Publish(int64_t checkpoint);
  // Fires what is due, and gives the time at which to call again.
  int64_t Tick(int64_t wall_millis);
  // The files that the restored state continues, unless its key groups have changed.
  const proto::SubtaskCheckpoint* inherited() const;
  const proto::Node& node() const { return node_; }
  void SetProgress(const proto::SourceProgress& progress, const std::string& slowest_split) {
    named_metrics_.SetProgress(progress, slowest_split);
  }
  // From any thread.
  proto::NodeMetrics Metrics() const;

  const SubtaskInfo& info() const override { return info_; }
  void Wake() override { mailbox_.Wake(); }
  void Count(std::string_view name, int64_t amount) override { named_metrics_.Count(name, amount); }
  void SetGauge(std::string_view name, double value) override { named_metrics_.SetGauge(name, value); }
  void Observe(std::string_view name, double value) override { named_metrics_.Observe(name, value); }
  void SetNote(std::string_view name, std::string_view text) override { named_metrics_.SetNote(name, text); }
  bool cancelled() const override { return mailbox_.cancelled(); }
  std::shared_ptr<JobFiles> job_files() override {
    return environment_.deployment.takes_checkpoints() ? JournalFiles(environment_.storage) : nullptr;
  }
  bool keeps_dead_letters() const override { return !dead_letter_outputs_.empty(); }
  void AddDeadLetter(std::string_view reason, std::string_view origin, std::string_view record) override;
  const Schema& input_schema(int port) const override { return ports_.at(port).schema; }
  bool input_updates(int port) const override { return ports_.at(port).updates; }
  const Schema& output_schema() const override { return output_schema_; }
  bool needs_update_before() const override { return node_.output_mode() != proto::UPSERT; }
  bool batch_mode() const override { return environment_.graph().batch_mode(); }
  const EvalContext& eval() const override { return eval_; }
  StateSpace& state() override;
  int64_t state_ttl_ms(int port) const override {
    return port < node_.state_ttl_ms_size() ? node_.state_ttl_ms(port) : 0;
  }
  void Emit(const Batch& batch) override;
  void DropLate(int port, const Batch& batch, RowIndices rows) override;
  void WakeAt(int64_t wall_millis) override { wake_at_ = std::min(wake_at_, wall_millis); }

 private:
  struct Port {
    Schema schema;
    bool updates = false;
  };
  struct Outputs {
    std::vector<NodeRunner*> chained;
    std::vector<std::unique_ptr<Router>> routers;

    bool empty() const { return chained.empty() && routers.empty(); }
    void Send(const Batch& batch) const;
  };

  const proto::NodeCheckpoint& restored() const { return environment_.deployment.restore(info_.node); }
  void RestoreState();
  void RaiseWatermark(int64_t watermark);
  void AfterOperatorCall();
  void KeepDeadLetter(std::string_view kind, std::string_view reason, std::string_view origin, std::string_view record);
  void EmitDeadLetters();
  template <typename Pass>
  void ForEachChained(Pass pass);
  template <typename Pass>
  void ForEachRouter(Pass pass);
  void Broadcast(Message::Kind kind, int64_t value = 0);

  const TaskEnvironment& environment_;
  const proto::Node& node_;
  Mailbox& mailbox_;
  SubtaskInfo info_;
  EvalContext eval_;
  std::vector<Port> ports_;
  Schema output_schema_;
  Outputs outputs_;
  Outputs dead_letter_outputs_;
  ColumnBuilder dead_letters_;

  NamedMetrics named_metrics_;  // A connector's own threads may count until its operator is gone.
  std::unique_ptr<OperatorState> state_;
  std::unique_ptr<Operator> operator_;
  TerminalOperator* terminal_ = nullptr;
  bool finished_ = false;
  int64_t sent_watermark_ = kNoWatermark;
  int64_t wake_at_ = 0;

  std::atomic<int64_t> records_in_ = 0;
  std::atomic<int64_t> records_out_ = 0;
  std::atomic<int64_t> shown_watermark_ = kNoWatermark;
  std::atomic<int64_t> state_bytes_ = 0;
  std::atomic<bool> is_working_ = false;
};

}  // namespace millrace
