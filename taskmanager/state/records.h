#pragma once

#include <functional>
#include <string>

#include "taskmanager/state/entry.h"

// The bytes that stand for a key in snapshot files and in the spill store. A stored format: see docs/state.md.
namespace millrace {

enum class RecordKind : uint8_t {
  kWhole = 0,    // The key's value and all its rows.
  kChanges = 1,  // Its value, and what happened to its rows.
  kMore = 2,     // Further steps of the record before it.
  kErased = 3,
};

// It is followed by the key, the value and the steps.
struct RecordHead {
  uint64_t hash;
  uint64_t kind : 8;
  uint64_t written_millis : 56;  // 0 in a state without a time to live.
  uint32_t key_size;
  uint32_t value_size;
  uint32_t dropped_from_front;
  uint32_t steps;
};

// It is followed by the row's value, unless it removes the row, and by its key.
struct StepHead {
  static constexpr uint32_t kRemoves = ~uint32_t{0};

  uint32_t written_second;
  uint32_t size;
  uint32_t key_size;
};

struct Record {
  RecordKind kind() const { return static_cast<RecordKind>(head.kind); }

  RecordHead head;
  Key key;
  std::string_view value;
  const char* steps;
};

// Replaces `records` with those in `bytes`. Throws Error(kData) if one is cut short.
void ParseRecords(std::string_view bytes, std::vector<Record>& records);

// Packs records into blocks of about `block_size` bytes. A record that does not fit goes on in the next block.
class RecordWriter {
 public:
  RecordWriter(size_t block_size, std::function<void(std::string_view)> emit);

  // `key` must hold until the record's last step has been added.
  void Begin(RecordHead head, const char* key, const char* value);
  void AddStep(const StoredRow& row, bool removes);
  // Whole records.
  void AddBytes(std::string_view records);
  void Flush();

 private:
  char* Extend(size_t size);

  size_t block_size_;
  std::function<void(std::string_view)> emit_;
  std::string buffer_;
  size_t size_ = 0;
  size_t head_at_ = 0;
  uint32_t steps_ = 0;
  const char* key_ = nullptr;
};

}  // namespace millrace
