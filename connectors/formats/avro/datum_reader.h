#pragma once

#include <memory>

#include "connectors/formats/avro/schema.h"
#include "connectors/formats/records/bad_records.h"
#include "connectors/formats/records/binary.h"
#include "connectors/formats/records/row_slots.h"

namespace millrace::formats {

// Datums being read. Whatever finds them malformed throws Error(kData).
class AvroInput : public ByteCursor {
 public:
  explicit AvroInput(std::string_view bytes) : ByteCursor(bytes), allowance_(16 * bytes.size() + (1 << 16)) {}

  std::string_view Bytes() { return Take(Zigzag()); }
  // A union's branch or an enum's symbol, of so many.
  size_t Choice(size_t count);
  // How many items the next block of an array or a map has; 0 at its end.
  size_t BlockCount();
  void Skip(const AvroType& type, int depth = 0);
  // Values may take no bytes, so a few bytes could claim any number of them. This bounds that.
  void Spend(uint64_t values);

 private:
  uint64_t allowance_;
};

// Reads the values of one Avro type into a column's slots, matching the fields of records by name.
class DatumReader {
 public:
  // `wanted` is the type of `column`, or of the first of its fields. Both are nullptr for a value that is not wanted.
  DatumReader(const AvroType& type, const Type* wanted, SlotColumn* column);

  // Fills a slot that is NULL. Strings point into the input. It reads the whole value even if there are faults.
  void Read(AvroInput& input, size_t slot, ValueFaults& faults);

 private:
  void BindFields(const Type& wanted);
  bool StoreInteger(int64_t value, size_t slot);
  bool StoreBytes(std::string_view bytes, size_t slot, bool is_input);
  bool ReadValue(AvroInput& input, size_t slot, ValueFaults& faults);
  bool ReadList(AvroInput& input, size_t slot, ValueFaults& faults);

  const AvroType* type_;
  SlotColumn* column_;
  int64_t unit_nanos_;
  // For a nested Avro type: whether the column is of the same kind.
  bool fits_ = false;
  // A wanted field that is NOT NULL, and that the record lacks.
  const SlotColumn* missing_ = nullptr;
  std::vector<DatumReader> parts_;
};

// A schema, and the reader of rows that were written with it.
struct AvroRowReader {
  AvroRowReader(std::string json, const Type& wanted, SlotColumn& root)
      : schema(std::move(json)), reader(schema.root(), &wanted, &root) {}

  AvroSchema schema;
  DatumReader reader;
};

}  // namespace millrace::formats
