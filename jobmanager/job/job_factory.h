#pragma once

#include "jobmanager/job/job.h"

namespace millrace {

// Makes jobs: new ones, and those of an earlier JobManager. Its calls wait for storage, so they are not for the loop.
class JobFactory {
 public:
  JobFactory(const JobServices& services, KeyValueStore& store, std::string folder)
      : services_(services), store_(store), folder_(std::move(folder)) {}

  // Has the connectors check their systems, restores the savepoint if there is one, and stores the job.
  std::shared_ptr<Job> Submit(proto::JobGraph graph, const std::vector<proto::PluginRef>& plugins,
                              const std::string& resume_key) const;
  // In the order of submission. Unless `go_on`, those that had not ended count as cancelled.
  std::vector<std::shared_ptr<Job>> Recover(bool go_on) const;
  // A job that was cancelled or has failed, to go on from its last checkpoint.
  std::shared_ptr<Job> Revive(proto::JobRecord record, proto::JobGraph graph) const;

  std::string OwnLocation(const std::string& job_id) const { return folder_ + "/checkpoints/" + job_id; }
  // A fresh one below `folder`, which may be empty for the job's default.
  std::string SavepointLocation(const Job& job, const std::string& folder) const;
  std::string scratch_folder() const { return folder_ + "/scratch"; }

 private:
  std::unique_ptr<JobStorage> OpenStorage(const proto::JobRecord& record, const proto::JobGraph& graph) const;

  const JobServices& services_;
  KeyValueStore& store_;
  const std::string folder_;
};

}  // namespace millrace
