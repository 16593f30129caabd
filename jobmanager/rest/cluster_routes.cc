#include <absl/time/clock.h>

#include "common/base/text.h"
#include "connectors/host/reference.h"
#include "jobmanager/rest/json.h"
#include "jobmanager/rest/routes.h"

namespace millrace::rest {
namespace {

// Whose SQL and REST API this is. Tools choose their requests by it.
constexpr char kFlinkVersion[] = "2.1.0";
constexpr char kRevision[] = "millrace-" MILLRACE_VERSION;

Json Overview(ClusterApi& cluster) {
  const proto::WorkerList workers = cluster.ListWorkers({});
  int slots = 0;
  int free_slots = 0;
  for (const proto::WorkerInfo& worker : workers.workers()) {
    slots += worker.slots();
    free_slots += worker.leaving() ? 0 : worker.free_slots();
  }
  const proto::JobList list = cluster.ListJobs({});
  std::map<proto::JobState, int> jobs;
  for (const proto::JobStatus& job : list.jobs()) ++jobs[std::max(job.state(), proto::RUNNING)];
  return {{"taskmanagers", workers.workers_size()},
          {"slots-total", slots},
          {"slots-available", free_slots},
          {"jobs-running", jobs[proto::RUNNING]},
          {"jobs-finished", jobs[proto::FINISHED]},
          {"jobs-cancelled", jobs[proto::CANCELED]},
          {"jobs-failed", jobs[proto::FAILED]},
          {"flink-version", kFlinkVersion},
          {"flink-commit", kRevision}};
}

Json Config() {
  const absl::TimeZone::CivilInfo now = absl::LocalTimeZone().At(absl::Now());
  return {{"refresh-interval", 1000},
          {"timezone-name", now.zone_abbr},
          {"timezone-offset", now.offset * 1000},
          {"flink-version", kFlinkVersion},
          {"flink-revision", kRevision},
          {"features", {{"web-submit", false}, {"web-cancel", true}, {"web-rescale", true}, {"web-history", false}}}};
}

Json Workers(ClusterApi& cluster) {
  const proto::WorkerList list = cluster.ListWorkers({});
  Json workers = Json::array();
  for (const proto::WorkerInfo& worker : list.workers()) {
    const std::string& address = worker.address();
    workers.push_back({{"id", std::to_string(worker.id())},
                       {"path", address},
                       {"dataPort", ParseWholeNumber(address.substr(address.rfind(':') + 1)).value_or(-1)},
                       {"jmxPort", -1},
                       {"timeSinceLastHeartbeat", worker.heard_at_ms()},
                       {"slotsNumber", worker.slots()},
                       {"freeSlots", worker.free_slots()},
                       {"hardware", {{"managedMemory", worker.memory_bytes()}}},
                       {"blocked", worker.leaving()},
                       {"httpAddress", worker.http_address()}});
  }
  return {{"taskmanagers", workers}};
}

Json Connectors(ClusterApi& cluster, const std::vector<std::string>& plugins) {
  // The first session loads the plugins.
  cluster.CloseSession(cluster.OpenSession({}));
  Json connectors = Json::array();
  for (const ReferenceSection& section : ReferenceSections(plugins, "")) {
    Json options = Json::array();
    for (const sdk::Option& option : section.options) {
      options.push_back({{"name", option.name},
                         {"type", OptionTypeText(option)},
                         {"required", option.required},
                         {"default", option.has_default ? Json(option.default_value) : Json()},
                         {"description", OptionMeaning(option)}});
    }
    connectors.push_back(
        {{"name", section.name}, {"kind", section.kind}, {"description", section.description}, {"options", options}});
  }
  return {{"connectors", connectors}};
}

}  // namespace

HttpRoutes ClusterRoutes(ClusterApi& cluster, std::vector<std::string> plugins) {
  return {{"GET", "/overview", [&cluster](HttpCall& call) { ReplyJson(call, 200, Overview(cluster)); }},
          {"GET", "/config", [](HttpCall& call) { ReplyJson(call, 200, Config()); }},
          {"GET", "/taskmanagers", [&cluster](HttpCall& call) { ReplyJson(call, 200, Workers(cluster)); }},
          {"GET", "/connectors", [&cluster, plugins = std::move(plugins)](HttpCall& call) {
             ReplyJson(call, 200, Connectors(cluster, plugins));
           }}};
}

}  // namespace millrace::rest
