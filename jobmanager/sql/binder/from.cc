#include "jobmanager/sql/binder/rules.h"

namespace millrace::sql {
namespace {

using Kind = ast::From::Kind;

RelPtr BindFunctionAlone(const Context& context, const ast::From& function) {
  if (IsWindowFunction(function)) return BindWindowFunction(context, function);
  Block block(context, {SingleRow(function.at)});
  logical::LateralOp lateral = BindTableFunction(block, function);
  std::vector<int> produced = logical::FirstPositions(static_cast<int>(lateral.produced.size()));
  for (int& column : produced) column += block.rel->width();
  return logical::Picked(logical::MakeLateral(block.rel, std::move(lateral), function.at), produced, function.at);
}

}  // namespace

Relation Aliased(const RelPtr& rel, const ast::From& from, Path name) {
  Path labels;
  if (!name.empty()) labels.push_back(name.back());
  if (from.alias) {
    name = {*from.alias};
    labels.push_back(*from.alias);
  }
  const std::vector<std::string> columns = NamesOf(RenamedColumns(rel->schema, from.column_aliases));
  return {rel, Scope(std::move(name), columns), std::move(labels)};
}

Relation BindFrom(const Context& context, const ast::From& from) {
  const Binder::Level level(context.binder, from.at);
  if (from.as_of != nullptr)
    Refuse(from.as_of->at, "FOR SYSTEM_TIME AS OF belongs on the right side of a JOIN or LEFT JOIN");
  switch (from.kind) {
    case Kind::kTable:
      return BindTable(context, from);
    case Kind::kQuery:
      return Aliased(BindNested(context, *from.query), from);
    case Kind::kFunction:
      return Aliased(BindFunctionAlone(context, from), from);
    case Kind::kMatch:
      return Aliased(BindMatch(context, from), from);
    case Kind::kPivot:
      return Aliased(BindPivot(context, from), from);
    case Kind::kJoin:
      break;
  }
  Relation joined = BindJoin(context, from);
  if (!from.alias) return joined;
  Exprs columns;
  for (const Scope::Column& column : joined.scope.columns().list()) columns.push_back(joined.rel->Ref(column.position));
  return Aliased(WithUniqueNames(logical::MakeProject(joined.rel, columns, joined.scope.columns().Names(), from.at)),
                 from);
}

}  // namespace millrace::sql
