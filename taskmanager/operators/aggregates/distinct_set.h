#pragma once

#include "taskmanager/operators/aggregates/accumulator.h"

namespace millrace::aggregates {

// The values that each group has seen. It stands before arithmetic accumulators, which are its members, and shows each
// only the first row to bring a value and the last to take it away. Members differ in their functions and filters.
class DistinctSet {
 public:
  struct Member {
    Accumulator* accumulator;
    const Arguments* arguments;
    ColumnPtr* results;
  };
  static constexpr size_t kSize = 8;

  static std::unique_ptr<DistinctSet> Make(const Accumulator::Setup& setup);
  virtual ~DistinctSet() = default;

  virtual bool has_room() const = 0;
  void AddMember(Member member) { members_.push_back(member); }
  void set_offset(size_t offset) { offset_ = offset; }

  // These are the members' own methods, and call them.
  virtual void Load() = 0;
  virtual void Run(Steps steps, KeyedState* state) = 0;
  virtual void Merge(Mergers mergers, KeyedState* state) = 0;

 protected:
  std::vector<Member> members_;
  size_t offset_ = 0;
};

}  // namespace millrace::aggregates
