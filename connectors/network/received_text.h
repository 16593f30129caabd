#pragma once

#include "connectors/network/text_rows.h"

namespace millrace::network {

// Rows for what a socket has received, with the metadata 'sender' and 'timestamp'.
class ReceivedText {
 public:
  explicit ReceivedText(sdk::Table& table)
      : rows_(table),
        sender_(table.BindMetadata<std::string_view>("sender", "STRING NOT NULL")),
        received_(table.BindMetadata<sdk::Timestamp>("timestamp", "TIMESTAMP_LTZ(3) NOT NULL")) {
    table.traits().guarantee = sdk::Guarantee::kAtMostOnce;
  }

  bool wants_sender() const { return sender_.used(); }
  sdk::Row Add(std::string_view bytes, std::string_view sender, sdk::Timestamp received, sdk::Output& out) {
    return rows_.Add(bytes, out).Set(sender_, sender).Set(received_, received);
  }

 private:
  TextRows rows_;
  const sdk::Column<std::string_view> sender_;
  const sdk::Column<sdk::Timestamp> received_;
};

}  // namespace millrace::network
