#pragma once

#include <cstddef>
#include <new>
#include <string>
#include <string_view>

// Linux grants memory that it does not have, and then kills the whole process. So work whose size a statement or a
// record decides runs under a guard, and fails by itself before that.
namespace millrace {

// For planning a statement, setting up a job, and reading or computing one batch.
inline constexpr size_t kMaxWorkingBytes = size_t{2} << 30;

// CurrentError() makes it the user's fault. It is no Error, so nothing takes it for a bad record.
class TooMuchMemory : public std::bad_alloc {
 public:
  explicit TooMuchMemory(std::string message) : message_(std::move(message)) {}
  const char* what() const noexcept override { return message_.c_str(); }

 private:
  std::string message_;
};

// While it is the thread's innermost guard, `new` throws TooMuchMemory if the work has taken more than `most_bytes`, or
// if the process is at its ceiling and this work has had a large part in that.
class MemoryGuard {
 public:
  // `work` is the subject of the message, and outlives the guard.
  explicit MemoryGuard(std::string_view work, size_t most_bytes = SIZE_MAX);
  MemoryGuard(const MemoryGuard&) = delete;
  ~MemoryGuard();

  // The thread has handed on a result, and its work counts from nothing again.
  static void Restart() { tally_ = {}; }
  // For the program's operator new.
  static void Count(size_t bytes) {
    tally_.unchecked += bytes;
    if (tally_.unchecked >= kCheckEveryBytes) [[unlikely]] {
      Check(bytes);
    }
  }

 private:
  // What was freed again is not subtracted. The size of the process tells that.
  struct Tally {
    size_t unchecked;
    size_t allocated;
    size_t first_resident;
  };
  static constexpr size_t kCheckEveryBytes = 16 << 20;
  static void Check(size_t wanted);

  static inline constinit thread_local Tally tally_{};
  const std::string_view work_;
  const size_t most_bytes_;
  const MemoryGuard* const outer_;
};

// Puts the ceiling a little above `--memory`. It is always below the limit of the container or the machine.
void SetMemoryBudget(size_t bytes);

}  // namespace millrace
