#pragma once

#include <cstddef>

// What this process may use of the machine, within its container's limits.
namespace millrace {

int UsableCores();
// The container's limit, or else the machine's memory.
size_t MemoryLimitBytes();
// The container's limit, or else half of the machine's memory.
size_t DefaultMemoryBytes();

}  // namespace millrace
