#include <algorithm>

#include "jobmanager/sql/binder/correlation.h"
#include "jobmanager/sql/binder/rules.h"
#include "jobmanager/sql/parser/limits.h"

namespace millrace::sql {
namespace {

using ast::Query;
using logical::MakeProject;
using logical::RefsTo;
using logical::SetOperation;

RelPtr Renamed(const RelPtr& rel, const std::vector<ast::Name>& names, Position at) {
  if (names.empty()) return rel;
  return MakeProject(rel, RefsTo(rel->schema), NamesOf(RenamedColumns(rel->schema, names)), at);
}

RelPtr BindValues(const Context& context, const Query& query) {
  const Relation nothing{SingleRow(query.at)};
  Block block(context, nothing);
  block.clause = "VALUES";
  // A row with a subquery or an outer column is a SELECT of its own.
  std::vector<Exprs> rows;
  logical::Rels inputs;
  for (const ast::Expressions& row : query.rows) {
    if (row.size() > kMaxColumns) Refuse(query.at, "VALUES has more than {} columns", kMaxColumns);
    block.rel = nothing.rel;
    rows.push_back(BindExpressions(block, row));
    const bool correlated = std::ranges::any_of(rows.back(), [](const ExprPtr& value) { return HasOuterRef(*value); });
    inputs.push_back(correlated || block.rel != nothing.rel ? block.rel : nullptr);
  }
  Schema schema = UnifyColumns(rows, "rows of VALUES", query.at);
  logical::Rels branches;
  std::vector<Exprs> constant;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (inputs[i]) {
      branches.push_back(MakeProject(inputs[i], std::move(rows[i]), NamesOf(schema), query.at));
    } else {
      constant.push_back(std::move(rows[i]));
    }
  }
  if (!constant.empty()) branches.push_back(logical::MakeValues(std::move(schema), std::move(constant), query.at));
  CountTableReads(context.binder, branches.size(), query.at);
  return branches.size() == 1 ? branches[0] : logical::MakeSetOperation(SetOperation::kUnion, true, branches, query.at);
}

RelPtr BindSetOperation(const Context& context, const Query& query) {
  const auto [operation, what] = query.kind == Query::Kind::kUnion ? std::pair(SetOperation::kUnion, "sides of UNION")
                                 : query.kind == Query::Kind::kExcept
                                     ? std::pair(SetOperation::kExcept, "sides of EXCEPT")
                                     : std::pair(SetOperation::kIntersect, "sides of INTERSECT");
  logical::Rels inputs;
  std::vector<Exprs> columns;
  for (const Query* input : query.inputs) {
    inputs.push_back(BindNested(context, *input));
    columns.push_back(RefsTo(inputs.back()->schema));
  }
  UnifyColumns(columns, what, query.at);
  const std::vector<std::string> names = NamesOf(inputs[0]->schema);
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = MakeProject(inputs[i], std::move(columns[i]), names, query.at);
  const RelPtr result = logical::MakeSetOperation(operation, query.all, std::move(inputs), query.at);
  return MakeProject(result, RefsTo(result->schema), names, query.at);
}

// ORDER BY and LIMIT of anything but a SELECT see only its result.
RelPtr OrderResult(const Context& context, const Query& query, const RelPtr& result) {
  const std::vector<std::string> names = NamesOf(result->schema);
  Query outer{.at = query.at, .order = query.order, .offset = query.offset, .limit = query.limit};
  for (int i = 0; i < result->width(); ++i) {
    const Expression& column =
        NewNode(context.binder, {.kind = Expression::Kind::kColumn, .at = query.at, .name = names[i], .column = i});
    outer.select.items.push_back({&column, names[i]});
  }
  return BindSelectClauses(context, outer, {result, Scope({}, names)});
}

RelPtr BindBody(const Context& context, const Query& query) {
  if (query.kind == Query::Kind::kSelect) return BindSelect(context, query);
  const RelPtr result =
      query.kind == Query::Kind::kValues ? BindValues(context, query)
      : query.kind == Query::Kind::kNested
          ? BindQuery({context.binder, context.database, context.with, context.outer}, *query.inputs[0])
          : BindSetOperation(context, query);
  return query.order.empty() && !query.IsCut() ? result : OrderResult(context, query, result);
}

}  // namespace

RelPtr SingleRow(Position at) { return logical::MakeValues({}, {Exprs()}, at); }

RelPtr WithUniqueNames(const RelPtr& rel) {
  UniqueNames taken;
  std::vector<std::string> names;
  for (const Field& field : rel->schema) names.push_back(taken.Take(field.name));
  return names == NamesOf(rel->schema) ? rel : MakeProject(rel, RefsTo(rel->schema), names, rel->at);
}

void CountTableReads(Binder& binder, size_t reads, Position at) {
  binder.table_reads += reads;
  if (binder.table_reads > kMaxTableReads) {
    Refuse(at, "the statement reads more than {} tables, once its views and WITH queries are written out",
           kMaxTableReads);
  }
}

NamedQuery BindNamedQuery(Binder& binder, const std::function<RelPtr()>& bind) {
  const size_t before = std::exchange(binder.table_reads, 0);
  RelPtr rel = bind();
  return {std::move(rel), std::max<size_t>(1, std::exchange(binder.table_reads, before))};
}

RelPtr BindQuery(const Context& surroundings, const Query& query) {
  const Binder::Level level(surroundings.binder, query.at);
  WithScope with{surroundings.with};
  Context context = surroundings;
  if (!query.with.empty()) context.with = &with;
  for (const ast::WithQuery& named : query.with) {
    NamedQuery bound = BindNamedQuery(
        context.binder, [&] { return Renamed(BindNested(context, *named.query), named.columns, named.name.at); });
    with.queries[named.name.text] = std::move(bound);
  }
  return BindBody(context, query);
}

RelPtr BindNested(Context context, const Query& query) {
  context.nested = true;
  return BindQuery(context, query);
}

RelPtr BindQuery(Binder& binder, const Query& query) {
  return BindQuery(Context{binder, binder.catalog.database()}, query);
}

}  // namespace millrace::sql
