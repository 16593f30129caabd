#pragma once

#include <optional>

#include "taskmanager/exchange/mailbox.h"

namespace millrace {

// The sending end of one edge of the job graph, in one subtask.
class Router {
 public:
  // With `keys`, a row goes to the subtask that owns its key group. Without, batches go to the targets in turn.
  Router(Mailbox& mailbox, std::optional<std::vector<int>> keys) : mailbox_(mailbox), keys_(std::move(keys)) {}

  // In the order of the consumer's subtasks. `output` is the mailbox's account of the channel's credits.
  void AddTarget(size_t output, MessageSink deliver) { targets_.push_back({output, std::move(deliver)}); }

  // May wait for credit.
  void Send(const Batch& batch);
  void SendMarker(int64_t value) { targets_[markers_++ % targets_.size()].deliver({Message::Kind::kMarker, value}); }
  void Broadcast(Message::Kind kind, int64_t value = 0);

 private:
  struct Target {
    size_t output;
    MessageSink deliver;
  };

  void Route(const Batch& batch);
  void SendTo(size_t target, Batch batch);
  void Scatter(const Batch& batch);

  Mailbox& mailbox_;
  const std::optional<std::vector<int>> keys_;
  std::vector<Target> targets_;
  size_t turn_ = 0;
  size_t markers_ = 0;
  std::vector<uint64_t> hashes_;
  std::vector<RowIndex> rows_;
  std::vector<RowIndex> ends_;
};

}  // namespace millrace
