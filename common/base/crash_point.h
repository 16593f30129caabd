#pragma once

#include <csignal>
#include <cstdlib>
#include <cstring>

namespace millrace {

// For tests of the checkpoint protocol: the process kills itself here if MILLRACE_CRASH_AT names this step.
inline void CrashPoint(const char* step) {
  static const char* const kChosen = std::getenv("MILLRACE_CRASH_AT");
  if (kChosen != nullptr && std::strcmp(kChosen, step) == 0) std::raise(SIGKILL);
}

}  // namespace millrace
