#include "jobmanager/job/job_factory.h"

#include <filesystem>

#include "common/base/files.h"
#include "common/base/secrets.h"
#include "connectors/host/table_description.h"
#include "jobmanager/checkpoints/manifest_file.h"
#include "jobmanager/checkpoints/restore_plan.h"

namespace millrace {
namespace {

constexpr int kMostPluginCrashes = 2;

// A folder that the user named, as it means the same to every process.
std::string UsersLocation(const std::string& folder) {
  if (folder.find("://") != std::string::npos && !folder.starts_with("file:")) return folder;
  const std::string path = std::filesystem::absolute(LocalPath(folder));
  CheckOpenToSql(path);
  return path;
}

std::string Below(const std::string& folder, const std::string& name) {
  return folder + (folder.ends_with('/') ? "" : "/") + name;
}

// Also notes whether all of them are bounded, and the weakest guarantee.
void VerifyTables(const proto::JobGraph& graph, proto::JobStatus& status) {
  status.set_is_bounded(true);
  Guarantee weakest = Guarantee::kExactlyOnce;
  for (int index = 0; index < graph.nodes_size(); ++index) {
    const proto::Node& node = graph.nodes(index);
    if (!node.has_sink() && !node.source().has_scan()) continue;
    const proto::Table& table = node.has_sink() ? node.sink().write().table() : node.source().scan().table();
    const TableRole role = node.has_sink() ? TableRole::kSink : TableRole::kScan;
    VerifyTable(table, role);
    const TableDescription description = DescribeTable(table, role);
    weakest = std::min(weakest, description.guarantee);
    if (node.has_source() && !description.bounded) status.set_is_bounded(false);
    if (node.has_sink() && description.guarantee == Guarantee::kExactlyOnce) status.add_exactly_once_sinks(index);
  }
  status.set_guarantee(std::string(NameOf(weakest)));
}

void EndUnstarted(proto::JobRecord& record, proto::JobState state, const std::string& cause) {
  proto::JobStatus& status = *record.mutable_status();
  status.set_state(state);
  status.set_ended_at_ms(WallMillis());
  status.set_slots(0);
  if (!cause.empty()) status.add_failures()->set_message(cause);
}

}  // namespace

std::unique_ptr<JobStorage> JobFactory::OpenStorage(const proto::JobRecord& record,
                                                    const proto::JobGraph& graph) const {
  return std::make_unique<JobStorage>(store_, record.status().id(), record.status().checkpoint_location(),
                                      JobSettings(graph, services_.is_embedded).storage, scratch_folder());
}

std::shared_ptr<Job> JobFactory::Submit(proto::JobGraph graph, const std::vector<proto::PluginRef>& plugins,
                                        const std::string& resume_key) const {
  const JobSettings settings(graph, services_.is_embedded);
  proto::JobRecord record;
  record.set_format_version(kJobRecordVersion);
  record.set_parallelism(settings.parallelism);
  record.mutable_plugins()->Add(plugins.begin(), plugins.end());
  if (!settings.is_query) record.set_resume_key(resume_key);
  proto::JobStatus& status = *record.mutable_status();
  status.set_id(RandomHex(16));
  status.set_name(settings.name);
  status.set_is_query(settings.is_query);
  status.set_submitted_at_ms(WallMillis());
  VerifyTables(graph, status);
  status.set_checkpoint_location(settings.checkpoint_folder.empty()
                                     ? OwnLocation(status.id())
                                     : Below(UsersLocation(settings.checkpoint_folder), status.id()));

  std::unique_ptr<JobStorage> storage = OpenStorage(record, graph);
  if (const std::string& from = settings.restore_from; !from.empty()) {
    storage->Import(FitSavepoint(ReadManifest(*OpenCheckpointStorage(from, settings.storage), from), graph, settings),
                    from);
  }
  storage->Create(record, graph);
  return std::make_shared<Job>(services_, std::move(record), std::move(graph), std::move(storage));
}

std::vector<std::shared_ptr<Job>> JobFactory::Recover(bool go_on) const {
  std::vector<std::shared_ptr<Job>> jobs;
  for (auto& [record, graph] : JobStorage::LoadAll(store_)) {
    // The data folder may have been moved.
    if (JobSettings(graph, services_.is_embedded).checkpoint_folder.empty()) {
      record.mutable_status()->set_checkpoint_location(OwnLocation(record.status().id()));
    }
    std::unique_ptr<JobStorage> storage = OpenStorage(record, graph);
    if (record.status().state() < proto::FINISHED) {
      if (services_.plugins.TakeMark(record.status().id())) record.set_plugin_crashes(record.plugin_crashes() + 1);
      if (record.plugin_crashes() >= kMostPluginCrashes) {
        EndUnstarted(record, proto::FAILED, "the JobManager ended twice while it ran this job's plugins");
      } else if (!go_on || record.status().is_query()) {
        EndUnstarted(record, proto::CANCELED, "");
      }
      record.status().is_query() ? storage->End(record, false) : storage->Save(record);
    }
    jobs.push_back(std::make_shared<Job>(services_, std::move(record), std::move(graph), std::move(storage)));
  }
  std::ranges::sort(jobs, {}, [](const auto& job) { return job->record().status().submitted_at_ms(); });
  return jobs;
}

std::shared_ptr<Job> JobFactory::Revive(proto::JobRecord record, proto::JobGraph graph) const {
  record.mutable_status()->set_state(proto::WAITING);
  record.mutable_status()->clear_failures();
  std::unique_ptr<JobStorage> storage = OpenStorage(record, graph);
  return std::make_shared<Job>(services_, std::move(record), std::move(graph), std::move(storage));
}

std::string JobFactory::SavepointLocation(const Job& job, const std::string& folder) const {
  const std::string& chosen = folder.empty() ? job.settings().savepoint_folder : folder;
  return Below(chosen.empty() ? folder_ + "/savepoints" : UsersLocation(chosen),
               fmt::format("savepoint-{}-{}", job.id().substr(0, 6), RandomHex(6)));
}

}  // namespace millrace
