#pragma once

#include <functional>
#include <utility>

#include "common/base/copy.h"
#include "taskmanager/state/arena.h"
#include "taskmanager/state/entry.h"

namespace millrace {

class StateKeeper;

struct StateOptions {
  // The size of a new key's value, which starts as zeros. Up to this size a value sits next to its key.
  size_t value_size = 0;
  // A key goes once it has not been changed for this long. 0 keeps it for ever.
  int64_t ttl_ms = 0;
  // The rows of a list or map also go one by one, some time after `ttl_ms`, though their key is still being changed.
  bool rows_expire = false;
};

// What the keyed primitives share: a hash table from keys to entries, each with a value of resizable bytes.
//
// Every Entry*, StoredRow* and pointer to their bytes stays readable until the operator's current call returns, even if
// it was erased, removed or replaced meanwhile. None may be kept longer. A key must lie in the subtask's key groups.
class KeyedState {
 public:
  KeyedState(const KeyedState&) = delete;
  KeyedState& operator=(const KeyedState&) = delete;
  virtual ~KeyedState();

  // One entry for each key, or nullptr. Prefer the batch forms: they prefetch, and read spilled keys together.
  void Find(const Keys& keys, std::vector<Entry*>& entries);
  void Find(std::span<const Key> keys, std::vector<Entry*>& entries);
  Entry* Find(Key key);
  // A new entry has a value of zeros, and no rows. It stays until it is erased, also when its last row goes.
  void FindOrInsert(const Keys& keys, std::vector<Entry*>& entries);
  void FindOrInsert(std::span<const Key> keys, std::vector<Entry*>& entries);
  Entry* FindOrInsert(Key key);

  // The value, to be changed during this call. Like every other change, it restarts the key's time to live.
  char* Edit(Entry* entry) {
    Touch(entry);
    return entry->value_;
  }
  // As Edit. It keeps the bytes that fit, adds zeros, and may move the value. Growing takes amortised constant time.
  char* Resize(Entry* entry, size_t size);
  void Assign(Entry* entry, std::string_view value);
  // The entry is then as a new one, and any change through the same pointer brings the key back.
  void Erase(Entry* entry);

  // Visits every key once, spilled ones too, some thousands at a time; roughly oldest first while none is spilled.
  // `visit` only reads this state, and keeps no pointer into it. Bytes removed from it earlier are no longer readable.
  void Scan(const std::function<void(std::span<Entry* const>)>& visit);

  size_t resident_keys() const { return count_; }
  void Reserve(size_t keys);

  // Keeps the bytes of the rows that are readable now, so that RowCodec::Decode need not copy strings. For batches on
  // their way downstream: no memory of this state is reused while it is held. It does not cover entries' values.
  Owner PinRows() { return arena_->Pin(); }

 protected:
  // What happened to a key's rows since the last snapshot.
  struct RowChanges {
    struct Step {
      const StoredRow* row;
      bool removes;
    };
    uint32_t dropped_from_front = 0;
    std::vector<Step> steps;
  };

  // `body_size` bytes, zeros at first, lie before each entry for the subclass.
  KeyedState(const StateOptions& options, size_t body_size);

  template <typename Body>
  static Body& BodyOf(const Entry* entry) {
    return *(reinterpret_cast<Body*>(const_cast<Entry*>(entry)) - 1);
  }
  void Touch(Entry* entry) {
    constexpr uint8_t kNoted = Entry::kChanged | Entry::kStale;
    if ((entry->flags_ & (kNoted | Entry::kErased)) != kNoted) NoteChange(entry);
    if (options_.ttl_ms != 0) entry->set_written_millis(now_millis_);
  }
  static bool IsRewritten(const Entry* entry) { return (entry->flags_ & Entry::kRewrite) != 0; }
  static void Rewrite(Entry* entry) { entry->flags_ |= Entry::kRewrite; }

  // The caller fills its value.
  StoredRow* NewRow(std::string_view key, size_t size) {
    if (key.size() + size > kLargestRow) RefuseSize(key.size() + size);
    auto* row = reinterpret_cast<StoredRow*>(arena_->Allocate(sizeof(StoredRow) + size + key.size()));
    row->epoch_ = epoch_;
    row->written_second_ = now_second_;
    row->size_ = static_cast<uint32_t>(size);
    row->key_size_ = static_cast<uint32_t>(key.size());
    if (!key.empty()) CopyBytes(BytesOf(row) + size, key.data(), key.size());
    return row;
  }
  StoredRow* CopyRow(const StoredRow& row);
  void RetireRow(const StoredRow* row) { arena_->Retire(row, row->footprint()); }
  // For a change that does not restart the key's time to live.
  void TouchQuietly(Entry* entry) { NoteChange(entry); }
  uint32_t now_second() const { return now_second_; }
  static char* BytesOf(const StoredRow* row) { return const_cast<char*>(row->data()); }
  // Whether a snapshot may be reading it.
  bool IsFrozen(const StoredRow* row) const { return row->epoch_ != epoch_; }
  void Renew(const StoredRow* row) const { const_cast<StoredRow*>(row)->written_second_ = now_second_; }
  Arena& arena() { return *arena_; }

 private:
  friend class StateKeeper;
  static constexpr size_t kLargestRow = size_t{1} << 30;

  // All that snapshots, restore, spilling and expiry need to know of a primitive.
  virtual void ListRows(const Entry* /*entry*/, std::vector<const StoredRow*>& /*rows*/) const {}
  virtual void ListChanges(const Entry* /*entry*/, RowChanges& /*changes*/) const {}
  virtual void ForgetChanges(Entry* /*entry*/) {}
  virtual void AdoptRow(Entry* entry, const StoredRow* row);
  virtual void ReplayRemoval(Entry* entry, uint32_t from_front, std::string_view key);
  virtual void ReleaseRows(Entry* /*entry*/) {}
  virtual void ExpireRows(Entry* /*entry*/, uint32_t /*written_before_second*/) {}

  struct [[gnu::packed]] Slot {
    Entry* entry;  // nullptr in an empty slot.
    uint32_t tag;  // The low half of the hash, whose top bits give the slot's home.
  };

  template <bool Insert, typename KeyList>
  void LookUp(const KeyList& keys, Entry** entries);
  template <bool Insert>
  Entry* LookUpInMemory(Key key);
  template <typename KeyList>
  void LoadSpilled(const KeyList& keys);
  template <typename KeyList>
  void PrefetchSlots(const KeyList& keys, size_t begin, size_t end) const;
  template <typename KeyList>
  void PrefetchEntries(const KeyList& keys, size_t begin, size_t end) const;
  Slot* slots() const { return reinterpret_cast<Slot*>(slots_.data()); }
  uint32_t HomeOf(uint64_t hash) const { return static_cast<uint32_t>(hash) >> slot_shift_; }
  Slot* Probe(Key key) const;
  Entry* FindResident(Key key) const;
  Entry* AddResident(Key key);
  Entry* Vet(Entry* entry, bool insert);
  size_t FootprintOf(size_t key_size) const {
    return body_size_ + sizeof(Entry) + inline_words_ * size_t{8} + key_size;
  }
  Entry* NewEntry(Key key);
  void Link(Entry* entry, Slot* slot);
  void Unlink(Entry* entry);
  void Release(Entry* entry);
  void Reset(Entry* entry);
  void SetSize(Entry* entry, size_t size);
  void RetireValue(Entry* entry);
  void ResizeSlots(size_t count);
  void StartAfresh(const MemoryMeter& meter);
  void NoteChange(Entry* entry);
  bool HasExpired(const Entry* entry) const {
    return options_.ttl_ms != 0 && now_millis_ - entry->written_millis() >= options_.ttl_ms;
  }
  [[noreturn]] static void RefuseSize(size_t size);

  StateOptions options_;
  size_t body_size_;
  uint8_t inline_words_;
  std::unique_ptr<Arena> arena_;
  Block slots_;
  uint32_t slot_mask_ = 0;
  int slot_shift_ = 0;
  size_t count_ = 0;
  size_t count_limit_ = 0;
  std::vector<Entry*> entries_;  // With gaps, which free_indices_ lists.
  std::vector<uint32_t> free_indices_;
  std::vector<uint64_t> changed_;  // A bit for each of entries_.
  std::vector<uint32_t> erased_;   // During this call.
  uint32_t epoch_ = 0;
  uint32_t now_second_ = 0;
  int64_t now_millis_ = 0;
  uint8_t tick_ = 0;
  bool in_call_ = false;
  bool has_spilled_ = false;
  int scans_ = 0;  // In progress.
  StateKeeper* keeper_ = nullptr;
};

// Key -> bytes that are changed in place: accumulators, a count. A snapshot copies the values that changed.
class ValueState final : public KeyedState {
 public:
  explicit ValueState(const StateOptions& options) : KeyedState(options, 0) {}
};

// Key -> a value, and at most one row that is replaced whole. The row that it replaces stays readable for the call.
class RowState final : public KeyedState {
 public:
  explicit RowState(const StateOptions& options) : KeyedState(options, sizeof(const StoredRow*)) {}

  // Or nullptr.
  static const StoredRow* Get(const Entry* entry) { return BodyOf<const StoredRow*>(entry); }
  const StoredRow* Set(Entry* entry, std::string_view row) {
    Touch(entry);
    Rewrite(entry);
    const StoredRow* stored = NewRow({}, row.size());
    CopyBytes(BytesOf(stored), row.data(), row.size());
    AdoptRow(entry, stored);
    return stored;
  }

 private:
  void ListRows(const Entry* entry, std::vector<const StoredRow*>& rows) const override;
  void AdoptRow(Entry* entry, const StoredRow* row) override {
    if (const StoredRow* old = std::exchange(BodyOf<const StoredRow*>(entry), row)) RetireRow(old);
  }
  void ReleaseRows(Entry* entry) override;
};

// The rows of a batch, grouped by their entries. It uses the entries' marks, and leaves them 0.
class EntryGroups {
 public:
  // Rows whose entry is nullptr are in no group.
  void Build(std::span<Entry* const> entries);

  // Groups come in the order of their first rows, and a group's rows in their own order.
  size_t size() const { return entries_.size(); }
  Entry* entry(size_t group) const { return entries_[group]; }
  RowIndices rows(size_t group) const { return {rows_.data() + starts_[group], rows_.data() + starts_[group + 1]}; }

 private:
  std::vector<Entry*> entries_;
  std::vector<uint32_t> starts_;
  std::vector<RowIndex> rows_;
};

}  // namespace millrace
