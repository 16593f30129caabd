#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "common/base/descriptor.h"
#include "connectors/sdk/values.h"

namespace millrace::webhook {

struct Delivery {
  std::string body;
  std::string sender;
  std::vector<std::pair<std::string, std::string>> headers;
  sdk::Timestamp received;
  // Called once, from any thread, with the HTTP status.
  std::function<void(int status)> answer;
};

// Requests between their arrival and their answer. Thread-safe.
class Inbox {
 public:
  Inbox();

  // Readable while requests wait to be taken.
  int event() const { return event_.get(); }
  // Gives the status with which to turn it away at once, or else calls `on_entry`, before any answer, and gives 0.
  // A request that is not taken within a second is answered with 429.
  int Add(Delivery delivery, const std::function<void()>& on_entry);
  // Shows each waiting request to `take`, and returns how many have ever been taken.
  int64_t Take(const std::function<void(const Delivery&)>& take);
  // Answers with 200 the first `count` that were ever taken.
  void Confirm(int64_t count);
  // Answers all others with 503, now and from now on.
  void Close();

 private:
  struct Waiting {
    Delivery delivery;
    int64_t since_ms;
  };
  void TurnAwayOld(const std::stop_token& stop);

  const Descriptor event_;
  std::mutex mutex_;
  std::deque<Waiting> waiting_;
  size_t waiting_bytes_ = 0;
  std::deque<std::function<void(int)>> unconfirmed_;
  int64_t confirmed_ = 0;
  bool closed_ = false;
  std::jthread sweeper_;
};

}  // namespace millrace::webhook
