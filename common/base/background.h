#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

namespace millrace {

// A thread for each piece of work that may block for long, so that it holds up no other. Thread-safe.
class Background {
 public:
  ~Background() { Join(); }
  // The work must not throw.
  void Run(std::function<void()> work);
  // Waits for all of it.
  void Join();

 private:
  struct Piece {
    std::atomic<bool> done = false;
    std::jthread thread;
  };

  std::mutex mutex_;
  std::list<Piece> pieces_;
};

}  // namespace millrace
