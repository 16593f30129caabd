#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "common/types/type.h"

namespace millrace::formats {

struct AvroType {
  enum class Kind : uint8_t {
    kNull,
    kBoolean,
    kInt,
    kLong,
    kFloat,
    kDouble,
    kBytes,
    kString,
    kRecord,
    kEnum,
    kArray,
    kMap,
    kFixed,
    kUnion
  };

  // What a count of a logical time type counts; milliseconds for any other type.
  int64_t unit_nanos() const;

  Kind kind = Kind::kNull;
  // The full name of a record, enum or fixed; else the kind's.
  std::string name;
  std::string logical_type;
  int64_t scale = 0;  // Of a decimal.
  int64_t size = 0;   // Of a fixed.
  // A record's fields or an enum's symbols.
  std::vector<std::string> names;
  // A record's fields, a union's branches, an array's items or a map's values. A type may hold itself.
  std::vector<const AvroType*> parts;
};

// The schema of a table's rows.
class AvroSchema {
 public:
  // Throws Error(kUser) unless `json` is a record, or a union with one.
  explicit AvroSchema(std::string json);
  AvroSchema(const AvroSchema&) = delete;
  AvroSchema& operator=(const AvroSchema&) = delete;

  const std::string& json() const { return json_; }
  const AvroType& root() const { return *root_; }

 private:
  std::string json_;
  std::deque<AvroType> types_;
  const AvroType* root_;
};

// The schema that Flink gives such columns. Throws Error(kUser) for a name or a type that Avro lacks.
// With `has_legacy_timestamps`, a TIMESTAMP is declared as an instant.
std::string DeriveAvroSchema(const Schema& columns, bool has_legacy_timestamps);

}  // namespace millrace::formats
