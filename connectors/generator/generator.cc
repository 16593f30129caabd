#include "connectors/generator/generator.h"

#include <cmath>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/rows/keys.h"

namespace millrace::generator {

void GeneratedSource::MakeColumns(const std::function<Maker(sdk::Field)>& maker_of) {
  for (size_t i = 0; i < table_.columns().size(); ++i) {
    const sdk::Field field = table_.columns()[i];
    MadeColumn made{table_.Bind<sdk::Any>(field.name()), maker_of(field),
                    HashBytes(table_.subtask().job_id + table_.name() + '.' + field.name())};
    if (made.column.used()) columns_.push_back(std::move(made));
  }
}

std::optional<int64_t> GeneratedSource::NumberOfRows() const {
  return table_.options().Has("number-of-rows") ? std::optional(table_.options().Integer("number-of-rows"))
                                                : std::nullopt;
}

void GeneratedSource::SetPace(double rows_per_second, std::optional<int64_t> rows) {
  constexpr double kFasterThanAnyCore = 1e8;
  rows_per_second_ = rows_per_second;
  total_rows_ = rows.value_or(INT64_MAX);
  sdk::Traits& traits = table_.traits();
  traits.example_columns = "id BIGINT, name STRING, amount DECIMAL(10, 2), event_time TIMESTAMP_LTZ(3)";
  traits.bounded = rows.has_value();
  traits.never_blocks = rows_per_second >= kFasterThanAnyCore;
  traits.paced = !traits.never_blocks;
  traits.summary += fmt::format("{:g} rows a second{}", rows_per_second, rows ? fmt::format(", {} in all", *rows) : "");
}

void GeneratedSource::Open(const sdk::Split& split, const sdk::Position& position) {
  first_row_ = split.number();
  stride_ = split.count();
  paced_from_ = std::chrono::steady_clock::now();
  paced_from_row_ = position.offset * stride_;
}

int64_t GeneratedSource::AwaitRow(int64_t row) {
  using Seconds = std::chrono::duration<double>;
  constexpr double kLongestBurst = 1;
  constexpr double kMostRows = 4096;
  const auto now = std::chrono::steady_clock::now();
  const double late =
      Seconds(now - paced_from_).count() - static_cast<double>(row - paced_from_row_) / rows_per_second_;
  if (table_.traits().never_blocks) return kMostRows;
  if (late < 0) {
    table_.Sleep(std::chrono::ceil<std::chrono::milliseconds>(Seconds(std::min(-late, 3600.0))));
    return 0;
  }
  // Time that was lost to backpressure is not all made up for.
  if (late > kLongestBurst)
    paced_from_ += std::chrono::duration_cast<std::chrono::nanoseconds>(Seconds(late - kLongestBurst));
  return static_cast<int64_t>(
      std::min(kMostRows, 1 + std::min(late, kLongestBurst) * rows_per_second_ / static_cast<double>(stride_)));
}

sdk::Progress GeneratedSource::Read(const sdk::Split& /*split*/, sdk::Position& position, sdk::Output& out) {
  const int64_t first = first_row_ + position.offset * stride_;
  if (first >= total_rows_) return sdk::Progress::kEnd;
  int64_t due = 0;
  while (due == 0 && !table_.cancelled()) due = AwaitRow(first);
  const int64_t left = (total_rows_ - first - 1) / stride_ + 1;
  rows_.clear();
  while (std::ssize(rows_) < std::min(due, left)) rows_.push_back(out.AddRow());
  const int64_t now = WallMillis();
  for (const auto& [column, make, seed] : columns_) {
    for (int64_t i = 0; i < std::ssize(rows_); ++i) {
      Draw draw(seed, first + i * stride_, now);
      make(rows_[i][column], draw);
    }
  }
  position.offset += std::ssize(rows_);
  return due >= left ? sdk::Progress::kEnd : sdk::Progress::kMore;
}

}  // namespace millrace::generator
