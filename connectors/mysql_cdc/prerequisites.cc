#include "connectors/mysql_cdc/prerequisites.h"

#include <algorithm>
#include <map>

#include "common/base/error.h"
#include "common/base/text.h"

namespace millrace::mysql_cdc {

using databases::DbTable;
using databases::MysqlConnection;

void CheckSettings(MysqlConnection& connection) {
  std::map<std::string, std::string> settings;
  for (const auto& row :
       connection.Ask("SHOW GLOBAL VARIABLES WHERE variable_name LIKE 'binlog%' OR variable_name LIKE 'log_bin%'"))
    settings[row[0]] = row[1];
  if (settings["log_bin"] != "ON")
    Fail(Fault::kUser,
         "the server keeps no binary log. Put log_bin under [mysqld] in its configuration, and restart it");
  if (!settings.contains("binlog_row_metadata"))
    Fail(Fault::kUser, "change capture needs MySQL 8.0 or MariaDB 10.5, or a later one");
  constexpr std::pair<const char*, const char*> kNeeded[] = {
      {"binlog_format", "ROW"},         {"binlog_row_image", "FULL"}, {"binlog_row_metadata", "FULL"},
      {"binlog_row_value_options", ""}, {"log_bin_compress", "OFF"},  {"binlog_transaction_compression", "OFF"}};
  std::vector<std::string> fixes;
  for (const auto& [name, value] : kNeeded) {
    if (settings.contains(name) && settings[name] != value)
      fixes.push_back(fmt::format("SET {} {} = '{}';", connection.is_mariadb() ? "GLOBAL" : "PERSIST", name, value));
  }
  if (fixes.empty()) return;
  Fail(Fault::kUser, "the binary log lacks whole rows. Run this{}, and have the writers connect anew: {}",
       connection.is_mariadb() ? ", put the same into the server's configuration" : "", Join(fixes, " "));
}

void NeedPrivilege(MysqlConnection& connection, std::string_view privilege, const std::function<void()>& work) {
  const std::string account = connection.Ask("SELECT CURRENT_USER()")[0][0];
  try {
    work();
  } catch (const Error& error) {
    if (error.fault() != Fault::kUser || std::string_view(error.what()).find("denied") == std::string_view::npos) throw;
    const size_t at = account.rfind('@');
    Fail(Fault::kUser, "the user lacks a privilege ({}). Run: GRANT {} TO {}@{};", error.what(), privilege,
         connection.Quote(account.substr(0, at)), connection.Quote(account.substr(at + 1)));
  }
}

std::vector<std::string> LogStatus(MysqlConnection& connection) {
  const std::vector<std::string> version = Split(connection.Ask("SELECT VERSION()")[0][0], '.');
  const bool has_new_words =
      !connection.is_mariadb() && std::pair(std::stoi(version.at(0)), std::stoi(version.at(1))) >= std::pair(8, 2);
  MysqlConnection::Answer status;
  NeedPrivilege(connection, "REPLICATION CLIENT ON *.*",
                [&] { status = connection.Ask(has_new_words ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS"); });
  if (status.empty()) Fail(Fault::kUser, "the server keeps no binary log");
  return status[0];
}

void CheckLogged(MysqlConnection& connection, const std::vector<DbTable>& tables) {
  const std::vector<std::string> status = LogStatus(connection);
  for (const DbTable& table : tables) {
    const auto lists = [&](const std::string& names) {
      return std::ranges::count(Split(names, ','), table.schema) > 0;
    };
    if (status.at(2).empty() ? !lists(status.at(3)) : lists(status[2])) continue;
    Fail(Fault::kUser,
         "the binary log leaves out the database '{}'. Change binlog_do_db or binlog_ignore_db in the server's "
         "configuration",
         table.schema);
  }
}

// The catalog's view of constraints is empty to a user who may only read.
void CheckNoCascades(MysqlConnection& connection, const DbTable& table) {
  for (const std::string& line : Split(connection.Ask("SHOW CREATE TABLE " + table.quoted).at(0).at(1), '\n')) {
    const auto has = [&](std::string_view words) { return line.find(words) != std::string::npos; };
    if (!line.starts_with("  CONSTRAINT ") || !has(" FOREIGN KEY ")) continue;
    if (!has("DELETE CASCADE") && !has("UPDATE CASCADE") && !has("DELETE SET NULL") && !has("UPDATE SET NULL"))
      continue;
    Fail(Fault::kUser,
         "the server does not log the rows of {} that a foreign key changes ({}). Make the key RESTRICT, or if its "
         "parent rows are never deleted or given new keys, set 'scan.unlogged-changes' = 'ignore'",
         table.title(), Excerpt(Trim(line), 200));
  }
}

}  // namespace millrace::mysql_cdc
