// Each operator against the plainest reading of SQL, on random input, with random batches, restores and rescaling.
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include "common/aggregates/aggregate_proto.h"
#include "common/expressions/expr_proto.h"
#include "common/values/numbers.h"
#include "tests/support/subtasks.h"

namespace millrace::subtasks_test {
namespace {

using enum AggregateId;
using Rows = std::vector<Row>;

enum Columns { kKey, kTime, kNumber, kText, kReal, kSerial };
const Schema kInput = {{"key", Type::BigInt()},  {"time", Type::Timestamp(3)}, {"number", Type::BigInt()},
                       {"text", Type::String()}, {"real", Type::Double()},     {"serial", Type::BigInt()}};

struct Case {
  AggregateId id;
  int column = -1;
  bool distinct = false;
};
const std::vector<Case> kFlat = {{kCount}, {kCount, kText}, {kSum, kNumber}, {kAvg, kNumber}, {kSum, kReal}};
const std::vector<Case> kAll = {{kCount},
                                {kMin, kNumber},
                                {kMax, kText},
                                {kCount, kNumber, true},
                                {kSum, kNumber, true},
                                {kCount, kText, true},
                                {kPercentile, kReal},
                                {kVarPop, kNumber}};
const std::vector<Case> kOrdered = {{kFirstValue, kNumber}, {kLastValue, kText}, {kMax, kReal}, {kMin, kSerial}};

proto::AggregateCall CallOf(const Case& call) {
  AggregateFunction function{call.id, call.id == kCount || call.column < 0 ? Type::BigInt() : kInput[call.column].type,
                             call.distinct};
  if (call.id == kPercentile) function.constant = DoubleLiteral(Type::Double(), 0.5);
  if (call.id == kLag) function.constant = Int64Literal(Type::BigInt(), 2);
  proto::AggregateCall result;
  *result.mutable_function() = ToProto(function);
  if (call.column >= 0) result.add_args(call.column);
  return result;
}

Value Compute(const Case& call, const Rows& rows) {
  std::vector<int64_t> values;
  for (const Row& row : rows) {
    if (call.column < 0 || row[call.column]) values.push_back(call.column < 0 ? 0 : *row[call.column]);
  }
  if (!values.empty() && call.id >= kFirstValue && call.id <= kLastValue) {
    return call.id == kFirstValue ? values.front() : values.back();
  }
  std::sort(values.begin(), values.end());
  if (call.distinct) values.erase(std::unique(values.begin(), values.end()), values.end());
  const int64_t count = std::ssize(values);
  if (call.id == kCount) return count;
  if (count == 0) return std::nullopt;
  const int64_t sum = std::accumulate(values.begin(), values.end(), int64_t{0});
  if (call.id == kVarPop) {
    return (std::inner_product(values.begin(), values.end(), values.begin(), int64_t{0}) - sum * sum / count) / count;
  }
  if (call.id == kPercentile) return (values[(count - 1) / 2] + values[count / 2]) / 2;
  return call.id == kSum ? sum : call.id == kAvg ? sum / count : call.id == kMin ? values.front() : values.back();
}

Row With(Row row, const std::vector<Case>& calls, const Rows& rows) {
  for (const Case& call : calls) row.push_back(Compute(call, rows));
  return row;
}

// Rows that are up to kDisorder out of order, and the changes that leave just them.
class Scenario {
 public:
  static constexpr int64_t kDisorder = 40;

  Scenario(int seed, bool updates, int count = 300, int64_t spread = 12) : random_(seed), updates_(updates) {
    const auto maybe = [&](int64_t value) { return Below(8) == 0 ? Value() : value; };
    for (int64_t serial = 0, time = -100; serial < count; ++serial, time += Below(20) == 0 ? 60 : Below(4)) {
      const Row row = {maybe(Below(3)),
                       time - Below(kDisorder),
                       maybe(Below(spread) - spread / 3),
                       maybe(100000000 + Below(spread)),
                       maybe(50 * Below(spread)),
                       serial};
      changes_.push_back({row});
      rows_.push_back(row);
      if (!updates || Below(3) != 0) continue;
      const auto victim = rows_.end() - 1 - Below(std::min<int64_t>(std::ssize(rows_), 50));
      changes_.push_back({*victim, Change::kDelete});
      rows_.erase(victim);
    }
  }

  std::map<Value, Rows> Partitions() const {
    std::map<Value, Rows> partitions;
    for (const Row& row : rows_) partitions[row[kKey]].push_back(row);
    return partitions;
  }

  Table Run(const google::protobuf::Message& operation, bool batch_mode = false, Schema output = {}) {
    NodeSetup setup{.input = kInput, .routed_by = {kKey}, .updates = {updates_}, .batch_mode = batch_mode};
    setup.operation.PackFrom(operation);
    setup.output = std::move(output);
    if (Below(12) == 0) setup.memory_budget = 1;
    Subtasks node(setup, 1 + static_cast<int>(Below(3)));
    const int64_t largest_batch = Below(3) == 0 ? std::ssize(changes_) / 100 : std::ssize(changes_) / 4;
    for (auto next = changes_.begin(); next != changes_.end();) {
      const auto end = next + std::min(1 + Below(largest_batch), changes_.end() - next);
      node.Send(0, {std::exchange(next, end), end});
      int64_t earliest = kEndOfTime;
      for (auto later = next; later != changes_.end(); ++later) earliest = std::min(earliest, *later->row[kTime]);
      if (!batch_mode && earliest != kEndOfTime) node.AdvanceWatermark(earliest - 1);
      if (Below(std::ssize(changes_) / largest_batch) == 0) node.Checkpoint();
      if (Below(std::ssize(changes_) / largest_batch) == 0) node.Restart(1 + static_cast<int>(Below(3)));
    }
    node.Finish();
    if (node.late_rows() != 0) throw std::logic_error("a row was dropped as late");
    return node.table();
  }

 private:
  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

  std::mt19937 random_;
  bool updates_;
  std::vector<RowChange> changes_;
  Rows rows_;
};

template <typename Spec>
Spec Aggregate(const std::vector<Case>& calls) {
  Spec spec;
  spec.add_keys(kKey);
  for (const Case& call : calls) *spec.add_calls() = CallOf(call);
  return spec;
}

TEST(AggregateModel, Groups) {
  for (int seed = 0; seed < 12; ++seed) {
    const bool updates = seed % 2 == 0;
    const std::vector<Case>& calls = seed % 4 == 3 ? kOrdered : seed % 6 == 2 ? kFlat : kAll;
    // The first two have sets of many pages.
    Scenario scenario(seed, updates, seed < 2 ? 24000 : 300, seed < 2 ? 9000 : 12);
    Table expected;
    for (const auto& [key, rows] : scenario.Partitions()) ++expected[With({key}, calls, rows)];
    ASSERT_EQ(scenario.Run(Aggregate<proto::GroupAggregate>(calls), seed % 3 == 2), expected) << "seed " << seed;
  }
}

using Windows = std::map<std::pair<int64_t, int64_t>, Rows>;

Windows Sessions(const Rows& rows, int64_t gap) {
  std::set<int64_t> times;
  for (const Row& row : rows) times.insert(*row[kTime]);
  std::map<int64_t, int64_t> ends;
  for (const int64_t time : times) {
    (ends.empty() || ends.rbegin()->second < time ? ends[time] : ends.rbegin()->second) = time + gap;
  }
  Windows windows;
  for (const Row& row : rows) windows[*std::prev(ends.upper_bound(*row[kTime]))].push_back(row);
  return windows;
}

Windows WindowsOf(const Rows& rows, const proto::Window& window) {
  const int64_t size = window.size_ms();
  if (window.kind() == proto::Window::SESSION) return Sessions(rows, size);
  const bool grows = window.kind() == proto::Window::CUMULATE;
  Windows windows;
  for (const Row& row : rows) {
    for (int64_t start = *row[kTime] - size + 1; start <= *row[kTime]; ++start) {
      if (FloorMod(start - window.offset_ms(), window.kind() == proto::Window::HOP ? window.step_ms() : size) != 0)
        continue;
      for (int64_t end = start + size; end > *row[kTime]; end -= grows ? window.step_ms() : size) {
        windows[{start, end}].push_back(row);
      }
    }
  }
  return windows;
}

proto::Window WindowOf(proto::Window::Kind kind, int64_t size, int64_t step) {
  proto::Window window;
  window.set_kind(kind);
  window.set_time_column(kTime);
  window.set_size_ms(size);
  window.set_step_ms(step);
  return window;
}

void AddWindowRow(Row row, std::pair<int64_t, int64_t> bounds, Table& table) {
  row.insert(row.end(), {bounds.first, bounds.second, bounds.second - 1});
  ++table[row];
}

TEST(AggregateModel, Windows) {
  using Shape = std::tuple<proto::Window::Kind, int64_t, int64_t>;
  const Shape shapes[] = {{proto::Window::TUMBLE, 50, 0},    {proto::Window::HOP, 60, 20},
                          {proto::Window::HOP, 50, 20},      {proto::Window::HOP, 10, 25},
                          {proto::Window::CUMULATE, 90, 30}, {proto::Window::SESSION, 6, 0},
                          {proto::Window::SESSION, 25, 0},   {proto::Window::HOP, 131, 1}};
  int seed = 0;
  for (const auto& [kind, size, step] : shapes) {
    for (int variant = 0; variant < 5; ++variant, ++seed) {
      if (step == 1 && variant % 2 == 1) continue;
      const bool is_session = kind == proto::Window::SESSION;
      const std::vector<Case>& calls = variant == 4 && step == 0 ? kOrdered : variant % 2 == 0 ? kFlat : kAll;
      auto spec = Aggregate<proto::WindowAggregate>(calls);
      proto::Window& window = *spec.mutable_window() = WindowOf(kind, size, step);
      window.set_offset_ms(7 * (variant - 2));
      proto::WindowTable table;
      *table.mutable_window() = window;
      table.add_partition_keys(kKey);

      Scenario scenario(seed, variant < 2 && !is_session, step == 1 ? 120 : 300);
      Table aggregated;
      Table assigned;
      for (const auto& [key, rows] : scenario.Partitions()) {
        for (const auto& [bounds, held] : WindowsOf(rows, window)) {
          AddWindowRow(With({key}, calls, held), bounds, aggregated);
          for (const Row& row : held) AddWindowRow(row, bounds, assigned);
        }
      }
      ASSERT_EQ(scenario.Run(spec, variant == 3 && size == 60), aggregated) << "seed " << seed;
      if (variant == 0 && step != 1) {
        ASSERT_EQ(scenario.Run(table), assigned) << "seed " << seed;
      }
    }
  }
}

TEST(AggregateModel, LateRowReachesTheOpenWindowsOfALongHop) {
  auto spec = Aggregate<proto::WindowAggregate>({{kCount}});
  *spec.mutable_window() = WindowOf(proto::Window::HOP, 32, 1);
  NodeSetup setup{.input = kInput, .routed_by = {kKey}};
  setup.operation.PackFrom(spec);
  Subtasks node(setup, 1);
  const auto at = [](int64_t time) { return RowChange{{0, time, 0, 0, 0, 0}}; };
  node.Send(0, {at(9), at(12)});
  node.AdvanceWatermark(19);
  node.Send(0, {at(10)});
  node.Finish();

  Table expected;
  for (int64_t end = 10; end <= 44; ++end) {
    ++expected[{0, int{end <= 41} + int{end > 12} + int{end > 20 && end <= 42}, end - 32, end, end - 1}];
  }
  EXPECT_EQ(node.table(), expected);
}

TEST(AggregateModel, ThousandsOfOpenSlices) {
  for (const auto& [size, calls] : {std::pair{1, kOrdered}, {2, kAll}, {3, kAll}}) {
    auto spec = Aggregate<proto::WindowAggregate>(calls);
    *spec.mutable_window() = WindowOf(size == 1 ? proto::Window::TUMBLE : proto::Window::HOP, size, 1);
    Scenario scenario(size, size == 3, 1200);
    Table expected;
    for (const auto& [key, rows] : scenario.Partitions()) {
      for (const auto& [bounds, held] : WindowsOf(rows, spec.window()))
        AddWindowRow(With({key}, calls, held), bounds, expected);
    }
    ASSERT_EQ(scenario.Run(spec, true), expected);
    ASSERT_EQ(scenario.Run(spec, false), expected);
  }
}

// Distances from the current row; kFar is unbounded.
struct Reach {
  static constexpr int64_t kFar = 1'000'000;
  bool rows;
  int64_t lower;
  int64_t upper;
};

void SetBound(int64_t distance, proto::FrameBound& bound) {
  using Bound = proto::FrameBound;
  if (std::abs(distance) == Reach::kFar) {
    return bound.set_kind(distance < 0 ? Bound::UNBOUNDED_PRECEDING : Bound::UNBOUNDED_FOLLOWING);
  }
  bound.set_kind(distance < 0 ? Bound::PRECEDING : distance > 0 ? Bound::FOLLOWING : Bound::CURRENT_ROW);
  if (distance != 0) *bound.mutable_offset() = ToProto(*Int64Literal(Type::BigInt(), std::abs(distance)));
}

// The rows with `calls`, then RANK and LAG(text, 2).
void AddOver(Rows rows, const Reach& reach, const std::vector<Case>& calls, Table& table) {
  std::stable_sort(rows.begin(), rows.end(), [](const Row& a, const Row& b) { return a[kTime] < b[kTime]; });
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    Rows frame;
    int64_t rank = 1;
    for (int64_t j = 0; j < std::ssize(rows); ++j) {
      const int64_t distance = reach.rows ? j - i : *rows[j][kTime] - *rows[i][kTime];
      if (distance >= reach.lower && distance <= reach.upper) frame.push_back(rows[j]);
      rank += reach.rows ? j < i : distance < 0;
    }
    Row row = With(rows[i], calls, frame);
    row.push_back(rank);
    if (reach.rows) row.push_back(i < 2 ? Value() : rows[i - 2][kText]);
    ++table[row];
  }
}

TEST(AggregateModel, Over) {
  constexpr int64_t kFar = Reach::kFar;
  const Reach reaches[] = {{true, -kFar, 0}, {false, -kFar, 0}, {true, -3, 0},   {false, -25, 0},  {true, 0, 0},
                           {true, 2, 4},     {true, -5, -2},    {false, -9, 12}, {false, 3, kFar}, {true, -kFar, kFar}};
  int seed = 0;
  for (const Reach& reach : reaches) {
    enum { kBatch, kUpdating, kEventTime };
    for (int mode = kBatch; mode <= (reach.upper == 0 ? kEventTime : kUpdating); ++mode, ++seed) {
      std::vector<Case> calls = kAll;
      if (reach.rows || mode != kUpdating) calls.insert(calls.end(), kOrdered.begin(), kOrdered.end());
      std::vector<Case> all = calls;
      all.push_back({kRank});
      if (reach.rows) all.push_back({kLag, kText});

      proto::OverAggregate spec;
      spec.add_partition_keys(kKey);
      spec.set_timing(mode == kEventTime ? proto::OverAggregate::EVENT_TIME : proto::OverAggregate::BY_VALUE);
      *spec.mutable_order() =
          ToProto(reach.rows ? std::vector<SortColumn>{{kTime}, {kSerial}} : std::vector<SortColumn>{{kTime}});
      Schema output = kInput;
      for (const Case& call : all) {
        proto::OverAggregate::Call& over = *spec.add_calls();
        *over.mutable_call() = CallOf(call);
        over.mutable_frame()->set_rows(reach.rows);
        SetBound(reach.lower, *over.mutable_frame()->mutable_lower());
        SetBound(reach.upper, *over.mutable_frame()->mutable_upper());
        output.push_back({"result", FromProto(over.call().function().type())});
      }
      Scenario scenario(seed, mode == kUpdating, 200);
      Table expected;
      for (const auto& [key, rows] : scenario.Partitions()) AddOver(rows, reach, calls, expected);
      ASSERT_EQ(scenario.Run(spec, mode == kBatch, output), expected) << "seed " << seed;
    }
  }
}

}  // namespace
}  // namespace millrace::subtasks_test
