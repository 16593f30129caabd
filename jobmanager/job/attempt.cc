#include "jobmanager/job/attempt.h"

#include <algorithm>
#include <numeric>

namespace millrace {

Attempt::Attempt(Workers& workers, proto::Attempt id, std::vector<proto::Slot> slots, std::vector<int> parallelism)
    : workers_(workers),
      id_(std::move(id)),
      slots_(std::move(slots)),
      parallelism_(std::move(parallelism)),
      tasks_(std::accumulate(parallelism_.begin(), parallelism_.end(), 0)) {
  for (const proto::Slot& slot : slots_) used_workers_.insert(slot.worker());
}

bool Attempt::UsesLeavingWorker() const {
  return std::ranges::any_of(used_workers_, [&](int64_t worker) { return workers_.IsLeaving(worker); });
}

void Attempt::Deploy(proto::Deployment deployment) {
  deployment.mutable_parallelism()->Add(parallelism_.begin(), parallelism_.end());
  deployment.mutable_slots()->Add(slots_.begin(), slots_.end());
  google::protobuf::RepeatedPtrField<proto::NewSplits> all_splits;
  all_splits.Swap(deployment.mutable_splits());
  running_on_ = used_workers_;
  for (const int64_t worker : used_workers_) {
    proto::WorkerCommand command;
    *command.mutable_attempt() = id_;
    proto::Deployment& own = *command.mutable_deploy() = deployment;
    own.set_worker(worker);
    for (const proto::NewSplits& splits : all_splits) {
      proto::NewSplits& entry = *own.add_splits();
      entry.set_node(splits.node());
      entry.set_subtask(splits.subtask());
      if (slots_[splits.subtask() % slots_.size()].worker() == worker) *entry.mutable_splits() = splits.splits();
    }
    workers_.Send(worker, std::move(command));
  }
}

void Attempt::Broadcast(proto::WorkerCommand command) const {
  *command.mutable_attempt() = id_;
  for (const int64_t worker : running_on_) workers_.Send(worker, command);
}

void Attempt::SendToSubtask(int subtask, proto::WorkerCommand command) const {
  *command.mutable_attempt() = id_;
  workers_.Send(slots_[subtask % slots_.size()].worker(), std::move(command));
}

void Attempt::Release() {
  releasing_ = true;
  proto::WorkerCommand command;
  command.set_release(true);
  Broadcast(std::move(command));
}

}  // namespace millrace
