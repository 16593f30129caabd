#pragma once

#include <functional>
#include <map>

#include "proto/control.pb.h"

namespace millrace {

// The JobManager's way to one TaskManager. Neither function waits.
struct WorkerConnection {
  std::function<void(proto::WorkerCommand)> send;
  // Hangs up on a worker that has gone silent. Empty for one in this process, which sends no heartbeats.
  std::function<void()> close;
};

// The registered TaskManagers and their slots. For the JobManager's loop.
class Workers {
 public:
  Workers();

  int64_t Add(proto::WorkerInfo info, WorkerConnection connection);
  // Whether it was registered.
  bool Remove(int64_t id);
  bool Heartbeat(int64_t id);
  // Hangs up on the workers that have been silent for `limit` calls, and names them. Counting calls and not time means
  // that a JobManager that was itself held up does not blame its workers.
  std::vector<int64_t> CloseSilent(int limit);

  void MarkLeaving(int64_t id);
  bool IsLeaving(int64_t id) const;
  // Lets go of the leaving workers whose slots are all free.
  void DismissDrained();

  // A command for a worker that has gone is dropped.
  void Send(int64_t id, proto::WorkerCommand command) const;
  std::string NameOf(int64_t id) const;

  // Leaving workers do not count.
  int total_slots() const;
  int free_slots() const;
  // Each stays where it was `before` if it can, since listeners stay open there. The rest are on as few workers as
  // possible, so that shuffles stay inside a process.
  std::vector<proto::Slot> TakeSlots(int count, const std::vector<proto::Slot>& before);
  void ReturnSlots(const std::vector<proto::Slot>& slots);

  std::vector<proto::WorkerInfo> List() const;

 private:
  struct Worker {
    proto::WorkerInfo info;
    WorkerConnection connection;
    int silent_checks = 0;
  };

  std::map<int64_t, Worker> workers_;
  int64_t last_id_;
};

}  // namespace millrace
