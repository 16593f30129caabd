#pragma once

#include "client/output/result_printer.h"

// The parts of MakeResultPrinter. Where the shape `updates`, each row is shown with its kind of change.
namespace millrace {

std::unique_ptr<ResultPrinter> MakeTablePrinter(const ResultShape& shape, TextWriter write);
// Applies the changes, and gives `next` the rows that remain at the end, in the order in which they came.
std::unique_ptr<ResultPrinter> MakeFinalTablePrinter(const Schema& columns, std::unique_ptr<ResultPrinter> next);
// Applies the changes too, and meanwhile shows the first rows in the live area.
std::unique_ptr<ResultPrinter> MakeLiveTablePrinter(const ResultShape& shape, TextWriter write);

}  // namespace millrace
