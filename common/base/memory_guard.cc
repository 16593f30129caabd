#include "common/base/memory_guard.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <utility>

#include "common/base/descriptor.h"
#include "common/base/machine.h"

namespace millrace {
namespace {

// Above the budget, for the longest record and its copies.
constexpr size_t kHeadroomBytes = size_t{1} << 30;

thread_local const MemoryGuard* innermost = nullptr;
std::atomic<size_t> budget_bytes = SIZE_MAX / 2;

size_t Ceiling() {
  static const size_t below_limit = MemoryLimitBytes() / 8 * 7;
  return std::min(budget_bytes + kHeadroomBytes, below_limit);
}

// Without mapped files, which the system can take back.
size_t ResidentBytes() {
  const Descriptor file(open("/proc/self/statm", O_RDONLY | O_CLOEXEC));
  char text[128] = {};
  size_t resident = 0;
  size_t of_files = 0;
  if (read(file.get(), text, sizeof text - 1) > 0) std::sscanf(text, "%*u %zu %zu", &resident, &of_files);
  return (resident - of_files) * sysconf(_SC_PAGESIZE);
}

}  // namespace

MemoryGuard::MemoryGuard(std::string_view work, size_t most_bytes)
    : work_(work), most_bytes_(most_bytes), outer_(std::exchange(innermost, this)) {
  Restart();
}

MemoryGuard::~MemoryGuard() {
  innermost = outer_;
  Restart();
}

void MemoryGuard::Check(size_t wanted) {
  tally_.allocated += std::exchange(tally_.unchecked, 0);
  if (innermost == nullptr || std::uncaught_exceptions() > 0) return;
  const size_t resident = ResidentBytes();
  if (tally_.first_resident == 0) tally_.first_resident = resident;
  const size_t grown = resident - std::min(resident, tally_.first_resident) + wanted;
  const size_t ceiling = Ceiling();
  if (std::min(tally_.allocated, grown) > innermost->most_bytes_) {
    throw TooMuchMemory(
        fmt::format("{} needs more memory than the limit of {} MiB", innermost->work_, innermost->most_bytes_ >> 20));
  }
  if (tally_.allocated > ceiling / 8 && resident + wanted > ceiling) {
    throw TooMuchMemory(
        fmt::format("{} needs more memory than is left of the {} MiB that this process may use, going by --memory and "
                    "the size of its machine or container",
                    innermost->work_, ceiling >> 20));
  }
}

void SetMemoryBudget(size_t bytes) { budget_bytes = std::min(bytes, SIZE_MAX / 2); }

}  // namespace millrace
