// Checks the ranking and changelog operators against their definitions, on drawn changes with restarts in between.
#include <gtest/gtest.h>

#include <random>

#include "proto/operators/ordering.pb.h"
#include "tests/support/subtasks.h"

namespace millrace::subtasks_test {
namespace {

enum Column { kKey, kScore, kText, kWindowEnd };

class Stream {
 public:
  explicit Stream(int seed) : random_(seed) {}

  int64_t Below(size_t limit) { return static_cast<int64_t>(random_() % limit); }

  template <typename Spec>
  NodeSetup SetupFor(const Spec& spec, bool updates) {
    updates_ = updates;
    NodeSetup setup{.routed_by = {kKey}, .updates = {updates}, .memory_budget = Below(8) == 0 ? 60'000U : 1U << 30};
    setup.input = {{"k", Type::Int()}, {"score", Type::Int()}, {"text", Type::String()}, {"end", Type::Timestamp(3)}};
    setup.operation.PackFrom(spec);
    return setup;
  }

  // Sends drawn changes, and gives the rows that remain, oldest first.
  std::vector<Row> Feed(Subtasks& node) {
    const size_t scores = Below(2) == 0 ? 4 : 60;
    std::vector<Row> rows;
    for (int step = 0; step < 12; ++step) {
      std::vector<RowChange> changes;
      for (int64_t count = 1 + Below(Below(3) == 0 ? 60 : 4); count != 0; --count) {
        if (updates_ && !rows.empty() && Below(5) < 2) {
          changes.push_back({rows[Below(rows.size())], Change::kDelete});
          rows.erase(std::ranges::find(rows, changes.back().row));
        } else {
          rows.push_back({Below(4), Below(9) == 0 ? Value() : Below(scores), Below(4), 1000 * (1 + Below(2))});
          changes.push_back({rows.back()});
        }
      }
      node.Send(0, changes);
      if (Below(4) != 0) node.Flush();
      if (Below(20) == 0) node.Checkpoint();
      if (Below(20) == 0) node.Restart(1 + static_cast<int>(Below(3)));
    }
    node.Finish();
    return rows;
  }

 private:
  std::mt19937_64 random_;
  bool updates_ = false;
};

Table Ranked(const proto::TopN& spec, std::vector<Row> rows) {
  if (spec.latest_wins_ties()) std::ranges::reverse(rows);
  const auto score = [&](const Row& row) { return spec.order().empty() ? Value() : row[kScore]; };
  std::ranges::stable_sort(rows, {}, score);
  std::map<Row, std::vector<Row>> partitions;
  for (const Row& row : rows) partitions[{row[kKey], spec.has_window_end() ? row[kWindowEnd] : Value()}].push_back(row);
  Table table;
  for (const auto& [key, sorted] : partitions) {
    int64_t rank = 0;
    for (int64_t i = 0; i < std::ssize(sorted); ++i) {
      if (i == 0 || spec.function() == proto::TopN::ROW_NUMBER || score(sorted[i]) != score(sorted[i - 1])) {
        rank = spec.function() == proto::TopN::DENSE_RANK ? rank + 1 : i + 1;
      }
      Row row = sorted[i];
      if (spec.emit_rank()) row.emplace_back(rank);
      if (rank >= spec.first_rank() && rank <= (spec.has_last_rank_column() ? row[kKey] : spec.last_rank()))
        ++table[row];
    }
  }
  return table;
}

TEST(Ordering, TopNAgreesWithSorting) {
  for (int seed = 0; seed < 300; ++seed) {
    Stream stream(seed);
    proto::TopN spec;
    spec.add_keys(kKey);
    if (stream.Below(6) != 0) {
      spec.add_order()->set_column(kScore);
      spec.mutable_order(0)->set_nulls_first(true);
    }
    spec.set_function(static_cast<proto::TopN::Function>(stream.Below(4) % 3));
    spec.set_first_rank(1 + stream.Below(3) / 2);
    spec.set_last_rank(stream.Below(10) == 0 ? INT64_MAX : spec.first_rank() + stream.Below(2) * stream.Below(12));
    spec.set_emit_rank(stream.Below(2) == 0);
    spec.set_latest_wins_ties(stream.Below(3) == 0);
    if (stream.Below(8) == 0) spec.set_last_rank_column(kKey);
    if (stream.Below(6) == 0) spec.set_window_end(kWindowEnd);
    NodeSetup setup = stream.SetupFor(spec, !spec.has_window_end() && stream.Below(2) == 0);
    setup.batch_mode = stream.Below(6) == 0;
    Subtasks node(setup, 2);
    const Table expected = Ranked(spec, stream.Feed(node));
    ASSERT_TRUE(node.table() == expected) << "seed " << seed << "\n" << spec.DebugString();
    ASSERT_TRUE(node.retractions() == 0 || !(setup.batch_mode || spec.has_window_end())) << "seed " << seed;
  }
}

TEST(Ordering, NetChangesLeavesWhatRemains) {
  for (int seed = 0; seed < 20; ++seed) {
    Stream stream(seed);
    proto::NetChanges spec;
    spec.add_keys(kKey);
    Subtasks node(stream.SetupFor(spec, true), 2);
    Table expected;
    for (const Row& row : stream.Feed(node)) ++expected[row];
    ASSERT_TRUE(node.table() == expected && node.retractions() == 0) << "seed " << seed;
  }
}

TEST(Ordering, RetractionsGetTheirRememberedColumns) {
  proto::RememberColumns spec;
  spec.add_keys(kKey);
  spec.add_remembered(kText);
  Subtasks node(Stream(1).SetupFor(spec, true), 1);
  node.Send(0, {{{1, 5, 100, 0}}, {{1, 5, 101, 0}}, {{2, 5, 102, 0}}});
  node.Restart(3);
  node.Send(0, {{{1, 5, 200, 0}, Change::kDelete}, {{2, 5, 201, 0}, Change::kUpdateBefore}, {{2, 6, 202, 0}}});
  EXPECT_TRUE(node.table() == (Table{{{1, 5, 101, 0}, 1}, {{2, 6, 202, 0}, 1}}));
}

}  // namespace
}  // namespace millrace::subtasks_test
