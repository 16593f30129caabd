#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/values/json_tape.h"
#include "connectors/formats/records/bad_records.h"
#include "connectors/formats/text/value_parser.h"

namespace millrace::formats {

// Converts JSON values of one declared type into a column's slots. There is a reader for each field and element, wanted
// or not.
class JsonReader {
 public:
  struct Settings {
    ValueSyntax syntax;
    bool requires_fields = false;
  };

  // A key with its first and last eight bytes, which mostly settle a comparison.
  struct Key {
    // Eight bytes after the text's start must be readable, as they are for a token's.
    explicit Key(std::string_view padded);
    // The same for every letter case.
    size_t Hash() const;

    std::string_view text;
    uint64_t head;
    uint64_t tail;
  };

  // `wanted` is the type of `column`, or of the first of its fields. Both are nullptr for a value that is not wanted.
  JsonReader(const Field& declared, const Type* wanted, SlotColumn* column, const Settings& settings);

  // Fills a slot that is NULL. Returns false on a fault that ends the record.
  bool Read(const JsonToken& value, size_t slot, ValueFaults& faults);
  // Replaces those of a ROW's fields that the object names.
  bool Overwrite(const JsonToken& object, size_t slot, ValueFaults& faults) {
    return ReadRow(object, slot, faults, true);
  }

  // The field that a key stands for: the one of exactly that name, else one in another letter case; or nullptr.
  JsonReader* FindField(const Key& key);

  bool is_row() const { return id_ == TypeId::kRow; }
  SlotColumn* column() const { return column_; }
  // nullptr unless the value is wanted and not nested.
  ValueParser* parser() { return parser_ ? &*parser_ : nullptr; }

 private:
  bool ReadScalar(const JsonToken& value, size_t slot, ValueFaults& faults);
  bool ReadRow(const JsonToken& object, size_t slot, ValueFaults& faults, bool overwrites);
  bool ReadArray(const JsonToken& array, size_t slot, ValueFaults& faults);
  bool ReadMap(const JsonToken& object, size_t slot, ValueFaults& faults);
  bool CheckAllPresent(const JsonToken& object, ValueFaults& faults) const;
  void IndexFields();
  bool HasName(const Key& key) const;

  std::string name_;
  uint64_t name_head_ = 0;
  uint64_t name_tail_ = 0;
  TypeId id_;
  SlotColumn* column_;
  bool requires_fields_;
  std::optional<ValueParser> parser_;
  // A ROW's fields, an array's element or a map's value.
  std::vector<JsonReader> children_;
  // A hash table of positions in `children_`, with -1 where it is empty.
  std::vector<int> field_index_;
  // For a ROW, twice the number of objects read. For a field, that number when it was last met, plus 1 if by its exact
  // name.
  uint64_t visit_ = 0;
  uint64_t met_at_ = 0;
  std::string scratch_;
};

// Throws Error(kUser) for a column that JSON cannot hold.
void CheckJsonColumns(const std::string& table, const Schema& columns);

}  // namespace millrace::formats
