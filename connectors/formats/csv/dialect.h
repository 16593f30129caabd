#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/types/type.h"
#include "connectors/sdk/options.h"

namespace millrace::formats {

struct CsvField {
  // As written, without the quotes around it.
  std::string_view text;
  bool is_quoted = false;
  // Whether it holds a doubled quote or the escape character.
  bool has_escapes = false;
};

struct CsvSplit {
  // Of the record with its line break; 0 if it is not whole.
  size_t size = 0;
  // What is wrong with it, if anything, and where.
  const char* fault = nullptr;
  const char* at = nullptr;
};

// How a table's CSV is punctuated.
struct CsvDialect {
  // The most that a quoted field with a line break may hold. So a quote that is never closed is soon found out, and a
  // file can be cut without reading it from the start.
  static constexpr size_t kMaxMultilineField = 4 << 20;

  enum class Header : uint8_t { kDetected, kPresent, kAbsent };

  static std::vector<sdk::Option> Options();
  // Throws Error(kUser) for options that contradict each other, and for columns that CSV cannot hold.
  CsvDialect(const std::string& table, const std::string& option_prefix, const Schema& columns,
             const sdk::Options& options);

  // Reads the record that starts `text`, which is not empty. A comment has no fields.
  CsvSplit Split(std::string_view text, bool at_end, std::vector<CsvField>& fields) const;
  // The field's value, in `scratch` if it has escapes.
  std::string_view Unescape(const CsvField& field, std::string& scratch) const;
  // Where a record starts, in a part of a file whose earlier bytes are not known.
  std::optional<size_t> FindRecordStart(std::string_view window, bool at_end) const;

  std::string delimiter = ",";  // One character.
  bool is_delimiter_given = false;
  std::optional<char> quote = '"';
  std::optional<char> escape;
  bool allows_comments = false;
  // Whether spaces after a delimiter belong to it.
  bool skips_spaces = false;
  std::string element_delimiter;
  std::optional<std::string> null_literal;
  Header header = Header::kDetected;
};

}  // namespace millrace::formats
