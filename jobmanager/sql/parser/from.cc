#include "common/base/text.h"
#include "jobmanager/sql/parser/grammar.h"

namespace millrace::sql {
namespace {

using ast::From;

From* NewFrom(Cursor& in, From::Kind kind, Position at) {
  From& from = in.arena().froms.emplace_back();
  from.kind = kind;
  from.at = at;
  return &from;
}

From* ParseTableName(Cursor& in) {
  From* table = NewFrom(in, From::Kind::kTable, in.at());
  table->name = in.ExpectObjectName();
  table->hints = ParseHints(in);
  return table;
}

From* ParseDerivedTable(Cursor& in) {
  From* table = NewFrom(in, From::Kind::kQuery, in.at());
  table->query = ParseBracketedQuery(in);
  return table;
}

// The keys after a table argument's PARTITION BY. Without brackets they end where the next argument begins.
ast::Expressions ParseArgumentPartition(Cursor& in) {
  ast::Expressions keys{ParseExpression(in)};
  if (keys[0]->IsOperator("ROW")) return keys[0]->args;
  while (in.SeesName(1) && in.Peek(2).Is(",") && in.Accept(",")) keys.push_back(ParseExpression(in));
  return keys;
}

ast::Argument ParseArgument(Cursor& in) {
  ast::Argument argument{.at = in.at()};
  if (in.Peek(1).Is("=>")) {
    argument.name = AsciiUpper(in.ExpectAnyName().text);
    in.Take();
  }
  if (in.Peek(1).Is("(") && in.Accept("DESCRIPTOR")) {
    argument.descriptor = in.ExpectNameList();
  } else if (in.Accept("TABLE") || (in.Peek().Is("(") && in.SeesQuery(1))) {
    if (in.Peek().Is("(") && in.SeesQuery(1)) {
      argument.table = ParseDerivedTable(in);
    } else {
      const bool bracketed = in.Accept("(");
      argument.table = ParseTableName(in);
      if (bracketed) in.Expect(")");
    }
    if (in.Accept("PARTITION BY")) argument.partition = ParseArgumentPartition(in);
  } else {
    argument.value = ParseExpression(in);
  }
  return argument;
}

From* ParseTableFunction(Cursor& in, From* function) {
  function->kind = From::Kind::kFunction;
  if (!in.Accept("( )")) ParseBracketedList(in, [&] { function->arguments.push_back(ParseArgument(in)); });
  return function;
}

void ParseQuantifier(Cursor& in, ast::PatternElement& element) {
  const std::string_view symbol = in.AcceptOneOf({"*", "+", "?", "{"});
  if (symbol.empty()) return;
  if (symbol == "{") {
    element.min = in.Sees(",") ? 0 : in.ExpectCount();
    element.max = element.min;
    if (in.Accept(",")) element.max = in.Sees("}") ? std::nullopt : std::optional(in.ExpectCount());
    in.Expect("}");
    if (element.max && (*element.max < element.min || *element.max == 0)) {
      Refuse(element.variable.at, "the quantifier of {} allows no row", element.variable.text);
    }
  } else {
    element.min = symbol == "+" ? 1 : 0;
    if (symbol != "?") element.max.reset();
  }
  element.reluctant = in.Accept("?");
}

// Up to and including the closing bracket. Inner brackets mean nothing, since they take no quantifier.
void ParsePattern(Cursor& in, std::vector<ast::PatternElement>& pattern) {
  do {
    if (in.Accept("(")) {
      ParsePattern(in, pattern);
    } else if (in.Peek().kind == Token::Kind::kSymbol || in.Sees("PERMUTE (")) {
      Refuse(in.at(),
             "a pattern is a sequence of variables: quantified groups, alternatives, PERMUTE, anchors and "
             "exclusions are not supported");
    } else {
      ParseQuantifier(in, pattern.emplace_back(ast::PatternElement{in.ExpectName()}));
    }
  } while (!in.Accept(")"));
}

void ParseSkip(Cursor& in, ast::MatchRecognize& match) {
  using enum ast::MatchRecognize::Skip;
  const std::string_view skip = in.ExpectOneOf({"PAST LAST ROW", "TO NEXT ROW", "TO FIRST", "TO LAST", "TO"});
  if (skip.ends_with("ROW")) {
    match.skip = skip == "PAST LAST ROW" ? kPastLastRow : kToNextRow;
  } else {
    match.skip = skip == "TO FIRST" ? kToFirst : kToLast;
    match.skip_target = in.ExpectName();
  }
}

const ast::MatchRecognize* ParseMatchRecognize(Cursor& in) {
  ast::MatchRecognize& match = in.arena().matches.emplace_back();
  in.Expect("(");
  if (in.Accept("PARTITION BY")) match.partition = ParseExpressionList(in);
  if (in.Accept("ORDER BY")) match.order = ParseOrderItems(in);
  if (in.Accept("MEASURES")) {
    ParseList(in, [&] {
      if (in.SeesName(1) && in.Peek(2).Is("(")) in.AcceptOneOf({"FINAL", "RUNNING"});
      const ast::Expression* value = ParseExpression(in);
      in.Expect("AS");
      match.measures.push_back({value, in.ExpectName().text});
    });
  }
  in.RefuseUnsupported({"ALL ROWS PER MATCH"});
  in.Accept("ONE ROW PER MATCH");
  if (in.Accept("AFTER MATCH SKIP")) ParseSkip(in, match);
  in.Expect("PATTERN (");
  ParsePattern(in, match.pattern);
  if (in.Accept("WITHIN")) match.within = ParseArithmetic(in);
  in.RefuseUnsupported({"SUBSET"});
  in.Expect("DEFINE");
  ParseList(in, [&] {
    ast::Name variable = in.ExpectName();
    in.Expect("AS");
    match.definitions.emplace_back(std::move(variable), ParseExpression(in));
  });
  in.Expect(")");
  return &match;
}

// Without an alias, a value names its column by its own text.
ast::SelectItem ParsePivotValue(Cursor& in) {
  const size_t first = in.index();
  ast::SelectItem item{ParseExpression(in)};
  std::string text = in.CanonicalFrom(first);
  if (item.value->IsOperator("ROW")) {
    for (size_t comma = text.find(", "); comma != std::string::npos; comma = text.find(", "))
      text.replace(comma, 2, "_");
  }
  item.alias = ParseAlias(in).value_or(text);
  return item;
}

const ast::Pivot* ParsePivot(Cursor& in) {
  ast::Pivot& pivot = in.arena().pivots.emplace_back();
  in.Expect("(");
  ParseList(in, [&] { pivot.aggregates.push_back({ParseExpression(in), ParseAlias(in)}); });
  in.Expect("FOR");
  const ast::Expression* columns = ParseArithmetic(in);
  pivot.columns = columns->IsOperator("ROW") ? columns->args : ast::Expressions{columns};
  in.Expect("IN");
  ParseBracketedList(in, [&] { pivot.values.push_back(ParsePivotValue(in)); });
  in.Expect(")");
  return &pivot;
}

From* ParseJoins(Cursor& in);

From* ParseSource(Cursor& in) {
  const bool lateral = (in.Peek(1).Is("(") || in.Peek(1).Is("TABLE") || in.Peek(2).Is("(")) && in.Accept("LATERAL");
  if (in.Peek().Is("(") && in.SeesQuery(1)) {
    From* table = ParseDerivedTable(in);
    table->lateral = lateral;
    return table;
  }
  if (in.Accept("(")) {
    From* joins = ParseJoins(in);
    in.Expect(")");
    return joins;
  }
  if (in.Accept("TABLE (")) {
    From* function = ParseTableFunction(in, ParseTableName(in));
    in.Expect(")");
    return function;
  }
  From* table = ParseTableName(in);
  if (!in.Peek().Is("(")) return table;
  ParseTableFunction(in, table);
  table->with_ordinality = in.Accept("WITH ORDINALITY");
  return table;
}

void ParseTableAlias(Cursor& in, From& table) {
  std::optional<std::string> alias = ParseAlias(in);
  if (!alias) return;
  table.alias = std::move(alias);
  if (in.Sees("(")) table.column_aliases = in.ExpectNameList();
}

From* ParseTable(Cursor& in) {
  From* table = ParseSource(in);
  if (in.Accept("FOR SYSTEM_TIME AS OF")) table->as_of = ParseArithmetic(in);
  ParseTableAlias(in, *table);
  if (table->kind == From::Kind::kTable && table->hints.empty()) table->hints = ParseHints(in);
  in.RefuseUnsupported({"UNPIVOT", "TABLESAMPLE"});
  const Position at = in.at();
  const std::string_view clause = in.AcceptOneOf({"MATCH_RECOGNIZE", "PIVOT"});
  if (clause.empty()) return table;
  From* applied = NewFrom(in, clause == "PIVOT" ? From::Kind::kPivot : From::Kind::kMatch, at);
  applied->left = table;
  if (clause == "PIVOT") {
    applied->pivot = ParsePivot(in);
  } else {
    applied->match = ParseMatchRecognize(in);
  }
  ParseTableAlias(in, *applied);
  return applied;
}

// Gives nullptr where no join comes next.
From* ParseJoin(Cursor& in, const From* left) {
  const Position at = in.at();
  in.RefuseUnsupported({"CROSS APPLY", "OUTER APPLY"}, "write JOIN LATERAL");
  in.RefuseUnsupported({"LEFT SEMI", "LEFT ANTI"}, "write WHERE EXISTS or WHERE NOT EXISTS");
  const bool natural = in.Accept("NATURAL");
  const std::string_view kind = in.AcceptOneOf({",", "CROSS", "INNER", "LEFT", "RIGHT", "FULL"});
  if (!natural && kind.empty() && !in.Sees("JOIN")) return nullptr;
  From* join = NewFrom(in, From::Kind::kJoin, at);
  join->natural = natural;
  if (kind == "LEFT") join->join = From::Join::kLeft;
  if (kind == "RIGHT") join->join = From::Join::kRight;
  if (kind == "FULL") join->join = From::Join::kFull;
  if (join->join != From::Join::kInner) in.Accept("OUTER");
  if (kind != ",") in.Expect("JOIN");
  join->left = left;
  join->right = ParseTable(in);
  if (natural || kind == "," || kind == "CROSS") return join;
  if (in.ExpectOneOf({"ON", "USING"}) == "ON") {
    join->condition = ParseExpression(in);
  } else {
    join->using_columns = in.ExpectNameList();
  }
  return join;
}

// As in Flink, a comma binds as tightly as JOIN.
From* ParseJoins(Cursor& in) {
  From* result = ParseTable(in);
  while (From* join = ParseJoin(in, result)) result = join;
  return result;
}

}  // namespace

const From* ParseFrom(Cursor& in) { return ParseJoins(in); }

}  // namespace millrace::sql
