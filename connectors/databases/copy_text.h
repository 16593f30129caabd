// Rows in the text format of PostgreSQL's COPY, in which a sink holds them for any database.
#pragma once

#include "connectors/databases/catalog.h"

namespace millrace::databases {

inline constexpr std::string_view kCopyNull = "\\N";

// Escapes the value that was appended to `text` at `begin`.
void EscapeForCopy(std::string& text, size_t begin);

// Writes at most as many bytes as the value has, and gives their end.
char* UnescapeFromCopy(std::string_view value, char* out);

// The values of such rows, row after row.
class CopyValues {
 public:
  // Throws Error(kUser) unless each row has `width` of them.
  CopyValues(std::string_view text, size_t width);
  CopyValues(const CopyValues&) = delete;
  CopyValues& operator=(const CopyValues&) = delete;

  const std::vector<Text>& values() const { return values_; }

 private:
  std::string plain_;
  std::vector<Text> values_;
};

}  // namespace millrace::databases
