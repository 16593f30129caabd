#pragma once

#include "common/base/error.h"
#include "taskmanager/exchange/input_progress.h"
#include "taskmanager/task/checkpoint_uploader.h"
#include "taskmanager/task/source_driver.h"

namespace millrace {

// One subtask of one vertex: a chain of nodes and the thread that runs it. After its input has ended it still takes
// barriers, so that every checkpoint covers every task.
class Task {
 public:
  Task(const TaskEnvironment& environment, int vertex, int subtask);

  // Before Run.
  NodeRunner& runner(int node) { return *runners_.at(node); }
  size_t AddInput(int port, bool has_no_split, std::function<void(int)> grant);

  // The thread's body. Returns when the task is done, has reported its failure, or was cancelled.
  void Run();

  // From any thread.
  Mailbox& mailbox() { return mailbox_; }
  // Acts on the command if it concerns this task.
  void Handle(const proto::WorkerCommand& command);
  void Cancel();
  proto::TaskMetrics Metrics() const;
  // After Run has returned: waits for the background work.
  void StopUploads() { uploader_.Stop(); }

 private:
  void Open();
  void Loop();
  // Each gives whether it found anything to do.
  bool StepSource();
  bool StepInput();
  int64_t Tick();
  void Trigger(const proto::Barrier& barrier);
  void Checkpoint(int64_t checkpoint);
  void PublishCompleted();
  void EndInput();
  void Report(proto::TaskUpdate::State state);

  const TaskEnvironment& environment_;
  const int vertex_;
  const int subtask_;
  const int64_t created_nanos_ = SteadyNanos();
  Mailbox mailbox_;
  std::map<int, std::unique_ptr<NodeRunner>> runners_;  // By node, so each comes after its input.
  NodeRunner* head_ = nullptr;
  bool has_result_ = false;
  InputProgress progress_;
  std::unique_ptr<SourceDriver> source_;
  CheckpointUploader uploader_;

  std::atomic<int64_t> completed_checkpoint_ = 0;
  bool paused_;
  bool idle_ = false;
  bool input_ended_ = false;
  bool done_ = false;
};

void ReportFailure(const TaskEnvironment& environment, const Error& error);

}  // namespace millrace
