#pragma once

#include "taskmanager/task/node_runner.h"

namespace millrace {

// One split's event time.
struct SplitClock {
  int64_t watermark = kNoWatermark;
  // The highest that its rows allow. `watermark` follows once this is more than the interval ahead.
  int64_t highest = kNoWatermark;
};

// Emits a source's batches with the watermarks that the WATERMARK clause puts between their rows.
class WatermarkAssigner {
 public:
  WatermarkAssigner(const proto::Watermarking& spec, std::string table, NodeRunner& source);

  // `others` is the lowest watermark of the subtask's other splits. The batch is cut only where a row could tell.
  void Emit(const Batch& batch, SplitClock& clock, int64_t others);
  std::optional<int64_t> last_event_time() const { return last_event_time_; }
  // Whether the watermark after the last batch can wait for the next batch.
  bool defers() const { return deferred_ != 0; }

 private:
  const int64_t interval_;
  const bool exact_;
  const std::string table_;
  NodeRunner& source_;
  Evaluator times_;
  std::optional<int64_t> last_event_time_;
  int deferred_ = 0;
};

}  // namespace millrace
