#include "jobmanager/scheduler/workers.h"

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/error.h"

namespace millrace {
namespace {

int RoomOf(const proto::WorkerInfo& worker) { return worker.leaving() ? 0 : worker.free_slots(); }

}  // namespace

// From the clock, so that a worker of an earlier JobManager is not taken for one of this one's.
Workers::Workers() : last_id_(WallMillis() * 1000) {}

int64_t Workers::Add(proto::WorkerInfo info, WorkerConnection connection) {
  info.set_id(++last_id_);
  info.set_free_slots(info.slots());
  info.set_heard_at_ms(WallMillis());
  workers_[last_id_] = {std::move(info), std::move(connection)};
  proto::WorkerCommand welcome;
  welcome.set_registered_as(last_id_);
  Send(last_id_, std::move(welcome));
  return last_id_;
}

bool Workers::Remove(int64_t id) { return workers_.erase(id) > 0; }

bool Workers::Heartbeat(int64_t id) {
  if (!workers_.contains(id)) return false;
  workers_[id].silent_checks = 0;
  workers_[id].info.set_heard_at_ms(WallMillis());
  return true;
}

std::vector<int64_t> Workers::CloseSilent(int limit) {
  std::vector<int64_t> silent;
  for (auto& [id, worker] : workers_) {
    if (!worker.connection.close || ++worker.silent_checks < limit) continue;
    worker.connection.close();
    silent.push_back(id);
  }
  return silent;
}

void Workers::MarkLeaving(int64_t id) {
  if (workers_.contains(id)) workers_[id].info.set_leaving(true);
}

bool Workers::IsLeaving(int64_t id) const { return workers_.contains(id) && workers_.at(id).info.leaving(); }

void Workers::DismissDrained() {
  proto::WorkerCommand drained;
  drained.set_drained(true);
  for (const auto& [id, worker] : workers_) {
    if (worker.info.leaving() && worker.info.free_slots() == worker.info.slots()) Send(id, drained);
  }
}

void Workers::Send(int64_t id, proto::WorkerCommand command) const {
  if (const auto found = workers_.find(id); found != workers_.end()) found->second.connection.send(std::move(command));
}

std::string Workers::NameOf(int64_t id) const { return workers_.contains(id) ? workers_.at(id).info.address() : ""; }

int Workers::total_slots() const {
  int slots = 0;
  for (const auto& [id, worker] : workers_) slots += worker.info.leaving() ? 0 : worker.info.slots();
  return slots;
}

int Workers::free_slots() const {
  int slots = 0;
  for (const auto& [id, worker] : workers_) slots += RoomOf(worker.info);
  return slots;
}

std::vector<proto::Slot> Workers::TakeSlots(int count, const std::vector<proto::Slot>& before) {
  Check(count <= free_slots(), "only free slots are taken");
  std::vector<proto::Slot> slots(count);
  const auto take = [](proto::WorkerInfo& from, proto::Slot& slot) {
    from.set_free_slots(from.free_slots() - 1);
    slot.set_worker(from.id());
    slot.set_address(from.address());
    slot.set_in_clear(from.in_clear());
  };
  for (size_t index = 0; index < std::min(slots.size(), before.size()); ++index) {
    const auto same = workers_.find(before[index].worker());
    if (same != workers_.end() && RoomOf(same->second.info) > 0) take(same->second.info, slots[index]);
  }
  proto::WorkerInfo* filling = nullptr;
  for (proto::Slot& slot : slots) {
    if (slot.worker() != 0) continue;
    if (filling == nullptr || RoomOf(*filling) == 0) {
      filling = &std::ranges::max_element(workers_, {}, [](const auto& entry) {
                   return RoomOf(entry.second.info);
                 })->second.info;
    }
    take(*filling, slot);
  }
  return slots;
}

void Workers::ReturnSlots(const std::vector<proto::Slot>& slots) {
  for (const proto::Slot& slot : slots) {
    if (!workers_.contains(slot.worker())) continue;
    proto::WorkerInfo& info = workers_[slot.worker()].info;
    info.set_free_slots(info.free_slots() + 1);
  }
}

std::vector<proto::WorkerInfo> Workers::List() const {
  std::vector<proto::WorkerInfo> list;
  list.reserve(workers_.size());
  for (const auto& [id, worker] : workers_) list.push_back(worker.info);
  return list;
}

}  // namespace millrace
