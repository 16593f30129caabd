#pragma once

#include <array>

#include "common/rows/sort_key.h"
#include "taskmanager/state/state_space.h"

namespace millrace::joins {

// Builds the keys of map items from parts, so that they sort by one part after another.
class ItemKey {
 public:
  ItemKey& Clear() {
    bytes_.clear();
    return *this;
  }
  ItemKey& Add(int64_t number) {
    const uint64_t sortable = ToSortable(number);
    return Add({reinterpret_cast<const char*>(&sortable), sizeof sortable});
  }
  ItemKey& Add(std::string_view bytes) {
    bytes_ += bytes;
    return *this;
  }
  std::string_view view() const { return bytes_; }

 private:
  std::string bytes_;
};

inline int64_t NumberAt(const char* bytes) { return FromSortable(Load<uint64_t>(bytes)); }

// For a loop over a MapState's `entries` that is now at `index`.
inline void PrefetchItems(std::span<Entry* const> entries, size_t index) {
  constexpr size_t kAhead = 8;
  if (index + kAhead < entries.size() && entries[index + kAhead] != nullptr) {
    MapState::PrefetchItems(entries[index + kAhead]);
  }
}

// Each call gives a higher number. It is kept in the first 8 bytes of the entry's value.
inline int64_t NextSerial(KeyedState& state, Entry* entry) {
  const auto serial = Load<int64_t>(entry->data());
  Store(state.Edit(entry), serial + 1);
  return serial;
}

// The entries of a state that has one key for each key group. For one call of the operator.
class GroupEntries {
 public:
  explicit GroupEntries(KeyedState& state) : state_(state) {}

  static Key KeyOf(int key_group);
  // Of the group that a key with this hash is in.
  Entry* For(uint64_t hash) {
    Entry*& entry = entries_[KeyGroupOf(hash)];
    if (entry == nullptr) entry = state_.FindOrInsert(KeyOf(KeyGroupOf(hash)));
    return entry;
  }

 private:
  KeyedState& state_;
  std::array<Entry*, kKeyGroups> entries_{};
};

// Key -> items whose keys start with a time, and one alarm, for clearing the old ones away.
class Timeline {
 public:
  Timeline(StateSpace& space, const std::string& name, int64_t ttl_ms = 0, bool rows_expire = false);

  static int64_t TimeOf(const MapCursor& item) { return NumberAt(item->key().data()); }
  MapState& items() { return items_; }

  // Does nothing if the key's alarm is that early already.
  void RingBy(Entry* entry, int64_t time);
  int64_t earliest_alarm() const { return alarms_.earliest(); }
  // Clears the alarms that are due, and passes their entries on, some at a time. A key left with no items is erased.
  void Ring(int64_t now, const std::function<void(std::span<Entry* const>)>& visit);

 private:
  StateSpace& space_;
  MapState& items_;
  Timers& alarms_;
  std::vector<Timer> due_;
  std::vector<Key> keys_;
  std::vector<Entry*> entries_;
};

}  // namespace millrace::joins
