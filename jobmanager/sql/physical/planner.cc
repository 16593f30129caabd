#include "jobmanager/sql/physical/planner.h"

#include <algorithm>
#include <unordered_map>

#include "common/base/text.h"
#include "jobmanager/sql/physical/changelog.h"
#include "jobmanager/sql/physical/sinks.h"

namespace millrace::physical {

proto::ChangeMode Step::mode() const {
  if (!rel.updates || job.batch_mode) return proto::INSERT_ONLY;
  return retracts ? proto::RETRACT : proto::UPSERT;
}

Operation Step::Keyed(std::string name, Details& details, const Keys& keys) const {
  return {.name = std::move(name),
          .details = details.text(),
          .ports = {{input(), keys}},
          .output = rel.schema,
          .mode = mode(),
          .key_parts = KeysAt(keys)};
}

Operation Step::Growing(std::string name, Details& details, const Keys& keys, std::optional<int64_t> ttl_ms) const {
  const int64_t ttl = job.batch_mode ? 0 : ttl_ms.value_or(job.ttl_ms);
  Operation operation = Keyed(std::move(name), details.Growth(ttl, job.batch_mode), keys);
  operation.ports[0].ttl_ms = ttl;
  return operation;
}

Operation Step::Unkeyed(std::string name, Details& details, std::vector<int> copies) const {
  return {.name = std::move(name),
          .details = details.text(),
          .ports = {{input()}},
          .output = rel.schema,
          .copies = std::move(copies)};
}

namespace {

using logical::Rel;
using logical::RelPtr;
using logical::Rels;

Stream Translate(const Step& /*step*/, const logical::JoinOp& /*join*/) {
  Fail(Fault::kBug, "internal error: a join has no method");
}
using physical::Translate;

bool MayIdle(const Rels& roots, const Settings& settings) {
  return settings.Millis("table.exec.source.idle-timeout") > 0 ||
         std::ranges::any_of(logical::BottomUp(roots), [](const RelPtr& rel) {
           const auto* scan = rel->As<logical::ScanOp>();
           return scan && scan->table->options().contains("scan.watermark.idle-timeout");
         });
}

// A stream for each root.
std::vector<Stream> TranslateAll(const Rels& roots, const std::vector<bool>& takes_upserts, const Job& job) {
  const Rels nodes = logical::BottomUp(roots);
  std::unordered_map<const Rel*, int> readers;
  for (const RelPtr& root : roots) ++readers[root.get()];
  for (const RelPtr& rel : nodes) {
    for (const RelPtr& input : rel->inputs) ++readers[input.get()];
  }
  const std::unordered_set<const Rel*> retracting = FindRetracting(roots, takes_upserts);

  std::unordered_map<const Rel*, Stream> streams;
  const auto streams_of = [&](const Rels& rels) {
    std::vector<Stream> found;
    for (const RelPtr& rel : rels) found.push_back(streams[rel.get()]);
    return found;
  };
  for (const RelPtr& rel : nodes) {
    if (const auto* scan = rel->As<logical::ScanOp>(); scan && scan->looked_up) continue;
    const Step step{job, *rel, streams_of(rel->inputs), retracting.contains(rel.get())};
    Stream stream = std::visit([&](const auto& op) { return Translate(step, op); }, rel->op);
    streams[rel.get()] = readers[rel.get()] > 1 ? job.graph.Share(std::move(stream)) : std::move(stream);
  }
  return streams_of(roots);
}

void Plan(const PlanRequest& request, proto::JobGraph& graph) {
  const Settings settings(request.settings);
  GraphBuilder builder(graph);
  const Job job{builder, settings, request.batch_mode, settings.Millis("table.exec.state.ttl").value_or(0)};

  Rels roots;
  std::vector<std::optional<SinkPlan>> sinks(request.targets.size());
  std::vector<logical::Needs> needs(request.targets.size());
  for (const PlanTarget& target : request.targets) {
    if (target.write) needs[roots.size()] = sinks[roots.size()].emplace(*target.write, target.at).needs();
    roots.push_back(target.query);
  }
  const logical::OptimizerOptions options{.time_zone = request.time_zone,
                                          .batch_mode = request.batch_mode,
                                          .changelogs_repeat = settings.Flag("table.exec.source.cdc-events-duplicate"),
                                          .state_expires = job.ttl_ms > 0,
                                          .sources_may_idle = MayIdle(roots, settings)};
  roots = logical::Optimize(roots, needs, options);

  std::vector<bool> takes_upserts;
  for (size_t i = 0; i < roots.size(); ++i) {
    if (sinks[i]) sinks[i]->Accept(*roots[i], job, roots.size() == 1);
    takes_upserts.push_back(sinks[i] && sinks[i]->takes_upserts());
  }
  const std::vector<Stream> streams = TranslateAll(roots, takes_upserts, job);
  for (size_t i = 0; i < roots.size(); ++i) {
    if (sinks[i]) {
      sinks[i]->Add(streams[i], job);
    } else {
      AddResult(streams[i], request.targets[i].query->schema, job);
    }
  }
  if (request.dead_letter_table) AddDeadLetterTable(*request.dead_letter_table, job);
}

std::string DefaultName(const PlanRequest& request) {
  std::vector<std::string> tables;
  for (const PlanTarget& target : request.targets) {
    if (target.write) tables.push_back(target.write->table().name());
  }
  return tables.empty() ? "select" : "insert-into_" + Join(tables, ",");
}

}  // namespace
}  // namespace millrace::physical

namespace millrace {

std::shared_ptr<proto::JobGraph> PlanJob(const PlanRequest& request) {
  auto graph = std::make_shared<proto::JobGraph>();
  graph->set_time_zone(request.time_zone);
  graph->set_batch_mode(request.batch_mode);
  graph->mutable_settings()->insert(request.settings.begin(), request.settings.end());
  graph->set_default_name(physical::DefaultName(request));
  physical::Plan(request, *graph);
  return graph;
}

}  // namespace millrace
