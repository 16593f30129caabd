#include "connectors/postgres_cdc/prerequisites.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"

namespace millrace::postgres_cdc {
namespace {

using databases::Connection;
using databases::DbTable;

// The statement that would make the publication send all changes of these tables, or "" if it does.
std::string MissingStatement(Connection& connection, const std::string& publication,
                             const std::vector<DbTable>& tables) {
  // Through a partitioned table's root the server sends neither a partition's TRUNCATE nor its replica identity.
  const std::string settings = "(publish = 'insert, update, delete, truncate', publish_via_partition_root = false)";
  const std::string name = connection.Quote(publication);
  const Connection::Answer found = connection.Ask(
      "SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate, pubviaroot FROM pg_publication WHERE pubname = $1",
      {publication});
  std::vector<std::string> missing;
  bool has_partitions = false;
  for (const DbTable& table : tables) {
    // Servers before version 15 have no row filters.
    const std::vector<std::string> entry = connection
                                               .Ask(R"(
        WITH published AS (SELECT c.oid::regclass AS id, to_jsonb(p) ->> 'rowfilter' AS filter
                           FROM pg_publication_tables p JOIN pg_namespace n ON nspname = schemaname
                           JOIN pg_class c ON relnamespace = n.oid AND relname = tablename WHERE pubname = $1),
             tree AS (SELECT relid AS id FROM pg_partition_tree($2::regclass))
        SELECT $2::regclass IN (SELECT id FROM published) OR
                 EXISTS (SELECT FROM pg_publication p LEFT JOIN pg_publication_rel ON prpubid = p.oid
                         WHERE pubname = $1 AND (puballtables OR prrelid = $2::regclass)),
               EXISTS (SELECT FROM published WHERE filter IS NOT NULL AND (id = $2::regclass OR id IN (TABLE tree))),
               EXISTS (TABLE tree))",
                                                    {publication, table.quoted})
                                               .at(0);
    has_partitions |= entry[2] == "t";
    if (entry[0] == "f") {
      missing.push_back("ONLY " + table.quoted);
    } else if (entry[1] == "t") {
      Fail(Fault::kUser, "the publication {} has only some rows of {}. Name another in 'publication.name'", name,
           table.title());
    }
  }
  if (found.empty())
    return fmt::format("CREATE PUBLICATION {} FOR TABLE {} WITH {}", name, Join(missing, ", "), settings);
  if (found[0][0] == "f" || (has_partitions && found[0][1] == "t")) {
    Fail(Fault::kUser,
         "the publication {0} leaves out some changes. Name another in 'publication.name', or run: ALTER PUBLICATION "
         "{0} SET {1};",
         name, settings);
  }
  return missing.empty() ? "" : fmt::format("ALTER PUBLICATION {} ADD TABLE {}", name, Join(missing, ", "));
}

}  // namespace

void CheckReplication(Connection& connection, const std::string& slot) {
  const std::vector<std::string> server = connection
                                              .Ask(R"(
      SELECT current_setting('wal_level'), pg_is_in_recovery(), quote_ident(rolname),
             rolsuper OR rolreplication OR EXISTS (SELECT FROM pg_roles r WHERE r.rolname = 'rds_replication'
                                                   AND pg_has_role(r.oid, 'member')),
             (SELECT count(*) + 2 FROM pg_replication_slots WHERE slot_name <> $1), current_setting('max_replication_slots')
      FROM pg_roles WHERE rolname = current_user)",
                                                   {slot})
                                              .at(0);
  if (server[0] != "logical") {
    Fail(Fault::kUser,
         "the server's wal_level is '{}'. Run this, and restart it: ALTER SYSTEM SET wal_level = logical;", server[0]);
  }
  if (server[1] == "t") Fail(Fault::kUser, "the server is a standby. Capture changes from its primary");
  if (server[3] != "t") Fail(Fault::kUser, "the user may not replicate. Run: ALTER ROLE {} REPLICATION;", server[2]);
  if (std::stoi(server[4]) > std::stoi(server[5])) {
    Fail(Fault::kUser,
         "the server has too few free replication slots. Drop one that is not used, or run this and restart it: "
         "ALTER SYSTEM SET max_replication_slots = {};",
         server[4]);
  }
}

void CheckIdentity(Connection& connection, const DbTable& table, const std::vector<std::string>& upsert_key) {
  const bool key_suffices =
      !upsert_key.empty() && std::ranges::is_permutation(upsert_key, table.primary_key, EqualsIgnoreCase);
  std::vector<std::string> fixes;
  for (const auto& part : connection.Ask(R"(
      SELECT oid::regclass, relreplident, has_table_privilege($1::regclass, 'SELECT'), quote_ident(current_user)
      FROM pg_class WHERE oid = $1::regclass OR oid IN (SELECT relid FROM pg_partition_tree($1::regclass)) ORDER BY oid)",
                                         {table.quoted})) {
    if (part[2] != "t")
      Fail(Fault::kUser, "the user may not read {}. Run: GRANT SELECT ON {} TO {};", table.title(), table.quoted,
           part[3]);
    if (part[1] != "f" && !(key_suffices && part[1] == "d"))
      fixes.push_back(fmt::format("ALTER TABLE {} REPLICA IDENTITY FULL;", part[0]));
  }
  if (!fixes.empty())
    Fail(Fault::kUser, "the log lacks the rows of {} as they were before a change. Run: {}", table.title(),
         Join(fixes, " "));
}

void Publish(Connection& connection, const std::string& publication, const std::vector<DbTable>& tables,
             bool may_change) {
  const std::string statement = MissingStatement(connection, publication, tables);
  if (statement.empty()) return;
  if (!may_change) {
    Fail(Fault::kUser,
         "a slot's earlier changes can be read only through a publication that had the tables then, and '{}' lacks "
         "them. "
         "Name that one in 'publication.name'",
         publication);
  }
  try {
    connection.Run(statement);
  } catch (const Error& error) {
    Fail(error.fault(), "the tables could not be published ({}). As their owner, run: {};", error.what(), statement);
  }
}

}  // namespace millrace::postgres_cdc
