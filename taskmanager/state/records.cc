#include "taskmanager/state/records.h"

#include <bit>

#include "common/base/copy.h"
#include "common/base/error.h"

namespace millrace {

static_assert(std::endian::native == std::endian::little && sizeof(RecordHead) == 32 && sizeof(StepHead) == 12);

void ParseRecords(std::string_view bytes, std::vector<Record>& records) {
  const auto take = [&](size_t size) {
    if (size > bytes.size()) Fail(Fault::kData, "a record of state is cut short");
    const std::string_view taken = bytes.substr(0, size);
    bytes.remove_prefix(size);
    return taken;
  };
  records.clear();
  while (!bytes.empty()) {
    Record& record = records.emplace_back();
    record.head = Load<RecordHead>(take(sizeof(RecordHead)).data());
    record.key = {take(record.head.key_size), record.head.hash};
    record.value = take(record.head.value_size);
    record.steps = bytes.data();
    for (uint32_t i = 0; i < record.head.steps; ++i) {
      const auto step = Load<StepHead>(take(sizeof(StepHead)).data());
      take(size_t{step.key_size} + (step.size == StepHead::kRemoves ? 0 : step.size));
    }
  }
}

RecordWriter::RecordWriter(size_t block_size, std::function<void(std::string_view)> emit)
    : block_size_(block_size), emit_(std::move(emit)) {}

inline char* RecordWriter::Extend(size_t size) {
  size_ += size;
  if (size_ > buffer_.size()) buffer_.resize(size_ + size_ / 2);
  return buffer_.data() + size_ - size;
}

void RecordWriter::Begin(RecordHead head, const char* key, const char* value) {
  if (size_ >= block_size_) Flush();
  head_at_ = size_;
  key_ = key;
  steps_ = head.steps = 0;
  char* out = Extend(sizeof(head) + head.key_size + head.value_size);
  Store(out, head);
  CopyBytes(out + sizeof(head), key, head.key_size);
  if (head.value_size != 0) CopyBytes(out + sizeof(head) + head.key_size, value, head.value_size);
}

void RecordWriter::AddStep(const StoredRow& row, bool removes) {
  if (size_ >= block_size_ && steps_ != 0) [[unlikely]] {
    auto head = Load<RecordHead>(buffer_.data() + head_at_);
    head.kind = static_cast<uint8_t>(RecordKind::kMore);
    head.value_size = head.dropped_from_front = 0;
    Begin(head, key_, nullptr);
  }
  const std::string_view key = row.key();
  const size_t size = key.size() + (removes ? 0 : row.size());
  char* out = Extend(sizeof(StepHead) + size);
  Store(out, StepHead{row.written_second(), removes ? StepHead::kRemoves : static_cast<uint32_t>(row.size()),
                      static_cast<uint32_t>(key.size())});
  CopyBytes(out + sizeof(StepHead), removes ? key.data() : row.data(), size);
  Store(buffer_.data() + head_at_ + offsetof(RecordHead, steps), ++steps_);
}

void RecordWriter::AddBytes(std::string_view records) {
  if (size_ >= block_size_) Flush();
  std::memcpy(Extend(records.size()), records.data(), records.size());
}

void RecordWriter::Flush() {
  if (size_ != 0) emit_({buffer_.data(), size_});
  size_ = 0;
}

}  // namespace millrace
