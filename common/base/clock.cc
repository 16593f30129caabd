#include "common/base/clock.h"

#include <ctime>

namespace millrace {
namespace {

int64_t MillisOn(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return int64_t{now.tv_sec} * 1000 + now.tv_nsec / 1'000'000;
}

}  // namespace

int64_t WallMillis() { return MillisOn(CLOCK_REALTIME); }
int64_t SteadyMillis() { return MillisOn(CLOCK_MONOTONIC); }

}  // namespace millrace
