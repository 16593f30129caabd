#include "jobmanager/sql/statements/table_editor.h"

namespace millrace::sql {
namespace {

using ast::ObjectKind;
using Space = ObjectId::Space;

Space SpaceOf(ObjectKind kind) {
  return kind == ObjectKind::kDatabase   ? Space::kDatabase
         : kind == ObjectKind::kFunction ? Space::kFunction
                                         : Space::kRelation;
}

std::string_view NounOfKind(ObjectKind kind) {
  constexpr std::string_view kNouns[] = {"table", "view", "database", "function"};
  return kNouns[static_cast<size_t>(kind)];
}

// What DROP or ALTER means, or nullptr where IF EXISTS excuses its absence.
DefinitionPtr FindToChange(Execution& run, const ObjectId& id, ObjectKind kind, bool temporary, bool if_exists,
                           Position at) {
  const std::string_view noun = NounOfKind(kind);
  if (!temporary && id.space == Space::kRelation && run.catalog.temporary().Find(id)) {
    Refuse(at, "'{}' is temporary: it cannot be altered, and only DROP TEMPORARY drops it", id.ToString());
  }
  const DefinitionPtr stored = run.catalog.Holder(temporary).Find(id);
  if (stored && NounOf(*stored) == noun) return stored;
  if (if_exists) return nullptr;
  if (stored) Refuse(at, "'{}' is a {}, not a {}", id.ToString(), NounOf(*stored), noun);
  FindExisting(run, id, noun, at);
  Refuse(at, "the {} '{}' is {}", noun, id.ToString(), temporary ? "not temporary" : "temporary");
}

void DropContents(const Execution& run, const ast::Drop& drop, const ObjectId& id,
                  std::vector<Catalog::Change>& changes) {
  if (id.database == run.catalog.database() || id.database == kDefaultDatabase) {
    Refuse(drop.name.at, "neither the database in use nor the default one can be dropped");
  }
  for (const Space space : {Space::kRelation, Space::kFunction}) {
    for (const ObjectId& held : run.catalog.shared().List(space, id.database)) {
      if (!drop.cascade)
        Refuse(drop.name.at, "the database still holds '{}'. CASCADE drops all that it holds", held.name);
      changes.emplace_back(held, nullptr);
    }
  }
}

void Rename(Execution& run, const ObjectId& id, const DefinitionPtr& stored, const ast::ObjectName& name) {
  const ObjectId renamed = At(name.at, [&] { return SessionCatalog::Identify(id.space, name.path, id.database); });
  if (renamed.database != id.database) Refuse(name.at, "RENAME cannot move it to another database");
  if (const DefinitionPtr other = run.catalog.shared().Find(renamed)) {
    Refuse(name.at, "there is already a {} '{}'", NounOf(*other), renamed.ToString());
  }
  run.catalog.shared().Apply({{id, nullptr}, {renamed, stored}});
}

Definition Altered(Execution& run, const ObjectId& id, const Definition& stored, const ast::Alter& alter) {
  if (const auto* table = std::get_if<TableDefinition>(&stored)) return AlterTable(run, id, *table, alter);
  if (const auto* view = std::get_if<ViewDefinition>(&stored)) {
    run.binder.open_views.push_back(id);
    ViewDefinition redefined = DefineView(run, alter.body, {});
    redefined.comment = view->comment;
    return redefined;
  }
  DatabaseDefinition database = std::get<DatabaseDefinition>(stored);
  for (const auto& [key, value] : alter.options) database.options[key] = value;
  return database;
}

}  // namespace

std::string_view NounOf(const Definition& definition) {
  constexpr ObjectKind kKinds[] = {ObjectKind::kDatabase, ObjectKind::kTable, ObjectKind::kView, ObjectKind::kFunction};
  return NounOfKind(kKinds[definition.index()]);
}

DefinitionPtr FindExisting(const Execution& run, const ObjectId& id, std::string_view noun, Position at) {
  DefinitionPtr definition = run.catalog.Find(id);
  if (!definition) Refuse(at, "{}", run.catalog.DescribeMissing(id, noun));
  return definition;
}

void Execute(Execution& run, const ast::Drop& drop) {
  if (drop.temporary && drop.kind == ObjectKind::kDatabase) Refuse(drop.name.at, "a database cannot be temporary");
  const ObjectId id = run.Identify(SpaceOf(drop.kind), drop.name);
  Catalog& holder = run.catalog.Holder(drop.temporary);
  const auto lock = holder.LockForChange();
  if (!FindToChange(run, id, drop.kind, drop.temporary, drop.if_exists, drop.name.at)) return;
  std::vector<Catalog::Change> changes{{id, nullptr}};
  if (drop.kind == ObjectKind::kDatabase) DropContents(run, drop, id, changes);
  holder.Apply(changes);
}

void Execute(Execution& run, const ast::Alter& alter) {
  const ObjectId id = run.Identify(SpaceOf(alter.kind), alter.name);
  const auto lock = run.catalog.shared().LockForChange();
  const DefinitionPtr stored = FindToChange(run, id, alter.kind, false, alter.if_exists, alter.name.at);
  if (!stored) return;
  if (alter.action == ast::Alter::Action::kRename) return Rename(run, id, stored, alter.new_name);
  run.catalog.shared().Apply({{id, std::make_shared<Definition>(Altered(run, id, *stored, alter))}});
}

void Execute(Execution& run, const ast::Use& use) {
  if (use.catalog) return At(use.name.at, [&] { CheckCatalogName(use.name.path.back()); });
  const ObjectId id = run.Identify(Space::kDatabase, use.name);
  FindExisting(run, id, "database", use.name.at);
  run.catalog.Use(id.database);
}

}  // namespace millrace::sql
