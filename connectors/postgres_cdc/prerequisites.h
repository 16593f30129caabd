// What a PostgreSQL server needs before it can be captured. Each throws Error(kUser) with the statement that fixes it.
#pragma once

#include "connectors/databases/connection.h"

namespace millrace::postgres_cdc {

void CheckReplication(databases::Connection& connection, const std::string& slot);
// `upsert_key` is the key by which the job takes upserts, or empty if it needs whole old rows.
void CheckIdentity(databases::Connection& connection, const databases::DbTable& table,
                   const std::vector<std::string>& upsert_key);
// If it `may_change`, creates it or adds the tables that it lacks. Call it only for tables whose identity has been
// checked: publishing one that has none makes the application's own updates fail.
void Publish(databases::Connection& connection, const std::string& publication,
             const std::vector<databases::DbTable>& tables, bool may_change);

}  // namespace millrace::postgres_cdc
