#pragma once

#include <memory>
#include <optional>

#include "connectors/sdk/roles.h"

struct UConverter;

namespace millrace::network {

// Turns lines and messages into rows: through the table's format, or else into the table's one column.
class TextRows {
 public:
  // 'format' and 'charset'.
  static std::vector<sdk::Option> WithOptions(std::vector<sdk::Option> others);

  explicit TextRows(sdk::Table& table);

  // As UTF-16 and EBCDIC have not.
  bool HasAsciiLineBreaks() const;
  sdk::Row Add(std::string_view bytes, sdk::Output& out);

 private:
  std::string_view ToUtf8(std::string_view bytes);

  const sdk::Table& table_;
  std::optional<sdk::Column<std::string_view>> column_;
  bool is_binary_ = false;
  std::shared_ptr<UConverter> converter_;  // None for UTF-8.
  std::string text_;
};

}  // namespace millrace::network
