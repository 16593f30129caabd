#pragma once

#include "connectors/databases/catalog.h"

namespace millrace::mysql_cdc {

// What a statement in the binary log means to a reader of rows.
struct LoggedStatement {
  enum class Kind { kOther, kBegin, kBeginXa, kCommit, kRollback, kRollbackToSavepoint };

  Kind kind = Kind::kOther;
  // The tables whose rows it changes or removes. One without a name is a whole database.
  std::vector<databases::TableName> changes;
};

LoggedStatement ParseLoggedStatement(std::string_view sql, std::string_view database);

}  // namespace millrace::mysql_cdc
