#include "connectors/webhook/inbox.h"

#include <sys/eventfd.h>

#include "common/base/clock.h"

namespace millrace::webhook {
namespace {

constexpr int kOk = 200;
constexpr int kTooManyRequests = 429;
constexpr int kUnavailable = 503;
constexpr size_t kMostWaitingBytes = 64 << 20;
constexpr int64_t kLongestWaitMs = 1000;

}  // namespace

Inbox::Inbox()
    : event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      sweeper_([this](const std::stop_token& stop) { TurnAwayOld(stop); }) {}

int Inbox::Add(Delivery delivery, const std::function<void()>& on_entry) {
  const std::lock_guard lock(mutex_);
  if (closed_ || waiting_bytes_ > kMostWaitingBytes) return closed_ ? kUnavailable : kTooManyRequests;
  waiting_bytes_ += delivery.body.size();
  waiting_.push_back({std::move(delivery), SteadyMillis()});
  on_entry();
  if (waiting_.size() == 1) eventfd_write(event_.get(), 1);
  return 0;
}

int64_t Inbox::Take(const std::function<void(const Delivery&)>& take) {
  std::unique_lock lock(mutex_);
  eventfd_t ignored = 0;
  eventfd_read(event_.get(), &ignored);
  std::deque<Waiting> taken = std::exchange(waiting_, {});
  waiting_bytes_ = 0;
  for (Waiting& one : taken) unconfirmed_.push_back(std::move(one.delivery.answer));
  const int64_t count = confirmed_ + std::ssize(unconfirmed_);
  lock.unlock();
  for (const Waiting& one : taken) take(one.delivery);
  return count;
}

void Inbox::Confirm(int64_t count) {
  const std::lock_guard lock(mutex_);
  for (; confirmed_ < count && !unconfirmed_.empty(); ++confirmed_, unconfirmed_.pop_front()) unconfirmed_.front()(kOk);
}

void Inbox::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  for (const Waiting& one : std::exchange(waiting_, {})) one.delivery.answer(kUnavailable);
  for (const auto& answer : std::exchange(unconfirmed_, {})) answer(kUnavailable);
}

// Requests are not taken while the journal is full.
void Inbox::TurnAwayOld(const std::stop_token& stop) {
  std::condition_variable_any never;
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    never.wait_for(lock, stop, std::chrono::milliseconds(kLongestWaitMs / 4), [] { return false; });
    for (; !waiting_.empty() && SteadyMillis() - waiting_.front().since_ms > kLongestWaitMs; waiting_.pop_front()) {
      waiting_bytes_ -= waiting_.front().delivery.body.size();
      waiting_.front().delivery.answer(kTooManyRequests);
    }
  }
}

}  // namespace millrace::webhook
