#pragma once

#include <functional>
#include <string>

#include "common/columns/batch.h"
#include "connectors/host/host_context.h"

namespace millrace {
namespace proto {
class Scan;
class Split;
}  // namespace proto

// Reads one split as batches, decoded with the table's format. For one thread. Destroying it cancels it, promptly.
class SplitReader {
 public:
  enum class Progress { kRows, kNothingYet, kEnd };

  virtual ~SplitReader() = default;
  // Never waits for an outside system. Sets `batch` only with kRows, and it may have no rows.
  // After kNothingYet it is called again once HostContext::Wake has been.
  virtual Progress Read(Batch& batch) = 0;
  // Where to resume so as to get exactly the rows that Read has not given yet.
  virtual std::string Position() const = 0;
  // How much of the split's weight lies before that position; 0 if it cannot tell.
  virtual int64_t weight_read() const { return 0; }
  // A checkpoint that holds this Position has completed.
  virtual void Commit(const std::string& /*position*/) {}
  // Where the source listens: takes no more, and waits until Read can give all that it has taken.
  virtual void StopReceiving() {}
};

// One scan of a table, as the engine sees it: connector and format together. For one thread.
class TableSource {
 public:
  virtual ~TableSource() = default;
  // On the JobManager. Every split that exists now.
  virtual std::vector<proto::Split> ListSplits(int parallelism) = 0;
  // The job has its first splits from an earlier attempt, so a later list only discovers.
  virtual void MarkListed() {}
  // How often to list again for new splits; 0 if the first list is whole.
  virtual int64_t discovery_interval_ms() const = 0;
  // Whether a split may go on for ever, so that a subtask must read all of its splits side by side.
  virtual bool has_endless_splits() const = 0;
  // Whether each split must be read to its end before the next, as the files of a changelog must.
  virtual bool has_ordered_splits() const { return false; }
  // Whether its splits hold listeners open across restarts, so that each should return to the worker that had it.
  virtual bool listens() const { return false; }
  // On a TaskManager. An empty position is the split's start. The reader does not outlive the source.
  virtual std::unique_ptr<SplitReader> Open(const proto::Split& split, const std::string& position) = 0;
};

// `context` outlives the source.
std::unique_ptr<TableSource> MakeTableSource(const proto::Scan& scan, HostContext& context);

// On a TaskManager: closes the job's listeners, but for those that `keep` wants. Call it when the job has ended, and
// when an attempt is deployed, on every worker that ran an earlier one.
void CloseListeners(const std::string& job_id,
                    const std::function<bool(int node, const std::string& split_id)>& keep = {});

}  // namespace millrace
