#include "jobmanager/checkpoints/job_storage.h"

#include <algorithm>
#include <filesystem>
#include <unordered_set>

#include "common/base/crash_point.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "jobmanager/checkpoints/manifest_file.h"

namespace millrace {
namespace {

const std::string kRecordKey = "job/";
const std::string kGraphKey = "graph/";
const std::string kCheckpointKey = "checkpoint/";

template <typename Message>
Message Parse(const std::optional<std::string>& bytes, const std::string& key) {
  Message message;
  if (!bytes || !message.ParseFromString(*bytes)) Fail(Fault::kData, "the JobManager's record {} is damaged", key);
  return message;
}

}  // namespace

std::vector<JobStorage::StoredJob> JobStorage::LoadAll(const KeyValueStore& store) {
  std::vector<StoredJob> jobs;
  for (const auto& [key, value] : store.WithPrefix(kRecordKey)) {
    auto record = Parse<proto::JobRecord>(value, key);
    if (record.format_version() > kJobRecordVersion) {
      Fail(Fault::kUser, "the data folder was written by a later release of Millrace (format {})",
           record.format_version());
    }
    const std::string graph_key = kGraphKey + record.status().id();
    jobs.push_back({std::move(record), Parse<proto::JobGraph>(store.Get(graph_key), graph_key)});
  }
  return jobs;
}

JobStorage::JobStorage(KeyValueStore& store, const std::string& job_id, const std::string& location,
                       StorageSettings settings, std::string scratch_folder)
    : store_(store),
      job_id_(job_id),
      settings_(std::move(settings)),
      scratch_folder_(std::move(scratch_folder)),
      files_(OpenCheckpointStorage(location, settings_)) {
  if (const auto stored = store.Get(kCheckpointKey + job_id)) {
    latest_ = std::make_shared<proto::Manifest>(Parse<proto::Manifest>(stored, kCheckpointKey + job_id));
  }
}

void JobStorage::CopyFiles(const proto::Manifest& manifest, CheckpointStorage& from, CheckpointStorage& to) const {
  std::filesystem::create_directories(scratch_folder_);
  const std::string local = scratch_folder_ + '/' + job_id_;
  for (const proto::StateFile& file : FilesOf(manifest)) {
    from.Download(file.name(), local);
    if (const auto size = static_cast<int64_t>(std::filesystem::file_size(local)); size != file.size()) {
      std::filesystem::remove(local);
      Fail(Fault::kData, "the checkpoint file {} is damaged: it has {} bytes and not {}", file.name(), size,
           file.size());
    }
    to.Upload(local, file.name());
  }
  for (const std::string& name : from.List()) {
    if (!name.starts_with(kJournalPrefix)) continue;
    try {
      to.Put(name, from.Get(name));
    } catch (const Error&) {
      // A journal drops what an earlier checkpoint has covered, also meanwhile.
      if (std::ranges::count(from.List(), name) > 0) throw;
    }
  }
}

void JobStorage::Import(proto::Manifest manifest, const std::string& location) {
  try {
    CopyFiles(manifest, *OpenCheckpointStorage(location, settings_), *files_);
  } catch (const Error& error) {
    files_->RemoveAll();
    Fail(Fault::kUser, "cannot restore from {}: {}", location, error.what());
  }
  manifest.set_job_id(job_id_);
  latest_ = std::make_shared<proto::Manifest>(std::move(manifest));
}

void JobStorage::Create(const proto::JobRecord& record, const proto::JobGraph& graph) {
  store_.Apply({{kRecordKey + job_id_, record.SerializeAsString()},
                {kGraphKey + job_id_, graph.SerializeAsString()},
                {kCheckpointKey + job_id_, latest_ ? std::optional(latest_->SerializeAsString()) : std::nullopt}});
}

void JobStorage::Save(const proto::JobRecord& record) {
  store_.Apply({{kRecordKey + job_id_, record.SerializeAsString()}});
}

void JobStorage::Commit(const proto::Manifest& manifest) {
  manifest_file_is_current_ = false;
  if (latest_) CrashPoint("before-manifest");
  WriteManifest(manifest, *files_);
  if (latest_) CrashPoint("before-commit");
  store_.Apply({{kCheckpointKey + job_id_, manifest.SerializeAsString()}});
  if (latest_) CrashPoint("after-commit");
  latest_ = std::make_shared<proto::Manifest>(manifest);
  manifest_file_is_current_ = true;
}

void JobStorage::RepairManifestFile() {
  if (manifest_file_is_current_) return;
  latest_ ? WriteManifest(*latest_, *files_) : files_->Remove(kManifestName);
  manifest_file_is_current_ = true;
}

void JobStorage::RemoveUnusedFiles() {
  std::unordered_set<std::string> used;
  for (const proto::StateFile& file : FilesOf(*latest_)) used.insert(file.name());
  for (const std::string& name : files_->List()) {
    // A later checkpoint's files may be arriving.
    const std::optional<int64_t> checkpoint = ParseWholeNumber(name.substr(0, name.find('-')));
    if (checkpoint && *checkpoint <= latest_->checkpoint() && !used.contains(name)) files_->Remove(name);
  }
  CrashPoint("after-cleanup");
}

void JobStorage::WriteSavepoint(const proto::Manifest& manifest, const std::string& location) {
  const std::unique_ptr<CheckpointStorage> savepoint = OpenCheckpointStorage(location, settings_);
  try {
    CopyFiles(manifest, *files_, *savepoint);
    WriteManifest(manifest, *savepoint);
  } catch (const Error&) {
    savepoint->RemoveAll();
    throw;
  }
}

void JobStorage::End(const proto::JobRecord& record, bool keep_checkpoint) {
  CrashPoint("before-end");
  if (keep_checkpoint && latest_) {
    Save(record);
    return RepairManifestFile();
  }
  store_.Apply({{kRecordKey + job_id_, record.SerializeAsString()}, {kCheckpointKey + job_id_, std::nullopt}});
  latest_ = nullptr;
  files_->RemoveAll();
}

void JobStorage::Forget() {
  store_.Apply({{kRecordKey + job_id_, std::nullopt},
                {kGraphKey + job_id_, std::nullopt},
                {kCheckpointKey + job_id_, std::nullopt}});
}

}  // namespace millrace
