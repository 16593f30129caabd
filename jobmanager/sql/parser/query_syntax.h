#pragma once

#include <deque>
#include <map>
#include <optional>

#include "common/expressions/expr.h"
#include "jobmanager/sql/logical/position.h"

// The syntax tree of queries. Nodes belong to an Arena, so that destroying a deep tree needs no recursion.
namespace millrace::sql {

using logical::Position;
using logical::Refuse;
using Path = std::vector<std::string>;
using Options = std::map<std::string, std::string>;

namespace ast {

struct Expression;
struct Query;
using Expressions = std::vector<const Expression*>;

struct Name {
  std::string text;
  Position at;
};

// Such as catalog.database.table.
struct ObjectName {
  Path path;
  Position at;
};

struct Hint {
  std::string name;  // In upper case.
  Options options;   // An argument that is no pair has an empty value.
  Position at;
};

struct OrderItem {
  const Expression* value = nullptr;
  bool descending = false;
  bool nulls_first = true;
};

struct FrameBound {
  enum class Kind : uint8_t { kUnboundedPreceding, kPreceding, kCurrentRow, kFollowing, kUnboundedFollowing };
  Kind kind = Kind::kCurrentRow;
  const Expression* offset = nullptr;
};

struct Frame {
  bool rows = false;
  FrameBound lower;
  FrameBound upper;
};

struct Window {
  Position at;
  std::string base;  // The named window that it builds on, or "".
  Expressions partition;
  std::vector<OrderItem> order;
  std::optional<Frame> frame;
};

// What only an aggregate or a window function may have.
struct CallClauses {
  bool distinct = false;
  std::optional<bool> keep_nulls;
  const Expression* filter = nullptr;
  std::optional<Window> over;
};

struct Expression {
  enum class Kind : uint8_t {
    kLiteral,     // `literal`.
    kName,        // `path`.
    kStar,        // `path`.*
    kField,       // `args[0]`.`name`
    kOperator,    // An operator or special syntax, with `name` and `args` as BindCall takes them.
    kFunction,    // `path`(`args`) `clauses`, where `name` is the path's last part in upper case.
    kCast,        // `name` is CAST or TRY_CAST, of `args[0]` to `type`.
    kSimpleCase,  // The subject; for each WHEN a kOperator that lists its values, and its result; then the ELSE.
    kSubquery,    // (`query`)
    kExists,      // EXISTS (`query`)
    kSome,        // `args[0]` `name` SOME (`query`). IN is = SOME, and ALL is NOT around the opposite SOME.
    kColumn,      // The binder's own: a resolved name, which is `column` of the query `level` steps further out.
  };

  Kind kind = Kind::kLiteral;
  Position at;
  std::string name;
  Expressions args;
  Path path;
  ExprPtr literal;
  Type type;
  const Query* query = nullptr;
  CallClauses* clauses = nullptr;
  int column = 0;
  int level = 0;

  bool IsOperator(std::string_view symbol) const { return kind == Kind::kOperator && name == symbol; }
};

struct SelectItem {
  const Expression* value = nullptr;
  std::optional<std::string> alias;
};

struct PatternElement {
  Name variable;
  int64_t min = 1;
  std::optional<int64_t> max = 1;
  bool reluctant = false;
};

struct MatchRecognize {
  enum class Skip : uint8_t { kToNextRow, kPastLastRow, kToFirst, kToLast };

  Expressions partition;
  std::vector<OrderItem> order;
  std::vector<SelectItem> measures;
  Skip skip = Skip::kToNextRow;
  Name skip_target;
  std::vector<PatternElement> pattern;
  const Expression* within = nullptr;
  std::vector<std::pair<Name, const Expression*>> definitions;
};

struct Pivot {
  std::vector<SelectItem> aggregates;
  Expressions columns;
  std::vector<SelectItem> values;  // Each has an alias, and is a ROW where there are several columns.
};

struct From;

// An argument of a table function: a value, a table, or the columns of a DESCRIPTOR.
struct Argument {
  Position at;
  std::string name;  // In upper case, or "" for a positional one.
  const Expression* value = nullptr;
  const From* table = nullptr;
  Expressions partition;  // Of `table`.
  std::vector<Name> descriptor;
};

struct From {
  enum class Kind : uint8_t {
    kTable,     // `name` `hints` FOR SYSTEM_TIME AS OF `as_of`
    kQuery,     // (`query`)
    kFunction,  // `name`(`arguments`), UNNEST too.
    kJoin,      // `left` `join` `right`
    kMatch,     // `left` `match`
    kPivot,     // `left` `pivot`
  };
  enum class Join : uint8_t { kInner, kLeft, kRight, kFull };

  Kind kind = Kind::kTable;
  Position at;
  std::optional<std::string> alias;
  std::vector<Name> column_aliases;

  ObjectName name;
  std::vector<Hint> hints;
  const Expression* as_of = nullptr;
  const Query* query = nullptr;
  bool lateral = false;
  std::vector<Argument> arguments;
  bool with_ordinality = false;

  const From* left = nullptr;
  const From* right = nullptr;
  Join join = Join::kInner;
  bool natural = false;
  const Expression* condition = nullptr;
  std::vector<Name> using_columns;

  const MatchRecognize* match = nullptr;
  const Pivot* pivot = nullptr;
};

struct Select {
  std::vector<Hint> hints;
  bool distinct = false;
  std::vector<SelectItem> items;
  const From* from = nullptr;
  const Expression* where = nullptr;
  // A list in brackets is the operator ROW. ROLLUP, CUBE and GROUPING SETS are operators too.
  Expressions group_by;
  bool distinct_sets = false;
  const Expression* having = nullptr;
  std::vector<std::pair<Name, Window>> windows;
  const Expression* qualify = nullptr;
};

struct WithQuery {
  Name name;
  std::vector<Name> columns;
  const Query* query = nullptr;
};

struct Query {
  // kNested is a query in brackets that has clauses both inside and outside them.
  enum class Kind : uint8_t { kSelect, kValues, kUnion, kIntersect, kExcept, kNested };

  Kind kind = Kind::kSelect;
  Position at;
  std::vector<WithQuery> with;
  Select select;
  std::vector<Expressions> rows;
  std::vector<const Query*> inputs;
  bool all = false;
  std::vector<OrderItem> order;
  int64_t offset = 0;
  std::optional<int64_t> limit;

  bool IsCut() const { return offset > 0 || limit.has_value(); }
};

struct Arena {
  std::deque<Expression> expressions;
  std::deque<CallClauses> clauses;
  std::deque<From> froms;
  std::deque<Query> queries;
  std::deque<MatchRecognize> matches;
  std::deque<Pivot> pivots;
};

}  // namespace ast
}  // namespace millrace::sql
