#include "jobmanager/checkpoints/restore_plan.h"

#include <algorithm>
#include <map>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "proto/job_graph.pb.h"

namespace millrace {
namespace {

constexpr char kKeepSetting[] = "millrace.state-recovery.allow-changed-input";
constexpr char kEmptySetting[] = "millrace.state-recovery.allow-empty-state";
constexpr char kDropSetting[] = "execution.state-recovery.ignore-unclaimed-state";

bool HoldsState(const proto::NodeCheckpoint& node) {
  return std::ranges::any_of(node.subtasks(), [](const proto::SubtaskCheckpoint& subtask) {
    return !subtask.files().empty() || !subtask.splits().empty();
  });
}

template <typename Node>
std::string Title(const Node& node) {
  return fmt::format("{} ({})", node.name(), Join(Split(node.details(), '\n'), "; "));
}

// Which of a savepoint's nodes each node of a graph would take.
class Claims {
 public:
  Claims(const proto::Manifest& savepoint, const proto::JobGraph& graph)
      : same_(graph.nodes_size()), refiltered_(graph.nodes_size()) {
    for (const proto::NodeCheckpoint& node : savepoint.nodes()) unclaimed_[node.fingerprint()] = &node;
    std::map<std::string, std::vector<int>> wanting;
    for (int i = 0; i < graph.nodes_size(); ++i) {
      if (auto match = unclaimed_.extract(graph.nodes(i).fingerprint())) {
        same_[i] = match.mapped();
      } else if (graph.nodes(i).keeps_state() || graph.nodes(i).has_source()) {
        wanting[graph.nodes(i).unfiltered_fingerprint()].push_back(i);
      }
    }
    // Of several that differ only in their filters, none can be told to be the one.
    std::map<std::string, std::vector<const proto::NodeCheckpoint*>> offered;
    for (const auto& [fingerprint, node] : unclaimed_) offered[node->unfiltered_fingerprint()].push_back(node);
    for (const auto& [fingerprint, nodes] : wanting) {
      if (nodes.size() == 1 && offered[fingerprint].size() == 1) refiltered_[nodes[0]] = offered[fingerprint][0];
    }
  }

  const proto::NodeCheckpoint* same(int node) const { return same_[node]; }
  const proto::NodeCheckpoint* refiltered(int node) const { return refiltered_[node]; }

  std::vector<const proto::NodeCheckpoint*> Dropped(bool refiltered_are_kept) const {
    std::vector<const proto::NodeCheckpoint*> dropped;
    for (const auto& [fingerprint, node] : unclaimed_) {
      if (HoldsState(*node) && !(refiltered_are_kept && std::ranges::count(refiltered_, node) > 0))
        dropped.push_back(node);
    }
    return dropped;
  }

 private:
  std::vector<const proto::NodeCheckpoint*> same_;
  std::vector<const proto::NodeCheckpoint*> refiltered_;
  std::map<std::string, const proto::NodeCheckpoint*> unclaimed_;
};

[[noreturn]] void RefuseEmpty(const proto::Node& node, bool refiltered) {
  if (refiltered) {
    Fail(Fault::kUser,
         "{} {} has changed since the savepoint; to keep its state all the same, SET '{}' = 'true', or to start it "
         "empty, SET '{}' = 'true'",
         node.has_source() ? "an option of" : "a filter before", Title(node), kKeepSetting, kEmptySetting);
  }
  Fail(Fault::kUser,
       "the savepoint has no state for {}, which would start empty in mid-stream; to accept that, SET '{}' = 'true'. "
       "State is kept only if nothing before it has changed but filters on rows that never update",
       Title(node), kEmptySetting);
}

void StartAfresh(proto::SubtaskCheckpoint& subtask, bool drained) {
  subtask.clear_counters();
  if (drained) subtask.set_watermark(kNoWatermark);
}

std::string Consent(bool given, const char* setting) { return given ? "" : fmt::format(", if '{}' is set", setting); }

}  // namespace

proto::Manifest FitSavepoint(const proto::Manifest& savepoint, const proto::JobGraph& graph,
                             const JobSettings& settings) {
  const Claims claims(savepoint, graph);
  proto::Manifest fitted;
  fitted.set_format_version(savepoint.format_version());
  fitted.set_checkpoint(savepoint.checkpoint());
  fitted.set_taken_at_ms(savepoint.taken_at_ms());
  for (int i = 0; i < graph.nodes_size(); ++i) {
    const proto::Node& node = graph.nodes(i);
    proto::NodeCheckpoint& kept = *fitted.add_nodes();
    if (const proto::NodeCheckpoint* saved =
            claims.same(i) || !settings.may_change_input ? claims.same(i) : claims.refiltered(i)) {
      kept = *saved;
      kept.set_fingerprint(node.fingerprint());
      for (proto::SubtaskCheckpoint& subtask : *kept.mutable_subtasks()) StartAfresh(subtask, savepoint.drained());
    } else if ((node.keeps_state() || claims.refiltered(i)) && !settings.may_start_empty) {
      RefuseEmpty(node, claims.refiltered(i) != nullptr);
    }
  }
  const std::vector<const proto::NodeCheckpoint*> dropped = claims.Dropped(settings.may_change_input);
  if (!dropped.empty() && !settings.may_drop_state) {
    Fail(Fault::kUser, "nothing in this job takes the savepoint's state of {}; to drop it, SET '{}' = 'true'",
         Title(*dropped[0]), kDropSetting);
  }
  return fitted;
}

std::string ExplainRestore(const proto::Manifest& savepoint, const proto::JobGraph& graph,
                           const JobSettings& settings) {
  const Claims claims(savepoint, graph);
  const bool keeps_refiltered = settings.may_change_input || !settings.may_start_empty;
  std::string text = "From the savepoint\n";
  for (int i = 0; i < graph.nodes_size(); ++i) {
    const proto::Node& node = graph.nodes(i);
    if (!node.keeps_state() && !node.has_source()) continue;
    std::string fate;
    const std::string keeps = node.has_source() ? "keeps its offsets" : "keeps its state";
    if (claims.same(i)) {
      fate = keeps;
    } else if (claims.refiltered(i) && keeps_refiltered) {
      fate = keeps + " under a changed filter or table option" + Consent(settings.may_change_input, kKeepSetting);
    } else if (node.has_source()) {
      fate = "starts from the beginning";
    } else {
      fate = "starts empty" + Consent(settings.may_start_empty, kEmptySetting);
    }
    text += fmt::format("  #{} {} {}\n", i, node.name(), fate);
  }
  for (const proto::NodeCheckpoint* node : claims.Dropped(keeps_refiltered)) {
    text += fmt::format("  The old {} is dropped{}\n", Title(*node), Consent(settings.may_drop_state, kDropSetting));
  }
  return text;
}

}  // namespace millrace
