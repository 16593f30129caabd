#pragma once

#include "jobmanager/sql/statements/statements.h"

// Makes tables' definitions from CREATE TABLE and ALTER TABLE, and checks them.
namespace millrace::sql {

// `query` is the schema of the query of CREATE TABLE AS, or nullptr.
TableDefinition DefineTable(Execution& run, const ObjectId& id, const ast::CreateTable& create, const Schema* query);
TableDefinition AlterTable(Execution& run, const ObjectId& id, TableDefinition table, const ast::Alter& alter);

}  // namespace millrace::sql
