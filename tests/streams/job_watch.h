#pragma once

#include "tests/support/cluster.h"

namespace millrace::testing {

// The highest that any node of the job has.
inline int64_t Counter(const proto::JobStatus& status, const std::string& name) {
  int64_t highest = 0;
  for (const auto& node : status.nodes()) {
    if (node.metrics().counters().contains(name)) highest = std::max(highest, node.metrics().counters().at(name));
  }
  return highest;
}

// Until a checkpoint holds some.
inline void AwaitRows(TestCluster& cluster, const std::string& job) {
  cluster.Await(job, "rows are read", [](const auto& status) { return Counter(status, "records_out") > 0; });
  cluster.AwaitCheckpoint(job);
}

inline void AwaitRestart(TestCluster& cluster, const std::string& job) {
  cluster.Await(job, "it runs again",
                [](const auto& status) { return status.restarts() > 0 && status.state() == proto::RUNNING; });
}

inline void AwaitLines(const std::string& folder, size_t count) {
  WaitUntil(std::to_string(count) + " lines are written", [&] { return LinesIn(folder).size() >= count; });
}

}  // namespace millrace::testing
