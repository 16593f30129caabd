#pragma once

#include <map>
#include <optional>
#include <variant>

#include "common/aggregates/aggregate_function.h"
#include "common/expressions/expr.h"
#include "common/rows/sort_key.h"
#include "jobmanager/sql/logical/position.h"

namespace millrace::proto {
class MatchRecognize;
class Table;
}  // namespace millrace::proto

// The relational algebra between the binder and the planner. Nodes are immutable, are made by builders.h, and may be
// shared. Their expressions are over the columns of the inputs, side by side.
namespace millrace::logical {

struct Rel;
using RelPtr = std::shared_ptr<const Rel>;

// A table as its DDL declares it.
struct ScanOp {
  std::shared_ptr<const proto::Table> table;  // With its OPTIONS hint applied.
  // The metadata keys that it reads, with the types that the connector or format declared for them.
  Schema metadata;
  // Every column of the table, computed ones too, over the physical columns and then `metadata`.
  std::vector<ExprPtr> columns;
  // The WATERMARK clause: a position in `columns`, or -1, and an expression over `columns`.
  int event_time = -1;
  ExprPtr watermark;
};

struct ValuesOp {
  std::vector<std::vector<ExprPtr>> rows;
};

struct FilterOp {
  ExprPtr condition;
};

struct ProjectOp {
  std::vector<ExprPtr> columns;
};

// A semi or anti join gives the left columns only. A mark join adds a BOOLEAN: EXISTS or IN as a value.
enum class JoinKind : uint8_t { kInner, kLeft, kRight, kFull, kSemi, kAnti, kMark };

struct JoinOp {
  JoinKind kind = JoinKind::kInner;
  ExprPtr condition;  // nullptr stands for TRUE. It may be anything: the planner finds the keys.
  // Makes a kAnti join null-aware, for `x NOT IN (SELECT y ...)`: this is `x = y`, or an AND of such equalities, and
  // a pair matches if `condition` (the correlation) is TRUE and this is TRUE or NULL.
  // In a kMark join it gives `x IN (SELECT y ...)`, which is NULL where no pair is TRUE and some pair is NULL.
  ExprPtr not_in;
  // FOR SYSTEM_TIME AS OF, over the left input. The right input is the plain table or view.
  ExprPtr as_of;
  std::map<std::string, std::string> lookup_hint;  // The options of a LOOKUP hint that names the right table.
  std::optional<int64_t> left_ttl_ms;              // The STATE_TTL hint.
  std::optional<int64_t> right_ttl_ms;
};

// Each input row beside each row that a table function, such as UNNEST, gives for it.
struct LateralOp {
  std::string function;  // In upper case.
  std::vector<ExprPtr> args;
  Schema produced;               // The columns that it adds, the ordinality last.
  bool with_ordinality = false;  // An INT that counts from 1.
  bool outer = false;            // LEFT JOIN ... ON TRUE.
};

// A call of an aggregate or, in an OverOp, also of ROW_NUMBER, RANK, DENSE_RANK, LAG and their kin.
struct AggregateCall {
  AggregateFunction function;  // This and `args` are as ResolveAggregate gives them.
  std::vector<ExprPtr> args;   // In a built node, each is a column.
  ExprPtr filter;              // Or nullptr. In a built node, a column.
  std::string name;            // Of the result. May be empty.
};

// Each row once for each projection, for grouping sets.
struct ExpandOp {
  std::vector<std::vector<ExprPtr>> projections;
};

// Each row as many times as a column says, for INTERSECT ALL and EXCEPT ALL.
struct ReplicateOp {
  int count = 0;
};

// Gives the keys, then the calls.
struct AggregateOp {
  std::vector<int> keys;
  std::vector<AggregateCall> calls;
  std::optional<int64_t> ttl_ms;
};

struct FrameBound {
  enum class Kind : uint8_t { kUnboundedPreceding, kPreceding, kCurrentRow, kFollowing, kUnboundedFollowing };
  Kind kind = Kind::kCurrentRow;
  ExprPtr offset;  // For kPreceding and kFollowing, a literal: a number or an interval.
};

struct Frame {
  bool rows = false;  // ROWS, or else RANGE.
  FrameBound lower{FrameBound::Kind::kUnboundedPreceding, nullptr};
  FrameBound upper;
};

// Gives the input, then the calls.
struct OverOp {
  std::vector<int> partition;
  std::vector<SortColumn> order;
  Frame frame;
  std::vector<AggregateCall> calls;
};

struct WindowShape {
  enum class Kind : uint8_t { kTumble, kHop, kCumulate, kSession };
  Kind kind = Kind::kTumble;
  int64_t size_ms = 0;   // A session's gap.
  int64_t slide_ms = 0;  // HOP's slide or CUMULATE's step.
  int64_t offset_ms = 0;
  bool operator==(const WindowShape&) const = default;
};

// A window table function. Gives the input, then window_start, window_end and window_time.
struct WindowOp {
  WindowShape shape;
  int time = 0;
  std::vector<int> partition;  // Of a session.
};

// ORDER BY, LIMIT and OFFSET, or any of them.
struct SortOp {
  std::vector<SortColumn> order;
  int64_t offset = 0;
  std::optional<int64_t> limit;
};

// UNION ALL.
struct UnionOp {};

struct MatchOp {
  std::vector<int> partition;
  std::vector<SortColumn> order;
  std::shared_ptr<const proto::MatchRecognize> spec;  // Over the input's columns. The planner sets how it tells time.
};

// What a column could serve as. Whether a join or an aggregate really keeps it so is known only once it is planned, so
// the planner refuses what needs a time attribute and lacks one, and the binder need not.
enum class TimeRole : uint8_t { kNone, kEventTime, kProcessingTime };

struct Rel {
  using Op = std::variant<ScanOp, ValuesOp, FilterOp, ProjectOp, JoinOp, LateralOp, AggregateOp, OverOp, WindowOp,
                          SortOp, UnionOp, MatchOp, ExpandOp, ReplicateOp>;

  Op op;
  std::vector<RelPtr> inputs;
  Schema schema;                // Names need not be unique. Only those of a query's root matter.
  std::vector<TimeRole> times;  // For each column. A projection of PROCTIME() is kProcessingTime.
  Position at;
  int depth = 1;  // The longest path to a leaf.

  int width() const { return static_cast<int>(schema.size()); }
  ExprPtr Ref(int column) const { return ColumnRef(column, schema[column].type); }
  template <typename T>
  const T* As() const {
    return std::get_if<T>(&op);
  }
};

}  // namespace millrace::logical
