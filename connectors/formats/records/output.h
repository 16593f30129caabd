#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/copy.h"
#include "common/columns/batch.h"

namespace millrace::formats {

// Appends to a string through a pointer. The string has spare bytes at its end until this is destroyed.
class Output {
 public:
  explicit Output(std::string& bytes) : bytes_(bytes), next_(bytes.data() + bytes.size()), end_(next_) {}
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output() { bytes_.resize(size()); }

  size_t size() const { return next_ - bytes_.data(); }

  // Where up to `size` bytes may be written, before Commit is given their end.
  char* Room(size_t size) {
    if (size > static_cast<size_t>(end_ - next_)) [[unlikely]] {
      Grow(size);
    }
    return next_;
  }
  void Commit(char* end) { next_ = end; }

  void Append(char byte) {
    char* out = Room(1);
    *out = byte;
    Commit(out + 1);
  }
  void Append(std::string_view text) {
    char* out = Room(text.size());
    CopyBytes(out, text.data(), text.size());
    Commit(out + text.size());
  }

 private:
  [[gnu::noinline]] void Grow(size_t needed) {
    const size_t used = size();
    bytes_.resize(used + needed + std::clamp<size_t>(used, 256, 16 << 10));
    next_ = bytes_.data() + used;
    end_ = bytes_.data() + bytes_.size();
  }

  std::string& bytes_;
  char* next_;
  char* end_;
};

// The loop of Encoder::Encode, around `write`(row, output).
template <typename Write>
void EncodeRows(const Batch& batch, bool ends_lines, std::string& bytes, std::vector<size_t>& ends,
                const Write& write) {
  // After a shuffle, long strings lie in another core's cache.
  constexpr size_t kRowsAhead = 12;
  std::vector<const StringRef*> texts;
  for (const ColumnPtr& column : batch.columns) {
    if (column->layout() == Layout::kString && texts.size() < 4) texts.push_back(column->values<StringRef>());
  }
  Output out(bytes);
  for (size_t row = 0; row < batch.rows; ++row) {
    for (const StringRef* text : texts) {
      const std::string_view later = text[std::min(row + kRowsAhead, batch.rows - 1)].view();
      __builtin_prefetch(later.data());
      __builtin_prefetch(later.data() + later.size());
    }
    write(row, out);
    if (ends_lines) out.Append('\n');
    ends.push_back(out.size());
  }
}

}  // namespace millrace::formats
