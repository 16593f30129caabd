#include <algorithm>

#include "common/base/text.h"
#include "common/columns/column_builder.h"
#include "common/functions/analysis.h"
#include "common/functions/bind.h"
#include "connectors/host/table_description.h"
#include "jobmanager/sql/statements/definition_text.h"
#include "jobmanager/sql/statements/statements.h"

namespace millrace::sql {
namespace {

using Rows = StatementOutcome::Rows;
using Row = std::vector<ExprPtr>;
using Space = ObjectId::Space;
using What = ast::Show::What;

ExprPtr TextOrNull(const std::string& text) { return text.empty() ? NullLiteral(Type::String()) : TextLiteral(text); }

Rows MakeRows(Schema schema, const std::vector<Row>& rows) {
  Batch batch{.rows = rows.size()};
  for (size_t i = 0; i < schema.size(); ++i) {
    ColumnBuilder column(schema[i].type, rows.size());
    for (const Row& row : rows) column.AppendFrom(*row[i]->literal, 0);
    batch.columns.push_back(column.Finish());
  }
  return {std::move(schema), std::move(batch)};
}

bool Passes(const ast::Show& show, const std::string& name) {
  if (!show.filter) return true;
  const ExprPtr test =
      BindCall(show.filter->function, {TextLiteral(name), TextLiteral(show.filter->pattern), TextLiteral("\\")});
  const std::optional<bool> matches = AsBoolean(*FoldConstants(test, "UTC"));
  if (!matches) Refuse(show.name.at, "the pattern '{}' is not valid", Excerpt(show.filter->pattern));
  return *matches != show.filter->negated;
}

Rows ListNames(const ast::Show& show, const std::string& heading, std::vector<std::string> names) {
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  std::vector<Row> rows;
  for (const std::string& name : names) {
    if (Passes(show, name)) rows.push_back({TextLiteral(name)});
  }
  return MakeRows({{heading, Type::String()}}, rows);
}

std::string ShownDatabase(const Execution& run, const ast::Show& show) {
  if (show.name.path.empty()) return run.catalog.database();
  const ObjectId id = run.Identify(Space::kDatabase, show.name);
  FindExisting(run, id, "database", show.name.at);
  return id.database;
}

std::vector<std::string> RelationNames(const Execution& run, const ast::Show& show) {
  const std::string database = ShownDatabase(run, show);
  std::vector<std::string> names = run.catalog.Names(Space::kRelation, database);
  std::erase_if(names, [&](const std::string& name) {
    const DefinitionPtr definition = run.catalog.Find({Space::kRelation, database, name});
    return !definition || (show.what == What::kViews && !std::holds_alternative<ViewDefinition>(*definition));
  });
  return names;
}

std::vector<std::string> FunctionNames(const Execution& run, const ast::Show& show) {
  std::vector<std::string> names = UserFunctionNames(run.catalog, ShownDatabase(run, show));
  if (show.what == What::kFunctions) std::ranges::move(BuiltInFunctionNames(), std::back_inserter(names));
  return names;
}

// A view as a table, and which of the columns are time attributes.
std::pair<TableDefinition, std::vector<logical::TimeRole>> ShapeOf(Execution& run, const ast::ObjectName& name) {
  using enum logical::TimeRole;
  const ObjectId id = run.Identify(Space::kRelation, name);
  const DefinitionPtr definition = FindExisting(run, id, "table or view", name.at);
  if (const auto* table = std::get_if<TableDefinition>(definition.get())) {
    std::vector<logical::TimeRole> times;
    for (const ColumnDefinition& column : table->columns) {
      times.push_back(column.name == table->watermark_column ? kEventTime
                      : column.expression == "PROCTIME()"    ? kProcessingTime
                                                             : kNone);
    }
    return {*table, times};
  }
  const logical::RelPtr view = BindRelation(run.binder, id, name.at);
  TableDefinition table;
  for (const Field& field : view->schema) table.columns.push_back({.name = field.name, .type = field.type});
  return {table, view->times};
}

Rows ListColumns(Execution& run, const ast::Show& show) {
  constexpr std::string_view kTimeMarks[] = {"", " *ROWTIME*", " *PROCTIME*"};
  const auto [table, times] = ShapeOf(run, show.name);
  const Type text = Type::String();
  Schema schema{{"name", text}, {"type", text},   {"null", Type::Boolean()},
                {"key", text},  {"extras", text}, {"watermark", text}};
  const std::string key = fmt::format("PRI({})", Join(table.primary_key, ", "));
  std::vector<Row> rows;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    const ColumnDefinition& column = table.columns[i];
    if (!Passes(show, column.name)) continue;
    const bool is_key = std::ranges::find(table.primary_key, column.name) != table.primary_key.end();
    const std::string_view mark = run.binder.options.batch_mode ? "" : kTimeMarks[static_cast<size_t>(times[i])];
    rows.push_back(
        {TextLiteral(column.name), TextLiteral(column.type.WithNullable(true).ToString() + std::string(mark)),
         BooleanLiteral(column.type.nullable()), TextOrNull(is_key ? key : ""), TextOrNull(ColumnExtras(column)),
         TextOrNull(column.name == table.watermark_column ? table.watermark : ""),
         TextOrNull(column.comment.value_or(""))});
  }
  if (std::ranges::any_of(table.columns, [](const ColumnDefinition& column) { return column.comment.has_value(); })) {
    schema.push_back({"comment", text});
  }
  return MakeRows(std::move(schema), rows);
}

Rows ShowCreate(Execution& run, const ast::Show& show) {
  const std::string_view noun = show.what == What::kCreateView ? "view" : "table";
  const ObjectId id = run.Identify(Space::kRelation, show.name);
  const DefinitionPtr definition = FindExisting(run, id, noun, show.name.at);
  if (NounOf(*definition) != noun)
    Refuse(show.name.at, "'{}' is a {}, not a {}", id.ToString(), NounOf(*definition), noun);
  return PlainText(CreateStatementOf(id, *definition, run.catalog.temporary().Find(id) != nullptr));
}

Rows ListSettings(const Settings& settings) {
  std::vector<Row> rows;
  for (const auto& [key, value] : RedactOptions(settings.values()))
    rows.push_back({TextLiteral(key), TextLiteral(value)});
  return MakeRows({{"key", Type::String()}, {"value", Type::String()}}, rows);
}

std::optional<Rows> RowsOf(Execution& run, const ast::Show& show) {
  switch (show.what) {
    case What::kCatalogs:
      return ListNames(show, "catalog name", {std::string(kCatalogName)});
    case What::kCurrentCatalog:
      return ListNames(show, "current catalog name", {std::string(kCatalogName)});
    case What::kDatabases:
      if (!show.name.path.empty()) At(show.name.at, [&] { CheckCatalogName(Join(show.name.path, ".")); });
      return ListNames(show, "database name", run.catalog.Names(Space::kDatabase, ""));
    case What::kCurrentDatabase:
      return ListNames(show, "current database name", {run.catalog.database()});
    case What::kTables:
    case What::kViews:
      return ListNames(show, show.what == What::kViews ? "view name" : "table name", RelationNames(run, show));
    case What::kColumns:
      return ListColumns(run, show);
    case What::kCreateTable:
    case What::kCreateView:
      return ShowCreate(run, show);
    case What::kFunctions:
    case What::kUserFunctions:
      return ListNames(show, "function name", FunctionNames(run, show));
    case What::kModules:
      return ListNames(show, "module name", {"core"});
    case What::kFullModules:
      return MakeRows({{"module name", Type::String()}, {"used", Type::Boolean()}},
                      {{TextLiteral("core"), BooleanLiteral(true)}});
    case What::kPlugins:
      return ListNames(show, "jars", run.catalog.PluginNames());
    case What::kSettings:
      return ListSettings(run.settings);
    case What::kJobs:
      break;
  }
  return std::nullopt;
}

}  // namespace

Rows PlainText(const std::string& text) {
  Rows rows = MakeRows({{"result", Type::String()}}, {{TextLiteral(text)}});
  rows.is_plain_text = true;
  return rows;
}

void Execute(Execution& run, const ast::Show& show) {
  run.outcome.rows = RowsOf(run, show);
  if (show.what == What::kJobs) run.outcome.command = StatementOutcome::JobCommand{};
}

}  // namespace millrace::sql
