#pragma once

#include <functional>

#include "common/columns/batch.h"

namespace millrace {

struct ResultShape {
  Schema columns;
  std::string time_zone = "UTC";
  bool updates = false;
  bool is_bounded = true;
  bool is_plain_text = false;  // One string, such as a plan.
};

// Takes one statement's rows.
class ResultPrinter {
 public:
  virtual ~ResultPrinter() = default;
  virtual void Print(const Batch& batch) = 0;
  // Comes often while the query runs, so that rows are not held back for long.
  virtual void Tick() {}
  // `is_whole` unless the query has failed or was cancelled.
  virtual void Finish(bool /*is_whole*/) {}
};

enum class OutputForm { kTable, kCsv, kJson, kChangelog };
using TextWriter = std::function<void(std::string_view)>;

// Apart from kChangelog, an updating query that ends shows its final table, and one that does not shows each change.
std::unique_ptr<ResultPrinter> MakeResultPrinter(OutputForm form, const ResultShape& shape, TextWriter write);

}  // namespace millrace
