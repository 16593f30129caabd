#pragma once

#include <memory>
#include <optional>

#include "connectors/sdk/roles.h"

struct UConverter;

namespace millrace::network {

// Turns what a socket has received into rows: through the table's format, or else into the table's one column.
class ReceivedText {
 public:
  // 'format' and 'charset'.
  static std::vector<sdk::Option> WithOptions(std::vector<sdk::Option> others);

  explicit ReceivedText(sdk::Table& table);

  bool wants_sender() const { return sender_.used(); }
  void Add(std::string_view bytes, std::string_view sender, sdk::Timestamp received, sdk::Output& out);

 private:
  std::string_view ToUtf8(std::string_view bytes);

  const sdk::Table& table_;
  const sdk::Column<std::string_view> sender_;
  const sdk::Column<sdk::Timestamp> received_;
  std::optional<sdk::Column<std::string_view>> column_;
  bool is_binary_ = false;
  std::shared_ptr<UConverter> converter_;  // None for UTF-8.
  std::string text_;
};

}  // namespace millrace::network
