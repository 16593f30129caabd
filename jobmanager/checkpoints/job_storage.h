#pragma once

#include "common/storage/checkpoint_storage.h"
#include "common/storage/key_value_store.h"
#include "proto/job_record.pb.h"

namespace millrace {

inline constexpr int kJobRecordVersion = 1;

// All that is stored of one job: its record and last checkpoint in the JobManager's RocksDB, and its checkpoint files.
// Calls wait for disks and networks, so they are made in the background, one at a time.
class JobStorage {
 public:
  struct StoredJob {
    proto::JobRecord record;
    proto::JobGraph graph;
  };

  static std::vector<StoredJob> LoadAll(const KeyValueStore& store);

  // `scratch_folder` takes files on their way to or from a savepoint.
  JobStorage(KeyValueStore& store, const std::string& job_id, const std::string& location, StorageSettings settings,
             std::string scratch_folder);

  // Copies the savepoint's files, so that the job does not depend on it. Create then stores it as the job's checkpoint.
  void Import(proto::Manifest manifest, const std::string& location);
  void Create(const proto::JobRecord& record, const proto::JobGraph& graph);
  void Save(const proto::JobRecord& record);

  // The last committed checkpoint, whose nodes are the graph's; or nullptr.
  const std::shared_ptr<const proto::Manifest>& latest() const { return latest_; }
  // Afterwards sinks may publish.
  void Commit(const proto::Manifest& manifest);
  // Before sinks recover: the manifest file may be of a checkpoint whose commit did not finish.
  void RepairManifestFile();
  void RemoveUnusedFiles();
  void WriteSavepoint(const proto::Manifest& manifest, const std::string& location);

  // Stores the record of a job that has ended.
  void End(const proto::JobRecord& record, bool keep_checkpoint);
  // Removes it from RocksDB. A checkpoint that was kept stays in its folder.
  void Forget();

 private:
  void CopyFiles(const proto::Manifest& manifest, CheckpointStorage& from, CheckpointStorage& to) const;

  KeyValueStore& store_;
  const std::string job_id_;
  const StorageSettings settings_;
  const std::string scratch_folder_;
  const std::unique_ptr<CheckpointStorage> files_;
  std::shared_ptr<const proto::Manifest> latest_;
  bool manifest_file_is_current_ = false;
};

}  // namespace millrace
