#include "jobmanager/sql/parser/limits.h"
#include "jobmanager/sql/parser/parser.h"
#include "jobmanager/sql/physical/planner.h"
#include "jobmanager/sql/statements/statements.h"
#include "proto/job_graph.pb.h"

namespace millrace::sql {

void Plan(Execution& run, std::vector<PlanTarget> targets) {
  const BindOptions& options = run.binder.options;
  PlanRequest request{std::move(targets), run.settings.values(), options.time_zone, options.batch_mode};
  if (const std::string table = run.settings.Get("millrace.dead-letter.table"); !table.empty()) {
    try {
      request.dead_letter_table = BindWholeWrite(run.binder, ParseStoredName(table, run.at));
    } catch (const logical::Refusal& refusal) {
      Refuse(run.at, "in 'millrace.dead-letter.table': {}", refusal.what());
    }
  }
  std::shared_ptr<proto::JobGraph> graph = PlanJob(request);
  if (graph->ByteSizeLong() > kMaxPlanBytes) {
    Refuse(run.at, "the job's plan, with its constants, is larger than the limit of {} MiB", kMaxPlanBytes >> 20);
  }
  if (run.explain) run.outcome.rows = PlainText(ExplainJob(*graph, run.free_slots));
  (run.explain ? run.outcome.explained : run.outcome.job) = std::move(graph);
}

void Execute(Execution& run, const ast::Job& job) {
  std::vector<PlanTarget> targets;
  if (job.query != nullptr)
    targets.push_back({WithUniqueNames(BindQuery(run.binder, *job.query)), nullptr, job.query->at});
  for (const ast::Insert& insert : job.inserts) targets.push_back(BindInsert(run.binder, insert));
  Plan(run, std::move(targets));
}

}  // namespace millrace::sql
