#pragma once

#include <string>

#include "common/storage/checkpoint_storage.h"
#include "proto/control.pb.h"
#include "taskmanager/job_manager_link.h"
#include "taskmanager/source_wrapper.h"
#include "taskmanager/state/state_backend.h"

namespace millrace {

// What the tasks of one attempt share on one worker. It outlives them.
struct TaskEnvironment {
  proto::Attempt attempt;
  proto::Deployment deployment;
  JobManagerLink& link;
  StateBackend& state_backend;
  SourceWrapper wrap_source;
  std::string scratch_folder;
  std::shared_ptr<CheckpointStorage> storage;

  const proto::JobGraph& graph() const { return deployment.graph(); }
  int ParallelismOf(int node) const { return deployment.parallelism(graph().nodes(node).vertex()); }

  void Send(proto::WorkerEvent event) const {
    *event.mutable_attempt() = attempt;
    link.Send(std::move(event));
  }
};

}  // namespace millrace
