#pragma once

#include <functional>
#include <optional>

#include "common/columns/column.h"

namespace millrace {

struct Expr;
using ExprPtr = std::shared_ptr<const Expr>;

// A typed, immutable expression over the columns of one row. Operators, CAST and CASE are calls too.
struct Expr {
  enum class Kind : uint8_t { kColumn, kLiteral, kCall };

  Kind kind = Kind::kLiteral;
  Type type;
  int column = 0;        // kColumn: the position in the input.
  ColumnPtr literal;     // kLiteral: one row.
  std::string function;  // kCall: the name in upper case, as BindCall left it.
  std::vector<ExprPtr> args;

  bool IsColumn() const { return kind == Kind::kColumn; }
  bool IsLiteral() const { return kind == Kind::kLiteral; }
  bool IsCall(std::string_view name) const { return kind == Kind::kCall && function == name; }
  bool IsNullLiteral() const { return IsLiteral() && literal->IsNull(0); }
};

ExprPtr ColumnRef(int column, Type type);
// A call exactly as given. BindCall checks the arguments and derives the type.
ExprPtr RawCall(std::string function, Type type, std::vector<ExprPtr> args);

// A literal is NOT NULL unless it is NULL.
ExprPtr Literal(const Type& type, ColumnPtr one_row);
ExprPtr NullLiteral(const Type& type = Type());
ExprPtr BooleanLiteral(bool value);
ExprPtr Int64Literal(const Type& type, int64_t value);
ExprPtr Int128Literal(const Type& type, Int128 value);
ExprPtr DoubleLiteral(const Type& type, double value);
ExprPtr BytesLiteral(const Type& type, std::string_view value);
ExprPtr TextLiteral(std::string_view value);  // CHAR(n).

// The value of a literal that has such a layout and is not NULL.
std::optional<int64_t> AsInt64(const Expr& expr);
std::optional<bool> AsBoolean(const Expr& expr);
std::optional<std::string_view> AsText(const Expr& expr);

bool SameExpr(const Expr& a, const Expr& b);
// Equal where SameExpr holds.
uint64_t HashExpr(const Expr& expr);
// Visits `expr`, then its arguments.
void VisitExpr(const Expr& expr, const std::function<void(const Expr&)>& visit);
// From the top down: where `replace` gives an expression it stands for that whole subtree; nullptr goes deeper.
ExprPtr RewriteExpr(const ExprPtr& expr, const std::function<ExprPtr(const ExprPtr&)>& replace);

}  // namespace millrace
