#pragma once

#include "connectors/databases/connection.h"

namespace millrace::databases {

// The file must exist.
std::unique_ptr<Connection> OpenSqlite(const Address& address, const sdk::Table* table);

}  // namespace millrace::databases
