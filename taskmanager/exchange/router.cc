#include "taskmanager/exchange/router.h"

#include <utility>

#include "common/columns/batch_size.h"
#include "common/rows/keys.h"

namespace millrace {
namespace {

constexpr int64_t kLongestHoldMillis = 3;
// A consumer that grants this many credits at once works its batches off quickly; one that makes a sender wait this
// long does not.
constexpr int kAmpleCredits = 4;
constexpr int64_t kLongWaitNanos = 50'000'000;

}  // namespace

void Router::Send(const Batch& batch) {
  ForEachPortion(batch, kMaxRowBytes, [this](const Batch& portion) { Route(portion); });
}

void Router::Route(const Batch& batch) {
  if (!keys_) return SendTo(targets_[turn_++ % targets_.size()], batch);
  if (keys_->empty() || targets_.size() == 1) return SendTo(targets_[0], batch);
  Scatter(batch);
}

void Router::SendMarker(int64_t value) {
  Flush();
  targets_[markers_++ % targets_.size()].deliver({Message::Kind::kMarker, value});
}

void Router::Broadcast(Message::Kind kind, int64_t value) {
  Flush();
  for (const Target& target : targets_) target.deliver({kind, value});
}

void Router::Flush() {
  if (std::exchange(flush_at_, kEndOfTime) == kEndOfTime) return;
  for (Target& target : targets_) {
    if (target.held.rows() != 0) SendTo(target, target.held.Take());
  }
}

int64_t Router::Tick(int64_t wall_millis) {
  // The wall clock can be set back.
  if (wall_millis >= flush_at_ || wall_millis < flush_at_ - 2 * kLongestHoldMillis) Flush();
  return flush_at_;
}

void Router::SendTo(Target& target, Batch batch) {
  const int64_t waited_before = mailbox_.backpressured_nanos();
  target.is_quick |= mailbox_.TakeCredit(target.output) >= kAmpleCredits;
  target.is_quick &= mailbox_.backpressured_nanos() - waited_before < kLongWaitNanos;
  target.deliver({.batch = std::move(batch)});
}

// A stable counting sort, so that a key's changes keep their order.
void Router::SortByTarget() {
  const int parallelism = static_cast<int>(targets_.size());
  for (uint64_t& hash : hashes_) {
    hash = SubtaskOf(KeyGroupOf(hash), parallelism);
    ++ends_[hash + 1];
  }
  for (int target = 0; target < parallelism; ++target) ends_[target + 1] += ends_[target];
  for (RowIndex row = 0; row < rows_.size(); ++row) rows_[ends_[hashes_[row]]++] = row;
}

// The same with the counts in registers. In memory, each row would wait for the row before it.
void Router::SortIntoTwo() {
  const auto target_of = [](uint64_t hash) { return static_cast<RowIndex>(SubtaskOf(KeyGroupOf(hash), 2)); };
  const auto count = static_cast<RowIndex>(rows_.size());
  RowIndex first = 0;
  RowIndex second = count;
  for (const uint64_t hash : hashes_) second -= target_of(hash);
  for (RowIndex row = 0; row < count; ++row) {
    const RowIndex target = target_of(hashes_[row]);
    rows_[first + ((second - first) & -target)] = row;
    first += target ^ 1;
    second += target;
  }
  ends_[0] = first;
  ends_[1] = second;
}

void Router::Scatter(const Batch& batch) {
  const int parallelism = static_cast<int>(targets_.size());
  HashRows(PickColumns(batch, *keys_), batch.rows, hashes_);
  ends_.assign(parallelism + 1, 0);
  rows_.resize(batch.rows);
  parallelism == 2 ? SortIntoTwo() : SortByTarget();

  for (int index = 0; index < parallelism; ++index) {
    const RowIndex begin = index == 0 ? 0 : ends_[index - 1];
    const RowIndices rows(rows_.data() + begin, ends_[index] - begin);
    if (rows.empty()) continue;
    Target& target = targets_[index];
    if (target.held.rows() == 0 && rows.size() == batch.rows && rows.size() >= kBatchRows / 2) {
      SendTo(target, batch);
      continue;
    }
    target.held.Add(batch, rows);
    if (!target.is_quick || target.held.may_be_large() || target.held.rows() + rows.size() > kBatchRows) {
      SendTo(target, target.held.Take());
    } else if (flush_at_ == kEndOfTime) {
      flush_at_ = WallMillis() + kLongestHoldMillis;
    }
  }
}

}  // namespace millrace
