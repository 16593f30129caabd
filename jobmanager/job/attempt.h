#pragma once

#include <set>

#include "jobmanager/scheduler/workers.h"

namespace millrace {

// One run of a job on a set of slots, which it holds until it is destroyed. For the JobManager's loop.
class Attempt {
 public:
  // `parallelism` is each vertex's.
  Attempt(Workers& workers, proto::Attempt id, std::vector<proto::Slot> slots, std::vector<int> parallelism);
  Attempt(const Attempt&) = delete;
  ~Attempt() { workers_.ReturnSlots(slots_); }

  const proto::Attempt& id() const { return id_; }
  int slots() const { return static_cast<int>(slots_.size()); }
  const std::vector<int>& parallelism() const { return parallelism_; }
  int tasks() const { return tasks_; }
  bool Uses(int64_t worker) const { return used_workers_.contains(worker); }
  bool UsesLeavingWorker() const;

  // Fills in the placement.
  void Deploy(proto::Deployment deployment);
  void Broadcast(proto::WorkerCommand command) const;
  void SendToSubtask(int subtask, proto::WorkerCommand command) const;

  // Each task reports each state once.
  void OnTaskReached(proto::TaskUpdate::State state) { ++reached_[state]; }
  bool AllReached(proto::TaskUpdate::State state) const {
    return reached_.contains(state) && reached_.at(state) == tasks_;
  }

  void Release();
  // Also for a worker that is lost.
  void OnReleased(int64_t worker) { running_on_.erase(worker); }
  void StopWaitingForRelease() { running_on_.clear(); }
  bool is_releasing() const { return releasing_; }
  bool is_released() const { return releasing_ && running_on_.empty(); }

 private:
  Workers& workers_;
  const proto::Attempt id_;
  const std::vector<proto::Slot> slots_;
  const std::vector<int> parallelism_;
  const int tasks_;
  std::set<int64_t> used_workers_;
  std::set<int64_t> running_on_;
  std::map<proto::TaskUpdate::State, int> reached_;
  bool releasing_ = false;
};

}  // namespace millrace
