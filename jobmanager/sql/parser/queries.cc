#include "common/base/text.h"
#include "jobmanager/sql/parser/grammar.h"
#include "jobmanager/sql/parser/parser.h"

namespace millrace::sql {
namespace {

using ast::Expression;
using ast::Query;

Query* NewQuery(Cursor& in, Query::Kind kind, Position at) {
  Query& query = in.arena().queries.emplace_back();
  query.kind = kind;
  query.at = at;
  return &query;
}

std::string ParseHintValue(Cursor& in) {
  if (in.Peek().kind == Token::Kind::kString || in.Peek().kind == Token::Kind::kNumber) return in.Take().value;
  return Join(in.ExpectObjectName().path, ".");
}

ast::Hint ParseHint(Cursor& in) {
  const ast::Name name = in.ExpectAnyName();
  ast::Hint hint{.name = AsciiUpper(name.text), .at = name.at};
  if (!in.Sees("(") || in.Accept("( )")) return hint;
  ParseBracketedList(in, [&] {
    const std::string key = ParseHintValue(in);
    hint.options[key] = in.Accept("=") ? ParseHintValue(in) : "";
  });
  return hint;
}

ast::SelectItem ParseSelectItem(Cursor& in) {
  const Position at = in.at();
  if (in.Accept("*")) return {NewExpression(in, Expression::Kind::kStar, at)};
  const Expression* value = ParseExpression(in);
  return {value, value->kind == Expression::Kind::kStar ? std::nullopt : ParseAlias(in)};
}

const Expression* ParseGroupingElement(Cursor& in) {
  const Position at = in.at();
  if (in.Accept("( )")) return NewOperator(in, at, "ROW", {});
  const std::string_view keyword =
      in.Peek(1).Is("(") ? in.AcceptOneOf({"ROLLUP", "CUBE"}) : in.AcceptOneOf({"GROUPING SETS"});
  if (keyword.empty()) return ParseExpression(in);
  ast::Expressions elements;
  ParseBracketedList(in, [&] { elements.push_back(ParseGroupingElement(in)); });
  return NewOperator(in, at, keyword, std::move(elements));
}

void ParseSelect(Cursor& in, ast::Select& select) {
  select.hints = ParseHints(in);
  select.distinct = in.AcceptOneOf({"DISTINCT", "ALL"}) == "DISTINCT";
  ParseList(in, [&] { select.items.push_back(ParseSelectItem(in)); });
  if (in.Accept("FROM")) select.from = ParseFrom(in);
  if (in.Accept("WHERE")) select.where = ParseExpression(in);
  if (in.Accept("GROUP BY")) {
    select.distinct_sets = in.Accept("DISTINCT");
    ParseList(in, [&] { select.group_by.push_back(ParseGroupingElement(in)); });
  }
  if (in.Accept("HAVING")) select.having = ParseExpression(in);
  if (in.Accept("WINDOW")) {
    ParseList(in, [&] {
      ast::Name name = in.ExpectName();
      in.Expect("AS");
      select.windows.emplace_back(std::move(name), ParseWindow(in));
    });
  }
  if (in.Accept("QUALIFY")) select.qualify = ParseExpression(in);
}

// (1, 2) and ROW(1, 2) are rows of two columns, and (ROW(1, 2)) is a row of one.
ast::Expressions ParseValuesRow(Cursor& in) {
  if (in.Peek(1).Is("(")) in.Accept("ROW");
  if (!in.Peek().Is("(") || in.SeesQuery(1)) return {ParseExpression(in)};
  in.Expect("(");
  ast::Expressions row = ParseExpressionList(in);
  in.Expect(")");
  return row;
}

// TABLE t is SELECT * FROM t.
void ParseExplicitTable(Cursor& in, ast::Select& select) {
  ast::From& table = in.arena().froms.emplace_back();
  table.name = in.ExpectObjectName();
  table.at = table.name.at;
  select.from = &table;
  select.items = {{NewExpression(in, Expression::Kind::kStar, table.at)}};
}

Query* ParseWholeQuery(Cursor& in);

Query* ParseOperand(Cursor& in) {
  const Position at = in.at();
  const std::string_view keyword = in.ExpectOneOf({"SELECT", "VALUES", "TABLE", "("});
  if (keyword == "(") {
    Query* query = ParseWholeQuery(in);
    in.Expect(")");
    return query;
  }
  Query* query = NewQuery(in, keyword == "VALUES" ? Query::Kind::kValues : Query::Kind::kSelect, at);
  if (keyword == "SELECT") ParseSelect(in, query->select);
  if (keyword == "VALUES") ParseList(in, [&] { query->rows.push_back(ParseValuesRow(in)); });
  if (keyword == "TABLE") ParseExplicitTable(in, query->select);
  return query;
}

// A run of one operator becomes one node, however long. INTERSECT binds tighter than UNION and EXCEPT.
Query* ParseSetOperations(Cursor& in, bool tight) {
  Query* result = tight ? ParseOperand(in) : ParseSetOperations(in, true);
  for (bool first = true;; first = false) {
    const Position at = in.at();
    in.RefuseUnsupported({"MINUS"}, "write EXCEPT");
    const std::string_view word = tight ? in.AcceptOneOf({"INTERSECT"}) : in.AcceptOneOf({"UNION", "EXCEPT"});
    if (word.empty()) return result;
    const Query::Kind kind = tight             ? Query::Kind::kIntersect
                             : word == "UNION" ? Query::Kind::kUnion
                                               : Query::Kind::kExcept;
    const bool all = in.AcceptOneOf({"ALL", "DISTINCT"}) == "ALL";
    if (first || result->kind != kind || result->all != all) {
      Query* operation = NewQuery(in, kind, at);
      operation->all = all;
      operation->inputs = {result};
      result = operation;
    }
    result->inputs.push_back(tight ? ParseOperand(in) : ParseSetOperations(in, true));
  }
}

std::vector<ast::WithQuery> ParseWith(Cursor& in) {
  std::vector<ast::WithQuery> queries;
  if (!in.Accept("WITH")) return queries;
  if (in.SeesName(1)) in.RefuseUnsupported({"RECURSIVE"});
  ParseList(in, [&] {
    ast::WithQuery& named = queries.emplace_back();
    named.name = in.ExpectName();
    if (in.Sees("(")) named.columns = in.ExpectNameList();
    in.Expect("AS");
    named.query = ParseBracketedQuery(in);
  });
  return queries;
}

void ParseLimits(Cursor& in, Query& query) {
  const auto parse_limit = [&] {
    if (!query.limit && in.Accept("LIMIT") && !in.Accept("ALL")) query.limit = in.ExpectCount();
  };
  parse_limit();
  if (in.Accept("OFFSET")) {
    query.offset = in.ExpectCount();
    in.AcceptOneOf({"ROWS", "ROW"});
  }
  parse_limit();
  if (!query.limit && in.Accept("FETCH")) {
    in.ExpectOneOf({"FIRST", "NEXT"});
    query.limit = in.Peek().kind == Token::Kind::kNumber ? in.ExpectCount() : 1;
    in.ExpectOneOf({"ROWS ONLY", "ROW ONLY"});
  }
}

Query* ParseWholeQuery(Cursor& in) {
  std::vector<ast::WithQuery> with = ParseWith(in);
  Query* query = ParseSetOperations(in, false);
  const bool has_tail = in.Sees("ORDER") || in.Sees("LIMIT") || in.Sees("OFFSET") || in.Sees("FETCH");
  if ((has_tail || !with.empty()) && (!query->with.empty() || !query->order.empty() || query->IsCut())) {
    Query* outer = NewQuery(in, Query::Kind::kNested, query->at);
    outer->inputs = {query};
    query = outer;
  }
  if (!with.empty()) query->with = std::move(with);
  if (in.Accept("ORDER BY")) query->order = ParseOrderItems(in);
  ParseLimits(in, *query);
  return query;
}

}  // namespace

const Query* ParseQuery(Cursor& in) { return ParseWholeQuery(in); }

const Query* ParseBracketedQuery(Cursor& in) {
  in.Expect("(");
  const Query* query = ParseQuery(in);
  in.Expect(")");
  return query;
}

std::optional<std::string> ParseAlias(Cursor& in) {
  if (!in.Accept("AS") && !in.SeesAlias()) return std::nullopt;
  return in.ExpectName().text;
}

std::vector<ast::Hint> ParseHints(Cursor& in) {
  std::vector<ast::Hint> hints;
  while (in.Accept("/*+")) {
    while (!in.Accept("*/")) {
      hints.push_back(ParseHint(in));
      in.Accept(",");
    }
  }
  return hints;
}

const Query* ParseStoredQuery(std::string_view text, Position mention, ast::Arena& arena) {
  Cursor in(text, mention, true, arena);
  const Query* query = ParseQuery(in);
  in.ExpectEnd();
  return query;
}

const Expression* ParseStoredExpression(std::string_view text, Position mention, ast::Arena& arena) {
  Cursor in(text, mention, true, arena);
  const Expression* expression = ParseExpression(in);
  in.ExpectEnd();
  return expression;
}

ast::ObjectName ParseStoredName(std::string_view text, Position mention) {
  ast::Arena arena;
  Cursor in(text, mention, true, arena);
  ast::ObjectName name = in.ExpectObjectName();
  in.ExpectEnd();
  return name;
}

}  // namespace millrace::sql
