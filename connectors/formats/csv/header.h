#pragma once

#include "connectors/formats/csv/dialect.h"
#include "connectors/formats/records/bad_records.h"

namespace millrace::formats {

// How one file lays out a table's columns.
struct CsvLayout {
  // The table's own order and dialect.
  static CsvLayout Plain(const CsvDialect& dialect, size_t columns);
  // A stored format.
  static CsvLayout Parse(std::string_view text);
  std::string ToString() const;

  bool has_header = false;
  bool skips_spaces = false;
  std::string delimiter;
  // For each field of a record, the position of its column, or -1.
  std::vector<int> columns;
};

struct CsvStart {
  CsvLayout layout;
  // The bytes of the header and of the titles above it.
  size_t size = 0;
};

// Looks for a header in the first lines of a file. Gives nothing if `text` ends too soon to tell, unless `at_end`.
// With `bad_records`, it refuses a line that may or may not be a header.
std::optional<CsvStart> ReadCsvStart(std::string_view text, bool at_end, const CsvDialect& dialect,
                                     const Schema& columns, const BadRecords* bad_records);

}  // namespace millrace::formats
