#pragma once

#include "jobmanager/sql/logical/algebra.h"

namespace millrace::physical {

// Words a node's details, a line for each call that has something to say. Positions are in `input`.
class Details {
 public:
  explicit Details(const Schema& input) : names_(NamesOf(input)) {}

  Details& Line(std::string_view label, std::string_view text);
  Details& Columns(std::string_view label, const std::vector<int>& columns);
  Details& Order(const std::vector<SortColumn>& order);
  Details& Condition(std::string_view label, const ExprPtr& condition);
  Details& Computed(std::string_view label, const logical::Exprs& columns, const Schema& output);
  Details& Calls(const std::vector<logical::AggregateCall>& calls);
  Details& Window(const logical::WindowShape& shape, int time);
  // For state that no watermark clears.
  Details& Growth(int64_t ttl_ms, bool batch_mode, std::string_view label = "state");

  const std::string& text() const { return text_; }

 private:
  std::vector<std::string> names_;
  std::string text_;
};

// Such as "90 s".
std::string DurationText(int64_t millis);

}  // namespace millrace::physical
