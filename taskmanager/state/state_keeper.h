#pragma once

#include "taskmanager/state/hash_filter.h"
#include "taskmanager/state/snapshot_file.h"
#include "taskmanager/state/state_context.h"

namespace millrace {

// Owns one keyed state, and does for it all that its operator does not see: snapshots, restore, expiry and spilling.
class StateKeeper {
 public:
  StateKeeper(StateSpace::Context& context, std::unique_ptr<KeyedState> state);
  StateKeeper(const StateKeeper&) = delete;
  StateKeeper& operator=(const StateKeeper&) = delete;
  ~StateKeeper();

  KeyedState& state() { return *state_; }
  bool is_being_scanned() const { return state_->scans_ != 0; }
  // Whether a snapshot may hold keys of it.
  bool is_saved() const { return is_saved_; }

  // Around each call of the operator that uses this state.
  void BeginCall();
  void EndCall();
  // Between calls, now and then: removes some of what has expired, and gives back memory that is no longer needed.
  void Tidy(int64_t elapsed_millis);

  // Everything, or what has changed since the last time.
  Section Snapshot(bool full);
  void Restore(std::string_view block);
  // Gives whether any keys remain.
  bool EraseKeyGroups(KeyGroupRange key_groups);

  void Scan(const std::function<void(std::span<Entry* const>)>& visit);
  // Brings those of these keys back that were spilled. None is in memory.
  void Load(std::vector<Key>& keys);
  // What Evict might free; 0 while it would not pay.
  int64_t evictable_bytes() const;
  // Moves the keys that were used longest ago to the spill store.
  void Evict();
  // For when the next snapshot is to be full.
  void DiscardPendingChanges();

 private:
  RecordHead HeadOf(const Entry& entry, RecordKind kind) const;
  std::unique_ptr<Capture> CaptureEntries(bool full);
  void CaptureEntry(Entry* entry, bool full, Capture& capture);
  void Apply(const Record& record, Entry* entry);
  void AdoptRow(Entry* entry, std::string_view key, std::string_view value, uint32_t written_second);
  void Sweep(int64_t elapsed_millis);
  void Rebuild(const std::vector<Entry*>& kept);
  void Account(int64_t table_bytes, int64_t reserved_bytes, int64_t live_bytes);

  void SetSpillKey(Key key, std::string& bytes) const;
  std::unique_ptr<RecordSource> SpilledRecords() const;
  void ScanSpilled(size_t resident, const std::function<void(std::span<Entry* const>)>& visit);
  void SetChangesAside();
  void SplitByUse(std::vector<Entry*>& hot, std::vector<Entry*>& cold);
  void WriteToStore(const std::vector<Entry*>& entries);
  void SetSpilledBytes(int64_t bytes);

  StateSpace::Context& context_;
  std::unique_ptr<KeyedState> state_;
  bool is_saved_ = false;
  size_t sweep_position_ = 0;
  size_t live_at_tick_ = 0;

  int64_t table_bytes_ = 0;
  int64_t reserved_bytes_ = 0;
  int64_t live_bytes_ = 0;
  int64_t spilled_bytes_ = 0;
  int64_t reserved_after_eviction_ = 0;

  std::shared_ptr<SpillStore> store_;
  std::string spill_prefix_;
  HashFilter spilled_hashes_;
  // Changes since the last snapshot that went to disk before their keys did.
  Section pending_;

  std::vector<const StoredRow*> rows_;
  KeyedState::RowChanges changes_;
  std::vector<Record> records_;
};

}  // namespace millrace
