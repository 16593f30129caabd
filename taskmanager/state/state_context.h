#pragma once

#include <mutex>

#include "taskmanager/state/disk_store.h"
#include "taskmanager/state/state_backend.h"
#include "taskmanager/state/state_space.h"

// What the parts of the state layer share. Only for this folder.
namespace millrace {

class StateBackend::Shared {
 public:
  Shared(std::string folder, size_t budget, std::function<int64_t()> wall_clock)
      : clock(std::move(wall_clock)), budget_(static_cast<int64_t>(budget)), folder_(std::move(folder)) {}

  // Opens it when it is first needed.
  std::shared_ptr<SpillStore> store();
  int64_t used() const { return meter->load(std::memory_order_relaxed); }
  // Keys move out from here on. The rest is for RocksDB's cache, for snapshots, and for the move itself.
  int64_t limit() const { return budget_ / 8 * 5; }
  int64_t hard_limit() const { return budget_ / 8 * 7; }

  const std::function<int64_t()> clock;
  const MemoryMeter meter = std::make_shared<std::atomic<int64_t>>(0);
  const std::shared_ptr<std::atomic<int>> snapshots_being_written = std::make_shared<std::atomic<int>>(0);
  std::atomic<int64_t> spilled_bytes = 0;
  std::atomic<uint64_t> spill_ids = 0;
  std::atomic<int> large_holders = 0;  // Operators that hold a notable part of the budget.

 private:
  int64_t budget_;
  std::string folder_;
  std::mutex mutex_;
  std::shared_ptr<SpillStore> store_;
};

struct StateSpace::Context {
  StateBackend::Shared& shared;
  KeyGroupRange key_groups;
  std::vector<StateKeeper*> in_call;
  int64_t reserved_bytes = 0;
  int64_t live_bytes = 0;  // In memory and on disk.
  size_t pending_files = 0;
  bool is_large_holder = false;
  bool restoring = false;
  // Changes need not be kept while this holds.
  bool next_snapshot_is_full = true;
};

}  // namespace millrace
