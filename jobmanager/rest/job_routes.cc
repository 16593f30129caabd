#include <set>

#include "common/base/text.h"
#include "jobmanager/rest/flink_shapes.h"
#include "jobmanager/rest/routes.h"

namespace millrace::rest {
namespace {

using JobView = Json (*)(const proto::JobStatus&);

HttpHandler ShowJob(ClusterApi& cluster, JobView view) {
  return [&cluster, view](HttpCall& call) { ReplyJson(call, 200, view(JobOf(cluster, call))); };
}

HttpHandler ShowJobs(ClusterApi& cluster, JobView view) {
  return [&cluster, view](HttpCall& call) {
    const proto::JobList list = cluster.ListJobs({});
    Json jobs = Json::array();
    for (const proto::JobStatus& job : list.jobs()) jobs.push_back(view(job));
    ReplyJson(call, 200, {{"jobs", jobs}});
  };
}

Json IdAndState(const proto::JobStatus& job) { return {{"id", job.id()}, {"status", FlinkState(job)}}; }
Json State(const proto::JobStatus& job) { return {{"status", FlinkState(job)}}; }
Json Plan(const proto::JobStatus& job) { return {{"plan", JobPlan(job)}}; }

Json Requirements(const proto::JobStatus& job) {
  Json requirements;
  for (const auto& [id, parallelism] : VertexParallelism(job)) {
    requirements[id]["parallelism"] = {{"lowerBound", 1}, {"upperBound", parallelism}};
  }
  return requirements;
}

// A job has one parallelism, so the upper bounds that differ from today's must agree on it. Flink's -1 becomes 0.
int ParallelismOf(const Json& requirements, const proto::JobStatus& job) {
  const std::map<std::string, int> current = VertexParallelism(job);
  std::set<int> changed;
  int highest = 0;
  for (auto vertex = requirements.begin(); vertex != requirements.end(); ++vertex) {
    if (!current.contains(vertex.key())) Fail(Fault::kUser, "the job has no vertex '{}'", Excerpt(vertex.key()));
    const int bound = Member(Member(*vertex, "parallelism", Json::object()), "upperBound", 0);
    if (bound < 1 && bound != -1)
      Fail(Fault::kUser, "each vertex needs a parallelism with an 'upperBound' of 1 or more, or -1");
    if (bound != current.at(vertex.key())) changed.insert(std::max(bound, 0));
    highest = std::max(highest, current.at(vertex.key()));
  }
  if (requirements.empty()) Fail(Fault::kUser, "the body names no vertex");
  if (changed.size() > 1)
    Fail(Fault::kUser, "a job has one parallelism, so each 'upperBound' that changes must be the same");
  return changed.empty() ? std::max(highest, job.parallelism()) : *changed.begin();
}

void Rescale(ClusterApi& cluster, const proto::JobStatus& job, int parallelism, HttpCall& call) {
  proto::RescaleRequest request;
  request.set_job(job.id());
  request.set_parallelism(parallelism);
  cluster.Rescale(request);
  ReplyJson(call, 200, Json::object());
}

void PutRequirements(ClusterApi& cluster, HttpCall& call) {
  const proto::JobStatus job = JobOf(cluster, call);
  Rescale(cluster, job, ParallelismOf(ReadObject(call), job), call);
}

void PutParallelism(ClusterApi& cluster, HttpCall& call) {
  const proto::JobStatus job = JobOf(cluster, call);
  const int parallelism = Member(ReadObject(call), "parallelism", -1);
  if (parallelism < 0)
    Fail(Fault::kUser, "the body needs a 'parallelism': 1 or more, or 0 to follow the cluster's size");
  Rescale(cluster, job, parallelism, call);
}

void Cancel(ClusterApi& cluster, HttpCall& call) {
  const std::string& mode = call.parameters["mode"];
  if (!mode.empty() && !EqualsIgnoreCase(mode, "cancel")) {
    Fail(Fault::kUser, "the only mode is 'cancel'; to stop a job with a savepoint, POST to its /stop");
  }
  proto::JobRef job;
  job.set_job(JobOf(cluster, call).id());
  const proto::JobState state = cluster.Cancel(job).state();
  if (state != proto::CANCELED)
    throw HttpError(409, fmt::format("job {} has ended as {}", job.job(), proto::JobState_Name(state)));
  ReplyJson(call, 202, Json::object());
}

}  // namespace

proto::JobStatus JobOf(ClusterApi& cluster, const HttpCall& call) {
  proto::JobRef job;
  job.set_job(call.parameters.at("job"));
  try {
    return cluster.GetJob(job);
  } catch (const Error& error) {
    if (error.fault() != Fault::kUser) throw;
    throw HttpError(404, error.what());
  }
}

HttpRoutes JobRoutes(ClusterApi& cluster) {
  return {
      {"GET", "/jobs", ShowJobs(cluster, IdAndState)},
      {"GET", "/jobs/overview", ShowJobs(cluster, JobSummary)},
      {"GET", "/jobs/{job}", ShowJob(cluster, JobDetails)},
      {"PATCH", "/jobs/{job}", std::bind_front(Cancel, std::ref(cluster))},
      {"GET", "/jobs/{job}/status", ShowJob(cluster, State)},
      {"GET", "/jobs/{job}/plan", ShowJob(cluster, Plan)},
      {"GET", "/jobs/{job}/exceptions", ShowJob(cluster, JobExceptions)},
      {"GET", "/jobs/{job}/checkpoints", ShowJob(cluster, JobCheckpoints)},
      {"GET", "/jobs/{job}/resource-requirements", ShowJob(cluster, Requirements)},
      {"PUT", "/jobs/{job}/resource-requirements", std::bind_front(PutRequirements, std::ref(cluster))},
      {"PUT", "/jobs/{job}/parallelism", std::bind_front(PutParallelism, std::ref(cluster))},
      {"GET", "/jobs/{job}/report",
       [&cluster](HttpCall& call) { call.Reply(200, kJsonType, MessageJson(JobOf(cluster, call))); }},
  };
}

}  // namespace millrace::rest
