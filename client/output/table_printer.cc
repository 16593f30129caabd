#include "client/output/printers.h"
#include "client/output/text_grid.h"
#include "common/base/clock.h"
#include "common/values/terminal_text.h"
#include "common/values/value_text.h"

namespace millrace {
namespace {

// The first rows are gathered for this long, to learn the columns' widths from.
constexpr int64_t kGatherMs = 250;

TextGrid GridFor(const ResultShape& shape) {
  TextGrid::Row header(shape.updates ? 1 : 0, "op");
  std::vector<bool> right_aligned(header.size(), false);
  for (const Field& column : shape.columns) {
    header.push_back(column.name);
    right_aligned.push_back(column.type.IsNumeric());
  }
  return TextGrid(std::move(header), std::move(right_aligned));
}

class TablePrinter final : public ResultPrinter {
 public:
  TablePrinter(const ResultShape& shape, TextWriter write)
      : shape_(shape),
        write_(std::move(write)),
        values_(TimeZone::Named(shape.time_zone), ValuePrinter::Bytes::kAsHex),
        grid_(GridFor(shape)) {}

  void Print(const Batch& batch) override {
    if (rows_ == 0) gather_until_ = SteadyMillis() + kGatherMs;
    rows_ += batch.rows;
    for (size_t row = 0; row < batch.rows; ++row) {
      TextGrid::Row cells;
      cells.reserve(batch.columns.size() + 1);
      if (shape_.updates) cells.emplace_back(ShortName(batch.change(row)));
      for (size_t index = 0; index < batch.columns.size(); ++index) {
        const Column& column = *batch.columns[index];
        cells.push_back(column.IsNull(row) ? "<NULL>" : values_.Print(shape_.columns[index].type, column, row));
      }
      grid_.Add(std::move(cells));
    }
    if (grid_.waiting_rows() >= kBatchRows) write_(grid_.TakeRows());
  }

  void Tick() override {
    if (grid_.waiting_rows() > 0 && SteadyMillis() >= gather_until_) write_(grid_.TakeRows());
  }

  void Finish(bool is_whole) override {
    if (!is_whole && rows_ == 0) return;
    write_(grid_.Whole() + std::to_string(rows_) + (shape_.updates ? " change" : " row") + (rows_ == 1 ? "\n" : "s\n"));
  }

 private:
  const ResultShape shape_;
  const TextWriter write_;
  ValuePrinter values_;
  TextGrid grid_;
  size_t rows_ = 0;
  int64_t gather_until_ = 0;
};

class PlainTextPrinter final : public ResultPrinter {
 public:
  explicit PlainTextPrinter(TextWriter write) : write_(std::move(write)) {}

  void Print(const Batch& batch) override {
    for (size_t row = 0; row < batch.rows; ++row) {
      const std::string_view text = batch.columns[0]->text(row);
      write_(ForTerminal(text, true) + (text.ends_with('\n') ? "" : "\n"));
    }
  }

 private:
  const TextWriter write_;
};

}  // namespace

std::unique_ptr<ResultPrinter> MakeTablePrinter(const ResultShape& shape, TextWriter write) {
  if (shape.is_plain_text) return std::make_unique<PlainTextPrinter>(std::move(write));
  return std::make_unique<TablePrinter>(shape, std::move(write));
}

}  // namespace millrace
