#pragma once

#include <map>

#include "common/base/error.h"
#include "proto/control.pb.h"

namespace millrace {

// Keeps a job's status from what its tasks and its checkpoints report.
class JobMonitor {
 public:
  JobMonitor(const proto::JobGraph& graph, proto::JobStatus stored);

  proto::JobState state() const { return status_.state(); }
  int64_t ended_at_ms() const { return status_.ended_at_ms(); }
  void SetState(proto::JobState state);
  // Counters go on from those of `restored`, which may be nullptr.
  void OnAttempt(int slots, const std::vector<int>& parallelism, const proto::Manifest* restored);
  void OnMetrics(const proto::TaskMetrics& metrics);
  void OnFailure(const Error& error, bool restarts);
  void OnCheckpoint(proto::CheckpointStatus checkpoint);

  proto::JobStatus Status() const;

 private:
  struct TaskView {
    proto::TaskMetrics latest;
    double busy = 0;
    double backpressured = 0;
  };

  proto::JobStatus status_;                        // Its nodes hold the counters of earlier attempts.
  std::map<std::pair<int, int>, TaskView> tasks_;  // By vertex and subtask.
};

}  // namespace millrace
