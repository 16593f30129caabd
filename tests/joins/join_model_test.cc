// Every join against nested loops, over random interleavings, batch sizes, checkpoints and rescales.
#include <gtest/gtest.h>

#include <random>
#include <thread>

#include "common/expressions/expr_proto.h"
#include "common/functions/bind.h"
#include "proto/operators/joins.pb.h"
#include "tests/support/subtasks.h"

namespace millrace::subtasks_test {
namespace {

using Spec = proto::JoinSpec;
using Changes = std::vector<RowChange>;
enum Field { kKey, kA, kB, kTime, kWidth };
constexpr int64_t kDisorder = 3000;
constexpr int64_t kWindow = 5000;

Spec SpecOf(Spec::Kind kind, bool has_condition) {
  Spec spec;
  spec.set_kind(kind);
  spec.add_left_keys(kKey);
  spec.add_right_keys(kKey);
  if (has_condition) {
    *spec.mutable_condition() =
        ToProto(*BindCall("<=", {ColumnRef(kA, Type::BigInt()), ColumnRef(kWidth + kA, Type::BigInt())}));
  }
  for (int column = 0; column < (kind < Spec::SEMI ? 2 : 1) * kWidth; ++column) spec.add_output(column);
  if (kind == Spec::MARK) spec.add_output(2 * kWidth);
  return spec;
}

NodeSetup SetupOf(const google::protobuf::Message& operation) {
  NodeSetup setup{
      .input = {{"k", Type::BigInt()}, {"a", Type::BigInt()}, {"b", Type::String()}, {"t", Type::Timestamp(3)}},
      .routed_by = {kKey}};
  setup.operation.PackFrom(operation);
  return setup;
}

Table TableOf(const Changes& changes) {
  Table table;
  for (const auto& [row, change] : changes) table[row] += IsRetraction(change) ? -1 : 1;
  std::erase_if(table, [](const auto& item) { return item.second == 0; });
  return table;
}

enum Truth { kFalse, kUnknown, kTrue };
using Predicate = std::function<Truth(const Row&, const Row&)>;
Truth TruthOf(bool holds) { return holds ? kTrue : kFalse; }

Table NestedLoops(const Spec& spec, const Table& left, const Table& right, const Predicate& also) {
  Table result;
  const auto add = [&](Row joined, const Row& rest, int64_t copies, Value mark = {}) {
    joined.insert(joined.end(), rest.begin(), rest.end());
    joined.push_back(mark);
    Row output;
    for (const int position : spec.output()) output.push_back(joined[position]);
    result[output] += copies;
  };
  const Spec::Kind kind = spec.kind();
  const Row nulls(kWidth);
  Table unmatched_right = right;
  for (const auto& [l, left_copies] : left) {
    Truth best = kFalse;
    for (const auto& [r, right_copies] : right) {
      if (l[kKey] != r[kKey] || (!l[kKey] && spec.null_safe().empty())) continue;
      if (spec.has_condition() && !(l[kA] && r[kA] && l[kA] <= r[kA])) continue;
      const Truth truth = also(l, r);
      best = std::max(best, truth);
      if (truth != kTrue || kind >= Spec::SEMI) continue;
      add(l, r, left_copies * right_copies);
      unmatched_right.erase(r);
    }
    const bool pads = kind == Spec::LEFT || kind == Spec::FULL || kind == Spec::ANTI;
    if ((pads && best == kFalse) || (kind == Spec::SEMI && best == kTrue)) add(l, nulls, left_copies);
    if (kind == Spec::MARK) add(l, nulls, left_copies, best == kUnknown ? Value() : Value(best == kTrue));
  }
  for (const auto& [r, copies] : unmatched_right) {
    if (kind == Spec::RIGHT || kind == Spec::FULL) add(nulls, r, copies);
  }
  return result;
}

class Dice {
 public:
  explicit Dice(int seed) : random_(seed) {}
  int64_t Below(int64_t bound) { return static_cast<int64_t>(random_() % bound); }
  bool OneIn(int64_t n) { return Below(n) == 0; }

  // Times rise by about `step` a row, up to kDisorder out of order, and are multiples of `grain`.
  Changes Stream(int64_t count, bool updates, int64_t step = 0, int64_t grain = 250) {
    const auto small = [&](int64_t bound) { return OneIn(12) ? Value() : Value(Below(bound)); };
    Changes changes;
    std::vector<Row> present;
    for (int64_t i = 0; i < count; ++i) {
      const bool removes = updates && !present.empty() && OneIn(2);
      const bool adds = !removes || OneIn(2);
      if (removes) {
        std::swap(present[Below(std::ssize(present))], present.back());
        changes.push_back({present.back(), adds ? Change::kUpdateBefore : Change::kDelete});
        present.pop_back();
      }
      if (!adds) continue;
      const int64_t time = step == 0 ? 0 : (i * step + Below(kDisorder - 250)) / grain * grain;
      present.push_back({small(5), small(4), small(3), time});
      changes.push_back({present.back(), removes ? Change::kUpdateAfter : Change::kInsert});
    }
    return changes;
  }

  // The watermark stays behind the insertions to come, and so ends no window whose end is among them.
  void Feed(Subtasks& node, const std::array<Changes, 2>& inputs, bool has_watermarks) {
    std::array<size_t, 2> sent{};
    const int64_t largest_batch = OneIn(3) ? 1 : 40;
    const auto total = std::ssize(inputs[0]) + std::ssize(inputs[1]);
    for (int64_t left = total; left > 0;) {
      const int port = Below(left) < static_cast<int64_t>(inputs[0].size() - sent[0]) ? 0 : 1;
      const auto count = std::min<int64_t>(1 + Below(largest_batch), inputs[port].size() - sent[port]);
      node.Send(port, Changes(inputs[port].begin() + sent[port], inputs[port].begin() + sent[port] + count));
      sent[port] += count;
      left -= count;
      if (sent[port] == inputs[port].size() && OneIn(2)) node.EndPort(port);
      if (Below(total) < count) OneIn(2) ? node.Checkpoint() : node.Restart(1 + static_cast<int>(Below(3)));
      if (has_watermarks && left > 0 && OneIn(2)) node.AdvanceWatermark(EarliestToCome(inputs, sent) - 2);
    }
    node.Finish();
  }

 private:
  static int64_t EarliestToCome(const std::array<Changes, 2>& inputs, std::array<size_t, 2> sent) {
    int64_t earliest = kEndOfTime;
    for (const int port : {0, 1}) {
      for (size_t i = sent[port]; i < inputs[port].size(); ++i) {
        if (!IsRetraction(inputs[port][i].change)) earliest = std::min(earliest, *inputs[port][i].row[kTime]);
      }
    }
    return earliest == kEndOfTime ? kNoWatermark + 2 : earliest;
  }

  std::mt19937_64 random_;
};

TEST(JoinModel, Regular) {
  for (int seed = 0; seed < 420; ++seed) {
    Dice dice(seed);
    proto::Join join;
    Spec& spec = *join.mutable_spec() = SpecOf(static_cast<Spec::Kind>(seed % 7), dice.OneIn(2));
    if (dice.OneIn(4)) spec.add_null_safe(true);
    if (dice.OneIn(4)) spec.mutable_output()->Truncate(static_cast<int>(dice.Below(3)));
    for (const int column : {kB, kA}) {
      if (spec.kind() < Spec::ANTI || dice.OneIn(3)) break;
      join.add_left_values(column);
      join.add_right_values(column);
    }
    NodeSetup setup = SetupOf(join);
    setup.batch_mode = dice.OneIn(5);
    setup.updates = {!setup.batch_mode && dice.OneIn(2), !setup.batch_mode && dice.OneIn(2)};
    const std::array inputs{dice.Stream(60, setup.updates[0]), dice.Stream(1 + dice.Below(40), setup.updates[1])};
    Subtasks node(setup, 2);
    dice.Feed(node, inputs, false);

    const Table expected = NestedLoops(spec, TableOf(inputs[0]), TableOf(inputs[1]), [&](const Row& l, const Row& r) {
      Truth all = kTrue;
      for (const int column : join.left_values()) {
        all = std::min(all, l[column] && r[column] ? TruthOf(l[column] == r[column]) : kUnknown);
      }
      return all;
    });
    ASSERT_TRUE(node.table() == expected) << "seed " << seed;
    const bool only_grows =
        (spec.kind() == Spec::INNER || spec.kind() == Spec::SEMI) && setup.updates == std::array{false, false};
    ASSERT_TRUE(node.retractions() == 0 || !(setup.batch_mode || only_grows)) << "seed " << seed;
  }
}

// One key with so many rows that they get sorted, under `l.a BETWEEN r.a AND r.a + r.k`.
TEST(JoinModel, Band) {
  for (int seed = 0; seed < 14; ++seed) {
    Dice dice(seed);
    proto::Join join;
    Spec& spec = *join.mutable_spec() = SpecOf(static_cast<Spec::Kind>(seed % 7), false);
    const auto column = [](int position) { return ColumnRef(position, Type::BigInt()); };
    const ExprPtr high = BindCall("+", {column(kWidth + kA), column(kWidth + kKey)});
    *spec.mutable_condition() = ToProto(*BindCall("BETWEEN", {column(kA), column(kWidth + kA), high}));
    NodeSetup setup = SetupOf(join);
    setup.updates = {false, seed >= 7};
    std::array inputs{dice.Stream(2100, false), dice.Stream(30, setup.updates[1])};
    for (RowChange& left : inputs[0]) left.row = {2, dice.Below(4) == 0 ? dice.Below(9) - 2 : 4, 0, 0};
    Subtasks node(setup, 1);
    node.Send(0, inputs[0]);
    dice.Feed(node, {inputs[0], inputs[1]}, false);
    spec.clear_condition();
    Table left = TableOf(inputs[0]);
    for (auto& [row, copies] : left) copies *= 2;
    const Table expected = NestedLoops(spec, left, TableOf(inputs[1]), [](const Row& l, const Row& r) {
      return TruthOf(r[kA] && l[kA] >= r[kA] && l[kA] <= *r[kA] + *r[kKey]);
    });
    ASSERT_TRUE(node.table() == expected) << "seed " << seed;
  }
}

TEST(JoinModel, Interval) {
  for (int seed = 0; seed < 80; ++seed) {
    Dice dice(seed);
    proto::IntervalJoin join;
    *join.mutable_spec() = SpecOf(static_cast<Spec::Kind>(seed % 4), dice.OneIn(2));
    join.set_left_time(kTime);
    join.set_right_time(kTime);
    join.set_lower_ms(500 * dice.Below(12) - 4000);
    join.set_upper_ms(join.lower_ms() + 500 * dice.Below(10) - 500);
    join.set_keep_right(seed % 12 == 0);
    const bool lopsided = seed % 5 < 2;
    const std::array inputs{lopsided ? dice.Stream(600, false, 50) : dice.Stream(100, false, 300),
                            lopsided ? dice.Stream(6, false, 5000) : dice.Stream(100, false, 300)};
    Subtasks node(SetupOf(join), 2);
    dice.Feed(node, inputs, true);
    const Table expected = NestedLoops(join.spec(), TableOf(inputs[0]), TableOf(inputs[1]), [&](auto& l, auto& r) {
      return TruthOf(*l[kTime] - *r[kTime] >= join.lower_ms() && *l[kTime] - *r[kTime] <= join.upper_ms());
    });
    ASSERT_TRUE(node.table() == expected && node.retractions() == 0 && node.late_rows() == 0) << "seed " << seed;
  }
}

TEST(JoinModel, Window) {
  for (int seed = 0; seed < 56; ++seed) {
    Dice dice(seed);
    proto::WindowJoin join;
    *join.mutable_spec() = SpecOf(static_cast<Spec::Kind>(seed % 7), dice.OneIn(2));
    join.set_left_window_end(kTime);
    join.set_right_window_end(kTime);
    std::array inputs{dice.Stream(150, false, 200, kWindow), dice.Stream(100, false, 400, kWindow)};
    Subtasks node(SetupOf(join), 2);
    dice.Feed(node, inputs, true);
    const Table expected = NestedLoops(join.spec(), TableOf(inputs[0]), TableOf(inputs[1]),
                                       [](const Row& l, const Row& r) { return TruthOf(l[kTime] == r[kTime]); });
    ASSERT_TRUE(node.table() == expected && node.retractions() == 0) << "seed " << seed;
  }
}

proto::TemporalJoin TemporalOf(Spec::Kind kind, bool has_condition) {
  proto::TemporalJoin join;
  *join.mutable_spec() = SpecOf(kind, has_condition);
  join.set_left_time(kTime);
  join.set_right_time(kTime);
  return join;
}

TEST(JoinModel, Temporal) {
  for (int seed = 0; seed < 60; ++seed) {
    Dice dice(seed);
    const proto::TemporalJoin join = TemporalOf(static_cast<Spec::Kind>(seed % 2), dice.OneIn(2));
    NodeSetup setup = SetupOf(join);
    setup.updates = {dice.OneIn(2), true};
    std::array inputs{dice.Stream(150, setup.updates[0], 200), dice.Stream(100, false, 300)};
    std::map<std::pair<Value, Value>, RowChange> versions;
    for (RowChange& version : inputs[1]) versions[{version.row[kKey], version.row[kTime]}] = version;
    Subtasks node(setup, 2);
    dice.Feed(node, inputs, true);

    Table right;
    for (const auto& [key, version] : versions) right[version.row] = 1;
    const Table expected = NestedLoops(join.spec(), TableOf(inputs[0]), right, [&](const Row& l, const Row& r) {
      const auto after = versions.upper_bound({l[kKey], l[kTime]});
      return TruthOf(after != versions.begin() && std::prev(after)->second.row == r);
    });
    ASSERT_TRUE(node.table() == expected && node.late_rows() == 0) << "seed " << seed;
  }
}

Row At(int64_t time, int64_t a = 0) { return {1, a, 0, time}; }
Row Pair(Row left, const Row& right = Row(kWidth)) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

TEST(JoinTime, AnIntervalJoinPadsAsSoonAsNoMatchCanComeAndNeverBehindItsWatermark) {
  proto::IntervalJoin join;
  *join.mutable_spec() = SpecOf(Spec::LEFT, false);
  join.set_left_time(kTime);
  join.set_right_time(kTime);
  join.set_lower_ms(-100);
  Subtasks node(SetupOf(join), 1);
  node.Send(0, {{At(1000)}});
  node.AdvanceWatermark(1100);
  EXPECT_TRUE(node.table().empty() && node.output_watermark() < 1000);
  node.AdvanceWatermark(1101);
  node.Send(1, {{At(1000)}});
  EXPECT_TRUE(node.table() == Table({{Pair(At(1000)), 1}}) && node.late_rows() == 1);
}

TEST(JoinTime, ALateRowFindsOnlyTheCurrentVersion) {
  Subtasks node(SetupOf(TemporalOf(Spec::INNER, false)), 1);
  node.Send(1, {{At(10)}, {At(20)}, {At(40), Change::kDelete}});
  node.AdvanceWatermark(30);
  node.Send(0, {{At(15)}, {At(25)}, {At(39)}, {At(40)}});
  node.Finish();
  EXPECT_TRUE(node.table() == Table({{Pair(At(25), At(20)), 1}, {Pair(At(39), At(20)), 1}}) && node.late_rows() == 1);
}

TEST(JoinTime, ExpiredMatchesCauseNoFalseRetraction) {
  proto::Join join;
  *join.mutable_spec() = SpecOf(Spec::LEFT, false);
  NodeSetup setup = SetupOf(join);
  setup.updates = {true, true};
  setup.ttl_ms = {0, 200};
  Subtasks node(setup, 1);
  node.Send(0, {{At(0)}});
  node.Send(1, {{At(0, 1)}});
  std::this_thread::sleep_for(std::chrono::milliseconds(220));
  node.Send(0, {{At(0)}});
  EXPECT_TRUE(node.table() == Table({{Pair(At(0), At(0, 1)), 1}, {Pair(At(0)), 1}}));
  node.Send(1, {{At(0, 2)}});
  EXPECT_TRUE(node.table() == Table({{Pair(At(0), At(0, 1)), 1}, {Pair(At(0), At(0, 2)), 2}}));
}

TEST(JoinTime, AnExpiredRowCanStillBeDeleted) {
  proto::Join join;
  *join.mutable_spec() = SpecOf(Spec::LEFT, false);
  NodeSetup setup = SetupOf(join);
  setup.updates = {true, false};
  setup.ttl_ms = {20, 0};
  Subtasks node(setup, 1);
  node.Send(1, {{At(0, 1)}});
  node.Send(0, {{At(0)}, {Row(kWidth)}});
  std::this_thread::sleep_for(std::chrono::milliseconds(30));
  node.Send(0, {{At(0), Change::kDelete}, {Row(kWidth), Change::kDelete}});
  EXPECT_TRUE(node.table().empty() && node.retractions() == 2);
}

}  // namespace
}  // namespace millrace::subtasks_test
