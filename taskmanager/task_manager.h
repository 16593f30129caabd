#pragma once

#include <condition_variable>
#include <map>
#include <mutex>

#include "common/base/background.h"
#include "common/base/event_loop.h"
#include "connectors/host/plugin_folder.h"
#include "proto/control.pb.h"
#include "taskmanager/job_manager_link.h"
#include "taskmanager/source_wrapper.h"
#include "taskmanager/state/state_backend.h"

namespace millrace {

class Execution;
class Network;

// Runs what the JobManager deploys on this worker. Thread-safe.
class TaskManager {
 public:
  struct JobMetrics {
    std::string job_id;
    std::string job_name;
    std::vector<std::string> node_names;
    std::vector<std::string> node_tables;  // Of sources and sinks.
    proto::MetricsReport report;
  };

  // `folder` is only a cache. `link` and `network`, which is nullptr in an embedded cluster, outlive it.
  TaskManager(const std::string& folder, size_t memory_bytes, JobManagerLink& link, Network* network,
              SourceWrapper wrap_source = {});
  // Ends every task.
  ~TaskManager();

  // In the order in which the JobManager sent them. Does not wait.
  void Handle(proto::WorkerCommand command);
  // The JobManager is lost, and will deploy its jobs anew.
  void ReleaseAll();
  // Another worker may be deployed, and send, a moment before this one. nullptr if the attempt does not come in time.
  std::shared_ptr<Execution> AwaitExecution(const proto::Attempt& attempt, int64_t timeout_ms);

  std::vector<JobMetrics> Metrics() const;
  const StateBackend& state_backend() const { return state_backend_; }

 private:
  using AttemptKey = std::pair<std::string, int>;

  void Deploy(const proto::Attempt& attempt, proto::Deployment deployment);
  void Release(const AttemptKey& key);
  void LoadPlugins(const proto::Deployment& deployment);
  void ReportMetrics();
  std::vector<std::shared_ptr<Execution>> Running() const;

  const std::string folder_;
  JobManagerLink& link_;
  Network* const network_;
  const SourceWrapper wrap_source_;
  StateBackend state_backend_;
  PluginFolder plugins_;

  mutable std::mutex mutex_;
  std::condition_variable deployed_;
  std::map<AttemptKey, std::shared_ptr<Execution>> executions_;
  Background releases_;
  bool reporting_ = false;
  EventLoop timer_{"metrics"};
};

}  // namespace millrace
