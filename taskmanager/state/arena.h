#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <memory>
#include <vector>

#include "common/types/values.h"

namespace millrace {

// Uninitialised memory. From 2 MiB on it sits on huge pages, which spares nearly all page faults and TLB misses.
class Block {
 public:
  static constexpr size_t kHugePage = size_t{2} << 20;

  Block() = default;
  explicit Block(size_t size);
  static Block Zeroed(size_t size);

  char* data() const { return bytes_.get(); }
  size_t size() const { return bytes_.get_deleter().size; }

 private:
  struct Release {
    void operator()(char* bytes) const;
    size_t size;
  };
  std::unique_ptr<char, Release> bytes_{nullptr, Release{0}};
};

// Counts the bytes that its arenas hold, for as long as anything keeps them alive.
using MemoryMeter = std::shared_ptr<std::atomic<int64_t>>;

// The memory of one state, given back whole when the state is dropped. For one thread.
class Arena {
 public:
  explicit Arena(MemoryMeter meter = nullptr);
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  // Aligned to 16 bytes. `size` is not 0.
  char* Allocate(size_t size) {
    if (size > kLargestChunk) [[unlikely]] {
      return AllocateLarge(size);
    }
    size = RoundUp(size);
    live_bytes_ += size;
    char*& free = free_[ClassOf(size)];
    char* chunk = free;
    if (chunk != nullptr) {
      free = Load<char*>(chunk);
      __builtin_prefetch(free);
      return chunk;
    }
    if (size > static_cast<size_t>(end_ - next_)) AddBlock(size);
    chunk = next_;
    next_ += size;
    return chunk;
  }
  // The chunk stays intact until Reclaim, and after that for as long as a Pin from before that Reclaim is held.
  void Retire(const void* chunk, size_t size) {
    retired_.push_back({static_cast<char*>(const_cast<void*>(chunk)), size});
    live_bytes_ -= size > kLargestChunk ? size : RoundUp(size);
  }
  void Reclaim();
  // Any thread may release it, also after the arena is gone.
  std::shared_ptr<const void> Pin();

  size_t live_bytes() const { return live_bytes_; }
  size_t reserved_bytes() const { return reserved_bytes_; }

 private:
  // Sizes go in steps of 16 bytes up to kFineLimit, and then in 8 steps for each doubling.
  static constexpr size_t kFineLimit = 1024;
  static constexpr size_t kLargestChunk = size_t{128} << 10;
  static constexpr size_t StepBits(size_t size) { return size <= kFineLimit ? 4 : std::bit_width(size - 1) - 4; }
  static constexpr size_t RoundUp(size_t size) { return (((size - 1) >> StepBits(size)) + 1) << StepBits(size); }
  static constexpr size_t ClassOf(size_t size) {
    return size <= kFineLimit ? size / 16 : StepBits(size) * 8 + (size >> StepBits(size));
  }

  struct Chunk {
    char* bytes;
    size_t size;
  };
  struct Memory;
  struct Era;

  char* AllocateLarge(size_t size);
  void AddBlock(size_t size);
  void Free(const std::vector<Chunk>& chunks);

  char* next_ = nullptr;
  char* end_ = nullptr;
  size_t live_bytes_ = 0;
  size_t reserved_bytes_ = 0;
  std::vector<Chunk> retired_;
  std::shared_ptr<Memory> memory_;
  std::shared_ptr<const void> pin_;
  std::vector<std::unique_ptr<Era>> eras_;  // Oldest first.
  std::array<char*, 121> free_{};
};

}  // namespace millrace
