#pragma once

#include <string>

#include "common/columns/batch.h"
#include "connectors/host/host_context.h"

namespace millrace {
namespace proto {
class Write;
}

// One subtask's writer of a table, as the engine sees it: connector and format together. For one thread.
class TableSink {
 public:
  virtual ~TableSink() = default;
  // Called first, on subtask 0 alone, with what every subtask had staged in the restored checkpoint, oldest first.
  // Publishes that, and discards whatever else earlier attempts of the job have left.
  virtual void Recover(const std::vector<std::string>& staged) = 0;
  virtual void Write(const Batch& batch) = 0;
  // No more input is ready, so a sink that does not stage should not hold rows back.
  virtual void Flush() = 0;
  // At a barrier: makes all that was written durable, and returns what Publish needs to show it, or "" for nothing.
  // The watermark is kEndOfTime once the input has ended.
  virtual std::string Stage(int64_t checkpoint, int64_t watermark) = 0;
  // Once the checkpoint has completed, in the order of staging. May be repeated, also by another subtask.
  virtual void Publish(const std::string& staged) = 0;
};

// `context` outlives the sink.
std::unique_ptr<TableSink> MakeTableSink(const proto::Write& write, HostContext& context);

}  // namespace millrace
