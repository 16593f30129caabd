#pragma once

#include "jobmanager/catalog/definitions.h"

// Definitions as SQL. No text here holds a secret.
namespace millrace::sql {

std::string CreateStatementOf(const ObjectId& id, const Definition& definition, bool temporary);
// What follows a column's name and type: "AS `a` + 1", "METADATA VIRTUAL", or "".
std::string ColumnExtras(const ColumnDefinition& column);
// The lines that only one of them has, each after a line break.
std::string DescribeDifference(const ObjectId& id, const Definition& stored, const Definition& wanted);

}  // namespace millrace::sql
