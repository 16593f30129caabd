#include "client/embedded_cluster.h"

#include <optional>

#include "common/base/files.h"
#include "jobmanager/job_manager.h"
#include "jobmanager/scheduler/workers.h"
#include "taskmanager/task_manager.h"

namespace millrace {

class EmbeddedCluster::Parts final : private JobManagerLink {
 public:
  explicit Parts(const Options& options)
      : temporary(options.data_dir.empty() ? std::make_unique<TemporaryFolder>() : nullptr),
        job_manager(Folder(options) + "/jobmanager",
                    temporary ? JobManager::Mode::kThrowaway : JobManager::Mode::kResumable, options.plugin_dir),
        task_manager_(Folder(options) + "/taskmanager", options.memory_bytes, *this, nullptr, options.wrap_source) {
    if (!temporary) {
      ForbidToSql(options.data_dir + "/jobmanager");
      ForbidToSql(options.data_dir + "/taskmanager");
    }
    proto::WorkerInfo info;
    info.set_address("embedded");
    info.set_slots(options.slots);
    info.set_memory_bytes(static_cast<int64_t>(options.memory_bytes));
    // Through a queue, as over a network, since the TaskManager calls back.
    worker_ = job_manager.AddWorker(
        info, {.send = [this](proto::WorkerCommand command) {
          commands_.Post([this, command = std::move(command)]() mutable { task_manager_.Handle(std::move(command)); });
        }});
  }

  ~Parts() override {
    job_manager.RemoveWorker(worker_, "the embedded cluster has ended");
    commands_.Stop();
  }

  std::unique_ptr<TemporaryFolder> temporary;
  JobManager job_manager;

 private:
  std::string Folder(const Options& options) const { return temporary ? temporary->path() : options.data_dir; }

  void Send(proto::WorkerEvent event) override { job_manager.OnWorkerEvent(worker_, std::move(event)); }
  std::unique_ptr<CheckpointStorage> OpenStorage(const std::string& job_id) override {
    return job_manager.OpenStorage(job_id);
  }
  std::string FetchPlugin(const proto::PluginRef& plugin) override { return job_manager.ReadPlugin(plugin); }

  std::atomic<int64_t> worker_ = 0;
  TaskManager task_manager_;
  EventLoop commands_{"commands"};
};

EmbeddedCluster::EmbeddedCluster(const Options& options) : parts_(std::make_unique<Parts>(options)) {}
EmbeddedCluster::~EmbeddedCluster() = default;
ClusterApi& EmbeddedCluster::api() { return parts_->job_manager; }
void EmbeddedCluster::RemoveTemporaryFiles() { parts_->temporary.reset(); }

}  // namespace millrace
