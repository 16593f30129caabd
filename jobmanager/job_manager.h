#pragma once

#include <functional>
#include <memory>

#include "common/rpc/cluster_api.h"
#include "common/storage/checkpoint_storage.h"

namespace millrace {
namespace proto {
class PluginRef;
class WorkerEvent;
}  // namespace proto
struct WorkerConnection;

// Plans SQL, runs the jobs on its workers, and keeps them in its folder. Thread-safe.
class JobManager final : public ClusterApi {
 public:
  enum class Mode {
    kCluster,    // The catalog and the jobs are durable, and jobs go on when it starts again.
    kResumable,  // Embedded. Jobs are durable, and go on when their statement is given again.
    kThrowaway,  // Embedded. Only checkpoint files and plugins are written to the folder.
  };

  // Throws if another JobManager has the folder. Every session gets the plugins of `plugin_folder`, if there is one.
  JobManager(const std::string& folder, Mode mode, const std::string& plugin_folder = "");
  ~JobManager() override;

  proto::SessionRef OpenSession(const proto::OpenSessionRequest& request) override;
  proto::Nothing KeepSession(const proto::SessionRef& request) override;
  proto::Nothing CloseSession(const proto::SessionRef& request) override;
  proto::SessionRef AddPlugin(const proto::AddPluginRequest& request) override;
  proto::ExecuteReply Execute(const proto::ExecuteRequest& request) override;
  proto::FetchReply Fetch(const proto::FetchRequest& request) override;
  proto::JobList ListJobs(const proto::Nothing& request) override;
  proto::WorkerList ListWorkers(const proto::Nothing& request) override;
  proto::JobStatus GetJob(const proto::JobRef& request) override;
  proto::JobStatus Cancel(const proto::JobRef& request) override;
  proto::SavepointReply Savepoint(const proto::SavepointRequest& request) override;
  proto::Nothing Rescale(const proto::RescaleRequest& request) override;

  // The SHA-256 of each plugin that every session has.
  std::vector<std::string> common_plugins() const;

  // For workers. The connection is not used once RemoveWorker has returned.
  int64_t AddWorker(const proto::WorkerInfo& info, const WorkerConnection& connection);
  void RemoveWorker(int64_t worker, const std::string& why);
  // Does not wait.
  void OnWorkerEvent(int64_t worker, proto::WorkerEvent event);
  // False for a worker that has been given up.
  bool Heartbeat(int64_t worker);
  // The files of a job that has not ended, in this JobManager's folder.
  std::unique_ptr<CheckpointStorage> OpenStorage(const std::string& job_id);
  std::string ReadPlugin(const proto::PluginRef& plugin) const;
  // For files on their way into that storage. It is emptied at the start.
  std::string scratch_folder() const;

 private:
  struct Parts;

  std::unique_ptr<Parts> parts_;
};

}  // namespace millrace
