#pragma once

#include <optional>

#include "common/base/clock.h"
#include "common/columns/row_collector.h"
#include "taskmanager/exchange/mailbox.h"

namespace millrace {

// The sending end of one edge of the job graph, in one subtask.
//
// While more input is ready, the pieces into which batches are scattered are put together again for a moment, so that a
// consumer gets full batches at any parallelism.
class Router {
 public:
  // With `keys`, a row goes to the subtask that owns its key group. Without, batches go to the targets in turn.
  Router(Mailbox& mailbox, std::optional<std::vector<int>> keys) : mailbox_(mailbox), keys_(std::move(keys)) {}

  // In the order of the consumer's subtasks. `output` is the mailbox's account of the channel's credits.
  void AddTarget(size_t output, MessageSink deliver) { targets_.push_back({output, std::move(deliver)}); }

  // All of these may wait for credit.
  void Send(const Batch& batch);
  void SendMarker(int64_t value);
  void Broadcast(Message::Kind kind, int64_t value = 0);
  // Sends the rows that it holds.
  void Flush();
  // Flushes if they have waited long enough. Gives the wall-clock time by which to call it again.
  int64_t Tick(int64_t wall_millis);

 private:
  struct Target {
    size_t output;
    MessageSink deliver;
    RowCollector held;
    // A slow consumer gets each piece on its own, since a barrier waits for every batch ahead of it.
    bool is_quick = false;
  };

  void Route(const Batch& batch);
  void SendTo(Target& target, Batch batch);
  void SortByTarget();
  void SortIntoTwo();
  void Scatter(const Batch& batch);

  Mailbox& mailbox_;
  const std::optional<std::vector<int>> keys_;
  std::vector<Target> targets_;
  int64_t flush_at_ = kEndOfTime;
  size_t turn_ = 0;
  size_t markers_ = 0;
  std::vector<uint64_t> hashes_;
  std::vector<RowIndex> rows_;
  std::vector<RowIndex> ends_;
};

}  // namespace millrace
