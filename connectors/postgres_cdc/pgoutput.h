// The messages of PostgreSQL's streaming replication, with version 1 of the plugin pgoutput inside.
#pragma once

#include "connectors/databases/catalog.h"

namespace millrace::postgres_cdc {

using databases::Text;

struct Relation {
  struct Column {
    std::string name;
    uint32_t type;
    int32_t modifier;
  };
  databases::TableName name;
  char identity = 0;  // As pg_class.relreplident.
  std::vector<Column> columns;
};

// Each kind sets only its own fields. Values point into the message's bytes.
struct Message {
  enum class Kind : uint8_t { kOther, kKeepalive, kBegin, kCommit, kRelation, kInsert, kUpdate, kDelete, kTruncate };

  Kind kind = Kind::kOther;
  uint64_t position = 0;  // Of a keepalive; of a begin, where its commit starts; of a commit, where that ends.
  bool wants_reply = false;
  int64_t commit_time_ms = 0;
  uint32_t table = 0;
  Relation relation;
  std::vector<Text> before;
  bool before_is_key = false;  // Its other columns are then unknown, though they read as NULL.
  std::vector<Text> after;
  std::vector<uint32_t> truncated;
};

// A long value that an update has left as it was, and that is not sent.
bool IsUnchanged(Text value);

// Throws Error(kData) for malformed bytes.
void Decode(std::string_view bytes, Message& message);
// A `flushed` of 0 leaves the slot where it is.
std::string EncodeStatus(uint64_t received, uint64_t flushed, int64_t now_ms, bool wants_reply);

// Such as "16/B374D848".
std::string FormatLsn(uint64_t position);
uint64_t ParseLsn(const std::string& text);

}  // namespace millrace::postgres_cdc
