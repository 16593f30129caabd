#include "jobmanager/sql/optimizer/rewriting.h"

#include <utility>

#include "common/expressions/expr_proto.h"
#include "proto/table.pb.h"

namespace millrace::logical {

void Flattened::MoveTermsInto(JoinOp& join, int left_width) {
  if (terms.empty()) return;
  columns.push_back(AllOf(std::exchange(terms, {})));
  Exprs condition = Conjuncts(join.condition);
  condition.insert(condition.begin(),
                   ColumnRef(left_width + static_cast<int>(columns.size()) - 1, columns.back()->type));
  join.condition = AllOf(std::move(condition));
}

Flattened Flatten(const RelPtr& rel) {
  const auto whole = [&] { return Flattened{rel, RefsTo(rel->schema), {}}; };
  const auto* project = rel->As<ProjectOp>();
  const auto* filter = rel->As<FilterOp>();
  if (!project && !filter) return whole();

  Flattened flat = Flatten(rel->inputs[0]);
  Exprs exprs = project ? project->columns : Conjuncts(filter->condition);
  for (ExprPtr& expr : exprs) {
    expr = expr->IsColumn() ? flat.columns[expr->column] : Inline(expr, flat.columns);
    if (!expr) return whole();
  }
  if (project) {
    flat.columns = std::move(exprs);
  } else {
    flat.terms.insert(flat.terms.end(), exprs.begin(), exprs.end());
  }
  return flat;
}

ExprPtr Substitute(const ExprPtr& expr, const Exprs& columns) {
  return RewriteExpr(expr, [&](const ExprPtr& part) { return part->IsColumn() ? columns[part->column] : nullptr; });
}

std::vector<int> PrimaryKey(const ScanOp& scan) {
  const Schema physical = FromProto(scan.table->columns());
  std::vector<int> key;
  for (const std::string& name : scan.table->primary_key()) key.push_back(FindField(physical, name));
  return key;
}

std::string_view Mirrored(std::string_view comparison) {
  if (comparison == "=") return "=";
  if (comparison == "<") return ">";
  if (comparison == "<=") return ">=";
  if (comparison == ">") return "<";
  if (comparison == ">=") return "<=";
  return "";
}

void RefuseNoTimeAttribute(Position at, std::string_view clause, const Field& column) {
  Refuse(
      at,
      "in a stream, {} needs a time attribute, and '{}' is none. Use a column that has a WATERMARK or is PROCTIME(); "
      "an expression, a regular join or an aggregate makes a plain timestamp of it",
      clause, column.name);
}

}  // namespace millrace::logical
