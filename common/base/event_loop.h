#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <future>
#include <map>
#include <mutex>
#include <string>
#include <thread>

namespace millrace {

// Runs functions one at a time, in the order in which they fall due, on a thread that starts with the first of them.
// They must not throw.
class EventLoop {
 public:
  explicit EventLoop(std::string thread_name) : name_(std::move(thread_name)) {}
  ~EventLoop() { Stop(); }

  // From any thread. After Stop they do nothing.
  void Post(std::function<void()> work) { PostAfter(0, std::move(work)); }
  void PostAfter(int64_t delay_ms, std::function<void()> work);

  // Runs `work` on the loop, and gives its result or exception. Not from the loop's own thread.
  template <typename Work>
  auto Call(Work work) {
    auto task = std::make_shared<std::packaged_task<decltype(work())()>>(std::move(work));
    auto result = task->get_future();
    Post([task = std::move(task)] { (*task)(); });
    return result.get();
  }

  // Runs what is already due, drops the rest, and ends the thread. Not from the loop's own thread.
  void Stop();

 private:
  void Run();

  const std::string name_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::multimap<int64_t, std::function<void()>> queue_;  // By SteadyMillis.
  bool stopping_ = false;
  std::thread thread_;
};

// As top and profilers show it; cut to 15 bytes.
void NameThisThread(const std::string& name);

}  // namespace millrace
