#pragma once

#include <map>

#include "connectors/databases/connection.h"

namespace millrace::mysql_cdc {

// The log has text in its column's character set. The server's own tables turn it into UTF-8, so that it comes out
// just as in the snapshot.
class Charsets {
 public:
  explicit Charsets(databases::Connection& connection) : connection_(connection) {}

  bool IsUtf8(uint64_t collation) { return Find(collation).name.starts_with("utf8"); }
  void AppendAsUtf8(uint64_t collation, std::string_view bytes, std::string& text);

 private:
  struct Charset {
    std::string name;
    bool keeps_ascii = false;
    std::vector<std::string> letters;  // For each byte, if a character is one byte.
  };

  const Charset& Find(uint64_t collation);
  // Nothing for bytes that are no text in it.
  std::optional<std::string> Convert(const std::string& charset, std::string_view bytes);

  databases::Connection& connection_;
  std::map<uint64_t, Charset> known_;
};

}  // namespace millrace::mysql_cdc
