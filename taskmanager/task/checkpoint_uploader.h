#pragma once

#include <set>

#include "common/base/event_loop.h"
#include "taskmanager/task/node_runner.h"

namespace millrace {

// Writes and stores one task's snapshots in the background, in order, and acknowledges them.
class CheckpointUploader {
 public:
  CheckpointUploader(const TaskEnvironment& environment, int subtask) : environment_(environment), subtask_(subtask) {}
  ~CheckpointUploader() { Abandon(); }

  // Before the first checkpoint. Without `inherited`, restored state has no files that a change could build on.
  void Track(int node, const proto::SubtaskCheckpoint* inherited);
  bool needs_full_snapshot() const { return needs_full_; }
  void Upload(int64_t checkpoint, std::vector<NodeRunner::Snapshot> snapshots);
  // Declines every checkpoint that still has state to write.
  void Abandon() { abandoned_ = true; }
  void Stop() { loop_.Stop(); }

 private:
  using Files = google::protobuf::RepeatedPtrField<proto::StateFile>;

  void Acknowledge(int64_t checkpoint, std::vector<NodeRunner::Snapshot>& snapshots);
  void Store(int64_t checkpoint, int node, StateSnapshot& snapshot);

  const TaskEnvironment& environment_;
  const int subtask_;
  std::atomic<bool> needs_full_ = false;
  std::atomic<bool> abandoned_ = false;
  // By node. It is absent where a change was lost, until a full snapshot.
  std::map<int, Files> chains_;
  EventLoop loop_{"checkpoint"};
};

}  // namespace millrace
