#pragma once

#include "proto/control.pb.h"

namespace millrace {

// A checkpoint from its trigger until every task has acknowledged it.
class PendingCheckpoint {
 public:
  // `outline` has the job's id, and each node with an empty entry for each of its subtasks.
  PendingCheckpoint(proto::Manifest outline, int64_t id, int tasks);

  int64_t id() const { return manifest_.checkpoint(); }
  int64_t started_at() const { return started_at_; }  // By SteadyMillis.

  void Acknowledge(proto::CheckpointAck ack);
  bool is_whole() const { return missing_tasks_ == 0; }
  proto::Manifest& manifest() { return manifest_; }
  const proto::Manifest& manifest() const { return manifest_; }
  bool HasUnpublishedOutput() const;

  // As it stands now. An empty `failure` means that it has completed.
  proto::CheckpointStatus Status(const std::string& failure) const;

 private:
  proto::Manifest manifest_;
  const int64_t started_at_;
  int missing_tasks_;
};

}  // namespace millrace
