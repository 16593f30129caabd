#include <algorithm>

#include "common/base/text.h"
#include "jobmanager/sql/parser/grammar.h"

namespace millrace::sql {
namespace {

using ast::Expression;
using Kind = Expression::Kind;

const Expression* Keyword(Cursor& in, std::string_view word) { return NewLiteral(in, in.at(), TextLiteral(word)); }
const Expression* Null(Cursor& in, const Type& type = Type()) { return NewLiteral(in, in.at(), NullLiteral(type)); }

ast::CallClauses& ClausesOf(Cursor& in, Expression& call) {
  if (call.clauses == nullptr) call.clauses = &in.arena().clauses.emplace_back();
  return *call.clauses;
}

const Expression* ParseTimeUnit(Cursor& in) {
  constexpr std::string_view kOdbcPrefix = "SQL_TSI_";
  const Words units = {"YEAR",    "QUARTER", "MONTH",  "WEEK",        "DAY",         "HOUR",       "MINUTE",
                       "SECOND",  "DOW",     "DOY",    "MILLISECOND", "MICROSECOND", "NANOSECOND", "ISODOW",
                       "ISOYEAR", "EPOCH",   "DECADE", "CENTURY",     "MILLENNIUM"};
  std::string_view word = in.Peek().kind == Token::Kind::kWord ? std::string_view(in.Peek().value) : "";
  if (word.starts_with(kOdbcPrefix)) word.remove_prefix(kOdbcPrefix.size());
  if (word.ends_with('S')) word.remove_suffix(1);
  if (word == "DAYOFWEEK") word = "DOW";
  if (word == "DAYOFYEAR") word = "DOY";
  if (std::ranges::find(units, word) == units.end()) in.ExpectOneOf(units);
  in.Take();
  return Keyword(in, word);
}

// Each of these reads what stands between a function's brackets.

void ParseCastArguments(Cursor& in, Expression& call) {
  call.kind = Kind::kCast;
  call.args = {ParseExpression(in)};
  in.Expect("AS");
  call.type = ParseType(in);
}

void ParseRowArguments(Cursor& in, Expression& call) { call.args = ParseExpressionList(in); }

void ParseUnitAndOperands(Cursor& in, Expression& call) {
  call.args = {ParseTimeUnit(in)};
  in.Expect(call.name == "EXTRACT" ? "FROM" : ",");
  ParseList(in, [&] { call.args.push_back(ParseExpression(in)); });
}

void ParseRounding(Cursor& in, Expression& call) {
  call.args = ParseExpressionList(in);
  if (in.Accept("TO")) call.args.push_back(ParseTimeUnit(in));
}

// Operands that follow these words in turn, or commas.
void ParseLaterOperands(Cursor& in, Expression& call, Words words) {
  for (const std::string_view word : words) {
    if (!in.Accept(word) && !in.Accept(",")) return;
    call.args.push_back(ParseExpression(in));
  }
}

void ParseSubstring(Cursor& in, Expression& call) {
  call.args = {ParseExpression(in)};
  ParseLaterOperands(in, call, {"FROM", "FOR"});
}

void ParseOverlay(Cursor& in, Expression& call) {
  call.args = {ParseExpression(in)};
  ParseLaterOperands(in, call, {"PLACING", "FROM", "FOR"});
}

void ParsePosition(Cursor& in, Expression& call) {
  call.args = {ParseArithmetic(in)};
  ParseLaterOperands(in, call, {"IN", "FROM"});
}

void ParseTrim(Cursor& in, Expression& call) {
  const std::string_view side = in.AcceptOneOf({"BOTH", "LEADING", "TRAILING"});
  const Expression* first = in.Sees("FROM") ? Keyword(in, " ") : ParseExpression(in);
  const Expression* ends = Keyword(in, side.empty() ? "BOTH" : side);
  if (in.Accept("FROM")) {
    call.args = {ends, first, ParseExpression(in)};
  } else {
    call.args = {ends, Keyword(in, " "), first};
  }
}

void ParseJsonPath(Cursor& in, Expression& call) {
  call.args = {ParseExpression(in)};
  in.Expect(",");
  call.args.push_back(ParseExpression(in));
}

const Expression* ParseReturning(Cursor& in) {
  return Null(in, in.Accept("RETURNING") ? ParseType(in).WithNullable(true) : Type::String());
}

void ParseJsonExists(Cursor& in, Expression& call) {
  ParseJsonPath(in, call);
  if (in.Sees(")")) return;
  call.args.push_back(Keyword(in, in.ExpectOneOf({"TRUE", "FALSE", "UNKNOWN", "ERROR"})));
  in.Expect("ON ERROR");
}

void ParseJsonValue(Cursor& in, Expression& call) {
  constexpr size_t kOnEmpty = 3;
  constexpr size_t kOnError = 5;
  ParseJsonPath(in, call);
  call.args.insert(call.args.end(), {ParseReturning(in), Keyword(in, "NULL"), Null(in), Keyword(in, "NULL"), Null(in)});
  while (!in.Sees(")")) {
    const std::string_view behaviour = in.ExpectOneOf({"NULL", "ERROR", "DEFAULT"});
    const Expression* fallback = behaviour == "DEFAULT" ? ParseExpression(in) : Null(in);
    const size_t slot = in.ExpectOneOf({"ON EMPTY", "ON ERROR"}) == "ON EMPTY" ? kOnEmpty : kOnError;
    call.args[slot] = Keyword(in, behaviour);
    call.args[slot + 1] = fallback;
  }
}

std::string_view ParseWrapper(Cursor& in) {
  std::string_view wrapper = in.AcceptOneOf({"WITHOUT", "WITH"});
  if (wrapper.empty()) return "WITHOUT";
  if (wrapper == "WITH") wrapper = in.AcceptOneOf({"CONDITIONAL", "UNCONDITIONAL"});
  in.Accept("ARRAY");
  in.Expect("WRAPPER");
  return wrapper.empty() ? "UNCONDITIONAL" : wrapper;
}

void ParseJsonQuery(Cursor& in, Expression& call) {
  constexpr size_t kOnEmpty = 4;
  constexpr size_t kOnError = 5;
  ParseJsonPath(in, call);
  call.args.insert(call.args.end(),
                   {ParseReturning(in), Keyword(in, ParseWrapper(in)), Keyword(in, "NULL"), Keyword(in, "NULL")});
  while (!in.Sees(")")) {
    const Expression* behaviour = Keyword(in, in.ExpectOneOf({"NULL", "ERROR", "EMPTY ARRAY", "EMPTY OBJECT"}));
    call.args[in.ExpectOneOf({"ON EMPTY", "ON ERROR"}) == "ON EMPTY" ? kOnEmpty : kOnError] = behaviour;
  }
}

void ParseJsonMember(Cursor& in, Expression& call) {
  const bool key_is_a_column = in.Peek(1).Is("VALUE") && !in.Peek(2).Is("VALUE");
  if (!key_is_a_column && !in.Peek(1).Is(":")) in.Accept("KEY");
  call.args.push_back(ParseExpression(in));
  in.ExpectOneOf({"VALUE", ":", ","});
  call.args.push_back(ParseExpression(in));
}

// JSON_OBJECT, JSON_ARRAY and their aggregates.
void ParseJsonConstructor(Cursor& in, Expression& call) {
  const bool object = call.name.starts_with("JSON_OBJECT");
  if (!in.Sees(")") && !in.Sees("NULL ON NULL") && !in.Sees("ABSENT ON NULL")) {
    ParseList(in, [&] { object ? ParseJsonMember(in, call) : call.args.push_back(ParseExpression(in)); });
  }
  const std::string_view nulls = in.AcceptOneOf({"NULL ON NULL", "ABSENT ON NULL"});
  const bool keep_nulls = nulls.empty() ? object : nulls == "NULL ON NULL";
  if (call.name.ends_with("AGG")) {
    call.kind = Kind::kFunction;
    ClausesOf(in, call).keep_nulls = keep_nulls;
  } else {
    call.args.insert(call.args.begin(), Keyword(in, keep_nulls ? "NULL" : "ABSENT"));
  }
}

struct SpecialSyntax {
  std::string_view name;
  void (*parse)(Cursor&, Expression&);
};

constexpr SpecialSyntax kSpecialSyntax[] = {
    {"CAST", ParseCastArguments},
    {"TRY_CAST", ParseCastArguments},
    {"ROW", ParseRowArguments},
    {"EXTRACT", ParseUnitAndOperands},
    {"TIMESTAMPADD", ParseUnitAndOperands},
    {"TIMESTAMPDIFF", ParseUnitAndOperands},
    {"FLOOR", ParseRounding},
    {"CEIL", ParseRounding},
    {"CEILING", ParseRounding},
    {"SUBSTRING", ParseSubstring},
    {"OVERLAY", ParseOverlay},
    {"POSITION", ParsePosition},
    {"TRIM", ParseTrim},
    {"JSON_EXISTS", ParseJsonExists},
    {"JSON_VALUE", ParseJsonValue},
    {"JSON_QUERY", ParseJsonQuery},
    {"JSON_OBJECT", ParseJsonConstructor},
    {"JSON_ARRAY", ParseJsonConstructor},
    {"JSON_OBJECTAGG", ParseJsonConstructor},
    {"JSON_ARRAYAGG", ParseJsonConstructor},
};

void ParseNullTreatment(Cursor& in, Expression& call) {
  if (const std::string_view nulls = in.AcceptOneOf({"RESPECT NULLS", "IGNORE NULLS"}); !nulls.empty()) {
    ClausesOf(in, call).keep_nulls = nulls == "RESPECT NULLS";
  }
}

void ParsePlainArguments(Cursor& in, Expression& call) {
  if (call.name == "COUNT" ? in.Accept("*") : in.Sees(")")) return;
  if (in.Accept("DISTINCT")) {
    ClausesOf(in, call).distinct = true;
  } else if (!in.Peek(1).Is(")") && !in.Peek(1).Is(",")) {
    in.Accept("ALL");
  }
  if (in.Peek(1).Is("=>")) Refuse(in.at(), "only table functions take named arguments");
  call.args = ParseExpressionList(in);
  ParseNullTreatment(in, call);
  in.RefuseUnsupported({"ORDER BY"}, "an aggregate takes rows in the order in which they arrive");
}

void ParseCallClauses(Cursor& in, Expression& call) {
  ParseNullTreatment(in, call);
  in.RefuseUnsupported({"WITHIN GROUP", "WITHIN DISTINCT"});
  if (in.Accept("FILTER (")) {
    in.Expect("WHERE");
    ClausesOf(in, call).filter = ParseExpression(in);
    in.Expect(")");
  }
  if (in.Accept("OVER")) ClausesOf(in, call).over = ParseWindow(in);
}

ast::FrameBound ParseFrameBound(Cursor& in) {
  using enum ast::FrameBound::Kind;
  if (in.Accept("CURRENT ROW")) return {kCurrentRow};
  const Expression* offset = in.Accept("UNBOUNDED") ? nullptr : ParseArithmetic(in);
  const bool preceding = in.ExpectOneOf({"PRECEDING", "FOLLOWING"}) == "PRECEDING";
  if (offset == nullptr) return {preceding ? kUnboundedPreceding : kUnboundedFollowing};
  return {preceding ? kPreceding : kFollowing, offset};
}

std::optional<ast::Frame> ParseFrame(Cursor& in) {
  const Position at = in.at();
  const std::string_view unit = in.AcceptOneOf({"ROWS", "RANGE"});
  if (unit.empty()) return std::nullopt;
  const bool between = in.Accept("BETWEEN");
  ast::Frame frame{.rows = unit == "ROWS", .lower = ParseFrameBound(in)};
  if (between) {
    in.Expect("AND");
    frame.upper = ParseFrameBound(in);
  }
  using enum ast::FrameBound::Kind;
  if (frame.lower.kind > frame.upper.kind || frame.lower.kind == kUnboundedFollowing ||
      frame.upper.kind == kUnboundedPreceding) {
    Refuse(at, "the frame ends before it starts");
  }
  in.RefuseUnsupported({"EXCLUDE"});
  return frame;
}

}  // namespace

const Expression* ParseCall(Cursor& in, const ast::ObjectName& function, bool quoted) {
  Expression* call = NewExpression(in, Kind::kFunction, function.at, AsciiUpper(function.path.back()));
  const bool plain = !quoted && function.path.size() == 1;
  // Flink shows these two as it shows users' functions.
  if (plain && call->name != "TO_TIMESTAMP_LTZ" && call->name != "IFNULL") in.ShowAs(call->name);
  in.Glue();
  in.Expect("(");
  const SpecialSyntax* special = std::ranges::find(kSpecialSyntax, call->name, &SpecialSyntax::name);
  if (plain && special != std::end(kSpecialSyntax)) {
    call->kind = Kind::kOperator;
    special->parse(in, *call);
  } else {
    ParsePlainArguments(in, *call);
  }
  in.Expect(")");
  if (call->kind == Kind::kFunction) {
    call->path = function.path;
    ParseCallClauses(in, *call);
  }
  return call;
}

ast::Window ParseWindow(Cursor& in) {
  ast::Window window{.at = in.at()};
  if (!in.Accept("(")) {
    window.base = in.ExpectName().text;
    return window;
  }
  if (in.SeesName() && !in.Sees("PARTITION") && !in.Sees("ROWS") && !in.Sees("RANGE")) {
    window.base = in.ExpectName().text;
  }
  if (in.Accept("PARTITION BY")) window.partition = ParseExpressionList(in);
  if (window.partition.size() == 1 && window.partition[0]->IsOperator("ROW")) {
    window.partition = window.partition[0]->args;
  }
  if (in.Accept("ORDER BY")) window.order = ParseOrderItems(in);
  window.frame = ParseFrame(in);
  in.Expect(")");
  return window;
}

}  // namespace millrace::sql
