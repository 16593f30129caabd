#include "common/base/event_loop.h"

#include <pthread.h>

#include "common/base/clock.h"

namespace millrace {

void EventLoop::PostAfter(int64_t delay_ms, std::function<void()> work) {
  const std::lock_guard lock(mutex_);
  if (stopping_) return;
  if (!thread_.joinable()) thread_ = std::thread([this] { Run(); });
  queue_.emplace(SteadyMillis() + delay_ms, std::move(work));
  changed_.notify_one();
}

void EventLoop::Stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    changed_.notify_one();
  }
  if (thread_.joinable()) thread_.join();
  queue_.clear();
}

void EventLoop::Run() {
  NameThisThread(name_);
  std::unique_lock lock(mutex_);
  while (true) {
    const int64_t wait_ms = queue_.empty() ? 3'600'000 : queue_.begin()->first - SteadyMillis();
    if (wait_ms <= 0) {
      auto entry = queue_.extract(queue_.begin());
      lock.unlock();
      entry.mapped()();
      entry = {};
      lock.lock();
    } else if (stopping_) {
      return;
    } else {
      changed_.wait_for(lock, std::chrono::milliseconds(wait_ms));
    }
  }
}

void NameThisThread(const std::string& name) { pthread_setname_np(pthread_self(), name.substr(0, 15).c_str()); }

}  // namespace millrace
