// The program's `new`, which lets a MemoryGuard see each allocation. mimalloc supplies the other forms, and `delete`.
#include <mimalloc.h>

#include "common/base/memory_guard.h"

namespace {

// By default mimalloc returns free pages after 25 ms, and batches would keep faulting them in again.
[[gnu::constructor]] void KeepFreePagesLonger() { mi_option_set_default(mi_option_decommit_delay, 300); }

}  // namespace

void* operator new(size_t size) {
  millrace::MemoryGuard::Count(size);
  void* const bytes = mi_malloc(size);
  if (bytes == nullptr) throw std::bad_alloc();
  return bytes;
}

void* operator new[](size_t size) { return operator new(size); }
