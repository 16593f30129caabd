// What a MySQL server needs before it can be captured. Each throws Error(kUser) with the statement that fixes it.
#pragma once

#include "connectors/databases/mysql.h"

namespace millrace::mysql_cdc {

void CheckSettings(databases::MysqlConnection& connection);
// The log's present file and offset, then the databases that alone are logged, and those that are not.
std::vector<std::string> LogStatus(databases::MysqlConnection& connection);
void CheckLogged(databases::MysqlConnection& connection, const std::vector<databases::DbTable>& tables);
void CheckNoCascades(databases::MysqlConnection& connection, const databases::DbTable& table);
// Runs `work`, and if the server refuses it, names the privilege.
void NeedPrivilege(databases::MysqlConnection& connection, std::string_view privilege,
                   const std::function<void()>& work);

}  // namespace millrace::mysql_cdc
