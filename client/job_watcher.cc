#include "client/job_watcher.h"

#include <algorithm>
#include <utility>

#include "client/commands/console.h"
#include "client/output/live_area.h"
#include "client/status_report.h"
#include "common/base/clock.h"
#include "common/rpc/cluster_api.h"

namespace millrace {
namespace {

constexpr int64_t kStatusIntervalMs = 500;

proto::JobStatus StatusOf(ClusterApi& cluster, const std::string& job_id) {
  proto::JobRef job;
  job.set_job(job_id);
  return cluster.GetJob(job);
}

bool PrintsTo(const proto::JobStatus& job, const std::string& stream) {
  return std::ranges::any_of(job.nodes(), [&](const proto::NodeStatus& node) {
    return node.details().find("\nto: print: " + stream) != std::string::npos;
  });
}

}  // namespace

bool JobWatcher::Poll(const std::string& job_id) {
  if (StopSignal() != 0) return true;
  if (IsOutputClosed()) {
    const proto::JobStatus job = StatusOf(cluster_, job_id);
    return job.is_query() || (is_embedded_ && PrintsTo(job, "standard output"));
  }
  const int64_t now = SteadyMillis();
  if (std::exchange(job_id_, job_id) != job_id) next_status_at_ = now + kStatusIntervalMs;
  if (now < next_status_at_) return false;
  next_status_at_ = now + kStatusIntervalMs;
  if (!HasLiveArea()) return false;
  const proto::JobStatus job = StatusOf(cluster_, job_id);
  // An embedded worker's sink would write into the live area.
  if (!is_embedded_ || !PrintsTo(job, "standard ")) ShowLiveStatus(ProgressReport(job));
  return false;
}

}  // namespace millrace
