#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>

#include "proto/cluster.pb.h"
#include "proto/control.pb.h"

namespace millrace {

// What a client waits for: a query's rows, and any job's end. It never gives a row twice. Thread-safe.
class ResultFeed {
 public:
  // With `holds_rows`, rows wait for the checkpoint that covers them, so that the query can survive a failure.
  explicit ResultFeed(bool holds_rows) : holds_rows_(holds_rows) {}

  void Add(proto::ResultBatch batch);
  void Commit(int64_t checkpoint);
  // The job goes back to its last checkpoint. False if rows that came after it were let through.
  bool Rewind();
  // So many rows are held that a checkpoint should not wait for its time.
  bool wants_checkpoint() const;
  // A subtask for each batch that it may now send. A slow client thus slows the query.
  std::vector<int> TakeCredits();
  // With `keep_rows` the client still gets the rows that it has not fetched.
  void End(proto::JobStatus status, bool keep_rows);
  void DropRows();

  proto::FetchReply Fetch(int64_t wait_ms);
  proto::JobStatus AwaitEnd();

 private:
  void MakeReady(std::string batch);

  const bool holds_rows_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<proto::ResultBatch> held_;
  std::deque<std::string> ready_;
  size_t held_bytes_ = 0;
  size_t ready_bytes_ = 0;
  std::vector<int> owed_credits_;
  // The latest barrier before a row that was let through and that no checkpoint covers yet.
  std::optional<int64_t> uncommitted_after_;
  std::optional<proto::JobStatus> end_;
};

}  // namespace millrace
