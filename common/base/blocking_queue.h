#pragma once

#include <condition_variable>
#include <mutex>
#include <utility>
#include <vector>

namespace millrace {

// From any threads, which never wait, to one that does.
template <typename Item>
class BlockingQueue {
 public:
  // After Close the item is dropped.
  void Push(Item item) {
    {
      const std::lock_guard lock(mutex_);
      if (closed_) return;
      items_.push_back(std::move(item));
    }
    changed_.notify_one();
  }

  // Waits for at least one. Empty once the queue is closed.
  std::vector<Item> TakeAll() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closed_ || !items_.empty(); });
    return std::exchange(items_, {});
  }

  // Drops what is left.
  void Close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    items_.clear();
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Item> items_;
  bool closed_ = false;
};

}  // namespace millrace
