#include "jobmanager/sql/parser/grammar.h"

namespace millrace::sql {
namespace {

using ast::Expression;
using Kind = Expression::Kind;

// How tightly operators bind, as in Flink, where || is as tight as *.
enum Precedence : uint8_t { kOr, kAnd, kNot, kIs, kComparison, kMembership, kSum, kProduct };

const Expression* ParseAtLeast(Cursor& in, int precedence);

const Expression* NegateIf(Cursor& in, bool negated, const Expression* value) {
  return negated ? NewOperator(in, value->at, "NOT", {value}) : value;
}

const Expression* ParseSubquery(Cursor& in, Kind kind, Position at, std::string_view name = "",
                                ast::Expressions args = {}) {
  Expression* subquery = NewExpression(in, kind, at, name, std::move(args));
  subquery->query = ParseBracketedQuery(in);
  return subquery;
}

const Expression* ParseCase(Cursor& in, Position at) {
  ast::Expressions args;
  const bool simple = !in.Sees("WHEN");
  if (simple) args.push_back(ParseExpression(in));
  in.Expect("WHEN");
  do {
    const Position when = in.at();
    args.push_back(simple ? NewOperator(in, when, "WHEN", ParseExpressionList(in)) : ParseExpression(in));
    in.Expect("THEN");
    args.push_back(ParseExpression(in));
  } while (in.Accept("WHEN"));
  args.push_back(in.Accept("ELSE") ? ParseExpression(in) : NewLiteral(in, at, NullLiteral()));
  in.Expect("END");
  return NewExpression(in, simple ? Kind::kSimpleCase : Kind::kOperator, at, "CASE", std::move(args));
}

// A subquery, a row, an expression in brackets, or (a - b) DAY TO SECOND.
const Expression* ParseBrackets(Cursor& in) {
  const Position at = in.at();
  if (in.SeesQuery(1)) return ParseSubquery(in, Kind::kSubquery, at);
  in.Expect("(");
  ast::Expressions items = ParseExpressionList(in);
  in.Expect(")");
  if (items.size() > 1) return NewOperator(in, at, "ROW", std::move(items));
  const Expression* value = items[0];
  if (!value->IsOperator("-") || value->args.size() != 2) return value;
  for (const std::string_view unit : {"YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"}) {
    if (!in.Peek().Is(unit)) continue;
    const bool months = ParseIntervalType(in).id() == TypeId::kIntervalMonths;
    const Expression* kind = NewLiteral(in, at, TextLiteral(months ? "MONTH" : "DAY"));
    return NewOperator(in, at, "TIMESTAMP MINUS", {value->args[0], value->args[1], kind});
  }
  return value;
}

// A column, a.b.*, or a call.
const Expression* ParseNamed(Cursor& in) {
  const bool quoted = in.Peek().kind == Token::Kind::kQuotedName;
  ast::ObjectName name{.at = in.at()};
  name.path.push_back(in.ExpectName().text);
  Kind kind = Kind::kName;
  while (kind == Kind::kName && in.Accept(".")) {
    if (in.Accept("*")) {
      kind = Kind::kStar;
    } else {
      name.path.push_back(in.ExpectAnyName().text);
    }
  }
  if (kind == Kind::kName && in.Peek().Is("(")) return ParseCall(in, name, quoted);
  Expression* column = NewExpression(in, kind, name.at);
  column->path = std::move(name.path);
  return column;
}

// CURRENT_DATE and its kin, which need no brackets. As in Flink, they name the column of a result.
const Expression* ParseClock(Cursor& in) {
  if (in.Peek(1).Is("(") || in.Peek(1).Is(".")) return nullptr;
  const Token& token = in.Peek();
  if (in.AcceptOneOf({"CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP", "LOCALTIME", "LOCALTIMESTAMP"}).empty()) {
    return nullptr;
  }
  Expression* clock = NewExpression(in, Kind::kOperator, token.at, token.value);
  clock->path = {std::string(token.source)};
  return clock;
}

const Expression* ParseAtom(Cursor& in) {
  const Position at = in.at();
  if (const Expression* literal = ParseLiteral(in)) return literal;
  if (in.Peek().Is("(")) return ParseBrackets(in);
  if (in.Accept("CASE")) return ParseCase(in, at);
  if (in.Peek(1).Is("(") && in.Accept("EXISTS")) return ParseSubquery(in, Kind::kExists, at);
  if (const std::string_view opener = in.AcceptOneOf({"ARRAY [", "MAP ["}); !opener.empty()) {
    ast::Expressions items = in.Sees("]") ? ast::Expressions() : ParseExpressionList(in);
    in.Expect("]");
    return NewOperator(in, at, opener.substr(0, opener.find(' ')), std::move(items));
  }
  if (const Expression* clock = ParseClock(in)) return clock;
  if (!in.SeesName()) in.Unexpected("an expression");
  return ParseNamed(in);
}

const Expression* ParsePrimary(Cursor& in) {
  const Expression* value = ParseAtom(in);
  while (true) {
    const Position at = in.at();
    if (in.Accept("[")) {
      value = NewOperator(in, at, "ITEM", {value, ParseExpression(in)});
      in.Expect("]");
    } else if (in.Accept(".")) {
      value = NewExpression(in, Kind::kField, at, in.ExpectAnyName().text, {value});
    } else {
      return value;
    }
  }
}

const Expression* ParsePrefixed(Cursor& in) {
  const Cursor::Level level(in);
  const Position at = in.at();
  if (in.Accept("NOT")) return NewOperator(in, at, "NOT", {ParseAtLeast(in, kNot)});
  if (in.Peek(1).kind != Token::Kind::kNumber) {
    if (const std::string_view sign = in.AcceptOneOf({"-", "+"}); !sign.empty()) {
      return NewOperator(in, at, sign, {ParsePrefixed(in)});
    }
  }
  return ParsePrimary(in);
}

// One call for the whole chain, however long.
const Expression* ParseChain(Cursor& in, const Expression* first, std::string_view word, int precedence) {
  const Position at = in.at();
  ast::Expressions operands{first};
  while (in.Accept(word)) operands.push_back(ParseAtLeast(in, precedence + 1));
  return NewOperator(in, at, word, std::move(operands));
}

const Expression* ParseIs(Cursor& in, const Expression* left, Position at) {
  const bool negated = in.Accept("NOT");
  const std::string_view test = in.ExpectOneOf({"NULL", "TRUE", "FALSE", "UNKNOWN", "DISTINCT FROM", "JSON"});
  if (test == "JSON") {
    const std::string_view shape = in.AcceptOneOf({"VALUE", "OBJECT", "ARRAY", "SCALAR"});
    return NegateIf(in, negated,
                    NewOperator(in, at, fmt::format("IS JSON {}", shape.empty() ? "VALUE" : shape), {left}));
  }
  ast::Expressions args{left};
  if (test == "DISTINCT FROM") args.push_back(ParseAtLeast(in, kMembership));
  return NewOperator(in, at, fmt::format("IS {}{}", negated ? "NOT " : "", test), std::move(args));
}

std::string_view Opposite(std::string_view comparison) {
  constexpr std::string_view kPairs[] = {"=", "<>", "<", ">=", ">", "<="};
  size_t index = 0;
  while (kPairs[index] != comparison) ++index;
  return kPairs[index ^ 1];
}

const Expression* ParseComparison(Cursor& in, const Expression* left, std::string_view symbol, Position at) {
  if (symbol == "!=") symbol = "<>";
  const std::string_view quantifier = in.Peek(1).Is("(") ? in.AcceptOneOf({"ALL", "SOME", "ANY"}) : "";
  if (quantifier.empty()) return NewOperator(in, at, symbol, {left, ParseAtLeast(in, kMembership)});
  const bool all = quantifier == "ALL";
  if (all) symbol = Opposite(symbol);
  if (in.SeesQuery(1)) return NegateIf(in, all, ParseSubquery(in, Kind::kSome, at, symbol, {left}));
  ast::Expressions tests;
  ParseBracketedList(in, [&] { tests.push_back(NewOperator(in, at, symbol, {left, ParseExpression(in)})); });
  return NegateIf(in, all, tests.size() == 1 ? tests[0] : NewOperator(in, at, "OR", std::move(tests)));
}

const Expression* ParseIn(Cursor& in, const Expression* left, Position at) {
  if (in.Peek().Is("(") && in.SeesQuery(1)) return ParseSubquery(in, Kind::kSome, at, "=", {left});
  ast::Expressions args{left};
  ParseBracketedList(in, [&] { args.push_back(ParseExpression(in)); });
  return NewOperator(in, at, "IN", std::move(args));
}

const Expression* ParseBetween(Cursor& in, const Expression* left, Position at) {
  const std::string_view symmetry = in.AcceptOneOf({"SYMMETRIC", "ASYMMETRIC"});
  if (symmetry.empty()) in.ShowAs("BETWEEN ASYMMETRIC");
  const bool symmetric = symmetry == "SYMMETRIC";
  const Expression* low = ParseArithmetic(in);
  in.Expect("AND");
  return NewOperator(in, at, symmetric ? "BETWEEN SYMMETRIC" : "BETWEEN", {left, low, ParseArithmetic(in)});
}

const Expression* ParseOverlaps(Cursor& in, const Expression* left, Position at) {
  ast::Expressions bounds;
  for (const Expression* period : {left, ParseArithmetic(in)}) {
    if (!period->IsOperator("ROW") || period->args.size() != 2) {
      Refuse(period->at, "each side of OVERLAPS is a period: (start, end) or (start, interval)");
    }
    bounds.insert(bounds.end(), period->args.begin(), period->args.end());
  }
  return NewOperator(in, at, "OVERLAPS", std::move(bounds));
}

// Gives nullptr where no such test comes next.
const Expression* ParseMembership(Cursor& in, const Expression* left, Position at) {
  std::string_view test = in.AcceptOneOf({"IN", "BETWEEN", "LIKE", "ILIKE", "SIMILAR TO", "OVERLAPS", "NOT IN",
                                          "NOT BETWEEN", "NOT LIKE", "NOT ILIKE", "NOT SIMILAR TO"});
  if (test.empty()) return nullptr;
  const bool negated = test.starts_with("NOT ");
  if (negated) test.remove_prefix(4);
  if (test == "IN") return NegateIf(in, negated, ParseIn(in, left, at));
  if (test == "BETWEEN") return NegateIf(in, negated, ParseBetween(in, left, at));
  if (test == "OVERLAPS") return ParseOverlaps(in, left, at);
  ast::Expressions args{left, ParseArithmetic(in)};
  if (in.Accept("ESCAPE")) args.push_back(ParseArithmetic(in));
  return NegateIf(in, negated, NewOperator(in, at, test, std::move(args)));
}

// Applies the next operator to `left` if it binds at least so tightly, or else gives nullptr.
const Expression* ParseOperator(Cursor& in, const Expression* left, int precedence) {
  const Position at = in.at();
  std::string_view symbol;
  if (precedence <= kProduct && !(symbol = in.AcceptOneOf({"*", "/", "%", "||"})).empty()) {
    return NewOperator(in, at, symbol, {left, ParsePrefixed(in)});
  }
  if (precedence <= kSum && !(symbol = in.AcceptOneOf({"+", "-"})).empty()) {
    return NewOperator(in, at, symbol, {left, ParseAtLeast(in, kProduct)});
  }
  if (precedence <= kComparison && !(symbol = in.AcceptOneOf({"=", "<>", "!=", "<", "<=", ">", ">="})).empty()) {
    return ParseComparison(in, left, symbol, at);
  }
  if (in.Peek().kind != Token::Kind::kWord) return nullptr;
  if (precedence <= kIs && in.Accept("IS")) return ParseIs(in, left, at);
  if (precedence <= kAnd && in.Sees("AND")) return ParseChain(in, left, "AND", kAnd);
  if (precedence <= kOr && in.Sees("OR")) return ParseChain(in, left, "OR", kOr);
  return precedence <= kMembership ? ParseMembership(in, left, at) : nullptr;
}

const Expression* ParseAtLeast(Cursor& in, int precedence) {
  const Expression* left = ParsePrefixed(in);
  while (const Expression* applied = ParseOperator(in, left, precedence)) left = applied;
  return left;
}

}  // namespace

Expression* NewExpression(Cursor& in, Kind kind, Position at, std::string_view name, ast::Expressions args) {
  return &in.arena().expressions.emplace_back(Expression{kind, at, std::string(name), std::move(args)});
}

const Expression* NewOperator(Cursor& in, Position at, std::string_view name, ast::Expressions args) {
  return NewExpression(in, Kind::kOperator, at, name, std::move(args));
}

const Expression* NewLiteral(Cursor& in, Position at, ExprPtr value) {
  Expression* literal = NewExpression(in, Kind::kLiteral, at);
  literal->literal = std::move(value);
  return literal;
}

const Expression* ParseExpression(Cursor& in) { return ParseAtLeast(in, kOr); }
const Expression* ParseArithmetic(Cursor& in) { return ParseAtLeast(in, kSum); }

ast::Expressions ParseExpressionList(Cursor& in) {
  ast::Expressions items;
  ParseList(in, [&] { items.push_back(ParseExpression(in)); });
  return items;
}

std::vector<ast::OrderItem> ParseOrderItems(Cursor& in) {
  std::vector<ast::OrderItem> items;
  ParseList(in, [&] {
    ast::OrderItem& item = items.emplace_back();
    item.value = ParseExpression(in);
    item.descending = in.AcceptOneOf({"ASC", "DESC"}) == "DESC";
    item.nulls_first = in.Accept("NULLS") ? in.ExpectOneOf({"FIRST", "LAST"}) == "FIRST" : !item.descending;
  });
  return items;
}

}  // namespace millrace::sql
