#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace millrace::formats {

// Some whole lines, each with its '\n': few enough to stay in the cache while a fast path goes over them many times.
//
// A fast path reads one value of every line, then the next value of every line. So each of its loops does one simple
// thing, its branches are predictable, and no iteration waits for the one before.
struct LineBlock {
  static constexpr size_t kUsualLines = 128;
  static constexpr size_t kMaxLines = kUsualLines + 64;
  // After a value of this size, the others of its column are likely to end within one small vector.
  static constexpr size_t kShortValue = 26;

  // Takes lines from the start of `text`, which is padded as a chunk is. There may be none.
  void Split(std::string_view text);

  // Without its '\n'.
  std::string_view line(size_t index) const { return {base + starts[index], starts[index + 1] - starts[index] - 1}; }

  const char* base = nullptr;
  size_t size = 0;
  // Offsets from `base`: of each line, then of the end of the last.
  std::array<uint32_t, kMaxLines + 2> starts;
  bool is_utf8 = true;
};

// How far a fast path has read one line of a block.
struct LineCursor {
  uint32_t offset;
  uint32_t line;
};

// The lines that have come as far as one place.
struct LineCursors {
  LineCursor* begin() { return items.data(); }
  LineCursor* end() { return items.data() + size; }

  size_t size = 0;
  std::array<LineCursor, LineBlock::kMaxLines> items;
};

// One byte for each line of a block.
using LineFlags = std::array<uint8_t, LineBlock::kMaxLines>;

}  // namespace millrace::formats
