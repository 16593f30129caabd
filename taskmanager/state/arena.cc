#include "taskmanager/state/arena.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <unordered_map>

namespace millrace {
namespace {

constexpr size_t kFirstBlock = size_t{2} << 10;
constexpr size_t kLargestBlock = size_t{4} << 20;

size_t WholeHugePages(size_t size) { return (size + Block::kHugePage - 1) & ~(Block::kHugePage - 1); }

// Keeps the highest aligned part of a larger mapping, so that neighbours touch and the kernel merges them.
char* MapHugePages(size_t size) {
  void* mapped = mmap(nullptr, size + Block::kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const size_t after = reinterpret_cast<uintptr_t>(mapped) % Block::kHugePage;
  char* bytes = static_cast<char*>(mapped) + Block::kHugePage - after;
  munmap(mapped, Block::kHugePage - after);
  if (after != 0) munmap(bytes + size, after);
  madvise(bytes, size, MADV_HUGEPAGE);
  return bytes;
}

// Faults a new block in, on pages of whichever size has lately been cheaper.
//
// That is nearly always huge ones. But a virtual machine may give its free huge pages back to its host, and those cost
// five times as much as the small pages that it has kept.
void Populate(const Block& block) {
  // Nanoseconds for each KiB. Small pages are never faulted in faster than this.
  constexpr int64_t kCheap = 400;
  static std::atomic<int64_t> huge_cost = 0;
  static std::atomic<int64_t> small_cost = 0;
  static std::atomic<uint32_t> blocks = 0;
  const bool tries_the_other = ++blocks % 32 == 0;
  const bool small = huge_cost > kCheap && (small_cost * 3 / 2 < huge_cost) != tries_the_other;
  if (small) madvise(block.data(), block.size(), MADV_NOHUGEPAGE);
  const auto cpu_nanos = [] {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
  };
  const int64_t start = cpu_nanos();
  madvise(block.data(), block.size(), MADV_POPULATE_WRITE);
  std::atomic<int64_t>& cost = small ? small_cost : huge_cost;
  cost = (cost + (cpu_nanos() - start) / static_cast<int64_t>(block.size() >> 10)) / 2;
}

}  // namespace

Block::Block(size_t size)
    : bytes_(size >= kHugePage ? MapHugePages(WholeHugePages(size)) : static_cast<char*>(std::malloc(size)),
             Release{size}) {
  if (!bytes_) throw std::bad_alloc();
  if (size >= kHugePage) Populate(*this);
}

Block Block::Zeroed(size_t size) {
  Block block(size);
  if (size < kHugePage) std::memset(block.data(), 0, size);
  return block;
}

void Block::Release::operator()(char* bytes) const {
  if (size >= kHugePage) {
    munmap(bytes, WholeHugePages(size));
  } else {
    std::free(bytes);
  }
}

struct Arena::Memory {
  ~Memory() { Count(-counted); }
  void Count(int64_t bytes) {
    counted += bytes;
    if (meter) meter->fetch_add(bytes, std::memory_order_relaxed);
  }

  MemoryMeter meter;
  int64_t counted = 0;
  std::vector<Block> blocks;
  std::unordered_map<const char*, Block> large_chunks;
};

// One pin, and what was retired before the next one. Those chunks wait for this pin and all older ones.
struct Arena::Era {
  std::shared_ptr<std::atomic<bool>> released = std::make_shared<std::atomic<bool>>(false);
  std::vector<Chunk> chunks;
};

Arena::Arena(MemoryMeter meter) : memory_(std::make_shared<Memory>()) { memory_->meter = std::move(meter); }
Arena::~Arena() = default;

char* Arena::AllocateLarge(size_t size) {
  Block block(size);
  char* bytes = block.data();
  memory_->large_chunks.emplace(bytes, std::move(block));
  memory_->Count(static_cast<int64_t>(size));
  live_bytes_ += size;
  reserved_bytes_ += size;
  return bytes;
}

void Arena::AddBlock(size_t size) {
  if (reserved_bytes_ < Block::kHugePage / 2) {
    size = std::max({size, reserved_bytes_, kFirstBlock});
  } else {
    size = std::min(WholeHugePages(reserved_bytes_ / 32), kLargestBlock);
  }
  next_ = memory_->blocks.emplace_back(size).data();
  end_ = next_ + size;
  memory_->Count(static_cast<int64_t>(size));
  reserved_bytes_ += size;
}

void Arena::Free(const std::vector<Chunk>& chunks) {
  constexpr size_t kAhead = 8;
  for (size_t i = 0; i < chunks.size(); ++i) {
    if (i + kAhead < chunks.size()) __builtin_prefetch(chunks[i + kAhead].bytes, 1);
    const auto [bytes, size] = chunks[i];
    if (size > kLargestChunk) [[unlikely]] {
      memory_->large_chunks.erase(bytes);
      memory_->Count(-static_cast<int64_t>(size));
      reserved_bytes_ -= size;
      continue;
    }
    char*& free = free_[ClassOf(RoundUp(size))];
    Store(bytes, free);
    free = bytes;
  }
}

void Arena::Reclaim() {
  pin_.reset();
  auto held = eras_.begin();
  for (; held != eras_.end() && (*held)->released->load(std::memory_order_acquire); ++held) Free((*held)->chunks);
  eras_.erase(eras_.begin(), held);
  if (eras_.empty()) {
    Free(retired_);
  } else {
    std::vector<Chunk>& waiting = eras_.back()->chunks;
    waiting.insert(waiting.end(), retired_.begin(), retired_.end());
  }
  retired_.clear();
}

std::shared_ptr<const void> Arena::Pin() {
  if (!pin_) {
    const Era& era = *eras_.emplace_back(std::make_unique<Era>());
    pin_ = {memory_.get(), [memory = memory_, released = era.released](const void*) {
              released->store(true, std::memory_order_release);
            }};
  }
  return pin_;
}

}  // namespace millrace
