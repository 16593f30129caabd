#include "taskmanager/task/terminal_operator.h"

#include "common/base/crash_point.h"
#include "common/columns/batch_size.h"
#include "common/columns/batch_wire.h"
#include "connectors/host/table_sink.h"

namespace millrace {
namespace {

class SinkOperator final : public TerminalOperator {
 public:
  SinkOperator(const proto::Write& write, const proto::NodeCheckpoint& restored, OperatorContext& context)
      : context_(context), sink_(MakeTableSink(write, context)), takes_upserts_(write.input_mode() == proto::UPSERT) {
    if (context.info().subtask != 0) return;
    std::vector<std::string> staged;
    for (const auto& subtask : restored.subtasks())
      staged.insert(staged.end(), subtask.staged().begin(), subtask.staged().end());
    sink_->Recover(staged);
    if (!staged.empty()) CrashPoint("after-recover");
  }

  void Process(int /*port*/, const Batch& batch) override {
    if (!takes_upserts_ || !batch.changes) return Write(batch);
    // The input may carry -U for another reader's sake.
    kept_.clear();
    for (RowIndex row = 0; row < batch.rows; ++row) {
      if (batch.change(row) != Change::kUpdateBefore) kept_.push_back(row);
    }
    if (!kept_.empty()) Write(kept_.size() == batch.rows ? batch : Gather(batch, kept_));
  }

  void Flush() override { sink_->Flush(); }

  void Stage(int64_t checkpoint, proto::SubtaskCheckpoint& into) override {
    if (std::string staged = sink_->Stage(checkpoint, context_.watermark()); !staged.empty()) {
      unpublished_.push_back({checkpoint, std::move(staged)});
      CrashPoint("after-stage");
    }
    for (const Staged& staged : unpublished_) into.add_staged(staged.content);
  }

  void Publish(int64_t checkpoint) override {
    for (; !unpublished_.empty() && unpublished_.front().checkpoint <= checkpoint; unpublished_.pop_front()) {
      CrashPoint("before-publish");
      sink_->Publish(unpublished_.front().content);
      CrashPoint("after-publish");
    }
  }

 private:
  struct Staged {
    int64_t checkpoint;
    std::string content;
  };

  void Write(const Batch& batch) {
    ForEachPortion(batch, kMaxRowBytes, [this](const Batch& portion) { sink_->Write(portion); });
  }

  OperatorContext& context_;
  std::unique_ptr<TableSink> sink_;
  const bool takes_upserts_;
  std::vector<RowIndex> kept_;
  std::deque<Staged> unpublished_;
};

class ResultOperator final : public TerminalOperator {
 public:
  ResultOperator(const TaskEnvironment& environment, int subtask, Mailbox& mailbox)
      : environment_(environment), subtask_(subtask), mailbox_(mailbox) {
    constexpr int kBatchesInFlight = 16;
    mailbox.AddCredits(kResultOutput, kBatchesInFlight - kInitialCredits);
  }

  void Process(int /*port*/, const Batch& batch) override {
    // Those in flight wait in the JobManager's memory for a slow client.
    constexpr size_t kLargestRow = 64 << 20;
    ForEachPortion(batch, kLargestRow, [this](const Batch& portion) { Send(portion); });
  }

  void Stage(int64_t checkpoint, proto::SubtaskCheckpoint& /*into*/) override { last_checkpoint_ = checkpoint; }

 private:
  void Send(const Batch& batch) {
    proto::WorkerEvent event;
    event.mutable_result()->set_subtask(subtask_);
    event.mutable_result()->set_after_checkpoint(last_checkpoint_);
    EncodeBatch(batch, *event.mutable_result()->mutable_batch());
    mailbox_.TakeCredit(kResultOutput);
    environment_.Send(std::move(event));
  }

  const TaskEnvironment& environment_;
  const int subtask_;
  Mailbox& mailbox_;
  int64_t last_checkpoint_ = 0;
};

}  // namespace

std::unique_ptr<TerminalOperator> MakeTerminalOperator(const TaskEnvironment& environment, OperatorContext& context,
                                                       Mailbox& mailbox) {
  const int index = context.info().node;
  const proto::Node& node = environment.graph().nodes(index);
  if (node.has_result()) return std::make_unique<ResultOperator>(environment, context.info().subtask, mailbox);
  return std::make_unique<SinkOperator>(node.sink().write(), environment.deployment.restore(index), context);
}

}  // namespace millrace
