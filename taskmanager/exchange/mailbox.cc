#include "taskmanager/exchange/mailbox.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace millrace {
namespace {

constexpr int kLargestWindow = 16;
// How long a task may take to work off everything that it has given credit for.
constexpr int64_t kDrainNanos = 50'000'000;
// Below this, copying a batch onto its neighbour costs less than running the operators on it.
constexpr size_t kSmallBatchRows = 256;

}  // namespace

int64_t SteadyNanos() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

int64_t WallMicros() {
  return std::chrono::duration_cast<std::chrono::microseconds>(std::chrono::system_clock::now().time_since_epoch())
      .count();
}

void Mailbox::WaitClock::Start() { value_ -= SteadyNanos(); }
void Mailbox::WaitClock::Stop() { value_ += SteadyNanos(); }
int64_t Mailbox::WaitClock::Total() const {
  const int64_t value = value_;
  return value < 0 ? value + SteadyNanos() : value;
}

size_t Mailbox::AddInput(std::function<void(int)> grant) {
  inputs_.push_back({.grant = std::move(grant)});
  return inputs_.size() - 1;
}

size_t Mailbox::AddOutput() {
  credits_.push_back(kInitialCredits);
  return credits_.size() - 1;
}

void Mailbox::Notify(std::unique_lock<std::mutex>& lock, bool needed) {
  if (!needed) return;
  waiting_ = Waiting::kNo;
  lock.unlock();
  changed_.notify_one();
}

void Mailbox::Deliver(size_t channel, Message message) {
  std::unique_lock lock(mutex_);
  Input& input = inputs_[channel];
  const auto is_watermark = [](const Message& m) { return m.kind == Message::Kind::kWatermark; };
  if (is_watermark(message) && !input.queue.empty() && is_watermark(input.queue.back())) input.queue.pop_back();
  input.queue.push_back(std::move(message));
  Notify(lock, waiting_ == Waiting::kForInput && !input.blocked);
}

void Mailbox::AddCredits(size_t output, int credits) {
  std::unique_lock lock(mutex_);
  credits_[output] += credits;
  Notify(lock, waiting_ == Waiting::kForCredit && awaited_output_ == output);
}

void Mailbox::Post(Order order) {
  std::unique_lock lock(mutex_);
  orders_.push_back(std::move(order));
  has_orders_ = true;
  Notify(lock, waiting_ == Waiting::kForInput);
}

void Mailbox::Wake() {
  if (woken_.exchange(true)) return;
  std::unique_lock lock(mutex_);
  Notify(lock, waiting_ == Waiting::kForInput);
}

void Mailbox::Cancel() {
  std::unique_lock lock(mutex_);
  cancelled_ = true;
  Notify(lock, true);
}

void Mailbox::RunOrders() {
  if (!has_orders_.load(std::memory_order_relaxed)) return;
  std::vector<Order> orders;
  {
    const std::lock_guard lock(mutex_);
    orders.swap(orders_);
    has_orders_ = false;
  }
  for (const Order& order : orders) order();
}

bool Mailbox::HasInput() const {
  return std::ranges::any_of(inputs_, [](const Input& input) { return !input.blocked && !input.queue.empty(); });
}

std::optional<Mailbox::Delivery> Mailbox::Poll() {
  std::unique_lock lock(mutex_);
  for (size_t tried = 0; tried < inputs_.size(); ++tried, next_input_ = (next_input_ + 1) % inputs_.size()) {
    Input& input = inputs_[next_input_];
    if (input.blocked || input.queue.empty()) continue;
    Delivery delivery{next_input_, std::move(input.queue.front())};
    input.queue.pop_front();
    input.blocked = delivery.message.kind == Message::Kind::kBarrier;
    if (delivery.message.kind != Message::Kind::kBatch) return delivery;

    std::vector<Batch> parts;
    parts.push_back(std::move(delivery.message.batch));
    for (size_t rows = parts[0].rows; rows < kSmallBatchRows * 4 && !input.queue.empty(); input.queue.pop_front()) {
      Message& next = input.queue.front();
      if (next.kind != Message::Kind::kBatch || next.batch.rows >= kSmallBatchRows) break;
      rows += next.batch.rows;
      parts.push_back(std::move(next.batch));
    }
    next_input_ = (next_input_ + 1) % inputs_.size();
    lock.unlock();

    // Credits go back in lots, since each grant may wake a thread or cross the network.
    input.outstanding -= static_cast<int>(parts.size());
    if (input.outstanding <= window_ / 2) input.grant(window_ - std::exchange(input.outstanding, window_));
    delivery.message.batch = parts.size() == 1 ? std::move(parts[0]) : Concatenate(parts);
    return delivery;
  }
  return std::nullopt;
}

void Mailbox::Unblock() {
  const std::lock_guard lock(mutex_);
  for (Input& input : inputs_) input.blocked = false;
}

void Mailbox::Wait(int64_t timeout_ms) {
  std::unique_lock lock(mutex_);
  if (!cancelled_ && !has_orders_ && !woken_ && !HasInput()) {
    waiting_ = Waiting::kForInput;
    idle_.Start();
    changed_.wait_for(lock, std::chrono::milliseconds(timeout_ms));
    idle_.Stop();
    waiting_ = Waiting::kNo;
  }
  if (cancelled_) throw Cancelled();
}

int Mailbox::TakeCredit(size_t output) {
  std::unique_lock lock(mutex_);
  while (credits_[output] == 0 && !cancelled_) {
    waiting_ = Waiting::kForCredit;
    awaited_output_ = output;
    backpressured_.Start();
    changed_.wait(lock);
    backpressured_.Stop();
    waiting_ = Waiting::kNo;
  }
  if (cancelled_) throw Cancelled();
  return credits_[output]--;
}

void Mailbox::ReportBatchCost(int64_t nanos) {
  batch_nanos_ = batch_nanos_ == 0 ? nanos : (7 * batch_nanos_ + nanos) / 8;
  const int64_t affordable = kDrainNanos / (batch_nanos_ * std::ssize(inputs_) + 1);
  window_ = static_cast<int>(std::clamp<int64_t>(affordable, 1, kLargestWindow));
}

}  // namespace millrace
