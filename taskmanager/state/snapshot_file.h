#pragma once

#include "taskmanager/state/arena.h"
#include "taskmanager/state/disk_store.h"
#include "taskmanager/state/records.h"

// The file that holds one snapshot of an operator's subtask. A stored format: see docs/state.md.
namespace millrace {

// Records that belong into a snapshot. It does not depend on the state that they came from.
class RecordSource {
 public:
  virtual ~RecordSource() = default;
  // Called with rising key groups, from any one thread.
  virtual void Write(int key_group, RecordWriter& out) = 0;
};

// Records as a task takes them at a barrier: keys and values are copied, and rows are only pinned.
class Capture final : public RecordSource {
 public:
  // A row's address, plus 1 if the step removes it.
  using Step = uintptr_t;

  Capture(const MemoryMeter& meter, Owner rows) : memory_(meter), rows_(std::move(rows)) {}

  // The caller fills in `head.steps` steps.
  Step* Add(const RecordHead& head, const char* key, const char* value);
  bool empty() const { return groups_.empty(); }
  void Write(int key_group, RecordWriter& out) override;

 private:
  Arena memory_;
  Owner rows_;
  // Each head is followed by its steps, key and value.
  std::vector<std::vector<const RecordHead*>> groups_;
  std::vector<Step> steps_;
};

struct SliceName {
  std::string state;
  int64_t time;
};

struct SnapshotIndex {
  KeyGroupRange key_groups;
  // These slices are dropped before the records apply.
  std::vector<SliceName> dropped;
  std::vector<SliceName> sections;
};

// The sources of one slice's records, oldest first.
using Section = std::vector<std::unique_ptr<RecordSource>>;

// Gives the file's size. Throws Error(kExternal) soon after `abandoned` turns true.
size_t WriteSnapshotFile(const std::string& path, const SnapshotIndex& index, const std::vector<Section>& sections,
                         const std::atomic<bool>& abandoned);

// Throws Error(kData) if the file is damaged.
class SnapshotFileReader {
 public:
  explicit SnapshotFileReader(const std::string& path);

  const SnapshotIndex& index() const { return index_; }
  // Calls `visit` with each block of records, in order, and the position of its slice in index().sections.
  void Read(int key_group, const std::function<void(size_t, std::string_view)>& visit);

 private:
  std::unique_ptr<DiskCursor> cursor_;
  SnapshotIndex index_;
};

}  // namespace millrace
