#include "jobmanager/job/result_feed.h"

namespace millrace {
namespace {

constexpr size_t kMostReadyBytes = 4 << 20;
constexpr size_t kMostHeldBytes = 32 << 20;

}  // namespace

void ResultFeed::MakeReady(std::string batch) {
  ready_bytes_ += batch.size();
  ready_.push_back(std::move(batch));
  changed_.notify_all();
}

void ResultFeed::Add(proto::ResultBatch batch) {
  const std::lock_guard lock(mutex_);
  owed_credits_.push_back(batch.subtask());
  if (holds_rows_) {
    held_bytes_ += batch.batch().size();
    held_.push_back(std::move(batch));
  } else {
    uncommitted_after_ = std::max(uncommitted_after_.value_or(0), batch.after_checkpoint());
    MakeReady(std::move(*batch.mutable_batch()));
  }
}

void ResultFeed::Commit(int64_t checkpoint) {
  const std::lock_guard lock(mutex_);
  if (uncommitted_after_ < checkpoint) uncommitted_after_.reset();
  for (proto::ResultBatch& batch : std::exchange(held_, {})) {
    if (batch.after_checkpoint() >= checkpoint) {
      held_.push_back(std::move(batch));
      continue;
    }
    held_bytes_ -= batch.batch().size();
    MakeReady(std::move(*batch.mutable_batch()));
  }
}

bool ResultFeed::Rewind() {
  const std::lock_guard lock(mutex_);
  held_.clear();
  held_bytes_ = 0;
  owed_credits_.clear();
  return !uncommitted_after_;
}

bool ResultFeed::wants_checkpoint() const {
  const std::lock_guard lock(mutex_);
  return held_bytes_ > kMostHeldBytes;
}

std::vector<int> ResultFeed::TakeCredits() {
  const std::lock_guard lock(mutex_);
  return ready_bytes_ < kMostReadyBytes ? std::exchange(owed_credits_, {}) : std::vector<int>();
}

void ResultFeed::End(proto::JobStatus status, bool keep_rows) {
  if (!keep_rows) DropRows();
  const std::lock_guard lock(mutex_);
  held_.clear();
  end_ = std::move(status);
  changed_.notify_all();
}

void ResultFeed::DropRows() {
  const std::lock_guard lock(mutex_);
  ready_.clear();
  ready_bytes_ = 0;
}

proto::FetchReply ResultFeed::Fetch(int64_t wait_ms) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::chrono::milliseconds(wait_ms), [&] { return end_ || !ready_.empty(); });
  proto::FetchReply reply;
  for (size_t bytes = 0; !ready_.empty() && bytes < kMostReadyBytes; ready_.pop_front()) {
    bytes += ready_.front().size();
    ready_bytes_ -= ready_.front().size();
    reply.add_batches(std::move(ready_.front()));
  }
  if (end_ && ready_.empty()) *reply.mutable_ended() = *end_;
  return reply;
}

proto::JobStatus ResultFeed::AwaitEnd() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return end_.has_value(); });
  return *end_;
}

}  // namespace millrace
