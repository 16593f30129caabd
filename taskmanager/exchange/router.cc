#include "taskmanager/exchange/router.h"

#include "common/columns/batch_size.h"
#include "common/rows/keys.h"

namespace millrace {

void Router::Send(const Batch& batch) {
  ForEachPortion(batch, kMaxRowBytes, [this](const Batch& portion) { Route(portion); });
}

void Router::Route(const Batch& batch) {
  if (!keys_) return SendTo(turn_++ % targets_.size(), batch);
  if (keys_->empty() || targets_.size() == 1) return SendTo(0, batch);
  Scatter(batch);
}

void Router::Broadcast(Message::Kind kind, int64_t value) {
  for (const Target& target : targets_) target.deliver({kind, value});
}

void Router::SendTo(size_t target, Batch batch) {
  mailbox_.TakeCredit(targets_[target].output);
  targets_[target].deliver({.batch = std::move(batch)});
}

// A stable counting sort by target, so that a key's changes keep their order.
void Router::Scatter(const Batch& batch) {
  const int parallelism = static_cast<int>(targets_.size());
  HashRows(PickColumns(batch, *keys_), batch.rows, hashes_);
  ends_.assign(parallelism + 1, 0);
  for (uint64_t& hash : hashes_) {
    hash = SubtaskOf(KeyGroupOf(hash), parallelism);
    ++ends_[hash + 1];
  }
  for (int target = 0; target < parallelism; ++target) ends_[target + 1] += ends_[target];
  rows_.resize(batch.rows);
  for (RowIndex row = 0; row < batch.rows; ++row) rows_[ends_[hashes_[row]]++] = row;

  for (int target = 0; target < parallelism; ++target) {
    const RowIndex begin = target == 0 ? 0 : ends_[target - 1];
    const RowIndices rows(rows_.data() + begin, ends_[target] - begin);
    if (!rows.empty()) SendTo(target, rows.size() == batch.rows ? batch : Gather(batch, rows));
  }
}

}  // namespace millrace
