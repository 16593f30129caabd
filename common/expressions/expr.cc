#include "common/expressions/expr.h"

#include <algorithm>

#include "common/columns/column_builder.h"
#include "common/rows/keys.h"

namespace millrace {
namespace {

template <typename T>
ExprPtr LiteralOf(const Type& type, T value) {
  ColumnBuilder builder(type, 1);
  builder.Append(value);
  return Literal(type, builder.Finish());
}

bool Holds(const Expr& expr, Layout layout) {
  return expr.IsLiteral() && !expr.IsNullLiteral() && expr.literal->layout() == layout;
}

uint64_t HashLiteral(const Expr& literal) {
  std::vector<uint64_t> hashes;
  HashRows({&literal.literal, 1}, 1, hashes);
  return hashes[0];
}

}  // namespace

ExprPtr ColumnRef(int column, Type type) {
  return std::make_shared<Expr>(Expr{.kind = Expr::Kind::kColumn, .type = std::move(type), .column = column});
}

ExprPtr RawCall(std::string function, Type type, std::vector<ExprPtr> args) {
  return std::make_shared<Expr>(Expr{
      .kind = Expr::Kind::kCall, .type = std::move(type), .function = std::move(function), .args = std::move(args)});
}

ExprPtr Literal(const Type& type, ColumnPtr one_row) {
  const bool is_null = one_row->IsNull(0);
  return std::make_shared<Expr>(Expr{.type = type.WithNullable(is_null), .literal = std::move(one_row)});
}

ExprPtr NullLiteral(const Type& type) { return Literal(type, NullColumn(type, 1)); }
ExprPtr BooleanLiteral(bool value) { return LiteralOf(Type::Boolean(), static_cast<uint8_t>(value)); }
ExprPtr Int64Literal(const Type& type, int64_t value) { return LiteralOf(type, value); }
ExprPtr Int128Literal(const Type& type, Int128 value) { return LiteralOf(type, value); }
ExprPtr DoubleLiteral(const Type& type, double value) { return LiteralOf(type, value); }

ExprPtr BytesLiteral(const Type& type, std::string_view value) {
  ColumnBuilder builder(type, 1);
  builder.AppendText(value);
  return Literal(type, builder.Finish());
}

ExprPtr TextLiteral(std::string_view value) {
  const auto characters = std::ranges::count_if(value, [](char c) { return (c & 0xc0) != 0x80; });
  return BytesLiteral(Type(TypeId::kChar, static_cast<int>(characters)), value);
}

std::optional<int64_t> AsInt64(const Expr& expr) {
  return Holds(expr, Layout::kInt64) ? std::optional(expr.literal->values<int64_t>()[0]) : std::nullopt;
}

std::optional<bool> AsBoolean(const Expr& expr) {
  return Holds(expr, Layout::kByte) ? std::optional(expr.literal->values<uint8_t>()[0] != 0) : std::nullopt;
}

std::optional<std::string_view> AsText(const Expr& expr) {
  return Holds(expr, Layout::kString) ? std::optional(expr.literal->text(0)) : std::nullopt;
}

bool SameExpr(const Expr& a, const Expr& b) {
  if (&a == &b) return true;
  if (a.kind != b.kind) return false;
  if (a.IsColumn()) return a.column == b.column;
  if (!a.type.SameValuesAs(b.type)) return false;
  // The hash tells 0.0 from -0.0.
  if (a.IsLiteral()) return CompareValues(*a.literal, 0, *b.literal, 0) == 0 && HashLiteral(a) == HashLiteral(b);
  return a.function == b.function &&
         std::ranges::equal(a.args, b.args, [](const ExprPtr& x, const ExprPtr& y) { return SameExpr(*x, *y); });
}

uint64_t HashExpr(const Expr& expr) {
  if (expr.IsColumn()) return ExtendHash(1, expr.column);
  if (expr.IsLiteral()) return HashLiteral(expr);
  uint64_t hash = ExtendHash(HashBytes(expr.function), static_cast<uint64_t>(expr.type.id()));
  for (const ExprPtr& arg : expr.args) hash = ExtendHash(hash * 31, HashExpr(*arg));
  return hash;
}

void VisitExpr(const Expr& expr, const std::function<void(const Expr&)>& visit) {
  visit(expr);
  for (const ExprPtr& arg : expr.args) VisitExpr(*arg, visit);
}

ExprPtr RewriteExpr(const ExprPtr& expr, const std::function<ExprPtr(const ExprPtr&)>& replace) {
  if (ExprPtr replacement = replace(expr)) return replacement;
  std::vector<ExprPtr> args;
  args.reserve(expr->args.size());
  for (const ExprPtr& arg : expr->args) args.push_back(RewriteExpr(arg, replace));
  return args == expr->args ? expr : RawCall(expr->function, expr->type, std::move(args));
}

}  // namespace millrace
