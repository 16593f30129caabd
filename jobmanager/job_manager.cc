#include "jobmanager/job_manager.h"

#include <filesystem>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/columns/batch_wire.h"
#include "common/expressions/expr_proto.h"
#include "connectors/host/plugins.h"
#include "jobmanager/checkpoints/manifest_file.h"
#include "jobmanager/checkpoints/restore_plan.h"
#include "jobmanager/job/job_factory.h"
#include "jobmanager/job_commands.h"
#include "jobmanager/scheduler/scheduler.h"
#include "jobmanager/sessions.h"

namespace millrace {
namespace {

constexpr int64_t kLeaseCheckMs = 1000;
constexpr int64_t kLongestFetchMs = 30'000;

std::string SettingOf(const Session& session, const std::string& key) {
  return session.settings().contains(key) ? session.settings().at(key) : "";
}

void DescribeJob(const Job& job, proto::ExecuteReply& reply) {
  reply.set_job_id(job.id());
  reply.set_waits(job.settings().client_waits);
  reply.set_time_zone(job.graph().time_zone());
  reply.set_guarantee(job.record().status().guarantee());
  reply.set_is_bounded(job.record().status().is_bounded());
  for (const proto::Node& node : job.graph().nodes()) {
    if (!node.has_result()) continue;
    *reply.mutable_columns() = node.output();
    reply.set_updates(std::ranges::any_of(node.inputs(), [&](const proto::Input& input) {
      return job.graph().nodes(input.node()).output_mode() != proto::INSERT_ONLY;
    }));
  }
}

// EXPLAIN also says what the job would take from the savepoint that the settings name.
void AddRestoreToPlan(StatementOutcome& outcome) {
  const JobSettings settings(*outcome.explained, false);
  const std::string& from = settings.restore_from;
  if (from.empty()) return;
  const std::string restore =
      ExplainRestore(ReadManifest(*OpenCheckpointStorage(from, settings.storage), from), *outcome.explained, settings);
  ColumnPtr& plan = outcome.rows->batch.columns[0];
  plan = TextLiteral(fmt::format("{}\n{}", *AsText(*Literal(Type::String(), plan)), restore))->literal;
}

}  // namespace

struct JobManager::Parts {
  Parts(const std::string& folder, Mode mode)
      : job_store(mode == Mode::kThrowaway ? "" : folder + "/records"),
        // A script that is resumed runs its CREATE statements again.
        script_store(mode == Mode::kResumable ? std::make_unique<KeyValueStore>() : nullptr),
        catalog(OpenCatalog(script_store ? *script_store : job_store)),
        plugins(folder + "/plugins"),
        scheduler(loop, background, plugins, mode != Mode::kCluster),
        factory(scheduler.services(), job_store, folder) {}

  ~Parts() {
    loop.Stop();
    background.Join();
  }

  std::shared_ptr<Job> Find(const std::string& job) {
    return loop.Call([&] { return scheduler.Find(job); });
  }

  void CancelQueries(std::vector<std::string> ids) {
    loop.Post([this, ids = std::move(ids)] {
      for (const auto& job : scheduler.jobs()) {
        if (std::ranges::count(ids, job->id()) > 0) job->Cancel();
      }
    });
  }

  void CheckLeases() {
    if (auto queries = sessions.CloseExpired(); !queries.empty()) CancelQueries(std::move(queries));
    loop.PostAfter(kLeaseCheckMs, [this] { CheckLeases(); });
  }

  // Gives what it offers.
  std::vector<std::string> AddPlugin(const proto::PluginRef& plugin, ClientSession& session) const {
    std::vector<std::string> offers = plugins.folder().Load(plugin);
    std::vector<std::string> ids;
    for (const proto::PluginRef& known : session.plugins) ids.push_back(known.sha256());
    if (std::ranges::count(ids, plugin.sha256()) > 0) return offers;
    ids.push_back(plugin.sha256());
    CheckPluginsAgree(ids);
    session.plugins.push_back(plugin);
    session.sql.AddPlugin(plugin.sha256());
    return offers;
  }

  // The job that the same statement started before the script was interrupted, or nullptr.
  std::shared_ptr<Job> Resume(const std::string& resume_key, proto::ExecuteReply& reply) {
    return loop.Call([&]() -> std::shared_ptr<Job> {
      const auto& jobs = scheduler.jobs();
      const auto found =
          std::ranges::find(jobs, resume_key, [](const auto& job) { return job->record().resume_key(); });
      if (found == jobs.end()) return nullptr;
      reply.set_finished_before((*found)->Status().state() == proto::FINISHED);
      if (reply.finished_before() || !(*found)->has_ended()) return *found;
      std::shared_ptr<Job> revived = factory.Revive((*found)->record(), (*found)->graph());
      scheduler.Add(revived);
      return revived;
    });
  }

  void StartJob(proto::JobGraph graph, const proto::ExecuteRequest& request, const ClientSession& session,
                proto::ExecuteReply& reply) {
    std::shared_ptr<Job> job = request.resume_key().empty() ? nullptr : Resume(request.resume_key(), reply);
    const bool is_new = job == nullptr;
    if (is_new) job = factory.Submit(std::move(graph), session.plugins, request.resume_key());
    loop.Call([&] {
      if (is_new) scheduler.Add(job);
      DescribeJob(*job, reply);
      if (std::ranges::count_if(scheduler.jobs(), &Job::wants_slots) > scheduler.workers().total_slots()) {
        reply.add_notices("the job waits for a slot: start another TaskManager, or end another job");
      }
    });
    if (job->settings().is_query && !sessions.AddQuery(request.session(), reply.job_id()))
      CancelQueries({reply.job_id()});
  }

  KeyValueStore job_store;
  std::unique_ptr<KeyValueStore> script_store;
  std::shared_ptr<Catalog> catalog;
  PluginGuard plugins;
  std::vector<proto::PluginRef> common_plugins;
  Sessions sessions;
  EventLoop loop{"jobmanager"};
  Background background;
  Scheduler scheduler;
  JobFactory factory;
};

JobManager::JobManager(const std::string& folder, Mode mode, const std::string& plugin_folder)
    : parts_(std::make_unique<Parts>(std::filesystem::absolute(folder), mode)) {
  std::filesystem::remove_all(scratch_folder());
  if (!plugin_folder.empty()) {
    for (const auto& file : std::filesystem::directory_iterator(plugin_folder)) {
      const bool is_executable =
          (file.status().permissions() & std::filesystem::perms::owner_exec) != std::filesystem::perms::none;
      if (!file.is_regular_file() || (!is_executable && file.path().extension() != ".so")) continue;
      parts_->common_plugins.push_back(parts_->plugins.folder().Store(file.path().filename(), ReadFile(file.path())));
    }
  }
  parts_->loop.Call([&] {
    for (const auto& job : parts_->factory.Recover(mode == Mode::kCluster)) parts_->scheduler.Add(job);
    if (mode == Mode::kCluster) parts_->CheckLeases();
  });
}

JobManager::~JobManager() = default;

proto::SessionRef JobManager::OpenSession(const proto::OpenSessionRequest& request) {
  auto session = std::make_shared<ClientSession>(parts_->catalog);
  proto::SessionRef reply;
  for (const auto& [key, value] : request.settings()) {
    if (std::string notice = session->sql.Set(key, value); !notice.empty()) reply.add_notices(std::move(notice));
  }
  for (const proto::PluginRef& plugin : parts_->common_plugins) parts_->AddPlugin(plugin, *session);
  reply.set_session(parts_->sessions.Open(std::move(session), request.lease_ms()));
  return reply;
}

proto::Nothing JobManager::KeepSession(const proto::SessionRef& request) {
  parts_->sessions.Use(request.session());
  return {};
}

proto::Nothing JobManager::CloseSession(const proto::SessionRef& request) {
  parts_->CancelQueries(parts_->sessions.Close(request.session()));
  return {};
}

proto::SessionRef JobManager::AddPlugin(const proto::AddPluginRequest& request) {
  const std::shared_ptr<ClientSession> session = parts_->sessions.Use(request.session());
  const std::lock_guard lock(session->mutex);
  const proto::PluginRef plugin = parts_->plugins.folder().Store(request.file_name(), request.content());
  proto::SessionRef reply;
  reply.set_session(request.session());
  reply.add_notices(fmt::format("{} offers {}", request.file_name(), Join(parts_->AddPlugin(plugin, *session), ", ")));
  return reply;
}

proto::ExecuteReply JobManager::Execute(const proto::ExecuteRequest& request) {
  const std::shared_ptr<ClientSession> session = parts_->sessions.Use(request.session());
  const std::lock_guard lock(session->mutex);
  const int slots = parts_->loop.Call([&] { return parts_->scheduler.workers().total_slots(); });
  StatementOutcome outcome = session->sql.Execute(
      {request.sql(), std::max(request.line(), 1), std::max(request.column(), 1)}, std::max(slots, 1));

  proto::ExecuteReply reply;
  reply.mutable_notices()->Add(outcome.notices.begin(), outcome.notices.end());
  reply.set_wants_plugin(outcome.plugin_path);
  if (outcome.job) parts_->StartJob(std::move(*outcome.job), request, *session, reply);
  if (outcome.explained) AddRestoreToPlan(outcome);
  if (outcome.command) {
    const std::string folder = SettingOf(session->sql, "execution.checkpointing.savepoint-dir");
    outcome.rows = RunJobCommand(*outcome.command,
                                 folder.empty() ? SettingOf(session->sql, "state.savepoints.dir") : folder, *this);
  }
  if (outcome.rows) {
    *reply.mutable_columns() = ToProto(outcome.rows->schema);
    reply.set_is_plain_text(outcome.rows->is_plain_text);
    reply.set_time_zone(session->sql.time_zone());
    EncodeBatch(outcome.rows->batch, *reply.mutable_rows());
  }
  return reply;
}

proto::FetchReply JobManager::Fetch(const proto::FetchRequest& request) {
  const std::shared_ptr<Job> job = parts_->Find(request.job());
  proto::FetchReply reply = job->feed()->Fetch(std::min(request.wait_ms(), kLongestFetchMs));
  if (!reply.batches().empty()) parts_->loop.Post([job] { job->ReturnResultCredits(); });
  return reply;
}

proto::JobList JobManager::ListJobs(const proto::Nothing& /*request*/) {
  return parts_->loop.Call([&] {
    proto::JobList list;
    for (const auto& job : parts_->scheduler.jobs()) *list.add_jobs() = job->Status();
    return list;
  });
}

proto::WorkerList JobManager::ListWorkers(const proto::Nothing& /*request*/) {
  const auto workers = parts_->loop.Call([&] { return parts_->scheduler.workers().List(); });
  proto::WorkerList list;
  list.mutable_workers()->Add(workers.begin(), workers.end());
  return list;
}

proto::JobStatus JobManager::GetJob(const proto::JobRef& request) {
  return parts_->loop.Call([&] { return parts_->scheduler.Find(request.job())->Status(); });
}

proto::JobStatus JobManager::Cancel(const proto::JobRef& request) {
  const std::shared_ptr<Job> job = parts_->Find(request.job());
  parts_->loop.Call([&] { job->Cancel(); });
  return job->feed()->AwaitEnd();
}

proto::SavepointReply JobManager::Savepoint(const proto::SavepointRequest& request) {
  if (request.drain() && !request.stop()) Fail(Fault::kUser, "only a job that is being stopped can be drained");
  const std::shared_ptr<Job> job = parts_->Find(request.job());
  proto::SavepointReply reply;
  parts_->loop
      .Call([&] {
        reply.set_location(parts_->factory.SavepointLocation(*job, request.folder()));
        return job->TakeSavepoint(reply.location(), request.stop(), request.drain());
      })
      .get();
  if (request.stop()) job->feed()->AwaitEnd();
  return reply;
}

proto::Nothing JobManager::Rescale(const proto::RescaleRequest& request) {
  if (request.parallelism() != 0) CheckParallelism(request.parallelism());
  parts_->loop.Call([&] { parts_->scheduler.Find(request.job())->SetParallelism(request.parallelism()); });
  return {};
}

std::vector<std::string> JobManager::common_plugins() const {
  std::vector<std::string> ids;
  for (const proto::PluginRef& plugin : parts_->common_plugins) ids.push_back(plugin.sha256());
  return ids;
}

int64_t JobManager::AddWorker(const proto::WorkerInfo& info, const WorkerConnection& connection) {
  return parts_->loop.Call([&] { return parts_->scheduler.AddWorker(info, connection); });
}

void JobManager::RemoveWorker(int64_t worker, const std::string& why) {
  parts_->loop.Call([&] { parts_->scheduler.RemoveWorker(worker, why); });
}

void JobManager::OnWorkerEvent(int64_t worker, proto::WorkerEvent event) {
  parts_->loop.Post(
      [this, worker, event = std::move(event)]() mutable { parts_->scheduler.OnEvent(worker, std::move(event)); });
}

bool JobManager::Heartbeat(int64_t worker) {
  return parts_->loop.Call([&] { return parts_->scheduler.workers().Heartbeat(worker); });
}

std::unique_ptr<CheckpointStorage> JobManager::OpenStorage(const std::string& job_id) {
  return OpenCheckpointStorage(parts_->loop.Call([&] {
    const std::shared_ptr<Job> job = parts_->scheduler.Find(job_id);
    if (job->has_ended()) Fail(Fault::kExternal, "job {} has ended", job_id);
    return parts_->factory.OwnLocation(job->id());
  }));
}

std::string JobManager::ReadPlugin(const proto::PluginRef& plugin) const {
  return parts_->plugins.folder().Read(plugin);
}

std::string JobManager::scratch_folder() const { return parts_->factory.scratch_folder(); }

}  // namespace millrace
