#pragma once

#include "common/aggregates/aggregate_function.h"
#include "taskmanager/state/keyed_state.h"

namespace millrace::aggregates {

// Where one group's accumulators are: a fixed number of bytes, zeros at first, and the items of a MapState's entry.
struct Group {
  char* bytes;
  Entry* entry;
};

// One thing to do to a group. A list of them is how every operator drives the accumulators.
struct Step {
  static constexpr int32_t kAdd = 1;
  static constexpr int32_t kRemove = -1;
  static constexpr int32_t kRead = 0;

  Group group;
  RowIndex row;
  int32_t weight;
};
using Steps = std::span<const Step>;

// `from` holds the later rows, and stays as it is.
struct Merger {
  Group into;
  Group from;
};
using Mergers = std::span<const Merger>;

// Which rows may leave a group.
enum class Removal : uint8_t { kNone, kOldest, kAny };

struct Arguments {
  std::vector<ColumnPtr> columns;
  size_t rows = 0;
  // 1 for each row that counts, and 0 for one that is filtered out or has a NULL to be ignored.
  const uint8_t* counts = nullptr;
};

// Computes one call for many groups. The layout of its bytes and items is a stored format.
class Accumulator {
 public:
  struct Setup {
    AggregateFunction function;
    std::vector<Type> types;  // Of the arguments.
    Removal removal;
    int item_range;  // This and the next are its own.
  };

  virtual ~Accumulator() = default;

  // A multiple of 8.
  virtual size_t size() const = 0;
  virtual bool has_items() const { return false; }
  // A group that has had no more rows than this needs no entry.
  virtual int64_t rows_without_items() const { return has_items() ? 0 : INT64_MAX; }
  void set_offset(size_t offset) { offset_ = offset; }

  // The rows that the next steps name. `arguments` must outlive those steps.
  virtual void Load(const Arguments& arguments) = 0;
  // Gives a row for each kRead. `state` holds the groups' entries.
  virtual ColumnPtr Run(Steps steps, KeyedState* state) = 0;
  virtual void Merge(Mergers mergers, KeyedState* state) = 0;

 protected:
  size_t offset_ = 0;
};

// Counts, sums, and what derives from them.
std::unique_ptr<Accumulator> MakeArithmeticAccumulator(const Accumulator::Setup& setup);
// The lowest, highest, first or last of rows that never leave; or the lowest or highest number of a sliding frame.
std::unique_ptr<Accumulator> MakePickingAccumulator(const Accumulator::Setup& setup);
// These two keep every value: in the values' order, or in that of their arrival.
std::unique_ptr<Accumulator> MakeSortedAccumulator(const Accumulator::Setup& setup);
std::unique_ptr<Accumulator> MakeSequenceAccumulator(const Accumulator::Setup& setup);

}  // namespace millrace::aggregates
