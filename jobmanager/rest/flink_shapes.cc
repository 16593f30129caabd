#include "jobmanager/rest/flink_shapes.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>

#include <numeric>

#include "common/base/clock.h"
#include "common/base/secrets.h"
#include "common/base/text.h"
#include "common/rows/keys.h"
#include "jobmanager/job/status_text.h"
#include "jobmanager/rest/java_throwable.h"

namespace millrace::rest {
namespace {

constexpr const char* kTaskStates[] = {"CREATED",  "SCHEDULED", "DEPLOYING", "INITIALIZING", "RUNNING",
                                       "FINISHED", "CANCELING", "CANCELED",  "FAILED",       "RECONCILING"};
constexpr const char* kJobStates[] = {"INITIALIZING", "CREATED",  "RUNNING",    "FAILING",   "FAILED",     "CANCELLING",
                                      "CANCELED",     "FINISHED", "RESTARTING", "SUSPENDED", "RECONCILING"};

struct Vertex {
  std::string id;
  std::vector<const proto::NodeStatus*> nodes;
  int64_t written = 0;  // To other vertices.

  const proto::NodeStatus& head() const { return *nodes.front(); }
  int parallelism() const { return std::max(head().parallelism(), 1); }
};

std::map<int, Vertex> VerticesOf(const proto::JobStatus& job) {
  constexpr size_t kIdDigits = 32;
  std::map<int, Vertex> vertices;
  for (const proto::NodeStatus& node : job.nodes()) {
    Vertex& vertex = vertices[node.vertex()];
    if (vertex.id.empty()) vertex.id = Sha256Hex(fmt::format("{}/{}", job.id(), node.vertex())).substr(0, kIdDigits);
    vertex.nodes.push_back(&node);
    for (const int input : node.inputs()) {
      const proto::NodeStatus& sender = job.nodes(input);
      if (sender.vertex() != node.vertex()) vertices[sender.vertex()].written += CounterOf(sender, "records_out");
    }
  }
  return vertices;
}

std::string TaskState(const proto::JobStatus& job) {
  if (job.state() == proto::WAITING) return "CREATED";
  return job.state() == proto::STARTING ? "DEPLOYING" : proto::JobState_Name(job.state());
}

// All of a job's tasks are in one state.
Json TaskCounts(const proto::JobStatus& job, int tasks, std::string (*spell)(std::string_view)) {
  Json counts;
  for (const char* state : kTaskStates) counts[spell(state)] = state == TaskState(job) ? tasks : 0;
  return counts;
}

Json Lifetime(const proto::JobStatus& job) {
  const bool has_ended = job.ended_at_ms() > 0;
  return {{"start-time", job.submitted_at_ms()},
          {"end-time", has_ended ? job.ended_at_ms() : -1},
          {"duration", (has_ended ? job.ended_at_ms() : WallMillis()) - job.submitted_at_ms()}};
}

Json Identity(const proto::JobStatus& job) {
  Json identity = Lifetime(job);
  identity.update({{"jid", job.id()}, {"name", job.name()}, {"state", FlinkState(job)}, {"pending-operators", 0}});
  return identity;
}

int64_t StateSince(const proto::JobStatus& job) {
  return std::max({job.submitted_at_ms(), job.state_since_ms(), job.ended_at_ms()});
}

const char* JobType(const proto::JobStatus& job) { return job.batch_mode() ? "BATCH" : "STREAMING"; }

Json VertexDetails(const proto::JobStatus& job, const Vertex& vertex) {
  std::vector<std::string> names;
  for (const proto::NodeStatus* node : vertex.nodes) names.push_back(node->name());
  const int64_t read = vertex.head().inputs().empty() ? 0 : CounterOf(vertex.head(), "records_in");
  Json details = Lifetime(job);
  details.update({{"id", vertex.id},
                  {"name", Join(names, " -> ")},
                  {"maxParallelism", kKeyGroups},
                  {"parallelism", vertex.parallelism()},
                  {"status", TaskState(job)},
                  {"tasks", TaskCounts(job, vertex.parallelism(), AsciiUpper)},
                  {"metrics", {{"read-records", read}, {"write-records", vertex.written}}}});
  return details;
}

const char* FaultName(Fault fault) {
  constexpr const char* kNames[] = {"UserError", "DataError", "ExternalError", "InternalError"};
  return kNames[std::min(static_cast<size_t>(fault), std::size(kNames) - 1)];
}

Json CheckpointDetails(const proto::JobStatus& job, const proto::CheckpointStatus& checkpoint, bool is_kept) {
  const bool is_savepoint = !checkpoint.savepoint().empty();
  const bool has_failed = !checkpoint.failure().empty();
  const int64_t ended_at = checkpoint.started_at_ms() + checkpoint.duration_ms();
  Json details = {{"className", has_failed ? "failed" : "completed"},
                  {"id", checkpoint.id()},
                  {"status", has_failed ? "FAILED" : "COMPLETED"},
                  {"is_savepoint", is_savepoint},
                  {"checkpoint_type", is_savepoint ? "SAVEPOINT" : "CHECKPOINT"},
                  {"trigger_timestamp", checkpoint.started_at_ms()},
                  {"latest_ack_timestamp", ended_at},
                  {"state_size", checkpoint.size_bytes()},
                  {"end_to_end_duration", checkpoint.duration_ms()}};
  if (has_failed) {
    details.update({{"failure_timestamp", ended_at}, {"failure_message", checkpoint.failure()}});
  } else {
    details["external_path"] = is_savepoint ? checkpoint.savepoint() : job.checkpoint_location();
    details["discarded"] = !is_savepoint && !is_kept;
  }
  return details;
}

Json Distribution(std::vector<int64_t> samples) {
  if (samples.empty()) samples.push_back(0);
  std::ranges::sort(samples);
  const auto rank = [&](size_t per_mille) { return samples[(samples.size() * per_mille + 999) / 1000 - 1]; };
  return {{"min", samples.front()},
          {"max", samples.back()},
          {"avg", std::reduce(samples.begin(), samples.end()) / std::ssize(samples)},
          {"p50", rank(500)},
          {"p90", rank(900)},
          {"p95", rank(950)},
          {"p99", rank(990)},
          {"p999", rank(999)}};
}

}  // namespace

const char* FlinkState(const proto::JobStatus& job) {
  if (job.state() >= proto::RUNNING) return proto::JobState_Name(job.state()).c_str();
  return job.restarts() > 0 || job.completed_checkpoints() > 0 ? "RESTARTING" : "CREATED";
}

std::map<std::string, int> VertexParallelism(const proto::JobStatus& job) {
  std::map<std::string, int> parallelism;
  for (const auto& [index, vertex] : VerticesOf(job)) parallelism[vertex.id] = vertex.parallelism();
  return parallelism;
}

Json JobSummary(const proto::JobStatus& job) {
  int tasks = 0;
  for (const auto& [id, parallelism] : VertexParallelism(job)) tasks += parallelism;
  Json summary = Identity(job);
  summary["last-modification"] = StateSince(job);
  summary["tasks"] = TaskCounts(job, tasks, AsciiLower);
  summary["tasks"]["total"] = tasks;
  // The rest is not Flink's, whose client ignores it.
  const bool has_problem = !job.diagnosis().empty() && job.diagnosis(0).is_problem();
  summary.update({{"parallelism", job.parallelism()},
                  {"restarts", job.restarts()},
                  {"rows-read", RowsRead(job)},
                  {"problem", has_problem ? Json(job.diagnosis(0).text()) : Json()}});
  return summary;
}

Json JobDetails(const proto::JobStatus& job) {
  Json timestamps;
  for (const char* state : kJobStates) timestamps[state] = 0;
  timestamps[FlinkState(job)] = StateSince(job);
  timestamps["INITIALIZING"] = timestamps["CREATED"] = job.submitted_at_ms();
  Json vertices = Json::array();
  for (const auto& [index, vertex] : VerticesOf(job)) vertices.push_back(VertexDetails(job, vertex));
  Json details = Identity(job);
  details.update({{"isStoppable", false},
                  {"job-type", JobType(job)},
                  {"maxParallelism", -1},
                  {"now", WallMillis()},
                  {"timestamps", timestamps},
                  {"vertices", vertices},
                  {"status-counts", TaskCounts(job, static_cast<int>(vertices.size()), AsciiUpper)},
                  {"plan", JobPlan(job)}});
  return details;
}

Json JobPlan(const proto::JobStatus& job) {
  const std::map<int, Vertex> vertices = VerticesOf(job);
  Json nodes = Json::array();
  for (const auto& [index, vertex] : vertices) {
    // Flink's is HTML, which its UI shows as it is.
    std::string description;
    for (const proto::NodeStatus* node : vertex.nodes) {
      description +=
          absl::StrReplaceAll(node->name() + '(' + node->details() + ')',
                              {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
      description += "<br/>";
    }
    Json shown = {{"id", vertex.id},
                  {"parallelism", vertex.parallelism()},
                  {"operator", ""},
                  {"operator_strategy", ""},
                  {"description", description}};
    const proto::NodeStatus& head = vertex.head();
    for (int input = 0; input < head.inputs_size(); ++input) {
      const Vertex& sender = vertices.at(job.nodes(head.inputs(input)).vertex());
      const bool is_hashed = input < head.hashed_inputs_size() && head.hashed_inputs(input);
      const char* strategy = is_hashed                                      ? "HASH"
                             : sender.parallelism() == vertex.parallelism() ? "FORWARD"
                                                                            : "REBALANCE";
      shown["inputs"].push_back(
          {{"num", input}, {"id", sender.id}, {"ship_strategy", strategy}, {"exchange", "pipelined_bounded"}});
    }
    nodes.push_back(std::move(shown));
  }
  return {{"jid", job.id()}, {"name", job.name()}, {"type", JobType(job)}, {"nodes", nodes}};
}

Json JobExceptions(const proto::JobStatus& job) {
  Json entries = Json::array();
  for (auto failure = job.failures().rbegin(); failure != job.failures().rend(); ++failure) {
    entries.push_back({{"exceptionName", FaultName(static_cast<Fault>(failure->fault()))},
                       {"stacktrace", failure->message()},
                       {"timestamp", failure->at_ms()},
                       {"failureLabels", Json::object()},
                       {"concurrentExceptions", Json::array()}});
  }
  const int failures = job.restarts() + (job.state() == proto::FAILED ? 1 : 0);
  return {{"exceptionHistory", {{"entries", entries}, {"truncated", failures > job.failures_size()}}}};
}

Json JobCheckpoints(const proto::JobStatus& job) {
  Json history = Json::array();
  Json latest = {{"completed", nullptr}, {"savepoint", nullptr}, {"failed", nullptr}, {"restored", nullptr}};
  std::vector<int64_t> sizes;
  std::vector<int64_t> durations;
  const bool keeps_latest = job.state() < proto::FINISHED || (job.state() != proto::FINISHED && !job.is_query());
  for (auto checkpoint = job.checkpoints().rbegin(); checkpoint != job.checkpoints().rend(); ++checkpoint) {
    history.push_back(CheckpointDetails(job, *checkpoint, keeps_latest && sizes.empty()));
    const bool has_failed = !checkpoint->failure().empty();
    Json& of_its_kind = latest[has_failed ? "failed" : checkpoint->savepoint().empty() ? "completed" : "savepoint"];
    if (of_its_kind.is_null()) of_its_kind = history.back();
    if (has_failed) continue;
    sizes.push_back(checkpoint->size_bytes());
    durations.push_back(checkpoint->duration_ms());
  }
  const bool was_restored = job.restored_checkpoint() > 0;
  if (was_restored)
    latest["restored"] = {{"id", job.restored_checkpoint()}, {"external_path", job.checkpoint_location()}};
  return {{"counts",
           {{"restored", was_restored ? 1 : 0},
            {"total", job.completed_checkpoints() + job.failed_checkpoints()},
            {"in_progress", 0},
            {"completed", job.completed_checkpoints()},
            {"failed", job.failed_checkpoints()}}},
          {"summary", {{"state_size", Distribution(sizes)}, {"end_to_end_duration", Distribution(durations)}}},
          {"latest", latest},
          {"history", history}};
}

Json FailureCause(const Error& error) {
  return {{"class", FaultName(error.fault())},
          {"stack-trace", error.what()},
          {"serialized-throwable", absl::Base64Escape(SerializedThrowable(FaultName(error.fault()), error.what()))}};
}

}  // namespace millrace::rest
