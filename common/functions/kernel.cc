#include "common/functions/kernel.h"

#include "common/base/error.h"
#include "common/functions/per_row.h"

namespace millrace {
namespace {

template <typename T>
struct Source {
  const T* values = nullptr;
  size_t mask = 0;
};

template <typename T>
void Pick(const std::vector<Source<T>>& sources, std::span<const uint32_t> choices, T* __restrict out) {
  const Source<T>* from = sources.data();
  for (size_t row = 0; row < choices.size(); ++row) out[row] = from[choices[row]].values[row & from[choices[row]].mask];
}

template <typename T>
void PickValues(std::span<const ColumnPtr> options, std::span<const uint32_t> choices, ColumnBuilder& out) {
  std::vector<Source<T>> sources(options.size());
  for (size_t i = 0; i < options.size(); ++i) {
    if (options[i]) sources[i] = {options[i]->values<T>(), RowMask(*options[i])};
  }
  Pick(sources, choices, out.values<T>());
}

void PickNulls(std::span<const ColumnPtr> options, std::span<const uint32_t> choices, ColumnBuilder& out) {
  static constexpr uint8_t kNotNull = 0;
  std::vector<Source<uint8_t>> sources(options.size(), {&kNotNull, 0});
  bool any = false;
  for (size_t i = 0; i < options.size(); ++i) {
    if (!options[i] || options[i]->nulls() == nullptr) continue;
    sources[i] = {options[i]->nulls(), RowMask(*options[i])};
    any = true;
  }
  if (any) Pick(sources, choices, out.nulls());
}

}  // namespace

KernelPtr Identity() {
  return PerBatch([](const Arguments& args) { return args.columns[0]; });
}

KernelPtr Chain(KernelPtr first, const Type& between, KernelPtr second) {
  return PerBatch([first = std::move(first), between, second = std::move(second)](const Arguments& args) {
    const ColumnPtr column = first->Run({between, args.columns, args.rows, args.skipped});
    return second->Run({args.result, {&column, 1}, args.rows, args.skipped});
  });
}

ColumnPtr Expand(const ColumnPtr& column, size_t rows) {
  return column->size() == rows ? column : Repeat(*column, 0, rows);
}

void MarkNulls(const Column& column, size_t rows, uint8_t* __restrict flags) {
  const uint8_t* nulls = column.nulls();
  if (nulls == nullptr) return;
  if (column.size() == rows) {
    for (size_t row = 0; row < rows; ++row) flags[row] |= nulls[row];
  } else if (column.IsNull(0)) {
    std::memset(flags, 1, rows);
  }
}

std::vector<uint8_t> SkippedRows(const Arguments& args) {
  if (args.skipped == nullptr) return std::vector<uint8_t>(args.rows);
  return {args.skipped, args.skipped + args.rows};
}

ColumnPtr Choose(const Type& type, std::span<const ColumnPtr> options, std::span<const uint32_t> choices) {
  ColumnBuilder out(type, choices.size());
  if (type.IsNested()) {
    for (size_t row = 0; row < choices.size(); ++row) {
      const Column& option = *options[choices[row]];
      out.AppendFrom(option, row & RowMask(option));
    }
    return out.Finish();
  }
  out.Resize(choices.size());
  const size_t width = WidthOf(type.layout());
  if (width == 1) PickValues<uint8_t>(options, choices, out);
  if (width == 8) PickValues<ListRef>(options, choices, out);
  if (width == 16) PickValues<StringRef>(options, choices, out);
  PickNulls(options, choices, out);
  for (const ColumnPtr& option : options) {
    if (option) out.RetainTextOf(*option);
  }
  return out.Finish();
}

void CheckTextSize(UInt128 size) {
  if (size > kMaxTextBytes) Fail(Fault::kData, "A function's result would be longer than {} MiB.", kMaxTextBytes >> 20);
}

RowRun::RowRun(const Arguments& args, bool appends, bool skips) : args_(args), out_(args.result, args.rows) {
  if (appends) {
    own_nulls_ = SkippedRows(args);
    nulls_ = own_nulls_.data();
    return;
  }
  out_.Resize(args.rows);
  nulls_ = out_.nulls();
  if (skips && args.skipped != nullptr) std::memcpy(nulls_, args.skipped, args.rows);
}

RowRun::~RowRun() = default;

const Column& RowRun::Strict(size_t index) {
  MarkNulls(*args_.columns[index], args_.rows, nulls_);
  return *args_.columns[index];
}

void RowRun::RetainArguments() {
  for (const ColumnPtr& column : args_.columns) out_.RetainTextOf(*column);
}

}  // namespace millrace
