#pragma once

#include <set>

#include "connectors/host/table_source.h"
#include "taskmanager/operators/calc.h"
#include "taskmanager/task/source_pace.h"
#include "taskmanager/task/watermark_assigner.h"

namespace millrace {

// Reads a source subtask's splits into its node: picks the split to read, and merges their watermarks.
class SourceDriver {
 public:
  enum class Progress { kRead, kNothingReady, kEnded };

  SourceDriver(const TaskEnvironment& environment, NodeRunner& source);

  void AddSplits(const proto::NewSplits& splits);
  // Reads one batch at most, and never waits.
  Progress Step();
  // Readers that had nothing are tried again.
  void OnWake();
  // Marks silent splits idle, and gives the wall-clock time at which to call again.
  int64_t Tick(int64_t wall_millis);
  void LimitWatermark(int64_t limit) { watermark_limit_ = limit; }
  // So that a savepoint holds positions alone, which suit an edited query too.
  void SendUnsentRows();
  // Closes the listeners, and reads all that they have received. They open again if the job goes on.
  void EmptyListeners();
  void Snapshot(int64_t checkpoint, proto::SubtaskCheckpoint& into);
  // Tells the readers their positions in a checkpoint that has completed.
  void Commit(int64_t checkpoint);

 private:
  struct Split {
    proto::Split spec;
    std::string position;  // While it has no reader.
    std::unique_ptr<SplitReader> reader;
    Batch unsent;  // Read, and not sent on yet.
    SplitClock clock;
    bool finished = false;
    bool idle = false;
    int64_t silent_since = kEndOfTime;
  };
  // Splits, by their index, in the order of some time.
  using Ranking = std::set<std::pair<int64_t, size_t>>;

  Progress ReadSplit(size_t index);
  void OpenReader(size_t index);
  void SendSome(size_t index);
  Batch RestoreUnsent(const proto::SplitState& state) const;
  void EmitRows(size_t index, const Batch& batch);
  void Finish(size_t index);
  void MakeReady(size_t index);
  void CatchUp(size_t index);
  void MergeWatermarks();
  void ReportWatermark();
  void ReportProgress(int64_t wall_millis);

  const TaskEnvironment& environment_;
  NodeRunner& source_;
  const proto::SourceNode& spec_;
  std::unique_ptr<TableSource> table_;
  Calculator columns_;
  std::optional<WatermarkAssigner> assigner_;
  SourcePace pace_;
  bool waits_for_rate_ = false;

  std::vector<Split> splits_;
  size_t unfinished_ = 0;
  Ranking ready_;    // The first is read next.
  Ranking holding_;  // By watermark: those that are neither finished nor idle.
  std::vector<size_t> waiting_;
  std::set<size_t> open_;
  std::map<int64_t, std::map<size_t, std::string>> uncommitted_;  // The open splits' positions, by checkpoint.
  int64_t turn_ = 0;
  int64_t next_marker_at_ = 0;
  int64_t highest_watermark_ = kNoWatermark;
  bool idle_ = false;
  int64_t watermark_limit_ = kNoWatermark;
  int64_t reported_watermark_ = kNoWatermark;

  int64_t weight_ = 0;
  int64_t finished_weight_ = 0;
  int64_t last_rows_at_ = WallMillis();
  int64_t next_report_at_ = 0;
};

}  // namespace millrace
