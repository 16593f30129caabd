#pragma once

#include "jobmanager/job/job.h"

namespace millrace {

// The cluster's workers and jobs, and which job has which slots. For the JobManager's loop.
class Scheduler {
 public:
  Scheduler(EventLoop& loop, Background& background, PluginGuard& plugins, bool is_embedded);

  const JobServices& services() const { return services_; }
  Workers& workers() { return workers_; }

  int64_t AddWorker(proto::WorkerInfo info, WorkerConnection connection);
  void RemoveWorker(int64_t id, const std::string& why);
  void OnEvent(int64_t worker, proto::WorkerEvent event);

  // Takes the place of a job with the same id.
  void Add(const std::shared_ptr<Job>& job);
  // In the order of submission.
  const std::vector<std::shared_ptr<Job>>& jobs() const { return jobs_; }
  // By id or name. Throws Error(kUser) if there is none, or several running jobs have the name.
  std::shared_ptr<Job> Find(const std::string& job) const;

 private:
  void RescheduleSoon();
  void Reschedule();
  void ForgetOldJobs();
  void CheckHeartbeats();

  Workers workers_;
  const JobServices services_;
  std::vector<std::shared_ptr<Job>> jobs_;
  std::map<std::string, std::shared_ptr<Job>> jobs_by_id_;
  bool reschedule_is_due_ = false;
  // Running jobs grow only once workers and jobs have stopped coming and going.
  int64_t settled_at_ = 0;
};

}  // namespace millrace
