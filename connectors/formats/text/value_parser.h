#pragma once

#include <string>
#include <string_view>

#include "connectors/formats/records/row_slots.h"
#include "connectors/formats/text/timestamp_memo.h"
#include "connectors/formats/text/value_syntax.h"

namespace millrace::formats {

// Reads the values of one column that is not nested from their text. A value that does not convert gives false, and
// leaves its slot alone.
class ValueParser {
 public:
  ValueParser(SlotColumn& column, ValueSyntax syntax)
      : column_(&column), id_(column.type().id()), syntax_(std::move(syntax)) {}

  // `is_input` says that a string may point at `text`. For other types spaces around it do not count, and no text
  // leaves the slot NULL.
  bool Parse(std::string_view text, bool is_input, size_t slot) {
    if (id_ != TypeId::kVarchar && id_ != TypeId::kChar) return ParseTyped(text, slot);
    column_->SetText(slot, text, is_input);
    return true;
  }
  // For a number in JSON's own syntax, which no option changes, and a column that is not text. `text` is padded.
  bool ParseJsonNumber(std::string_view text, size_t slot);

  // Why `text` does not convert, with the column's name and what might help.
  std::string Explain(std::string_view text) const;

  const ValueSyntax& syntax() const { return syntax_; }
  // Knows the timestamps that Parse has lately seen.
  const TimestampMemo& timestamp_memo() const { return timestamp_memo_; }

 private:
  bool ParseTyped(std::string_view text, size_t slot);
  bool ParseNumber(std::string_view text, size_t slot);
  bool ParseBoolean(std::string_view text, size_t slot);
  bool ParseBase64(std::string_view text, size_t slot);
  bool ParseDay(std::string_view text, size_t slot);
  bool ParseInstant(std::string_view text, size_t slot);
  bool ParseEpochCount(std::string_view text, size_t slot);

  SlotColumn* column_;
  TypeId id_;
  ValueSyntax syntax_;
  TimestampMemo timestamp_memo_;
  std::string scratch_;
};

}  // namespace millrace::formats
