#include "jobmanager/job/source_coordinator.h"

#include <algorithm>

namespace millrace {
namespace {

std::vector<proto::NewSplits> Flatten(std::map<int, proto::NewSplits> deal) {
  std::vector<proto::NewSplits> list;
  list.reserve(deal.size());
  for (auto& [subtask, splits] : deal) list.push_back(std::move(splits));
  return list;
}

}  // namespace

SourceCoordinator::SourceCoordinator(const proto::SourceNode& source, SubtaskInfo info)
    : info_(std::move(info)),
      table_(source.has_scan() ? MakeTableSource(source.scan(), *this) : nullptr),
      loads_(info_.parallelism, 0) {}

std::vector<proto::NewSplits> SourceCoordinator::FirstSplits(proto::NodeCheckpoint& restored,
                                                             proto::NodeCheckpoint& first_list) {
  if (!restored.subtasks().empty()) return Redeal(restored);
  // A split may say where a stream's end was when it was listed. Listing again would skip what has come since.
  if (!first_list.subtasks().empty()) {
    restored.set_listed_parallelism(first_list.listed_parallelism());
    proto::NodeCheckpoint copy = first_list;
    return Redeal(copy);
  }
  restored.set_listed_parallelism(listed_parallelism_ = info_.parallelism);
  std::vector<proto::NewSplits> listed = Discover();
  if (!table_ || !table_->has_endless_splits()) return listed;
  first_list.set_listed_parallelism(listed_parallelism_);
  for (int subtask = 0; subtask < info_.parallelism; ++subtask) first_list.add_subtasks();
  for (const proto::NewSplits& dealt : listed)
    *first_list.mutable_subtasks(dealt.subtask())->mutable_splits() = dealt.splits();
  return listed;
}

std::vector<proto::NewSplits> SourceCoordinator::Redeal(proto::NodeCheckpoint& checkpoint) {
  // Split ids may depend on the parallelism for which they are listed, so that stays the same for the source's life.
  listed_parallelism_ = checkpoint.listed_parallelism();
  if (table_) table_->MarkListed();
  Deal deal;
  const bool is_rescaled = checkpoint.subtasks_size() != info_.parallelism;
  for (int subtask = 0; subtask < checkpoint.subtasks_size(); ++subtask) {
    auto& splits = *checkpoint.mutable_subtasks(subtask)->mutable_splits();
    const bool stays = !is_rescaled || (table_ && table_->listens() && subtask < info_.parallelism);
    for (proto::SplitState& split : splits) Give(std::move(split), stays ? subtask : LightestSubtask(), deal);
    splits.Clear();
  }
  // What has appeared meanwhile must hold the watermark back from the start, or its rows would be late.
  if (discovery_interval_ms() > 0) DealNewSplits(deal);
  return Flatten(std::move(deal));
}

std::vector<proto::NewSplits> SourceCoordinator::Discover() {
  Deal deal;
  DealNewSplits(deal);
  return Flatten(std::move(deal));
}

void SourceCoordinator::DealNewSplits(Deal& deal) {
  for (proto::Split& split : table_ ? table_->ListSplits(listed_parallelism_) : std::vector<proto::Split>(1)) {
    if (known_.contains(split.id())) continue;
    proto::SplitState state;
    *state.mutable_split() = std::move(split);
    Give(std::move(state), LightestSubtask(), deal);
  }
}

int SourceCoordinator::LightestSubtask() const {
  return static_cast<int>(std::ranges::min_element(loads_) - loads_.begin());
}

void SourceCoordinator::Give(proto::SplitState split, int subtask, Deal& deal) {
  known_.insert(split.split().id());
  if (!split.finished()) loads_[subtask] += std::max<int64_t>(split.split().weight(), 1);
  deal[subtask].set_node(info_.node);
  deal[subtask].set_subtask(subtask);
  *deal[subtask].add_splits() = std::move(split);
}

}  // namespace millrace
