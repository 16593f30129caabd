#pragma once

#include "common/columns/column.h"
#include "connectors/formats/avro/schema.h"
#include "connectors/formats/records/binary.h"

namespace millrace::formats {

inline void AppendAvroBytes(std::string_view bytes, Output& out) {
  AppendZigzag(std::ssize(bytes), out);
  out.Append(bytes);
}

// Writes the values of one column as those of an Avro type, matching the fields of records by name.
class DatumWriter {
 public:
  // Throws Error(kUser) if the types do not agree.
  DatumWriter(const AvroType& type, const Field& field);

  // For a ROW that is not NULL: a batch's columns. Throws Error(kData) for a value that the Avro type cannot hold.
  void WriteRow(const std::vector<ColumnPtr>& fields, size_t row, Output& out) const;

 private:
  void BindFields();
  void Write(const Column& column, size_t row, Output& out) const;
  void WriteInteger(const Column& column, size_t row, Output& out) const;
  void WriteBytes(std::string_view bytes, Output& out) const;
  void WriteDecimal(Int128 value, Output& out) const;
  void WriteList(const Column& column, size_t row, Output& out) const;
  [[noreturn]] void Refuse(std::string_view value) const;

  Field field_;
  // For a union, the branch that takes values.
  const AvroType* type_;
  int64_t unit_nanos_ = 0;
  // What announces a value and NULL: a union's branch, or nothing.
  std::string value_mark_;
  std::string null_mark_;
  bool takes_null_ = false;
  // A record's fields, an array's items or a map's values.
  std::vector<DatumWriter> parts_;
  // For a record's field: its position among the ROW's, or -1 if it is always NULL.
  int position_ = -1;
};

}  // namespace millrace::formats
