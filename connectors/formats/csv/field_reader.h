#pragma once

#include "connectors/formats/csv/dialect.h"
#include "connectors/formats/records/bad_records.h"
#include "connectors/formats/records/line_block.h"
#include "connectors/formats/text/value_parser.h"

namespace millrace::formats {

// Converts CSV fields into the slots of one wanted column.
class CsvFieldReader {
 public:
  // `dialect` must outlive it.
  CsvFieldReader(const Type& declared, SlotColumn& column, const CsvDialect& dialect, const ValueSyntax& syntax);

  // Fills a slot that is NULL. Returns false on a fault that ends the record.
  bool Read(const CsvField& field, size_t slot, ValueFaults& faults);

  SlotColumn& column() const { return *column_; }
  // For a column that is not nested.
  const ValueParser& parser() const { return *parsers_[0]; }

 private:
  bool ReadValue(ValueParser& parser, std::string_view text, const CsvField& field, size_t slot,
                 ValueFaults& faults) const;
  bool ReadParts(std::string_view text, const CsvField& field, size_t slot, ValueFaults& faults);

  SlotColumn* column_;
  const CsvDialect* dialect_;
  std::string null_literal_option_;
  // For the column, for an array's elements, or for each declared field of a ROW if it is wanted.
  std::vector<std::optional<ValueParser>> parsers_;
  std::vector<std::string_view> parts_;
  std::string scratch_;
};

// The fast path, as RecordDecoder::MatchLines. `readers` has one for each field of a record, or nullptr to skip it.
// The delimiter must be one byte.
void MatchCsvLines(const CsvDialect& dialect, std::span<CsvFieldReader* const> readers, const LineBlock& block,
                   size_t first_slot, LineFlags& matched);

}  // namespace millrace::formats
