#pragma once

#include "jobmanager/sql/logical/rel.h"

namespace millrace {
namespace proto {
class JobGraph;
class Write;
}  // namespace proto

// One INSERT, or a query whose rows go to the client.
struct PlanTarget {
  // For an INSERT it gives `write.table.columns` and then `write.metadata`, already cast, trimmed and padded.
  logical::RelPtr query;
  std::shared_ptr<const proto::Write> write;  // nullptr for a query. The planner sets its `input_mode`.
  logical::Position at;
};

struct PlanRequest {
  std::vector<PlanTarget> targets;              // Several for a statement set.
  std::map<std::string, std::string> settings;  // Every SET of the session.
  std::string time_zone = "UTC";
  bool batch_mode = false;
  // The table that 'millrace.dead-letter.table' names, or nullptr.
  std::shared_ptr<const proto::Write> dead_letter_table;
};

// Fills in the whole graph, and has the connectors check their tables. Throws logical::Refusal, or another Error.
std::shared_ptr<proto::JobGraph> PlanJob(const PlanRequest& request);

// The text of EXPLAIN. `free_slots` is the parallelism where none is set.
std::string ExplainJob(const proto::JobGraph& graph, int free_slots);

}  // namespace millrace
