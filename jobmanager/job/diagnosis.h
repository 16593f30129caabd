#pragma once

#include <cstdint>

namespace millrace {
namespace proto {
class JobGraph;
class JobStatus;
}  // namespace proto

// What a diagnosis needs to know besides the status.
struct JobFacts {
  const proto::JobGraph& graph;
  int64_t now_ms = 0;
  int cluster_slots = 0;
  int64_t starts_in_ms = 0;  // Positive while the job is held back.
  int64_t checkpoint_interval_ms = 0;
  int64_t next_checkpoint_in_ms = 0;
  int64_t checkpoint_running_ms = 0;
};

// Sets the status's `diagnosis`: why the job is silent, slow or leaving rows out.
void Diagnose(const JobFacts& facts, proto::JobStatus& status);

}  // namespace millrace
