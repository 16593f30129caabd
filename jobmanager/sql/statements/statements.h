#pragma once

#include "jobmanager/sql/binder/binder.h"
#include "jobmanager/sql/parser/statement_syntax.h"
#include "jobmanager/sql/session.h"
#include "jobmanager/sql/statements/settings.h"

// Carries out statements. Everything here throws logical::Refusal, or another Error.
namespace millrace::sql {

// One statement's session, and what the statement has produced.
struct Execution {
  SessionCatalog& catalog;
  Settings& settings;
  Position at;
  bool explain = false;
  int free_slots = 0;
  Binder binder{catalog, settings.ForBinder()};
  StatementOutcome outcome;

  ObjectId Identify(ObjectId::Space space, const ast::ObjectName& name) const {
    return At(name.at, [&] { return catalog.Identify(space, name.path); });
  }
};

// create.cc
void Execute(Execution& run, const ast::CreateTable& create);
void Execute(Execution& run, const ast::CreateView& create);
void Execute(Execution& run, const ast::CreateDatabase& create);
void Execute(Execution& run, const ast::CreateFunction& create);
ViewDefinition DefineView(Execution& run, const ast::ViewQuery& body, const std::vector<ast::Name>& columns);

// change.cc
void Execute(Execution& run, const ast::Drop& drop);
void Execute(Execution& run, const ast::Alter& alter);
void Execute(Execution& run, const ast::Use& use);
// Refuses a name that stands for nothing.
DefinitionPtr FindExisting(const Execution& run, const ObjectId& id, std::string_view noun, Position at);
// "table", "view", "database" or "function".
std::string_view NounOf(const Definition& definition);

// show.cc
void Execute(Execution& run, const ast::Show& show);
StatementOutcome::Rows PlainText(const std::string& text);

// jobs.cc
void Execute(Execution& run, const ast::Job& job);
// Leaves the job, or for EXPLAIN its description, in the outcome.
void Plan(Execution& run, std::vector<PlanTarget> targets);

}  // namespace millrace::sql
