#pragma once

#include "connectors/databases/catalog.h"

namespace millrace::mysql_cdc {

// What a decoder of the binary log must be told: which parts of it are wanted, and what it leaves unsaid.
class Selection {
 public:
  virtual ~Selection() = default;
  // With an empty name: whether any table of that database may be.
  virtual bool Captures(const databases::TableName& table) = 0;
  virtual bool Reads(std::string_view column) = 0;
  virtual bool IsUtf8(uint64_t collation) = 0;
  virtual void AppendAsUtf8(uint64_t collation, std::string_view bytes, std::string& text) = 0;
  // Such as "uuid", which MariaDB logs as BINARY.
  virtual std::string TypeOf(const databases::TableName& table, const std::string& column) = 0;
};

}  // namespace millrace::mysql_cdc
