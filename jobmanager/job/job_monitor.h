#pragma once

#include <map>

#include "common/base/error.h"
#include "proto/control.pb.h"

namespace millrace {

// Keeps a job's status from what its tasks and its checkpoints report.
class JobMonitor {
 public:
  // With `holds_results`, a query's rows wait for a checkpoint.
  JobMonitor(const proto::JobGraph& graph, proto::JobStatus stored, bool holds_results);

  proto::JobState state() const { return status_.state(); }
  int64_t ended_at_ms() const { return status_.ended_at_ms(); }
  void SetState(proto::JobState state);
  // Counters go on from those of `restored`, which may be nullptr.
  void OnAttempt(int slots, const std::vector<int>& parallelism, const proto::Manifest* restored);
  void OnMetrics(const proto::TaskMetrics& metrics);
  void OnFailure(const Error& error, bool restarts);
  void OnCheckpoint(proto::CheckpointStatus checkpoint);
  // Sinks publish what this checkpoint covers.
  void OnPublished(const proto::Manifest& checkpoint);

  proto::JobStatus Status() const;

 private:
  struct TaskView {
    proto::TaskMetrics latest;
    double busy = 0;
    double backpressured = 0;
    std::map<int, double> time_shares;  // By node.
  };
  // A node that may hold its rows until a checkpoint.
  struct Publisher {
    int64_t published_rows = 0;
    bool is_known_to_hold = false;
  };

  proto::JobStatus status_;                        // Its nodes hold the counters of earlier attempts.
  std::map<std::pair<int, int>, TaskView> tasks_;  // By vertex and subtask.
  std::map<int, Publisher> publishers_;            // By node.
};

}  // namespace millrace
