#pragma once

#include "common/base/clock.h"
#include "taskmanager/state/map_state.h"

namespace millrace {

struct Timer {
  int64_t time;
  Key key;  // Its bytes hold until the operator's call returns.
};

// A set of (time, key), in event time or processing time as the operator chooses.
class Timers {
 public:
  explicit Timers(MapState& buckets) : buckets_(buckets) {}

  // Setting one twice, or cancelling one that is not set, does nothing.
  void Set(int64_t time, Key key);
  void Cancel(int64_t time, Key key);

  // No timer is earlier, though it may be the time of a cancelled one. kEndOfTime if there is none.
  int64_t earliest() const { return heads_.empty() ? kEndOfTime : heads_.front().time; }
  // Replaces `due` with the earliest timers at or before `time`, in order and at most `limit`, and removes them.
  //   while (timers.PopDue(watermark, due)) ...
  bool PopDue(int64_t time, std::vector<Timer>& due, size_t limit = 4096);

 private:
  friend class StateSpace;

  // A bucket has the timers of one key group over a few seconds, so that those of the far future can spill.
  struct Head {
    int64_t time;
    int key_group;
  };
  void PushHead(Head head);
  void PopHead();
  void DropOutdatedHeads();
  void FindHeads();

  MapState& buckets_;
  std::vector<Head> heads_;  // A heap, with the time of each bucket's first timer, and some outdated ones.
  size_t heads_after_cleaning_ = 0;
};

}  // namespace millrace
