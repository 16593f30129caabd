#pragma once

#include <memory>
#include <span>

#include "connectors/databases/catalog.h"

namespace millrace::databases {

// A place between two transactions of a database's log. Later ones are greater.
using LogPosition = uint64_t;

struct LogEvent {
  enum class Kind : uint8_t {
    kBoundary,
    kChange,
    kRowsMissing,  // Rows were removed or changed, and the log does not say which.
  };

  Kind kind = Kind::kBoundary;
  LogPosition position = 0;  // Of a boundary.
  int64_t time_ms = 0;
  std::shared_ptr<const DbTable> table;  // The same object for as long as its columns are.
  // An insert has no `before` and a delete no `after`. Where the log keeps only keys, nor has an update that keeps its.
  std::span<const Text> before;
  std::span<const Text> after;
  bool is_update = false;
  std::string cause;  // Of missing rows.
};

// The committed changes of the captured tables, in their order.
class ChangeLog {
 public:
  virtual ~ChangeLog() = default;
  // Before each batch.
  virtual void Upkeep() {}
  // Valid until the next call. Null if none is ready, which with `may_wait` it says only after a while.
  virtual const LogEvent* Next(bool may_wait) = 0;
};

}  // namespace millrace::databases
