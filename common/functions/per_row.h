#pragma once

#include <optional>
#include <string>
#include <utility>

#include "common/columns/column_builder.h"
#include "common/functions/kernel.h"

// Turns a lambda over one row into a kernel. Its parameters, in the arguments' order, may be:
//   bool, int64_t, double, Int128, std::string_view, const StringRef&, List     If one is NULL, so is the result.
//   Cell                 Any value, NULL too.
//   Rest                 All further arguments, as cells.
// It gives its result in one of these ways:
//   It returns the value, or an optional. A std::string_view must be static or part of an argument.
//   It takes a last std::string&, which is empty, writes the text there, and returns nothing, or false for NULL.
//   It takes a last ColumnBuilder&, and either appends one row, or returns a StringRef that it wrote with WriteText.
namespace millrace {

struct Cell {
  const Column& column;
  size_t row;

  bool is_null() const { return column.IsNull(row); }
  std::string_view text() const { return column.text(row); }
  template <typename T>
  const T& as() const {
    return column.values<T>()[row];
  }
  Cell field(size_t index) const { return {column.child(index), row}; }
};

inline int Compare(Cell a, Cell b) { return CompareValues(a.column, a.row, b.column, b.row); }
inline void AppendCell(Cell cell, ColumnBuilder& out) { out.AppendFrom(cell.column, cell.row); }

// An array's elements, or a map's entries.
struct List {
  const Column& elements;
  ListRef range;

  static List Of(Cell cell) { return {cell.column.child(0), cell.as<ListRef>()}; }
  size_t size() const { return range.size; }
  Cell operator[](size_t index) const { return {elements, range.offset + index}; }
};

struct Rest {
  std::span<const ColumnPtr> columns;
  size_t row;

  size_t size() const { return columns.size(); }
  Cell operator[](size_t index) const { return {*columns[index], row & RowMask(*columns[index])}; }
};

// No function makes a longer string, so that one row cannot exhaust memory.
inline constexpr size_t kMaxTextBytes = size_t{256} << 20;
void CheckTextSize(UInt128 size);

// `write` takes room for `most` bytes, and returns the end of what it wrote.
template <typename Write>
StringRef WriteText(ColumnBuilder& out, size_t most, Write write) {
  if (most > kMaxTextBytes) CheckTextSize(most);
  char* begin = out.AllocateText(most);
  const size_t size = write(begin) - begin;
  out.ReturnText(size <= StringRef::kInlineSize ? most : most - size);
  return {begin, size};
}

// What a pass over a batch needs, whatever the function.
class RowRun {
 public:
  RowRun(const Arguments& args, bool appends, bool skips);
  ~RowRun();

  // An argument whose NULLs are the result's.
  const Column& Strict(size_t index);
  void RetainArguments();

  const Arguments& args() const { return args_; }
  ColumnBuilder& out() { return out_; }
  std::string& text() { return text_; }
  uint8_t* nulls() { return nulls_; }

 private:
  const Arguments& args_;
  ColumnBuilder out_;
  std::string text_;
  std::vector<uint8_t> own_nulls_;
  uint8_t* nulls_;
};

namespace row_loop {

template <typename T>
struct Stored {
  using type = T;
};
template <>
struct Stored<bool> {
  using type = uint8_t;
};
template <>
struct Stored<std::string_view> {
  using type = StringRef;
};
template <>
struct Stored<const StringRef&> {
  using type = StringRef;
};
template <typename T>
struct Stored<std::optional<T>> : Stored<T> {};

template <typename T>
struct Parameter {
  Parameter(RowRun& run, size_t index) : Parameter(run.Strict(index)) {}
  explicit Parameter(const Column& column) : values(column.values<typename Stored<T>::type>()), mask(RowMask(column)) {}
  T operator[](size_t row) const {
    if constexpr (std::is_same_v<T, std::string_view>) {
      return values[row & mask].view();
    } else {
      return values[row & mask];
    }
  }
  const typename Stored<T>::type* values;
  size_t mask;
};
template <>
struct Parameter<Cell> {
  Parameter(RowRun& run, size_t index) : column(*run.args().columns[index]), mask(RowMask(column)) {}
  Cell operator[](size_t row) const { return {column, row & mask}; }
  const Column& column;
  size_t mask;
};
template <>
struct Parameter<List> {
  Parameter(RowRun& run, size_t index) : column(run.Strict(index)), mask(RowMask(column)) {}
  List operator[](size_t row) const { return List::Of({column, row & mask}); }
  const Column& column;
  size_t mask;
};
template <>
struct Parameter<Rest> {
  Parameter(RowRun& run, size_t index) : columns(run.args().columns.subspan(index)) {}
  Rest operator[](size_t row) const { return {columns, row}; }
  std::span<const ColumnPtr> columns;
};
template <>
struct Parameter<std::string&> {
  Parameter(RowRun& run, size_t /*index*/) : text(run.text()) {}
  std::string& operator[](size_t /*row*/) const {
    text.clear();
    return text;
  }
  std::string& text;
};
template <>
struct Parameter<ColumnBuilder&> {
  Parameter(RowRun& run, size_t /*index*/) : out(run.out()) {}
  ColumnBuilder& operator[](size_t /*row*/) const { return out; }
  ColumnBuilder& out;
};

template <typename T>
void Assign(T& slot, const T& value) {
  slot = value;
}
// In halves, as it was made: one wide load of two fresh stores would stall.
inline void Assign(StringRef& slot, const StringRef& value) {
  Store(&slot, value.head());
  Store(reinterpret_cast<char*>(&slot) + sizeof(uint64_t), value.tail());
}

template <bool kSkips, typename F, typename R, typename... P>
class RowKernel final : public Kernel {
 public:
  explicit RowKernel(F&& function) : function_(std::move(function)) {}

  ColumnPtr Run(const Arguments& args) override {
    RowRun run(args, kAppends, kSkips);
    Start(run, std::index_sequence_for<P...>());
    return run.out().Finish();
  }

 private:
  static constexpr bool kWritesText = (std::is_same_v<P, std::string&> || ...);
  static constexpr bool kAppends = std::is_void_v<R> && !kWritesText;

  template <size_t... kIndex>
  void Start(RowRun& run, std::index_sequence<kIndex...> /*positions*/) {
    Loop(run, Parameter<P>(run, kIndex)...);
  }

  void Loop(RowRun& run, const Parameter<P>... in) {
    const size_t rows = run.args().rows;
    uint8_t* nulls = run.nulls();
    ColumnBuilder& out = run.out();
    if constexpr (kAppends) {
      for (size_t row = 0; row < rows; ++row) nulls[row] != 0 ? out.AppendNull() : function_(in[row]...);
    } else {
      using Value = typename Stored<std::conditional_t<kWritesText, StringRef, R>>::type;
      if constexpr (std::is_same_v<Value, StringRef> && !kWritesText) run.RetainArguments();
      Value* __restrict values = out.values<Value>();
      for (size_t row = 0; row < rows; ++row) {
        if (kSkips && nulls[row] != 0) {
          values[row] = Value();
        } else if constexpr (kWritesText) {
          if constexpr (std::is_void_v<R>) {
            function_(in[row]...);
          } else {
            nulls[row] = !function_(in[row]...);
          }
          Assign(values[row], out.CopyText(run.text()));
        } else if constexpr (requires(R result) { result.has_value(); }) {
          if (const R result = function_(in[row]...)) {
            Assign(values[row], Value(*result));
          } else {
            values[row] = Value();
            nulls[row] = 1;
          }
        } else {
          Assign(values[row], Value(function_(in[row]...)));
        }
      }
    }
  }

  F function_;
};

template <bool kSkips, typename F, typename R, typename... P>
RowKernel<kSkips, F, R, P...> KernelOf(R (F::*)(P...) const);
template <bool kSkips, typename F, typename R, typename... P>
RowKernel<kSkips, F, R, P...> KernelOf(R (F::*)(P...));

}  // namespace row_loop

template <typename F>
KernelPtr PerRow(F function) {
  using Made = decltype(row_loop::KernelOf<true>(&F::operator()));
  return KernelPtr(new Made(std::move(function)));
}

// For a function that is safe on any value, and cheaper than a branch: it also runs on NULL and skipped rows.
template <typename F>
KernelPtr EveryRow(F function) {
  using Made = decltype(row_loop::KernelOf<false>(&F::operator()));
  return KernelPtr(new Made(std::move(function)));
}

}  // namespace millrace
