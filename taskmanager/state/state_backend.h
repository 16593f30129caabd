#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/base/clock.h"
#include "common/rows/keys.h"

// The state layer as the task loop sees it. Operators see only StateSpace and its primitives.
namespace millrace {

class StateSpace;

// One TaskManager's memory budget for state, and the RocksDB that takes what exceeds it. Thread-safe.
class StateBackend {
 public:
  // `folder` is a cache: it is created when first needed, and its old content is discarded.
  // `clock` gives the wall-clock time by which keys expire.
  StateBackend(std::string folder, size_t memory_budget, std::function<int64_t()> clock = WallMillis);
  ~StateBackend();

  size_t memory_bytes() const;
  size_t spilled_bytes() const;

  class Shared;
  Shared& shared() { return *shared_; }

 private:
  std::unique_ptr<Shared> shared_;
};

// State as it was at a barrier. It does not depend on the operator, which goes on or ends meanwhile.
class StateSnapshot {
 public:
  virtual ~StateSnapshot() = default;
  // Whether it replaces all earlier files. Otherwise it adds to them.
  virtual bool is_full() const = 0;
  // If so there is no file to write.
  virtual bool empty() const = 0;
  // Writes an immutable, checksummed RocksDB file, ordered by key group. Once, from any thread.
  // Gives up with Error(kExternal) soon after `abandoned` turns true.
  virtual void WriteTo(const std::string& path, const std::atomic<bool>& abandoned) = 0;
};

// The state of one operator's subtask. For its task's thread, and only between calls of the operator.
class OperatorState {
 public:
  OperatorState(StateBackend& backend, KeyGroupRange key_groups);
  ~OperatorState();

  StateSpace& space();

  // Applies one file, as far as it concerns these key groups. Each old subtask's files come oldest first.
  // Throws Error(kData), naming the file, if it is damaged.
  void Restore(const std::string& path);
  // What changed since the last snapshot; or everything, if asked or if the chain of files has grown wasteful.
  // The first one after Restore holds the changes since then.
  std::unique_ptr<StateSnapshot> Snapshot(bool full);
  // After each call of the operator, and now and then while it is idle. Expires keys, and moves cold ones out.
  void Maintain(int64_t wall_millis);
  // In memory and spilled.
  size_t size_bytes() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace millrace
