#pragma once

#include "jobmanager/sql/parser/query_syntax.h"

// Text to syntax trees, whose nodes live in `arena`. Each throws logical::Refusal.
namespace millrace::sql {

namespace ast {
struct Statement;
}

// `start` is where the text begins in its script.
ast::Statement ParseStatement(std::string_view text, Position start, ast::Arena& arena);

// For text from the catalog, which is in no script: every node is placed at `mention`.
const ast::Query* ParseStoredQuery(std::string_view text, Position mention, ast::Arena& arena);
const ast::Expression* ParseStoredExpression(std::string_view text, Position mention, ast::Arena& arena);
ast::ObjectName ParseStoredName(std::string_view text, Position mention);

// 1 for a type without fields or elements.
int DepthOf(const Type& type);

// `a``b` and 'it''s'.
std::string QuoteName(std::string_view name);
std::string QuoteString(std::string_view text);

}  // namespace millrace::sql
