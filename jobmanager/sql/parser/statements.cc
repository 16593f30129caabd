#include <algorithm>

#include "jobmanager/sql/parser/grammar.h"
#include "jobmanager/sql/parser/parser.h"
#include "jobmanager/sql/parser/statement_syntax.h"

namespace millrace::sql {
namespace {

using What = ast::Show::What;

bool AtEnd(const Cursor& in) { return in.Peek().kind == Token::Kind::kEnd; }

void ParsePartitionValues(Cursor& in, ast::Insert& insert) {
  ParseBracketedList(in, [&] {
    ast::Name key = in.ExpectName();
    const ast::Expression* value = nullptr;
    if (in.Accept("=") && (value = ParseLiteral(in)) == nullptr) in.Unexpected("a literal");
    insert.partition.emplace_back(std::move(key), value);
  });
}

ast::Insert ParseInsert(Cursor& in) {
  ast::Insert insert;
  in.Expect("INSERT");
  insert.overwrite = in.ExpectOneOf({"INTO", "OVERWRITE"}) == "OVERWRITE";
  in.Accept("TABLE");
  insert.table = in.ExpectObjectName();
  insert.hints = ParseHints(in);
  if (in.Accept("PARTITION")) ParsePartitionValues(in, insert);
  if (in.Sees("(") && in.SeesName(1)) insert.columns = in.ExpectNameList();
  if (insert.partition.empty() && in.Accept("PARTITION")) ParsePartitionValues(in, insert);
  insert.query = ParseQuery(in);
  return insert;
}

ast::Job ParseJob(Cursor& in) {
  ast::Job job;
  if (in.Accept("STATEMENT SET")) {
    in.Expect("BEGIN");
    do {
      job.inserts.push_back(ParseInsert(in));
      if (!in.Sees("END")) in.Expect(";");
    } while (!in.Accept("END"));
  } else if (in.Sees("INSERT")) {
    job.inserts.push_back(ParseInsert(in));
  } else if (in.Sees("SELECT") || in.Sees("WITH") || in.Sees("VALUES") || in.Sees("TABLE") || in.Sees("(")) {
    job.query = ParseQuery(in);
  } else {
    in.Unexpected("a statement");
  }
  return job;
}

// The plan always shows every detail, so those asked for change nothing.
void ParseExplain(Cursor& in, ast::Statement& statement) {
  statement.explain = true;
  while (
      !in.AcceptOneOf({"PLAN FOR", "ESTIMATED_COST", "CHANGELOG_MODE", "JSON_EXECUTION_PLAN", "PLAN_ADVICE"}).empty()) {
    in.Accept(",");
  }
  const Position at = in.at();
  if (!ParseDefinition(in, statement)) {
    in.Accept("EXECUTE");
    statement.body = ParseJob(in);
  } else if (const auto* table = std::get_if<ast::CreateTable>(&statement.body); !table || !table->query) {
    Refuse(at, "EXPLAIN takes a query, an INSERT, a statement set or CREATE TABLE AS");
  }
}

ast::Show ParseShow(Cursor& in) {
  constexpr std::pair<std::string_view, What> kSubjects[] = {
      {"CATALOGS", What::kCatalogs},
      {"CURRENT CATALOG", What::kCurrentCatalog},
      {"DATABASES", What::kDatabases},
      {"CURRENT DATABASE", What::kCurrentDatabase},
      {"TABLES", What::kTables},
      {"VIEWS", What::kViews},
      {"COLUMNS", What::kColumns},
      {"CREATE TABLE", What::kCreateTable},
      {"CREATE VIEW", What::kCreateView},
      {"FUNCTIONS", What::kFunctions},
      {"USER FUNCTIONS", What::kUserFunctions},
      {"MODULES", What::kModules},
      {"FULL MODULES", What::kFullModules},
      {"PLUGINS", What::kPlugins},
      {"JARS", What::kPlugins},
      {"JOBS", What::kJobs},
  };
  const auto* subject = std::ranges::find_if(kSubjects, [&](const auto& entry) { return in.Accept(entry.first); });
  if (subject == std::end(kSubjects)) in.Unexpected("what to show, such as TABLES");
  ast::Show show{.what = subject->second, .name = {.at = in.at()}};
  if (show.what == What::kJobs) return show;
  if (show.what == What::kCreateTable || show.what == What::kCreateView) return {show.what, in.ExpectObjectName()};
  if (show.what == What::kColumns && !in.Sees("IN") && !in.Sees("FROM")) in.Unexpected("FROM");
  if (in.Accept("FROM") || in.Accept("IN")) show.name = in.ExpectObjectName();
  const bool negated = in.Accept("NOT");
  if (negated || in.Sees("LIKE") || in.Sees("ILIKE")) {
    show.filter = {std::string(in.ExpectOneOf({"LIKE", "ILIKE"})), in.ExpectString(), negated};
  }
  return show;
}

ast::Show ParseDescribe(Cursor& in) {
  if (in.SeesName(1) || in.Peek(1).kind == Token::Kind::kString) {
    const Position at = in.at();
    if (const std::string_view other = in.AcceptOneOf({"CATALOG", "FUNCTION", "JOB", "MODEL"}); !other.empty()) {
      Refuse(at, "DESCRIBE {} is not supported", other);
    }
    in.AcceptOneOf({"EXTENDED", "TABLE"});
  }
  return {What::kColumns, in.ExpectObjectName()};
}

// A string, or without quotes the text up to `stop` or to the end.
std::string ParseSettingText(Cursor& in, std::string_view stop, std::string_view what) {
  if (in.Peek().kind == Token::Kind::kString) return in.Take().value;
  if (in.Peek().kind == Token::Kind::kInvalid) in.Unexpected(what);
  const size_t first = in.index();
  while (!AtEnd(in) && !in.Peek().Is(stop)) in.Take();
  if (in.index() == first) in.Unexpected(what);
  return std::string(in.SourceFrom(first));
}

ast::Set ParseSet(Cursor& in) {
  ast::Set set{ParseSettingText(in, "=", "a key")};
  in.Expect("=");
  set.value = ParseSettingText(in, ";", "a value");
  return set;
}

ast::StopJob ParseStopJob(Cursor& in) {
  ast::StopJob stop{in.ExpectString()};
  stop.with_savepoint = in.Accept("WITH SAVEPOINT");
  if (!stop.with_savepoint && in.Sees("WITH DRAIN")) Refuse(in.at(), "WITH DRAIN must follow WITH SAVEPOINT");
  stop.with_drain = in.Accept("WITH DRAIN");
  return stop;
}

void RefuseUnsupportedStatements(Cursor& in) {
  in.RefuseUnsupported({"UPDATE", "DELETE", "MERGE", "TRUNCATE"}, "tables are changed by INSERT");
  in.RefuseUnsupported({"COMPILE", "EXECUTE PLAN"}, "a job keeps its compiled plan by itself");
  in.RefuseUnsupported({"LOAD MODULE", "UNLOAD MODULE", "USE MODULES"}, "ADD PLUGIN loads functions and connectors");
  in.RefuseUnsupported({"REMOVE JAR", "REMOVE PLUGIN"}, "a plugin is never unloaded");
  in.RefuseUnsupported({"ANALYZE", "CALL", "SHOW PARTITIONS", "SHOW PROCEDURES", "SHOW MODELS", "SHOW CREATE CATALOG",
                        "SHOW CREATE MODEL"});
}

void ParseBody(Cursor& in, ast::Statement& statement) {
  RefuseUnsupportedStatements(in);
  if (ParseDefinition(in, statement)) return;
  if (in.Accept("EXPLAIN")) return ParseExplain(in, statement);
  if (in.Accept("SHOW")) {
    statement.body = ParseShow(in);
  } else if (in.Accept("DESCRIBE") || in.Accept("DESC")) {
    statement.body = ParseDescribe(in);
  } else if (in.Accept("USE")) {
    const bool catalog = in.SeesName(1) && in.Accept("CATALOG");
    statement.body = ast::Use{in.ExpectObjectName(), catalog};
  } else if (in.Peek(1).kind == Token::Kind::kEnd && in.Accept("SET")) {
    statement.body = ast::Show{What::kSettings};
  } else if (in.Accept("SET")) {
    statement.body = ParseSet(in);
  } else if (in.Accept("RESET")) {
    statement.body = AtEnd(in) ? ast::Reset{} : ast::Reset{ParseSettingText(in, ";", "a key")};
  } else if (in.Accept("BEGIN STATEMENT SET")) {
    statement.body = ast::BeginStatementSet{};
  } else if (in.Accept("END")) {
    statement.body = ast::EndStatementSet{};
  } else if (in.Accept("STOP JOB")) {
    statement.body = ParseStopJob(in);
  } else if (in.Accept("ADD PLUGIN") || in.Accept("ADD JAR")) {
    statement.body = ast::AddPlugin{in.ExpectString()};
  } else {
    in.Accept("EXECUTE");
    statement.body = ParseJob(in);
  }
}

}  // namespace

ast::Statement ParseStatement(std::string_view text, Position start, ast::Arena& arena) {
  Cursor in(text, start, false, arena);
  ast::Statement statement{.at = in.at()};
  ParseBody(in, statement);
  in.Accept(";");
  in.ExpectEnd();
  return statement;
}

}  // namespace millrace::sql
