#include "jobmanager/server/cluster_metrics.h"

#include "common/base/text.h"

namespace millrace {
namespace {

void AddProblems(const proto::JobStatus& job, MetricsPage::Labels labels, MetricsPage& page) {
  labels.emplace_back("kind", "");
  for (int kind = proto::Finding::Kind_MIN; kind <= proto::Finding::Kind_MAX; ++kind) {
    labels.back().second = AsciiLower(proto::Finding::Kind_Name(kind));
    const bool found = std::ranges::any_of(
        job.diagnosis(), [&](const proto::Finding& finding) { return finding.is_problem() && finding.kind() == kind; });
    page.Gauge("job_problem", "1 while `millrace status` shows a problem of this kind.", labels, found ? 1 : 0);
  }
}

void AddJob(const proto::JobStatus& job, MetricsPage& page) {
  const MetricsPage::Labels labels = {{"job_id", job.id()}, {"job_name", job.name()}};
  page.Gauge("job_running", "1 while all of the job's tasks run.", labels, job.state() == proto::RUNNING ? 1 : 0);
  page.Gauge("job_parallelism", "The job's highest parallelism.", labels, job.parallelism());
  page.Counter("job_restarts", "Restarts after a failure.", labels, job.restarts());
  page.Counter("checkpoints_completed", "Checkpoints that have completed.", labels, job.completed_checkpoints());
  page.Counter("checkpoints_failed", "Checkpoints that have failed.", labels, job.failed_checkpoints());
  page.Gauge("job_slots", "Slots that the job holds.", labels, job.slots());
  int64_t uncommitted_rows = 0;
  for (const proto::NodeStatus& node : job.nodes()) uncommitted_rows += node.uncommitted_rows();
  page.Gauge("job_uncommitted_rows", "Rows that sinks hold for the next checkpoint.", labels, uncommitted_rows);
  AddProblems(job, labels, page);
  const auto last =
      std::find_if(job.checkpoints().rbegin(), job.checkpoints().rend(),
                   [](const proto::CheckpointStatus& checkpoint) { return checkpoint.failure().empty(); });
  if (last == job.checkpoints().rend()) return;
  page.Gauge("last_checkpoint_duration_seconds", "From trigger to commit.", labels, last->duration_ms() / 1e3);
  page.Gauge("last_checkpoint_size_bytes", "Of all the files that it needs.", labels, last->size_bytes());
  page.Gauge("last_checkpoint_timestamp_seconds", "When it was triggered.", labels, last->started_at_ms() / 1e3);
}

}  // namespace

void AddClusterMetrics(ClusterApi& cluster, MetricsPage& page) {
  const proto::WorkerList workers = cluster.ListWorkers({});
  int slots = 0;
  int free_slots = 0;
  for (const proto::WorkerInfo& worker : workers.workers()) {
    slots += worker.slots();
    free_slots += worker.free_slots();
  }
  page.Gauge("workers", "Registered TaskManagers.", {}, workers.workers_size());
  page.Gauge("slots", "Slots of all workers.", {}, slots);
  page.Gauge("free_slots", "Slots that no job holds.", {}, free_slots);

  const proto::JobList jobs = cluster.ListJobs({});
  for (int state = proto::JobState_MIN; state <= proto::JobState_MAX; ++state) {
    page.Gauge(
        "jobs", "Jobs in each state, of those that the JobManager remembers.",
        {{"state", AsciiLower(proto::JobState_Name(state))}},
        std::count_if(jobs.jobs().begin(), jobs.jobs().end(), [&](const auto& job) { return job.state() == state; }));
  }
  for (const proto::JobStatus& job : jobs.jobs()) {
    if (job.state() < proto::FINISHED) AddJob(job, page);
  }
}

}  // namespace millrace
