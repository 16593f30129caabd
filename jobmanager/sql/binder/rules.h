#pragma once

#include <utility>

#include "connectors/host/plugin_functions.h"
#include "jobmanager/sql/binder/binder.h"
#include "jobmanager/sql/binder/scope.h"
#include "jobmanager/sql/logical/algebra.h"
#include "jobmanager/sql/logical/builders.h"

// What the binder's files share. Each binds one part of the syntax.
namespace millrace::sql {

using ast::Expression;
using logical::Exprs;
using logical::RelPtr;

struct Block;

// The queries of one WITH clause.
struct WithScope {
  const WithScope* outer = nullptr;
  std::unordered_map<std::string, NamedQuery> queries;
};

// What surrounds a query.
struct Context {
  Binder& binder;
  const std::string& database;
  const WithScope* with = nullptr;
  Block* outer = nullptr;                         // The query whose columns a subquery may read.
  const std::vector<ast::Hint>* hints = nullptr;  // Of the SELECT that is being bound.

  bool nested = false;  // The order of its rows means nothing, unless it has a LIMIT.

  Context Inside(Block& block) const { return {binder, database, with, &block}; }
};

// Rows, and the names of their columns.
struct Relation {
  RelPtr rel;
  Scope scope;
  Path labels;  // What hints may call it. A join has none.
};

// The rows that expressions are being bound over. Subqueries and OVER calls add columns to `rel`.
struct Block {
  Block(const Context& surroundings, Relation input)
      : context(surroundings), rel(std::move(input.rel)), scope(std::move(input.scope)), id(++context.binder.blocks) {}

  Context context;
  RelPtr rel;
  Scope scope;
  const int id;
  std::string_view clause = "this clause";  // For messages.
  const std::vector<std::pair<ast::Name, ast::Window>>* windows = nullptr;

  // Set once the rows are grouped. The scope's columns are then here, and `rel` has only what is in `computed`.
  RelPtr ungrouped;
  std::unordered_map<int, ExprPtr> computed;  // By identity.
  // May bind an expression in its own way, or else give nullptr.
  std::function<ExprPtr(const Expression&)> intercept;

  std::unordered_map<std::string, int> identities;
  std::unordered_map<const Expression*, int> known_identities;
  std::unordered_map<ExprPtr, size_t> sizes;
};

// names.cc
Expression& NewNode(Binder& binder, Expression node);
// A kName as a kColumn, with a kField around it for each further part.
const Expression& ResolveName(Block& block, const Expression& name);
std::vector<ast::SelectItem> ExpandStar(Block& block, const Expression& star);
// Equal for expressions that are written alike, once their names are resolved.
int Identify(Block& block, const Expression& node);
// A window with what it takes from the named window that it builds on.
ast::Window ResolveWindow(const Block& block, const ast::Window& window);
int IdentifyWindow(Block& block, const ast::Window& resolved);
// Visits a node, and its operands if `visit` gives true. It does not enter subqueries.
void Walk(Block& block, const Expression& node, const std::function<bool(const Expression&)>& visit);

bool Holds(Block& block, const Expression& node, bool (*is_sought)(const Expression&));

// expressions.cc
ExprPtr BindExpression(Block& block, const Expression& node);
Exprs BindExpressions(Block& block, const ast::Expressions& nodes);
ExprPtr BindCondition(Block& block, const Expression& node);
ExprPtr BindConstant(Block& block, const Expression& node, std::string_view what);
int64_t BindMillis(Block& block, const Expression& node, std::string_view what);
std::vector<logical::OrderKey> BindOrderKeys(Block& block, const std::vector<ast::OrderItem>& items);
// Their positions in `block.rel`, which gains a column for each that is not one already.
std::vector<int> Materialize(Block& block, const Exprs& values, Position at);
// Casts each column of several rows, or queries, to the type that they have in common.
Schema UnifyColumns(std::vector<Exprs>& rows, std::string_view what, Position at);

// functions.cc
// The plugin's function that a call means.
std::optional<PluginFunction> FindUserFunction(const Context& context, const Path& path, Position at);
Exprs CastArguments(const PluginFunction& function, Exprs args, Position at);
ExprPtr BindFunction(Block& block, const Expression& call);

// aggregation.cc
// A call of an aggregate, or of GROUPING, without OVER.
bool IsAggregate(const Block& block, const Expression& node);
logical::AggregateCall BindAggregateCall(Block& block, const Expression& call, bool never_empty);
// Groups the block if the query has GROUP BY or HAVING, or if `outputs` hold an aggregate.
void BindAggregation(Block& block, const ast::Select& select, const ast::Expressions& outputs,
                     std::optional<int64_t> ttl_ms, Position at);

// group_windows.cc: GROUP BY TUMBLE(...) and its kin.
bool IsGroupWindow(const Expression& node);
bool IsGroupWindowBound(const Expression& node);
// Cuts the block's rows into windows, and adds the three columns that say which to `keys`.
void BindGroupWindow(Block& block, const Expression& window, Exprs& keys);
// Makes TUMBLE_START and its kin stand for the three columns from `first` on.
void NameGroupWindowBounds(Block& block, const Expression& window, int first);

// over.cc
bool IsOverCall(const Expression& node);
void BindOverCalls(Block& block, const ast::Expressions& outputs);

// subqueries.cc
ExprPtr BindSubquery(Block& block, const Expression& node);
// Keeps the block's rows for which the condition holds.
void BindFilter(Block& block, const Expression& condition);
bool IsSubquery(const Expression& node);

// queries.cc and select.cc. The names of the columns may repeat.
RelPtr BindQuery(const Context& context, const ast::Query& query);
RelPtr BindNested(Context context, const ast::Query& query);
RelPtr BindSelect(const Context& context, const ast::Query& query);
// The clauses after FROM.
RelPtr BindSelectClauses(const Context& context, const ast::Query& query, Relation input);
// One row of no columns.
RelPtr SingleRow(Position at);
void CountTableReads(Binder& binder, size_t reads, Position at);
// Binds a query whose table reads count only where it is read.
NamedQuery BindNamedQuery(Binder& binder, const std::function<RelPtr()>& bind);

// from.cc
Relation BindFrom(const Context& context, const ast::From& from);
// Gives the rows the alias and the column names that `from` has. `name` holds without an alias.
Relation Aliased(const RelPtr& rel, const ast::From& from, Path name = {});

// joins.cc
Relation BindJoin(const Context& context, const ast::From& join);

// hints.cc
void CheckHints(const Context& context, const ast::From* from);
std::optional<int64_t> HintedTtl(const Context& context, const Path& labels);
Options HintedLookup(const Context& context, const Path& labels);
Options HintedOptions(const Binder& binder, const std::vector<ast::Hint>& hints);

// tables.cc
Relation BindTable(const Context& context, const ast::From& table);
std::shared_ptr<proto::Table> TableForConnector(const Binder& binder, const ObjectId& id, const TableDefinition& table,
                                                const Options& hinted);
// The connector's declaration of a metadata column.
Field FindMetadata(const Schema& offered, const ColumnDefinition& column, std::string_view verb, Position at);

// table_functions.cc
bool IsWindowFunction(const ast::From& from);
RelPtr BindWindowFunction(const Context& context, const ast::From& function);
// UNNEST or a plugin's function, with arguments over the block.
logical::LateralOp BindTableFunction(Block& block, const ast::From& function);

// pivot.cc and match.cc
RelPtr BindPivot(const Context& context, const ast::From& pivot);
RelPtr BindMatch(const Context& context, const ast::From& match);

}  // namespace millrace::sql
