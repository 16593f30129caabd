#include "common/base/text.h"
#include "common/functions/analysis.h"
#include "common/functions/bind.h"
#include "jobmanager/sql/binder/correlation.h"
#include "jobmanager/sql/binder/rules.h"
#include "jobmanager/sql/parser/limits.h"
#include "jobmanager/sql/parser/parser.h"

namespace millrace::sql {
namespace {

using Kind = Expression::Kind;

// Calls may share operands, so a short text can stand for a huge tree.
size_t SizeOf(Block& block, const ExprPtr& expr) {
  if (expr->args.empty()) return 1;
  if (const auto known = block.sizes.find(expr); known != block.sizes.end()) return known->second;
  size_t size = 1;
  for (const ExprPtr& arg : expr->args) size += SizeOf(block, arg);
  return block.sizes[expr] = size;
}

// Takes the type's parts from `room`.
bool Fits(const Type& type, size_t& room) {
  for (const Field& field : type.fields()) {
    if (room-- == 0 || !Fits(field.type, room)) return false;
  }
  return true;
}

void CheckType(const Type& type, Position at) {
  if (size_t room = kMaxTypeSize; !Fits(type, room)) {
    Refuse(at, "the value has more than {} fields, counting those at every depth", kMaxTypeSize);
  }
  if (DepthOf(type) > kMaxTypeDepth) Refuse(at, "the value is nested more than {} levels deep", kMaxTypeDepth);
}

ExprPtr BindColumn(Block& block, const Expression& column) {
  if (column.level > 0) {
    Block* owner = &block;
    for (int i = 0; i < column.level; ++i) owner = owner->context.outer;
    Expression& local = NewNode(block.context.binder, column);
    local.level = 0;
    return OuterRef(owner->id, *BindExpression(*owner, local));
  }
  if (block.ungrouped) Refuse(column.at, "column '{}' must be in GROUP BY or inside an aggregate", column.name);
  return block.rel->Ref(column.column);
}

ExprPtr BindField(Block& block, const Expression& node) {
  const ExprPtr row = BindExpression(block, *node.args[0]);
  if (row->type.id() != TypeId::kRow) {
    Refuse(node.at, "{} has no fields, and so no '{}'", row->type.ToString(), Excerpt(node.name));
  }
  const int field = FindField(row->type.fields(), node.name);
  if (field < 0) {
    Refuse(node.at, "the ROW has no field '{}'.{}", Excerpt(node.name),
           DidYouMean(node.name, NamesOf(row->type.fields())));
  }
  return BindCall("FIELD", {row, Int64Literal(Type::Int(), field)});
}

ExprPtr BindSimpleCase(Block& block, const Expression& node) {
  const ExprPtr subject = BindExpression(block, *node.args[0]);
  Exprs args;
  for (size_t i = 1; i + 1 < node.args.size(); i += 2) {
    Exprs tests;
    for (const Expression* value : node.args[i]->args) {
      tests.push_back(At(value->at, [&] { return BindCall("=", {subject, BindExpression(block, *value)}); }));
    }
    args.push_back(tests.size() == 1 ? tests[0] : BindCall("OR", std::move(tests)));
    args.push_back(BindExpression(block, *node.args[i + 1]));
  }
  args.push_back(BindExpression(block, *node.args.back()));
  return BindCall("CASE", std::move(args));
}

ExprPtr BindByKind(Block& block, const Expression& node) {
  switch (node.kind) {
    case Kind::kLiteral:
      return node.literal;
    case Kind::kName:
      return BindExpression(block, ResolveName(block, node));
    case Kind::kColumn:
      return BindColumn(block, node);
    case Kind::kField:
      return BindField(block, node);
    case Kind::kOperator:
      return BindCall(node.name, BindExpressions(block, node.args));
    case Kind::kFunction:
      return BindFunction(block, node);
    case Kind::kCast:
      return (node.name == "CAST" ? BindCast : BindTryCast)(BindExpression(block, *node.args[0]), node.type);
    case Kind::kSimpleCase:
      return BindSimpleCase(block, node);
    case Kind::kSubquery:
    case Kind::kExists:
    case Kind::kSome:
      return BindSubquery(block, node);
    case Kind::kStar:
      break;
  }
  Refuse(node.at, "* can only be a whole item of SELECT");
}

}  // namespace

ExprPtr BindExpression(Block& block, const Expression& node) {
  const Binder::Level level(block.context.binder, node.at);
  if (!block.computed.empty() && node.kind != Kind::kLiteral) {
    if (const auto found = block.computed.find(Identify(block, node)); found != block.computed.end())
      return found->second;
  }
  ExprPtr bound = At(node.at, [&] {
    const ExprPtr special = block.intercept ? block.intercept(node) : nullptr;
    return special ? special : BindByKind(block, node);
  });
  if (SizeOf(block, bound) > kMaxExpressionSize) {
    Refuse(node.at, "the expression has more than {} parts once it is written out", kMaxExpressionSize);
  }
  if (bound->type.IsNested() && !bound->IsColumn()) CheckType(bound->type, node.at);
  return bound;
}

Exprs BindExpressions(Block& block, const ast::Expressions& nodes) {
  Exprs bound;
  bound.reserve(nodes.size());
  for (const Expression* node : nodes) bound.push_back(BindExpression(block, *node));
  return bound;
}

ExprPtr BindCondition(Block& block, const Expression& node) {
  const ExprPtr condition = BindExpression(block, node);
  if (condition->type.id() != TypeId::kBoolean && condition->type.id() != TypeId::kNull) {
    Refuse(node.at, "{} needs a condition, but this is {}", block.clause,
           condition->type.WithNullable(true).ToString());
  }
  return Coerce(condition, Type::Boolean());
}

ExprPtr BindConstant(Block& block, const Expression& node, std::string_view what) {
  ExprPtr value = FoldConstants(BindExpression(block, node), block.context.binder.options.time_zone);
  if (!value->IsLiteral() || value->IsNullLiteral()) Refuse(node.at, "{} must be a constant, and not NULL", what);
  return value;
}

int64_t BindMillis(Block& block, const Expression& node, std::string_view what) {
  const ExprPtr value = BindConstant(block, node, what);
  if (value->type.id() != TypeId::kIntervalMillis) {
    Refuse(node.at, "{} must be an interval of days, hours, minutes or seconds, such as INTERVAL '10' MINUTE", what);
  }
  return *AsInt64(*value);
}

std::vector<logical::OrderKey> BindOrderKeys(Block& block, const std::vector<ast::OrderItem>& items) {
  std::vector<logical::OrderKey> keys;
  for (const ast::OrderItem& item : items) {
    keys.push_back({BindExpression(block, *item.value), item.descending, item.nulls_first});
  }
  return keys;
}

std::vector<int> Materialize(Block& block, const Exprs& values, Position at) {
  Exprs columns = logical::RefsTo(block.rel->schema);
  std::vector<int> positions;
  for (const ExprPtr& value : values) {
    positions.push_back(value->IsColumn() ? value->column : static_cast<int>(columns.size()));
    if (!value->IsColumn()) columns.push_back(value);
  }
  block.rel = logical::Projected(block.rel, std::move(columns), at);
  return positions;
}

Schema UnifyColumns(std::vector<Exprs>& rows, std::string_view what, Position at) {
  const size_t width = rows[0].size();
  for (const Exprs& row : rows) {
    if (row.size() != width) Refuse(at, "the {} have {} and {} columns", what, width, row.size());
  }
  Schema schema;
  for (size_t column = 0; column < width; ++column) {
    std::vector<Type> types;
    bool nullable = false;
    for (const Exprs& row : rows) {
      if (types.empty() || types.back() != row[column]->type) types.push_back(row[column]->type);
      nullable |= row[column]->type.nullable();
    }
    const std::optional<Type> common = types.size() == 1 ? types[0] : CommonType(types);
    if (!common) {
      size_t other = 1;
      while (other + 1 < types.size() && CommonType({types[0], types[other]})) ++other;
      Refuse(at, "the {} have no common type for column {}: {} and {}", what, column + 1, types[0].ToString(),
             types[other].ToString());
    }
    for (Exprs& row : rows) row[column] = At(at, [&] { return Coerce(row[column], *common); });
    for (const Exprs& row : rows) nullable |= row[column]->type.nullable();
    schema.push_back({fmt::format("EXPR${}", column), common->WithNullable(nullable)});
  }
  return schema;
}

}  // namespace millrace::sql
