#include "taskmanager/task_manager.h"

#include <filesystem>

#include "common/base/files.h"
#include "common/base/log.h"
#include "common/base/memory_guard.h"
#include "connectors/host/table_source.h"
#include "taskmanager/task/execution.h"

namespace millrace {
namespace {

constexpr int64_t kMetricsIntervalMs = 500;

// The rest is for batches in flight and the allocator's slack.
size_t StateShareOf(size_t memory_bytes) { return memory_bytes / 4 * 3; }

bool Reads(const proto::Deployment& deployment, int node, const std::string& split) {
  return std::ranges::any_of(deployment.splits(), [&](const proto::NewSplits& given) {
    return given.node() == node &&
           std::ranges::any_of(given.splits(), [&](const auto& state) { return state.split().id() == split; });
  });
}

}  // namespace

TaskManager::TaskManager(const std::string& folder, size_t memory_bytes, JobManagerLink& link, Network* network,
                         SourceWrapper wrap_source)
    : folder_(folder),
      link_(link),
      network_(network),
      wrap_source_(std::move(wrap_source)),
      state_backend_(folder + "/spill", StateShareOf(memory_bytes)),
      plugins_(folder + "/plugins") {
  SetMemoryBudget(memory_bytes);
  std::filesystem::remove_all(folder_ + "/scratch");
}

TaskManager::~TaskManager() {
  timer_.Stop();
  ReleaseAll();
  releases_.Join();
}

void TaskManager::Handle(proto::WorkerCommand command) {
  const AttemptKey key{command.attempt().job_id(), command.attempt().number()};
  if (command.has_deploy()) return Deploy(command.attempt(), std::move(*command.mutable_deploy()));
  if (command.has_close_listeners()) return CloseListeners(key.first);
  if (command.has_release()) return Release(key);
  if (const auto execution = AwaitExecution(command.attempt(), 0)) execution->Handle(command);
}

void TaskManager::Deploy(const proto::Attempt& attempt, proto::Deployment deployment) {
  LogInfo("starting attempt {} of job {}", attempt.number(), attempt.job_id());
  std::shared_ptr<Execution> execution;
  try {
    CloseListeners(attempt.job_id(),
                   [&](int node, const std::string& split) { return Reads(deployment, node, split); });
    const auto& settings = deployment.graph().settings();
    std::shared_ptr<CheckpointStorage> storage =
        deployment.checkpoint_location().empty()
            ? link_.OpenStorage(attempt.job_id())
            : OpenCheckpointStorage(deployment.checkpoint_location(), {settings.begin(), settings.end()});
    execution = std::make_shared<Execution>(
        TaskEnvironment{attempt, std::move(deployment), link_, state_backend_, wrap_source_,
                        fmt::format("{}/scratch/{}-{}", folder_, attempt.job_id(), attempt.number()),
                        std::move(storage)},
        network_);
    execution->Start([this](const proto::Deployment& deployed) { LoadPlugins(deployed); });
  } catch (...) {
    return ReportFailure({attempt, {}, link_, state_backend_}, CurrentError());
  }
  const std::lock_guard lock(mutex_);
  executions_[{attempt.job_id(), attempt.number()}] = std::move(execution);
  deployed_.notify_all();
  if (!std::exchange(reporting_, true)) timer_.PostAfter(kMetricsIntervalMs, [this] { ReportMetrics(); });
}

void TaskManager::LoadPlugins(const proto::Deployment& deployment) {
  for (const proto::PluginRef& plugin : deployment.plugins()) {
    if (!plugins_.Has(plugin)) plugins_.Store(plugin.file_name(), link_.FetchPlugin(plugin));
    plugins_.Load(plugin);
  }
}

void TaskManager::Release(const AttemptKey& key) {
  const std::lock_guard lock(mutex_);
  auto entry = executions_.extract(key);
  std::shared_ptr<Execution> execution = entry ? entry.mapped() : nullptr;
  if (execution) execution->Cancel();
  // A thread for each, so that a task that hangs in a connector holds up no other job.
  releases_.Run([this, key, execution]() mutable {
    if (execution) std::exchange(execution, nullptr)->Join();
    proto::WorkerEvent event;
    event.mutable_attempt()->set_job_id(key.first);
    event.mutable_attempt()->set_number(key.second);
    event.set_released(true);
    link_.Send(std::move(event));
  });
}

void TaskManager::ReleaseAll() {
  for (const auto& execution : Running()) {
    Release({execution->environment().attempt.job_id(), execution->environment().attempt.number()});
  }
}

std::shared_ptr<Execution> TaskManager::AwaitExecution(const proto::Attempt& attempt, int64_t timeout_ms) {
  const AttemptKey key{attempt.job_id(), attempt.number()};
  std::unique_lock lock(mutex_);
  const bool found =
      deployed_.wait_for(lock, std::chrono::milliseconds(timeout_ms), [&] { return executions_.contains(key); });
  return found ? executions_[key] : nullptr;
}

std::vector<std::shared_ptr<Execution>> TaskManager::Running() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<Execution>> running;
  for (const auto& [key, execution] : executions_) running.push_back(execution);
  return running;
}

void TaskManager::ReportMetrics() {
  for (const auto& execution : Running()) {
    proto::WorkerEvent event;
    *event.mutable_metrics() = execution->Metrics();
    execution->environment().Send(std::move(event));
  }
  const std::lock_guard lock(mutex_);
  reporting_ = !executions_.empty();
  if (reporting_) timer_.PostAfter(kMetricsIntervalMs, [this] { ReportMetrics(); });
}

std::vector<TaskManager::JobMetrics> TaskManager::Metrics() const {
  std::vector<JobMetrics> jobs;
  for (const auto& execution : Running()) {
    const TaskEnvironment& environment = execution->environment();
    jobs.push_back({environment.attempt.job_id(), environment.deployment.job_name(), {}, {}, execution->Metrics()});
    for (const proto::Node& node : environment.graph().nodes()) {
      jobs.back().node_names.push_back(node.name());
      jobs.back().node_tables.push_back(
          (node.has_sink() ? node.sink().write().table() : node.source().scan().table()).name());
    }
  }
  return jobs;
}

}  // namespace millrace
