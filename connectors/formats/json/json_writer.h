#pragma once

#include <string>
#include <vector>

#include "connectors/formats/format.h"
#include "connectors/formats/records/output.h"
#include "connectors/formats/text/value_writer.h"

namespace millrace::formats {

// Writes the values of one type as JSON.
class JsonWriter {
 public:
  // Those that every JSON format has, for reading too.
  static std::vector<sdk::Option> Options();

  // For a table's rows. Throws Error(kUser) if JSON cannot hold them.
  JsonWriter(const EncoderSpec& spec, const sdk::Options& options);
  JsonWriter(const Field& field, const EncoderSpec& spec, const sdk::Options& options);

  // Writes one object, of a batch's columns or a ROW's.
  void WriteRow(const std::vector<ColumnPtr>& fields, size_t row, Output& out);

 private:
  enum class NullKeys : uint8_t { kFail, kDrop, kLiteral };

  void WriteValue(const Column& column, size_t row, Output& out);
  void WriteString(std::string_view text, Output& out);
  void WriteScalar(const Column& column, size_t row, Output& out);
  void WriteArray(const Column& column, size_t row, Output& out);
  void WriteMap(const Column& column, size_t row, Output& out);

  TypeId id_;
  // For a field: a comma, its key and a colon, then padding.
  std::string key_;
  size_t key_size_;
  ValueWriter scalar_writer_;
  // A ROW's fields, an array's element or a map's value.
  std::vector<JsonWriter> children_;
  bool omits_null_fields_;
  NullKeys null_keys_;
  // What stands for a NULL key, or the message that refuses it.
  std::string null_key_text_;
  std::string scratch_;
};

}  // namespace millrace::formats
