#pragma once

#include <map>
#include <unordered_set>

#include "connectors/host/table_source.h"
#include "proto/control.pb.h"

namespace millrace {

// Finds one source node's splits for one attempt, and deals them to its subtasks by weight.
// Its calls wait for outside systems, so they are made in the background, one at a time.
class SourceCoordinator final : private HostContext {
 public:
  SourceCoordinator(const proto::SourceNode& source, SubtaskInfo info);

  // The splits of the checkpoint, if it has subtasks, or else all that there are. Takes them out of `restored`.
  // `first_list` is kept between attempts: it stands in for a checkpoint of a stream's splits until there is one.
  std::vector<proto::NewSplits> FirstSplits(proto::NodeCheckpoint& restored, proto::NodeCheckpoint& first_list);
  // 0 if there will be no more.
  int64_t discovery_interval_ms() const { return table_ ? table_->discovery_interval_ms() : 0; }
  std::vector<proto::NewSplits> Discover();

 private:
  using Deal = std::map<int, proto::NewSplits>;

  const SubtaskInfo& info() const override { return info_; }
  std::vector<proto::NewSplits> Redeal(proto::NodeCheckpoint& checkpoint);
  void DealNewSplits(Deal& deal);
  void Give(proto::SplitState split, int subtask, Deal& deal);
  int LightestSubtask() const;

  const SubtaskInfo info_;
  const std::unique_ptr<TableSource> table_;  // nullptr for VALUES.
  int listed_parallelism_ = 0;
  std::unordered_set<std::string> known_;
  std::vector<int64_t> loads_;
};

}  // namespace millrace
