#include "jobmanager/sql/parser/grammar.h"
#include "jobmanager/sql/parser/statement_syntax.h"

namespace millrace::sql {
namespace {

using ast::ObjectKind;
using Action = ast::Alter::Action;
using IfExists = ast::Creation::IfExists;

std::optional<std::string> ParseComment(Cursor& in) {
  if (!in.Accept("COMMENT")) return std::nullopt;
  return in.ExpectString();
}

// As in Flink, the last of two values for a key holds.
Options ParseOptions(Cursor& in) {
  Options options;
  if (in.Accept("( )")) return options;
  ParseBracketedList(in, [&] {
    const std::string key = in.ExpectString();
    in.Expect("=");
    options[key] = in.ExpectString();
  });
  return options;
}

std::string ParseExpressionText(Cursor& in) {
  const size_t first = in.index();
  ParseExpression(in);
  return in.CanonicalFrom(first);
}

ast::ViewQuery ParseViewQuery(Cursor& in) {
  const size_t first = in.index();
  const ast::Query* query = ParseQuery(in);
  return {query, std::string(in.SourceFrom(first))};
}

bool SeesConstraint(Cursor& in) {
  return in.Sees("PRIMARY KEY") || in.Sees("UNIQUE (") ||
         (in.Sees("CONSTRAINT") && (in.Peek(2).Is("PRIMARY") || in.Peek(2).Is("UNIQUE")));
}

// `column` is the one that the constraint follows, or nullptr.
void ParseConstraint(Cursor& in, const ast::Name* column, ast::TableElements& elements) {
  ast::PrimaryKey key{.at = in.at()};
  if (in.Accept("CONSTRAINT")) key.name = in.ExpectName().text;
  in.RefuseUnsupported({"UNIQUE"});
  in.Expect("PRIMARY KEY");
  key.columns = column != nullptr ? std::vector{*column} : in.ExpectNameList();
  if (!in.Accept("NOT ENFORCED")) Refuse(key.at, "a PRIMARY KEY is not checked, so it must be declared NOT ENFORCED");
  if (elements.primary_key) Refuse(key.at, "a table has only one PRIMARY KEY");
  elements.primary_key = std::move(key);
}

void ParseColumn(Cursor& in, ast::TableElements& elements) {
  using Kind = ast::Column::Kind;
  ast::Column column{.name = in.ExpectName()};
  if (in.Sees(",") || in.Sees(")")) {
    column.kind = Kind::kNameOnly;
  } else if (in.Accept("AS")) {
    column.kind = Kind::kComputed;
    column.expression = ParseExpressionText(in);
  } else {
    column.type = ParseType(in);
    if (in.Accept("METADATA")) {
      column.kind = Kind::kMetadata;
      if (in.Accept("FROM")) column.metadata_key = in.ExpectString();
      column.is_virtual = in.Accept("VIRTUAL");
    }
  }
  in.RefuseUnsupported({"DEFAULT", "UNIQUE"});
  if (SeesConstraint(in)) ParseConstraint(in, &column.name, elements);
  column.comment = ParseComment(in);
  elements.columns.push_back(std::move(column));
}

void ParseElement(Cursor& in, bool altering, ast::TableElements& elements) {
  if (SeesConstraint(in)) return ParseConstraint(in, nullptr, elements);
  if (in.Accept("WATERMARK FOR")) {
    if (elements.watermark) Refuse(in.at(), "a table has only one WATERMARK");
    ast::Name column = in.ExpectName();
    if (in.Sees(".")) Refuse(column.at, "a WATERMARK cannot be on a nested field: make a computed column of it");
    in.Expect("AS");
    elements.watermark = {std::move(column), ParseExpressionText(in)};
    return;
  }
  ParseColumn(in, elements);
  if (!altering) return;
  elements.columns.back().first = in.Accept("FIRST");
  if (in.Accept("AFTER")) elements.columns.back().after = in.ExpectName();
}

ast::Like ParseLike(Cursor& in) {
  using enum ast::Like::Merge;
  ast::Like like{in.ExpectObjectName()};
  if (!in.Accept("(")) return like;
  const std::pair<std::string_view, ast::Like::Merge*> features[] = {
      {"CONSTRAINTS", &like.constraints}, {"PARTITIONS", &like.partitions}, {"GENERATED", &like.generated},
      {"METADATA", &like.metadata},       {"OPTIONS", &like.options},       {"WATERMARKS", &like.watermarks}};
  // ALL yields to a feature's own strategy, wherever that stands.
  std::map<std::string_view, ast::Like::Merge> chosen;
  while (!in.Accept(")")) {
    const Position at = in.at();
    const std::string_view word = in.ExpectOneOf({"INCLUDING", "EXCLUDING", "OVERWRITING"});
    const ast::Like::Merge merge = word == "INCLUDING" ? kIncluding : word == "EXCLUDING" ? kExcluding : kOverwriting;
    std::string_view feature =
        merge == kOverwriting ? "" : in.AcceptOneOf({"ALL", "CONSTRAINTS", "PARTITIONS", "DISTRIBUTION"});
    if (feature.empty()) feature = in.ExpectOneOf({"GENERATED", "METADATA", "OPTIONS", "WATERMARKS"});
    if (!chosen.emplace(feature, merge).second) Refuse(at, "LIKE names {} twice", feature);
    in.Accept(",");
  }
  for (const auto& [feature, merge] : features) {
    if (const auto found = chosen.find(chosen.contains(feature) ? feature : "ALL"); found != chosen.end()) {
      *merge = found->second;
    }
  }
  return like;
}

ast::CreateTable ParseCreateTable(Cursor& in, const ast::Creation& creation) {
  ast::CreateTable table{creation};
  if (in.Sees("(")) ParseBracketedList(in, [&] { ParseElement(in, false, table.elements); });
  table.comment = ParseComment(in);
  in.RefuseUnsupported({"DISTRIBUTED"}, "no connector writes buckets");
  if (in.Accept("PARTITIONED BY")) table.partition_keys = in.ExpectNameList();
  if (in.Accept("WITH")) table.options = ParseOptions(in);
  if (in.Accept("LIKE")) {
    table.like = ParseLike(in);
  } else if (in.Accept("AS")) {
    table.query = ParseQuery(in);
  }
  return table;
}

ast::CreateView ParseCreateView(Cursor& in, const ast::Creation& creation) {
  ast::CreateView view{creation};
  if (in.Sees("(")) view.columns = in.ExpectNameList();
  view.comment = ParseComment(in);
  in.Expect("AS");
  view.body = ParseViewQuery(in);
  return view;
}

ast::CreateDatabase ParseCreateDatabase(Cursor& in, const ast::Creation& creation) {
  if (creation.temporary || creation.if_exists == IfExists::kReplace) {
    Refuse(creation.name.at, "a database can be neither temporary nor replaced");
  }
  ast::CreateDatabase database{creation, ParseComment(in)};
  if (in.Accept("WITH")) database.options = ParseOptions(in);
  return database;
}

ast::CreateFunction ParseCreateFunction(Cursor& in, const ast::Creation& creation) {
  in.Expect("AS");
  ast::CreateFunction function{creation, in.ExpectString()};
  if (in.Accept("LANGUAGE")) in.ExpectName();
  if (in.Accept("USING")) {
    ParseList(in, [&] {
      in.ExpectOneOf({"PLUGIN", "JAR"});
      function.plugins.push_back(in.ExpectString());
    });
  }
  return function;
}

ObjectKind ParseObjectKind(Cursor& in, std::string_view verb) {
  const Position at = in.at();
  if (const std::string_view other = in.AcceptOneOf({"CATALOG", "MODEL", "MATERIALIZED TABLE"}); !other.empty()) {
    Refuse(at, "{} {} is not supported", verb, other);
  }
  const std::string_view word = in.ExpectOneOf({"TABLE", "VIEW", "DATABASE", "FUNCTION"});
  if (word == "TABLE") return ObjectKind::kTable;
  if (word == "VIEW") return ObjectKind::kView;
  return word == "DATABASE" ? ObjectKind::kDatabase : ObjectKind::kFunction;
}

bool ParseTemporary(Cursor& in) { return in.Accept("TEMPORARY SYSTEM") || in.Accept("TEMPORARY"); }

void ParseCreate(Cursor& in, ast::Statement& statement) {
  ast::Creation creation;
  if (in.Accept("OR REPLACE")) creation.if_exists = IfExists::kReplace;
  creation.temporary = ParseTemporary(in);
  const ObjectKind kind = ParseObjectKind(in, "CREATE");
  if (creation.if_exists == IfExists::kRefuse && in.Accept("IF NOT EXISTS")) creation.if_exists = IfExists::kKeep;
  creation.name = in.ExpectObjectName();
  if (kind == ObjectKind::kTable) statement.body = ParseCreateTable(in, creation);
  if (kind == ObjectKind::kView) statement.body = ParseCreateView(in, creation);
  if (kind == ObjectKind::kDatabase) statement.body = ParseCreateDatabase(in, creation);
  if (kind == ObjectKind::kFunction) statement.body = ParseCreateFunction(in, creation);
}

ast::CreateTable ParseReplaceTable(Cursor& in) {
  ast::CreateTable table = ParseCreateTable(in, {.name = in.ExpectObjectName(), .if_exists = IfExists::kReplace});
  table.must_exist = true;
  return table;
}

ast::Drop ParseDrop(Cursor& in) {
  ast::Drop drop;
  drop.temporary = ParseTemporary(in);
  drop.kind = ParseObjectKind(in, "DROP");
  drop.if_exists = in.Accept("IF EXISTS");
  drop.name = in.ExpectObjectName();
  drop.cascade = drop.kind == ObjectKind::kDatabase && in.AcceptOneOf({"CASCADE", "RESTRICT"}) == "CASCADE";
  return drop;
}

Action ParseDropFromTable(Cursor& in, ast::Alter& alter) {
  if (in.Accept("WATERMARK")) return Action::kDropWatermark;
  if (in.Accept("PRIMARY KEY")) return Action::kDropPrimaryKey;
  if (in.Accept("CONSTRAINT")) {
    alter.constraint = in.ExpectName().text;
    return Action::kDropPrimaryKey;
  }
  alter.columns = in.Sees("(") ? in.ExpectNameList() : std::vector{in.ExpectName()};
  return Action::kDropColumns;
}

Action ParseTableAction(Cursor& in, ast::Alter& alter) {
  in.RefuseUnsupported({"ADD PARTITION", "DROP PARTITION", "ADD IF NOT EXISTS PARTITION", "DROP IF EXISTS PARTITION"},
                       "partitions are found where the table is stored");
  in.RefuseUnsupported({"ADD DISTRIBUTION", "MODIFY DISTRIBUTION", "DROP DISTRIBUTION"});
  const std::string_view verb = in.ExpectOneOf({"ADD", "MODIFY", "DROP", "RENAME", "SET", "RESET"});
  if (verb == "SET") {
    alter.options = ParseOptions(in);
    return Action::kSetOptions;
  }
  if (verb == "RESET") {
    ParseBracketedList(in, [&] { alter.options[in.ExpectString()]; });
    return Action::kResetOptions;
  }
  if (in.SeesName(1)) in.Accept("COLUMN");
  if (verb == "DROP") return ParseDropFromTable(in, alter);
  if (verb == "RENAME") {
    alter.columns = {in.ExpectName()};
    in.Expect("TO");
    alter.columns.push_back(in.ExpectName());
    return Action::kRenameColumn;
  }
  const auto parse_element = [&] { ParseElement(in, true, alter.elements); };
  in.Sees("(") ? ParseBracketedList(in, parse_element) : parse_element();
  return verb == "ADD" ? Action::kAdd : Action::kModify;
}

ast::Alter ParseAlter(Cursor& in) {
  ast::Alter alter;
  in.RefuseUnsupported({"FUNCTION", "TEMPORARY"}, "drop it, and create it again");
  alter.kind = ParseObjectKind(in, "ALTER");
  alter.if_exists = in.Accept("IF EXISTS");
  alter.name = in.ExpectObjectName();
  if (alter.kind == ObjectKind::kDatabase) {
    in.Expect("SET");
    alter.action = Action::kSetOptions;
    alter.options = ParseOptions(in);
  } else if (in.Accept("RENAME TO")) {
    alter.new_name = in.ExpectObjectName();
  } else if (alter.kind == ObjectKind::kView) {
    in.Expect("AS");
    alter.action = Action::kRedefine;
    alter.body = ParseViewQuery(in);
  } else {
    alter.action = ParseTableAction(in, alter);
  }
  return alter;
}

}  // namespace

bool ParseDefinition(Cursor& in, ast::Statement& statement) {
  const std::string_view verb = in.AcceptOneOf({"CREATE", "REPLACE TABLE", "ALTER", "DROP"});
  if (verb == "CREATE") ParseCreate(in, statement);
  if (verb == "REPLACE TABLE") statement.body = ParseReplaceTable(in);
  if (verb == "ALTER") statement.body = ParseAlter(in);
  if (verb == "DROP") statement.body = ParseDrop(in);
  return !verb.empty();
}

}  // namespace millrace::sql
