#pragma once

#include "jobmanager/sql/parser/cursor.h"

// The rules of the recursive descent that more than one file uses.
namespace millrace::sql {

namespace ast {
struct Statement;
}

ast::Expression* NewExpression(Cursor& in, ast::Expression::Kind kind, Position at, std::string_view name = "",
                               ast::Expressions args = {});
const ast::Expression* NewOperator(Cursor& in, Position at, std::string_view name, ast::Expressions args);
const ast::Expression* NewLiteral(Cursor& in, Position at, ExprPtr value);

// expressions.cc
const ast::Expression* ParseExpression(Cursor& in);
// An expression without comparisons or logic, unless they are in brackets.
const ast::Expression* ParseArithmetic(Cursor& in);
ast::Expressions ParseExpressionList(Cursor& in);
std::vector<ast::OrderItem> ParseOrderItems(Cursor& in);

// literals.cc. Gives nullptr where no literal comes next.
const ast::Expression* ParseLiteral(Cursor& in);
// Such as DAY(3) TO SECOND.
Type ParseIntervalType(Cursor& in);

// calls.cc. The cursor is at the bracket after the function's name.
const ast::Expression* ParseCall(Cursor& in, const ast::ObjectName& function, bool quoted);
// A name, or a definition in brackets.
ast::Window ParseWindow(Cursor& in);

// types.cc
Type ParseType(Cursor& in);

// queries.cc
const ast::Query* ParseQuery(Cursor& in);
const ast::Query* ParseBracketedQuery(Cursor& in);
std::optional<std::string> ParseAlias(Cursor& in);
std::vector<ast::Hint> ParseHints(Cursor& in);

// from.cc
const ast::From* ParseFrom(Cursor& in);

// definitions.cc. Gives false where no CREATE, REPLACE, ALTER or DROP comes next.
bool ParseDefinition(Cursor& in, ast::Statement& statement);

}  // namespace millrace::sql
