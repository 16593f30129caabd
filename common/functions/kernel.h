#pragma once

#include <memory>
#include <span>

#include "common/columns/column.h"

// A kernel computes one call over a batch. Here a column has a value for each row or, if its size is 1, one for all.
namespace millrace {

class LazyArguments {
 public:
  // The result means nothing, and nothing is raised, for the rows where `skipped` has a 1. Some row must have a 0.
  virtual ColumnPtr Evaluate(size_t index, const uint8_t* skipped) = 0;

 protected:
  ~LazyArguments() = default;
};

struct Arguments {
  const Type& result;
  // A lazy function gets only its first argument here, and asks `lazy` for the others.
  std::span<const ColumnPtr> columns;
  size_t rows;
  // A 1 for each row whose result is not wanted, and must raise nothing. May be nullptr.
  const uint8_t* skipped = nullptr;
  LazyArguments* lazy = nullptr;
};

// For one thread.
class Kernel {
 public:
  virtual ~Kernel() = default;
  virtual ColumnPtr Run(const Arguments& args) = 0;
};
using KernelPtr = std::unique_ptr<Kernel>;

// From a function of `const Arguments&`. Most functions are simpler to write with PerRow.
template <typename F>
KernelPtr PerBatch(F function) {
  struct Adapter final : Kernel {
    explicit Adapter(F&& from) : function(std::move(from)) {}
    ColumnPtr Run(const Arguments& args) override { return function(args); }
    F function;
  };
  return KernelPtr(new Adapter(std::move(function)));
}

// Gives its first argument.
KernelPtr Identity();
// Feeds the result of `first`, of type `between`, to `second`.
KernelPtr Chain(KernelPtr first, const Type& between, KernelPtr second);

// `row & RowMask(column)` is where the row's value is.
inline size_t RowMask(const Column& column) { return column.size() == 1 ? 0 : ~size_t{0}; }
// With a value for each row.
ColumnPtr Expand(const ColumnPtr& column, size_t rows);
// Sets flags[row] where the column is NULL.
void MarkNulls(const Column& column, size_t rows, uint8_t* flags);
// A copy of `args.skipped`, or zeros.
std::vector<uint8_t> SkippedRows(const Arguments& args);
// Each row's value from the option that `choices` names. Options that no row names may be nullptr.
ColumnPtr Choose(const Type& type, std::span<const ColumnPtr> options, std::span<const uint32_t> choices);

}  // namespace millrace
