#include "jobmanager/checkpoints/restore_plan.h"

#include <algorithm>
#include <map>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "proto/job_graph.pb.h"
#include "proto/operators/calc.pb.h"

namespace millrace {
namespace {

bool HoldsState(const proto::NodeCheckpoint& node) {
  return std::ranges::any_of(node.subtasks(), [](const proto::SubtaskCheckpoint& subtask) {
    return !subtask.files().empty() || !subtask.splits().empty();
  });
}

bool NeedsState(const proto::Node& node) { return node.has_operation() && !node.operation().Is<proto::Calc>(); }

void StartAfresh(proto::SubtaskCheckpoint& subtask, bool drained) {
  subtask.clear_counters();
  if (drained) subtask.set_watermark(kNoWatermark);
}

}  // namespace

proto::Manifest FitSavepoint(const proto::Manifest& savepoint, const proto::JobGraph& graph,
                             const JobSettings& settings) {
  std::map<std::string, const proto::NodeCheckpoint*> unclaimed;
  for (const proto::NodeCheckpoint& node : savepoint.nodes()) unclaimed[node.fingerprint()] = &node;

  proto::Manifest fitted;
  fitted.set_format_version(savepoint.format_version());
  fitted.set_checkpoint(savepoint.checkpoint());
  fitted.set_taken_at_ms(savepoint.taken_at_ms());
  for (const proto::Node& node : graph.nodes()) {
    proto::NodeCheckpoint& kept = *fitted.add_nodes();
    if (auto match = unclaimed.extract(node.fingerprint())) {
      kept = *match.mapped();
      for (proto::SubtaskCheckpoint& subtask : *kept.mutable_subtasks()) StartAfresh(subtask, savepoint.drained());
    } else if (NeedsState(node) && !settings.may_start_empty) {
      Fail(Fault::kUser,
           "the savepoint has no state for {} ({}), which would start empty in mid-stream; to accept that, "
           "SET 'millrace.state-recovery.allow-empty-state' = 'true'",
           node.name(), node.details());
    }
  }
  for (const auto& [fingerprint, node] : unclaimed) {
    if (!HoldsState(*node) || settings.may_drop_state) continue;
    Fail(Fault::kUser,
         "nothing in this job takes the savepoint's state of {} ({}); to drop it, "
         "SET 'execution.state-recovery.ignore-unclaimed-state' = 'true'",
         node->name(), node->details());
  }
  return fitted;
}

}  // namespace millrace
