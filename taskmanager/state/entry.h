#pragma once

#include "common/rows/keys.h"

namespace millrace {

// One key of a keyed state, with its value: bytes that the operator changes in place, through KeyedState::Edit.
class Entry {
 public:
  Key key() const { return {{inline_value() + inline_words_ * size_t{8}, key_size_}, hash_}; }
  // Aligned to 8 bytes.
  const char* data() const { return value_; }
  size_t size() const { return size_; }
  std::string_view value() const { return {value_, size_}; }

  // The operator's scratch space, 0 in a new entry. It is not stored, so put it back to 0 before the call returns.
  uint32_t& mark() { return mark_; }

 private:
  friend class KeyedState;
  friend class StateKeeper;

  enum Flag : uint8_t {
    kChanged = 1,  // Since the last snapshot.
    kRewrite = 2,  // The next snapshot needs all its rows, and not only their changes.
    kSaved = 4,    // A snapshot holds this key.
    kErased = 8,   // It remains only until the snapshots and the spill store have been told.
    kOnDisk = 16,  // The spill store holds this key,
    kStale = 32,   // but not as it is now.
  };
  // 40 bits of 4 ms each reach the year 2109.
  static constexpr int kTimeShift = 2;

  const char* inline_value() const { return reinterpret_cast<const char*>(this + 1); }
  int64_t written_millis() const { return (int64_t{written_high_} << 32 | written_low_) << kTimeShift; }
  void set_written_millis(int64_t millis) {
    const int64_t ticks = (millis + (1 << kTimeShift) - 1) >> kTimeShift;
    written_low_ = static_cast<uint32_t>(ticks);
    written_high_ = static_cast<uint8_t>(ticks >> 32);
  }

  // The state's own fields for the key's rows lie before the entry; its first value and its key lie after it.
  uint64_t hash_;
  char* value_;
  uint32_t size_;
  uint32_t key_size_;
  uint32_t mark_;
  uint32_t index_;
  uint32_t written_low_;
  uint8_t written_high_;
  uint8_t flags_;
  uint8_t used_tick_;
  uint8_t inline_words_;
};

// A row of a RowState or ListState, or an item of a MapState. Snapshots refer to rows and do not copy them, so a row
// is changed only through its state, which may move it.
class StoredRow {
 public:
  // Aligned to 16 bytes.
  const char* data() const { return reinterpret_cast<const char*>(this + 1); }
  size_t size() const { return size_; }
  std::string_view value() const { return {data(), size_}; }
  // Empty except in a map.
  std::string_view key() const { return {data() + size_, key_size_}; }

  uint32_t written_second() const { return written_second_; }
  size_t footprint() const { return sizeof(StoredRow) + size_ + key_size_; }

 private:
  friend class KeyedState;
  friend class StateKeeper;

  uint32_t epoch_;  // How many snapshots came before it.
  uint32_t written_second_;
  uint32_t size_;
  uint32_t key_size_;
};

}  // namespace millrace
