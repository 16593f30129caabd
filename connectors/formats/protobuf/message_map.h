#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/types/type.h"
#include "connectors/formats/records/output.h"
#include "connectors/sdk/options.h"

namespace millrace::formats {

// A field of a Protobuf message, with the column that holds it.
struct ProtoField {
  // The numbers are those of Protobuf's descriptors.
  enum class Kind : uint8_t {
    kDouble = 1,
    kFloat,
    kInt64,
    kUint64,
    kInt32,
    kFixed64,
    kFixed32,
    kBool,
    kString,
    kGroup,
    kMessage,
    kBytes,
    kUint32,
    kEnum,
    kSfixed32,
    kSfixed64,
    kSint32,
    kSint64
  };
  enum Wire : uint8_t { kVarint, kEightBytes, kSized, kGroupStart, kGroupEnd, kFourBytes };

  Wire wire() const;
  // Writes a whole number as this kind of field does.
  void AppendInteger(int64_t value, Output& out) const;
  bool is_signed_32() const {
    return kind == Kind::kInt32 || kind == Kind::kSfixed32 || kind == Kind::kSint32 || kind == Kind::kEnum;
  }
  bool is_unsigned_32() const { return kind == Kind::kUint32 || kind == Kind::kFixed32; }

  std::string name;  // The column's.
  Type type;         // The column's; for a repeated field, its elements' or entries'.
  int position = 0;  // The column's, in its ROW.

  Kind kind = Kind::kMessage;
  uint32_t number = 0;
  bool is_repeated = false;
  bool is_map = false;
  bool is_packed = false;
  bool is_required = false;
  // Without it, a field that has its default value is not written.
  bool has_presence = true;
  int oneof = -1;
  // The default value, as it would follow the tag.
  std::string default_bytes;
  std::map<int64_t, std::string> enum_names;
  std::map<std::string, int64_t, std::less<>> enum_numbers;
  // A message's fields that have columns, by ascending number. Empty for a google.protobuf.Timestamp in a timestamp.
  std::vector<ProtoField> fields;
};

// Those that MapMessage reads.
std::vector<sdk::Option> ProtoSchemaOptions();

// The message that the options name, matched with a table's columns. Throws Error(kUser) if they do not agree.
ProtoField MapMessage(const Schema& columns, const sdk::Options& options, const std::string& option_prefix);

}  // namespace millrace::formats
