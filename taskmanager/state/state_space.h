#pragma once

#include <map>
#include <string>

#include "taskmanager/state/list_state.h"
#include "taskmanager/state/map_state.h"
#include "taskmanager/state/timers.h"

namespace millrace {

class StateSpace;

// Keyed states of one kind, each under a time, that are made on demand and dropped whole at almost no cost.
class SliceSet {
 public:
  using Factory = std::unique_ptr<KeyedState> (*)(const StateOptions&);

  SliceSet(StateSpace& space, std::string name, const StateOptions& options, Factory make);
  SliceSet(const SliceSet&) = delete;
  SliceSet& operator=(const SliceSet&) = delete;
  ~SliceSet();

  // Pointers into it hold until the call returns. Dropping one that is not there does nothing.
  void Drop(int64_t time);
  bool empty() const { return slices_.empty(); }
  // The time of the first slice at or after `time`, or kEndOfTime. A slice without keys may be gone after a restore.
  int64_t FirstFrom(int64_t time = kNoWatermark) const;

  KeyedState* FindSlice(int64_t time) const;
  KeyedState& SliceAt(int64_t time);

 private:
  friend class StateSpace;
  friend class OperatorState;

  StateSpace& space_;
  std::string name_;
  StateOptions options_;
  Factory make_;
  std::map<int64_t, std::unique_ptr<StateKeeper>> slices_;
  std::vector<int64_t> dropped_;  // Of those that a snapshot holds.
  size_t expected_keys_ = 0;      // A new slice is likely to grow as large as the one last dropped.
};

// A typed handle on a SliceSet, to be held by value.
template <typename State>
class Slices {
 public:
  explicit Slices(SliceSet& set) : set_(&set) {}
  // For an operator that chooses the primitive at run time.
  Slices<KeyedState> AsKeyedState() const { return Slices<KeyedState>(*set_); }

  // Makes the slice if it is not there. The reference holds until the slice is dropped.
  State& At(int64_t time) const { return static_cast<State&>(set_->SliceAt(time)); }
  State* Find(int64_t time) const { return static_cast<State*>(set_->FindSlice(time)); }
  void Drop(int64_t time) const { set_->Drop(time); }
  bool empty() const { return set_->empty(); }
  int64_t FirstFrom(int64_t time = kNoWatermark) const { return set_->FirstFrom(time); }

 private:
  SliceSet* set_;
};

// All the state of one operator's subtask. The operator declares it in its constructor, under names that are a stored
// format; snapshots, restore, rescaling, expiry and spilling then need nothing from it.
//
//   ValueState& counts_ = context.state().Declare<ValueState>("counts", {.value_size = 8});
//
//   counts_.FindOrInsert(keys_, entries_);
//   for (Entry* entry : entries_) Store(counts_.Edit(entry), Load<int64_t>(entry->data()) + 1);
class StateSpace {
 public:
  struct Context;

  explicit StateSpace(Context& context);
  StateSpace(const StateSpace&) = delete;
  StateSpace& operator=(const StateSpace&) = delete;
  ~StateSpace();

  // State is ValueState, RowState, ListState or MapState.
  template <typename State>
  State& Declare(std::string name, const StateOptions& options = {}) {
    return DeclareSlices<State>(std::move(name), options).At(0);
  }
  template <typename State>
  Slices<State> DeclareSlices(std::string name, const StateOptions& options = {}) {
    return Slices<State>(AddSet(std::move(name), options, [](const StateOptions& given) -> std::unique_ptr<KeyedState> {
      return std::make_unique<State>(given);
    }));
  }
  Timers& DeclareTimers(std::string name);

  // For a long call, such as one that fires every window: the operator holds no pointer into any of its states, apart
  // from those of a Scan in progress, so memory may be reused and keys may spill, as they do between calls.
  void ReleasePointers();

 private:
  friend class SliceSet;
  friend class OperatorState;

  SliceSet& AddSet(std::string name, const StateOptions& options, SliceSet::Factory make);
  void FinishRestore();
  void EndCall();
  void Evict();
  std::vector<StateKeeper*> Keepers() const;

  Context& context_;
  std::vector<std::unique_ptr<SliceSet>> sets_;
  std::vector<std::unique_ptr<Timers>> timers_;
  std::vector<std::unique_ptr<StateKeeper>> dropped_;  // During this call.
};

// The key of state that has none. It belongs to subtask 0, where an input without keys is sent.
inline constexpr Key kOnlyKey{"", 0};

}  // namespace millrace
