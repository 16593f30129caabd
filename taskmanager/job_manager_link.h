#pragma once

#include <memory>
#include <string>

#include "common/storage/checkpoint_storage.h"

namespace millrace {
namespace proto {
class PluginRef;
class WorkerEvent;
}  // namespace proto

// A TaskManager's way to its JobManager, in this process or another. Thread-safe.
class JobManagerLink {
 public:
  virtual ~JobManagerLink() = default;
  // Does not wait. Events arrive in order, or else the connection is lost and all jobs with it.
  virtual void Send(proto::WorkerEvent event) = 0;
  // The job's checkpoint files in the JobManager's own folder.
  virtual std::unique_ptr<CheckpointStorage> OpenStorage(const std::string& job_id) = 0;
  virtual std::string FetchPlugin(const proto::PluginRef& plugin) = 0;
};

}  // namespace millrace
