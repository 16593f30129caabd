#pragma once

#include "common/values/value_text.h"

namespace millrace {

// Prints values as JSON, for the results of queries. For one thread.
class JsonValuePrinter {
 public:
  explicit JsonValuePrinter(TimeZone zone) : texts_(std::move(zone), ValuePrinter::Bytes::kAsHex) {}

  // Numbers, booleans and nested values are JSON's own; all else is a string.
  void Append(const Type& type, const Column& column, size_t row, std::string& out);
  // Whatever is not NULL is a string, so that no reader rounds a number.
  void AppendAsString(const Type& type, const Column& column, size_t row, std::string& out);
  void AppendObject(const Schema& fields, const std::vector<ColumnPtr>& columns, size_t row, std::string& out);

 private:
  void AppendList(const Type& type, const Column& elements, ListRef list, std::string& out);

  ValuePrinter texts_;
  std::string text_;
};

}  // namespace millrace
