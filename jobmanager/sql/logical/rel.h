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

namespace millrace {
struct TableDescription;

inline bool operator==(const SortColumn& a, const SortColumn& b) {
  return a.column == b.column && a.descending == b.descending && a.nulls_first == b.nulls_first;
}
}  // namespace millrace

// The relational algebra between the binder and the planner. Nodes are immutable, are made by builders.h, and may be
// shared. Their expressions are over the columns of the inputs, side by side.
namespace millrace::logical {

struct Rel;
using RelPtr = std::shared_ptr<const Rel>;

// What a column could serve as. Whether a join or an aggregate really keeps it so is known only once it is planned, so
// the planner refuses what needs a time attribute and lacks one, and the binder need not.
enum class TimeRole : uint8_t { kNone, kEventTime, kProcessingTime };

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

  // The rest is the optimizer's.
  std::shared_ptr<const TableDescription> description;
  bool updates = false;
  bool looked_up = false;
  bool ordered = false;          // What reads it depends on the order of its rows.
  bool exact_watermark = false;  // CURRENT_WATERMARK reads it.
  std::vector<ExprPtr> filters;  // Over all the physical columns. They only let the source read less, as does `limit`.
  std::optional<int64_t> limit;
  // Where set, the physical columns that it reads, which `columns` are then over.
  std::optional<Schema> pruned;
  bool operator==(const ScanOp&) const = default;
};

struct ValuesOp {
  std::vector<std::vector<ExprPtr>> rows;
  bool operator==(const ValuesOp&) const = default;
};

struct FilterOp {
  ExprPtr condition;
  bool operator==(const FilterOp&) const = default;
};

struct ProjectOp {
  std::vector<ExprPtr> columns;
  bool operator==(const ProjectOp&) const = default;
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
  bool operator==(const JoinOp&) const = default;
};

// Each input row beside each row that a table function, such as UNNEST, gives for it.
struct LateralOp {
  std::string function;  // In upper case.
  std::vector<ExprPtr> args;
  Schema produced;               // The columns that it adds, the ordinality last.
  bool with_ordinality = false;  // An INT that counts from 1.
  bool outer = false;            // LEFT JOIN ... ON TRUE.
  bool operator==(const LateralOp&) const = default;
};

// A call of an aggregate or, in an OverOp, also of ROW_NUMBER, RANK, DENSE_RANK, LAG and their kin.
struct AggregateCall {
  AggregateFunction function;  // This and `args` are as ResolveAggregate gives them.
  std::vector<ExprPtr> args;   // In a built node, each is a column.
  ExprPtr filter;              // Or nullptr. In a built node, a column.
  std::string name;            // Of the result. May be empty.
  bool operator==(const AggregateCall&) const = default;
};

// Each row once for each projection, for grouping sets.
struct ExpandOp {
  std::vector<std::vector<ExprPtr>> projections;
  bool operator==(const ExpandOp&) const = default;
};

// Each row as many times as a column says, for INTERSECT ALL and EXCEPT ALL.
struct ReplicateOp {
  int count = 0;
  bool operator==(const ReplicateOp&) const = default;
};

// Gives the keys, then the calls.
struct AggregateOp {
  std::vector<int> keys;
  std::vector<AggregateCall> calls;
  std::optional<int64_t> ttl_ms;
  bool operator==(const AggregateOp&) const = default;
};

struct FrameBound {
  enum class Kind : uint8_t { kUnboundedPreceding, kPreceding, kCurrentRow, kFollowing, kUnboundedFollowing };
  Kind kind = Kind::kCurrentRow;
  ExprPtr offset;  // For kPreceding and kFollowing, a literal: a number or an interval.
  bool operator==(const FrameBound&) const = default;
};

struct Frame {
  bool rows = false;  // ROWS, or else RANGE.
  FrameBound lower{FrameBound::Kind::kUnboundedPreceding, nullptr};
  FrameBound upper;
  bool operator==(const Frame&) const = default;
};

// Gives the input, then the calls.
struct OverOp {
  std::vector<int> partition;
  std::vector<SortColumn> order;
  Frame frame;
  std::vector<AggregateCall> calls;
  TimeRole timing = TimeRole::kNone;  // The optimizer's: the time that orders the rows, if one does.
  bool operator==(const OverOp&) const = default;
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
  int time = 0;                // The optimizer makes it -1 for processing time.
  std::vector<int> partition;  // Of a session.
  bool operator==(const WindowOp&) const = default;
};

// ORDER BY, LIMIT and OFFSET, or any of them.
struct SortOp {
  std::vector<SortColumn> order;
  int64_t offset = 0;
  std::optional<int64_t> limit;
  TimeRole timing = TimeRole::kNone;  // As in OverOp.
  bool operator==(const SortOp&) const = default;
};

// UNION ALL.
struct UnionOp {
  bool operator==(const UnionOp&) const = default;
};

struct MatchOp {
  std::vector<int> partition;
  std::vector<SortColumn> order;
  std::shared_ptr<const proto::MatchRecognize> spec;  // Over the input's columns. The planner sets how it tells time.
  TimeRole timing = TimeRole::kNone;                  // As in OverOp.
  bool operator==(const MatchOp&) const = default;
};

// The optimizer makes the operators from here on.

// Gives each upsert or repeated change of a table the retraction of the row that its key had.
struct NormalizeOp {
  std::vector<int> keys;
  bool operator==(const NormalizeOp&) const = default;
};

// Gives what remains of a changelog, as inserts, when it ends.
struct NetChangesOp {
  bool operator==(const NetChangesOp&) const = default;
};

// Which part of which windows a column holds.
struct WindowRole {
  enum class Part : uint8_t { kNone, kStart, kEnd, kTime };
  Part part = Part::kNone;
  WindowShape shape;
  bool local_time = false;  // The windows were cut from a TIMESTAMP_LTZ.
  bool processing_time = false;
  bool punctual = false;  // No row comes after the watermark that ends its window.

  bool SameWindows(const WindowRole& other) const {
    return shape == other.shape && local_time == other.local_time && processing_time == other.processing_time;
  }
};

// The columns that hold each row's window.
struct WindowColumns {
  int start = 0;
  int end = 0;
  bool local_time = false;  // The windows were cut from a TIMESTAMP_LTZ.
  bool operator==(const WindowColumns&) const = default;
};

// Gives the keys, the calls, then window_start, window_end and window_time.
struct WindowAggregateOp {
  std::vector<int> keys;
  std::vector<AggregateCall> calls;
  // It cuts the windows itself, unless the rows have them attached.
  WindowShape shape;
  int time = -1;  // -1 for processing time.
  std::optional<WindowColumns> attached;
  bool operator==(const WindowAggregateOp&) const = default;
};

// The rows of each partition whose rank is from `first` to `last`. Gives the input, then the rank if `ranked`.
struct TopNOp {
  enum class Method : uint8_t { kGeneral, kWindow, kFirstRow, kLastRow };

  std::vector<int> partition;
  std::vector<SortColumn> order;  // Empty for the first or last row in processing time.
  AggregateId function = AggregateId::kRowNumber;
  int64_t first = 1;
  int64_t last = 1;
  bool ranked = true;
  Method method = Method::kGeneral;
  std::optional<WindowColumns> window;  // For kWindow.
  bool latest_wins_ties = false;
  bool every_version = false;  // A temporal join reads it.
  bool operator==(const TopNOp&) const = default;
};

// A join whose keys and method are known. Positions are in the joined row: the left, the right, then a mark.
struct KeyedJoinOp {
  enum class Method : uint8_t { kRegular, kInterval, kWindow, kTemporal, kLookup };
  struct Pair {
    int left = 0;
    int right = 0;
    bool null_safe = false;
    bool operator==(const Pair&) const = default;
  };

  JoinOp join;  // Its condition is what the other fields do not say. It has no `not_in` or `as_of`.
  Method method = Method::kRegular;
  std::vector<Pair> keys;
  std::vector<Pair> values;   // Of a null-aware IN or NOT IN.
  std::optional<Pair> times;  // Event times, or the ends of windows. Absent in processing time.
  bool local_time = false;
  int64_t lower_ms = 0;  // An interval's bounds on the left time minus the right time.
  int64_t upper_ms = 0;
  bool keep_left = false;  // A regular join, of which only the other side's rows expire.
  bool keep_right = false;
  std::vector<int> output;
  bool operator==(const KeyedJoinOp&) const = default;
};

// The clause that makes a result change rows which it has already given.
struct UpdateCause {
  Position at;
  std::string_view clause;  // A constant.
};

struct Rel {
  using Op = std::variant<ScanOp, ValuesOp, FilterOp, ProjectOp, JoinOp, LateralOp, AggregateOp, OverOp, WindowOp,
                          SortOp, UnionOp, MatchOp, ExpandOp, ReplicateOp, NormalizeOp, NetChangesOp, WindowAggregateOp,
                          TopNOp, KeyedJoinOp>;

  Op op;
  std::vector<RelPtr> inputs;
  Schema schema;                    // Names need not be unique. Only those of a query's root matter.
  std::vector<TimeRole> times;      // For each column. A projection of PROCTIME() is kProcessingTime.
  std::vector<WindowRole> windows;  // For each column.
  Position at;
  std::optional<UpdateCause> updates;  // In a stream. Known once the optimizer has chosen the methods.
  int depth = 1;                       // The longest path to a leaf.

  int width() const { return static_cast<int>(schema.size()); }
  ExprPtr Ref(int column) const { return ColumnRef(column, schema[column].type); }
  template <typename T>
  const T* As() const {
    return std::get_if<T>(&op);
  }
};

}  // namespace millrace::logical
