#include "jobmanager/sql/binder/scope.h"
#include "jobmanager/sql/physical/planner.h"
#include "jobmanager/sql/statements/definition_text.h"
#include "jobmanager/sql/statements/table_editor.h"

namespace millrace::sql {
namespace {

using IfExists = ast::Creation::IfExists;
using Space = ObjectId::Space;

// Whether to store the definition, given what has its name.
//
// The catalog outlives a script, which on Flink would start with an empty one. So a script may be run again as it is.
bool Admit(Execution& run, const ast::Creation& creation, const ObjectId& id, const Definition& definition) {
  const Position at = creation.name.at;
  if (id.space != Space::kDatabase && !creation.temporary)
    FindExisting(run, ObjectId::Database(id.database), "database", at);
  const DefinitionPtr stored = run.catalog.Holder(creation.temporary).Find(id);
  const bool first_in_session = !creation.temporary && run.catalog.NoteCreation(id);
  if (!stored) return true;
  if (creation.if_exists == IfExists::kKeep) return false;
  const std::string_view noun = NounOf(*stored);
  if (stored->index() != definition.index()) Refuse(at, "there is already a {} '{}'", noun, id.ToString());
  if (creation.if_exists == IfExists::kReplace) return true;
  if (*stored != definition) {
    Refuse(at, "there is already a {} '{}' with another definition. DROP it first, or choose another name.{}", noun,
           id.ToString(), DescribeDifference(id, *stored, definition));
  }
  if (!first_in_session && !std::holds_alternative<TableDefinition>(definition)) {
    Refuse(at, "there is already a {} '{}'", noun, id.ToString());
  }
  return false;
}

void Store(Execution& run, const ast::Creation& creation, const ObjectId& id, Definition definition) {
  run.catalog.Holder(creation.temporary).Apply({{id, std::make_shared<Definition>(std::move(definition))}});
}

void Create(Execution& run, const ast::Creation& creation, const ObjectId& id, Definition definition) {
  const auto lock = run.catalog.Holder(creation.temporary).LockForChange();
  if (Admit(run, creation, id, definition)) Store(run, creation, id, std::move(definition));
}

// The table is created only once its job has been planned.
void CreateFromQuery(Execution& run, const ast::CreateTable& create, const ObjectId& id) {
  logical::RelPtr query = WithUniqueNames(BindQuery(run.binder, *create.query));
  const TableDefinition table = DefineTable(run, id, create, &query->schema);
  Plan(run, {BindInsertByName(run.binder, id, table, std::move(query), create.name.at)});
  if (run.explain) return;
  const auto lock = run.catalog.Holder(create.temporary).LockForChange();
  if (Admit(run, create, id, table)) return Store(run, create, id, table);
  if (create.if_exists == IfExists::kRefuse) {
    Refuse(create.name.at, "there is already a table '{}', and filling it again would repeat its rows", id.ToString());
  }
}

}  // namespace

void Execute(Execution& run, const ast::CreateTable& create) {
  const ObjectId id = run.Identify(Space::kRelation, create.name);
  if (create.must_exist) FindExisting(run, id, "table", create.name.at);
  if (create.query != nullptr) return CreateFromQuery(run, create, id);
  if (create.must_exist) Refuse(create.name.at, "REPLACE TABLE needs AS and a query");
  Create(run, create, id, DefineTable(run, id, create, nullptr));
}

ViewDefinition DefineView(Execution& run, const ast::ViewQuery& body, const std::vector<ast::Name>& columns) {
  const logical::RelPtr bound = BindQuery(run.binder, *body.query);
  if (columns.empty()) Scope({}, NamesOf(bound->schema)).columns().RequireUnique(body.query->at);
  const logical::RelPtr query = WithUniqueNames(bound);
  return {.columns = RenamedColumns(query->schema, columns),
          .query = body.text,
          .query_columns = NamesOf(query->schema),
          .database = run.catalog.database()};
}

void Execute(Execution& run, const ast::CreateView& create) {
  const ObjectId id = run.Identify(Space::kRelation, create.name);
  ViewDefinition view = DefineView(run, create.body, create.columns);
  view.comment = create.comment;
  Create(run, create, id, std::move(view));
}

void Execute(Execution& run, const ast::CreateDatabase& create) {
  Create(run, create, run.Identify(Space::kDatabase, create.name), DatabaseDefinition{create.comment, create.options});
}

void Execute(Execution& run, const ast::CreateFunction& create) {
  if (create.plugins.size() > 1) Refuse(create.name.at, "USING takes one plugin");
  Create(run, create, run.Identify(Space::kFunction, create.name), FunctionDefinition{create.implementation});
  if (!create.plugins.empty()) run.outcome.plugin_path = create.plugins[0];
}

}  // namespace millrace::sql
