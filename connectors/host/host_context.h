#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace millrace {

class JobFiles;

// Which running piece of which job.
struct SubtaskInfo {
  std::string job_id;
  int attempt = 0;
  int node = 0;  // Tells apart two sinks of one job.
  int subtask = 0;
  int parallelism = 1;
  std::string time_zone = "UTC";
};

// What the engine offers to a source, lookup or sink. The defaults suit planning and listing splits.
class HostContext {
 public:
  virtual ~HostContext() = default;
  virtual const SubtaskInfo& info() const = 0;

  // A reader that had nothing may have something now. From any thread.
  virtual void Wake() {}
  // Adds to a counter of this node, shown in the job's status and as millrace_<name>_total. From any thread.
  virtual void Count(std::string_view /*name*/, int64_t /*amount*/) {}
  // The same for a gauge, and for a histogram's sample.
  virtual void SetGauge(std::string_view /*name*/, double /*value*/) {}
  virtual void Observe(std::string_view /*name*/, double /*value*/) {}

  // A line of text in the job's status, such as where a source listens. It replaces this subtask's last of that name.
  virtual void SetNote(std::string_view /*name*/, std::string_view /*text*/) {}
  // Whether the task has been told to stop, so that a sink or a lookup should give up waiting. From any thread.
  virtual bool cancelled() const { return false; }
  // Where push sources keep their journals. It may outlive the task. With nullptr they are kept in memory alone.
  virtual std::shared_ptr<JobFiles> job_files() { return nullptr; }

  // Whether the job has a dead-letter table, which takes malformed records so that they do not fail the job.
  virtual bool keeps_dead_letters() const { return false; }
  // On the task's thread. `origin` is a position such as "orders.csv:17".
  virtual void AddDeadLetter(std::string_view /*reason*/, std::string_view /*origin*/, std::string_view /*record*/) {}
};

}  // namespace millrace
