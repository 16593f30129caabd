#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/storage/checkpoint_storage.h"

namespace millrace {
namespace proto {
class JobGraph;
}

// Flink's three restart strategies, as one.
struct RestartStrategy {
  int64_t first_delay_ms = 0;
  double multiplier = 1;
  int64_t longest_delay_ms = 0;
  // The job fails for good once it has failed more often than this within `memory_ms`.
  int64_t most_failures = INT64_MAX;
  int64_t memory_ms = INT64_MAX;
  // All failures are forgotten after this long without one.
  int64_t reset_after_ms = INT64_MAX;
};

// The SET keys that the runtime reads.
struct JobSettings {
  // Throws Error(kUser) for a bad value. A job that someone waits for gives up sooner than one on a cluster.
  JobSettings(const proto::JobGraph& graph, bool is_embedded);

  std::string name;
  bool is_query = false;
  // INSERT OVERWRITE: publishing removes files that it may be reading, so it takes no checkpoint before its last.
  bool overwrites = false;
  bool client_waits = false;
  int parallelism = 0;  // 0 follows the cluster's size.
  int max_parallelism = 0;
  int64_t source_rows_per_second = 0;

  int64_t checkpoint_interval_ms = 0;  // 0 takes only the checkpoints that something asks for.
  int64_t checkpoint_pause_ms = 0;
  int64_t checkpoint_timeout_ms = 0;
  std::string checkpoint_folder;  // Empty for the JobManager's own, as is the next.
  std::string savepoint_folder;
  StorageSettings storage;

  std::string restore_from;
  bool may_drop_state = false;
  bool may_start_empty = false;
  bool may_change_input = false;

  RestartStrategy restarts;
};

// Throws Error(kUser) unless a job can have this parallelism.
void CheckParallelism(int64_t parallelism);

}  // namespace millrace
