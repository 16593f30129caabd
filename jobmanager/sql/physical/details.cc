#include "jobmanager/sql/physical/details.h"

#include "common/base/text.h"
#include "common/functions/analysis.h"

namespace millrace::physical {

Details& Details::Line(std::string_view label, std::string_view text) {
  constexpr size_t kLongestLine = 2000;
  if (!text.empty()) text_ += fmt::format("{}{}: {}", text_.empty() ? "" : "\n", label, Excerpt(text, kLongestLine));
  return *this;
}

Details& Details::Columns(std::string_view label, const std::vector<int>& columns) {
  std::vector<std::string> parts;
  for (const int column : columns) parts.push_back(names_[column]);
  return Line(label, Join(parts, ", "));
}

Details& Details::Order(const std::vector<SortColumn>& order) {
  std::vector<std::string> parts;
  for (const SortColumn& key : order) {
    const char* nulls = key.nulls_first != key.descending ? "" : key.nulls_first ? " NULLS FIRST" : " NULLS LAST";
    parts.push_back(names_[key.column] + (key.descending ? " DESC" : "") + nulls);
  }
  return Line("order by", Join(parts, ", "));
}

Details& Details::Condition(std::string_view label, const ExprPtr& condition) {
  return condition ? Line(label, ToSql(*condition, names_)) : *this;
}

Details& Details::Computed(std::string_view label, const logical::Exprs& columns, const Schema& output) {
  std::vector<std::string> parts;
  for (size_t i = 0; i < columns.size(); ++i) {
    const std::string& name = output[i].name;
    std::string text = ToSql(*columns[i], names_);
    const bool says_name = text == name || text.ends_with("." + name);
    parts.push_back(says_name ? std::move(text) : fmt::format("{} AS {}", text, name));
  }
  return Line(label, Join(parts, ", "));
}

Details& Details::Calls(const std::vector<logical::AggregateCall>& calls) {
  std::vector<std::string> parts;
  for (const logical::AggregateCall& call : calls) {
    std::vector<std::string> args;
    for (const ExprPtr& arg : call.args) args.push_back(ToSql(*arg, names_));
    if (call.function.constant) args.push_back(ToSql(*call.function.constant));
    if (args.empty() && call.function.id == AggregateId::kCount) args.emplace_back("*");
    parts.push_back(
        fmt::format("{}({}{})", call.function.name(), call.function.distinct ? "DISTINCT " : "", Join(args, ", ")));
    if (call.filter) parts.back() += fmt::format(" FILTER (WHERE {})", ToSql(*call.filter, names_));
  }
  return Line("compute", Join(parts, ", "));
}

Details& Details::Window(const logical::WindowShape& shape, int time) {
  static constexpr const char* kKinds[] = {"TUMBLE", "HOP", "CUMULATE", "SESSION"};
  std::string text = fmt::format("{} of {}", kKinds[static_cast<int>(shape.kind)], DurationText(shape.size_ms));
  if (shape.slide_ms != 0) text += " every " + DurationText(shape.slide_ms);
  if (shape.offset_ms != 0) text += " shifted by " + DurationText(shape.offset_ms);
  return Line("window", fmt::format("{} over {}", text, time < 0 ? "processing time" : names_[time]));
}

Details& Details::Growth(int64_t ttl_ms, bool batch_mode, std::string_view label) {
  if (batch_mode) return *this;
  return Line(label, ttl_ms > 0 ? "expires after " + DurationText(ttl_ms) : "grows without bound");
}

std::string DurationText(int64_t millis) {
  static constexpr std::pair<int64_t, const char*> kUnits[] = {
      {86'400'000, "d"}, {3'600'000, "h"}, {60'000, "min"}, {1000, "s"}};
  for (const auto& [size, unit] : kUnits) {
    if (millis != 0 && millis % size == 0) return fmt::format("{} {}", millis / size, unit);
  }
  return fmt::format("{} ms", millis);
}

}  // namespace millrace::physical
