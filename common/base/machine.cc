#include "common/base/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace millrace {
namespace {

size_t PhysicalBytes() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

}  // namespace

int UsableCores() {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period) || period <= 0) return cores;
  return static_cast<int>(std::clamp<int64_t>((quota + period - 1) / period, 1, cores));
}

size_t MemoryLimitBytes() {
  const size_t physical = PhysicalBytes();
  for (const char* path : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (size_t limit = 0; std::ifstream(path) >> limit && limit < physical) return limit;
  }
  return physical;
}

size_t DefaultMemoryBytes() {
  const size_t limit = MemoryLimitBytes();
  return limit < PhysicalBytes() ? limit : limit / 2;
}

}  // namespace millrace
