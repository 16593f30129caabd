#pragma once

#include "common/columns/column_builder.h"
#include "taskmanager/operators/aggregates/accumulator.h"

namespace millrace::aggregates {

// Supplies the loops for an accumulator without items. A kernel is a few constants, and has:
//   Value, State                                         a State of zeros is that of no rows
//   void Add(State&, Value, int64_t weight)              1, -1, or 0 for a row that does not count
//   void Merge(State&, const State& later)
//   void Read(const State&, ColumnBuilder&)
template <typename Kernel>
class FlatAccumulator final : public Accumulator {
  using State = typename Kernel::State;
  using Value = typename Kernel::Value;
  static_assert(sizeof(State) % 8 == 0 && alignof(State) == 8);

 public:
  FlatAccumulator(Kernel kernel, const Type& type) : kernel_(kernel), results_(type) {}

  size_t size() const override { return sizeof(State); }

  void Load(const Arguments& arguments) override {
    counts_ = arguments.counts;
    if constexpr (!std::is_empty_v<Value>) values_ = arguments.columns[0]->values<Value>();
  }

  ColumnPtr Run(Steps steps, KeyedState* /*state*/) override {
    // Locals, because a store to a group would make the compiler read members again.
    const Kernel kernel = kernel_;
    const size_t offset = offset_;
    const uint8_t* counts = counts_;
    const Value* values = values_;
    for (const Step& step : steps) {
      State& state = *reinterpret_cast<State*>(step.group.bytes + offset);
      if (step.weight == Step::kRead) {
        results_.Reserve(steps.size());
        kernel.Read(state, results_);
        continue;
      }
      kernel.Add(state, std::is_empty_v<Value> ? Value{} : values[step.row], step.weight * counts[step.row]);
    }
    return results_.size() == 0 ? nullptr : results_.Finish();
  }

  void Merge(Mergers mergers, KeyedState* /*state*/) override {
    for (const Merger& merger : mergers) {
      // A partial result that came over the network is not aligned.
      kernel_.Merge(*reinterpret_cast<State*>(merger.into.bytes + offset_),
                    millrace::Load<State>(merger.from.bytes + offset_));
    }
  }

 private:
  Kernel kernel_;
  ColumnBuilder results_;
  const uint8_t* counts_ = nullptr;
  const Value* values_ = nullptr;
};

template <typename Kernel>
std::unique_ptr<Accumulator> MakeFlat(Kernel kernel, const Accumulator::Setup& setup) {
  return std::make_unique<FlatAccumulator<Kernel>>(kernel, setup.function.type);
}

}  // namespace millrace::aggregates
