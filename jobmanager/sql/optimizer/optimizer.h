#pragma once

#include "jobmanager/sql/logical/algebra.h"

namespace millrace {
enum class TableRole;
}  // namespace millrace

// Rewrites the binder's algebra into what the operators can run, and run fast.
namespace millrace::logical {

struct OptimizerOptions {
  std::string time_zone = "UTC";
  bool batch_mode = false;
  bool changelogs_repeat = false;  // A changelog may deliver a change twice.
  bool state_expires = false;
  bool sources_may_idle = false;
};

// What a query's destination needs besides the rows.
struct Needs {
  bool order = false;
  bool watermark = false;
  bool exact_watermark = false;
};

// Each result has its root's columns, though not their names. `needs` has one for each root. Equal subplans are shared.
Rels Optimize(Rels roots, const std::vector<Needs>& needs, const OptimizerOptions& options);

// DescribeTable, whose complaints point at the clause that names the table.
TableDescription DescribeTableAt(const proto::Table& table, TableRole role, Position at);

// The passes, in their order.

// Folds constants, asks the connectors about the tables, and lifts computed columns out of the scans.
Rels Prepare(const Rels& roots, const OptimizerOptions& options);
// Moves conditions towards the scans. Those on a rank make a TopNOp.
Rels PushFilters(const Rels& roots, const OptimizerOptions& options);
// Decides how each join, aggregate, ranking and sort runs, and refuses what cannot.
Rels ChooseMethods(const Rels& roots, const OptimizerOptions& options);
// Makes one node of equal nodes.
Rels Share(const Rels& roots);
// A scan whose watermark nothing needs leaves its event time to a projection, which filters may then pass.
Rels DropUnusedWatermarks(const Rels& roots, const std::vector<Needs>& needs, const OptimizerOptions& options);
// Tells each scan what its readers need of it, and which rows they do not.
Rels AdviseScans(const Rels& roots, const std::vector<Needs>& needs);
// Drops the columns, the fields of ROWs and the calls that nothing reads.
Rels Prune(const Rels& roots);

}  // namespace millrace::logical
