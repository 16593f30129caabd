// The program's `new`, which lets a MemoryGuard see each allocation. mimalloc supplies the other forms, and `delete`.
#include <mimalloc.h>

#include "common/base/memory_guard.h"

void* operator new(size_t size) {
  millrace::MemoryGuard::Count(size);
  void* const bytes = mi_malloc(size);
  if (bytes == nullptr) throw std::bad_alloc();
  return bytes;
}

void* operator new[](size_t size) { return operator new(size); }
