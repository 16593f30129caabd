#pragma once

#include "jobmanager/sql/logical/rel.h"

// Makes the nodes of rel.h, and derives their schemas.
//
// The binder resolves names, types and coerces expressions, inlines views, and turns subqueries into joins: IN and
// EXISTS into kSemi, NOT EXISTS into kAnti, NOT IN into kAnti with `not_in`, a scalar one into a kLeft join with an
// aggregate. It leaves each condition where the query wrote it. A window in the older GROUP BY form is MakeWindow under
// a MakeAggregate that groups by its three columns; a session's partition is then the other keys.
//
// The planner does the rest. It finds join keys, and recognises Top-N, deduplication, interval, window, temporal and
// lookup joins, window aggregates and window Top-N. It refuses what cannot run as a stream.
namespace millrace::logical {

// `names` has one for each of `scan.columns`.
RelPtr MakeScan(ScanOp scan, const std::vector<std::string>& names, Position at);
// The expressions read no column, and have the schema's types. A SELECT without FROM reads one row of no columns.
RelPtr MakeValues(Schema schema, std::vector<std::vector<ExprPtr>> rows, Position at);
RelPtr MakeFilter(RelPtr input, ExprPtr condition, Position at);
// Missing names are made up.
RelPtr MakeProject(RelPtr input, std::vector<ExprPtr> columns, const std::vector<std::string>& names, Position at);
// A side that may be padded becomes nullable.
RelPtr MakeJoin(RelPtr left, RelPtr right, JoinOp join, Position at);
RelPtr MakeLateral(RelPtr input, LateralOp lateral, Position at);

// Its expressions are any over the input.
struct Grouping {
  std::vector<ExprPtr> keys;
  // GROUPING SETS, to which ROLLUP and CUBE expand, as positions in `keys`. Empty for a plain GROUP BY.
  std::vector<std::vector<int>> sets;
  std::vector<AggregateCall> calls;
  // Each GROUPING or GROUPING_ID call, a BIGINT, as the positions of its arguments in `keys`.
  std::vector<std::vector<int>> grouping_ids;
  std::optional<int64_t> ttl_ms;  // The STATE_TTL hint.
};
// Gives the keys, the calls, then the grouping ids. A key that some set lacks becomes nullable.
RelPtr MakeAggregate(RelPtr input, Grouping grouping, Position at);
RelPtr MakeDistinct(RelPtr input, Position at);

struct OrderKey {
  ExprPtr value;
  bool descending = false;
  bool nulls_first = true;
};
// Gives the input, then the calls, which share one window. Its expressions are any over the input.
RelPtr MakeOver(RelPtr input, const std::vector<ExprPtr>& partition, const std::vector<OrderKey>& order, Frame frame,
                std::vector<AggregateCall> calls, Position at);

// Refuses sizes that are not positive or do not fit each other.
RelPtr MakeWindow(RelPtr input, WindowOp window, Position at);
RelPtr MakeSort(RelPtr input, SortOp sort, Position at);

enum class SetOperation : uint8_t { kUnion, kIntersect, kExcept };
// The inputs, two or more, have the same types apart from nullability. The names are the first one's.
RelPtr MakeSetOperation(SetOperation operation, bool all, std::vector<RelPtr> inputs, Position at);

RelPtr MakeMatch(RelPtr input, MatchOp match, Schema output, Position at);

}  // namespace millrace::logical
