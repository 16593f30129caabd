#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>

#include "taskmanager/exchange/message.h"

namespace millrace {

// Thrown inside a task's thread to end it.
struct Cancelled {};

// Everything that reaches a task from other threads, and the one place where the task waits.
class Mailbox {
 public:
  using Order = std::function<void()>;
  struct Delivery {
    size_t channel;
    Message message;
  };

  // Before the task starts. `grant` gives credits to the channel's producer.
  size_t AddInput(std::function<void(int)> grant);
  size_t AddOutput();

  // From any thread. None of them waits.
  void Deliver(size_t channel, Message message);
  void AddCredits(size_t output, int credits);
  // The order runs on the task's thread, between batches.
  void Post(Order order);
  void Wake();
  void Cancel();

  // The rest is for the task's thread.
  bool cancelled() const { return cancelled_; }
  const std::atomic<bool>& cancelled_flag() const { return cancelled_; }
  void RunOrders();
  // The next message, from the channels in turn. Small batches that queued up come as one.
  // A channel gives nothing after a barrier until Unblock.
  std::optional<Delivery> Poll();
  void Unblock();
  // Whether Wake was called since this last was.
  bool TakeWake() { return woken_.load(std::memory_order_relaxed) && woken_.exchange(false); }
  // Until there is a message, an order or a Wake, but no longer than this. Throws Cancelled, as does the next.
  void Wait(int64_t timeout_ms);
  // Gives how many there were.
  int TakeCredit(size_t output);
  // Slow consumers grant fewer credits, so that what is in flight drains quickly and barriers are not held up.
  void ReportBatchCost(int64_t nanos);

  // From any thread.
  int64_t idle_nanos() const { return idle_.Total(); }
  int64_t backpressured_nanos() const { return backpressured_.Total(); }

 private:
  struct Input {
    std::function<void(int)> grant;
    std::deque<Message> queue;
    int outstanding = kInitialCredits;  // Credits that the producer holds, and batches on their way or queued.
    bool blocked = false;
  };
  class WaitClock {
   public:
    void Start();
    void Stop();
    int64_t Total() const;

   private:
    // While it runs, the total less the start, which is negative. One word, so that it is read whole.
    std::atomic<int64_t> value_ = 0;
  };
  enum class Waiting { kNo, kForInput, kForCredit };

  bool HasInput() const;
  void Notify(std::unique_lock<std::mutex>& lock, bool needed);

  std::mutex mutex_;
  std::condition_variable changed_;
  Waiting waiting_ = Waiting::kNo;
  size_t awaited_output_ = 0;
  std::deque<Input> inputs_;
  std::vector<int> credits_;
  std::vector<Order> orders_;
  std::atomic<bool> has_orders_ = false;
  std::atomic<bool> woken_ = false;
  std::atomic<bool> cancelled_ = false;

  size_t next_input_ = 0;
  int64_t batch_nanos_ = 0;
  int window_ = kInitialCredits;
  WaitClock idle_;
  WaitClock backpressured_;
};

int64_t SteadyNanos();
int64_t WallMicros();

}  // namespace millrace
