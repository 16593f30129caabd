#include "connectors/formats/avro/json_encoding.h"

#include <algorithm>
#include <cmath>

#include "common/base/text.h"
#include "common/values/json_text.h"
#include "common/values/numbers.h"
#include "common/values/utf8.h"
#include "connectors/formats/avro/datum_writer.h"

namespace millrace::formats {
namespace {

using enum AvroType::Kind;

// Each byte is the character of that number.
bool BytesFromJson(const AvroType& type, std::string_view text, Output& binary) {
  std::string bytes;
  for (size_t offset = 0; offset < text.size();) {
    const char32_t character = NextCharacter(text, offset);
    if (character > 0xFF) return false;
    bytes += static_cast<char>(character);
  }
  type.kind == kFixed ? binary.Append(bytes) : AppendAvroBytes(bytes, binary);
  return type.kind != kFixed || std::ssize(bytes) == type.size;
}

// A value that is not null stands under its branch's name.
bool UnionFromJson(const AvroType& type, const JsonToken& value, Output& binary) {
  for (size_t branch = 0; branch < type.parts.size(); ++branch) {
    const AvroType& part = *type.parts[branch];
    const JsonToken* inner = value.kind == JsonKind::kNull && part.kind == kNull ? &value : value.Find(part.name);
    if (inner == nullptr) continue;
    AppendZigzag(static_cast<int64_t>(branch), binary);
    AvroFromJson(part, *inner, binary);
    return true;
  }
  return false;
}

bool Convert(const AvroType& type, const JsonToken& value, Output& binary) {
  std::string scratch;
  const std::string_view text = value.Unescaped(scratch);
  const bool is_string = value.kind == JsonKind::kString;
  int64_t whole = 0;
  double real = 0;
  switch (type.kind) {
    case kNull:
      return value.kind == JsonKind::kNull;
    case kBoolean:
      binary.Append(text == "true" ? '\1' : '\0');
      return value.kind == JsonKind::kBoolean;
    case kInt:
    case kLong:
      if (!ParseInteger(text, whole)) return false;
      AppendZigzag(whole, binary);
      return true;
    case kFloat:
    case kDouble:
      if (!(type.kind == kFloat ? ParseFloat : ParseDouble)(text, real)) return false;
      type.kind == kFloat ? AppendFixed(static_cast<float>(real), binary) : AppendFixed(real, binary);
      return true;
    case kString:
      AppendAvroBytes(text, binary);
      return is_string;
    case kBytes:
    case kFixed:
      return is_string && BytesFromJson(type, text, binary);
    case kEnum:
      whole = std::ranges::find(type.names, text) - type.names.begin();
      AppendZigzag(whole, binary);
      return whole < std::ssize(type.names);
    case kUnion:
      return UnionFromJson(type, value, binary);
    case kRecord:
      for (size_t i = 0; i < type.parts.size(); ++i) {
        const JsonToken* field = value.Find(type.names[i]);
        if (field == nullptr) Fail(Fault::kData, "the field \"{}\" is missing", type.names[i]);
        AvroFromJson(*type.parts[i], *field, binary);
      }
      return true;
    default:
      if (value.kind != (type.kind == kMap ? JsonKind::kObject : JsonKind::kArray)) return false;
      for (const JsonToken* item = value.first(); item != value.next(); item = item->next()) {
        AppendZigzag(1, binary);
        if (type.kind == kMap) AppendAvroBytes((item++)->Unescaped(scratch), binary);
        AvroFromJson(*type.parts[0], *item, binary);
      }
      binary.Append('\0');
      return true;
  }
}

void AppendKey(std::string_view key, std::string& json) {
  AppendJsonString(key, json);
  json += ':';
}

void AppendReal(const AvroType& type, AvroInput& binary, std::string& json) {
  const double value = type.kind == kFloat ? binary.Fixed<float>() : binary.Fixed<double>();
  char digits[kMaxNumberText];
  const std::string_view text(digits, (type.kind == kFloat ? FormatFloat : FormatDouble)(value, digits));
  if (!std::isfinite(value)) return AppendJsonString(text, json);
  json += text;
}

void AppendMembers(const AvroType& type, AvroInput& binary, std::string& json) {
  json += type.kind == kArray ? '[' : '{';
  const size_t first = json.size();
  const auto add = [&](const AvroType& part, const std::string* name) {
    if (json.size() > first) json += ',';
    if (type.kind != kArray) AppendKey(name != nullptr ? *name : binary.Bytes(), json);
    AvroToJson(part, binary, json);
  };
  if (type.kind == kRecord) {
    for (size_t i = 0; i < type.parts.size(); ++i) add(*type.parts[i], &type.names[i]);
  } else {
    for (size_t count = 0; count > 0 || (count = binary.BlockCount()) > 0; --count) add(*type.parts[0], nullptr);
  }
  json += type.kind == kArray ? ']' : '}';
}

}  // namespace

void AvroFromJson(const AvroType& type, const JsonToken& value, Output& binary) {
  if (!Convert(type, value, binary)) Fail(Fault::kData, "'{}' is not of the type {}", Excerpt(value.text), type.name);
}

void AvroToJson(const AvroType& type, AvroInput& binary, std::string& json) {
  switch (type.kind) {
    case kNull:
      json += "null";
      return;
    case kBoolean:
      json += binary.Fixed<uint8_t>() != 0 ? "true" : "false";
      return;
    case kInt:
    case kLong:
      json += std::to_string(binary.Zigzag());
      return;
    case kFloat:
    case kDouble:
      return AppendReal(type, binary, json);
    case kString:
      return AppendJsonString(binary.Bytes(), json);
    case kBytes:
    case kFixed: {
      std::string text;
      for (const uint8_t byte : type.kind == kFixed ? binary.Take(type.size) : binary.Bytes())
        AppendCharacter(byte, text);
      return AppendJsonString(text, json);
    }
    case kEnum:
      return AppendJsonString(type.names[binary.Choice(type.names.size())], json);
    case kUnion: {
      const AvroType& branch = *type.parts[binary.Choice(type.parts.size())];
      if (branch.kind != kNull) AppendKey(branch.name, json += '{');
      AvroToJson(branch, binary, json);
      if (branch.kind != kNull) json += '}';
      return;
    }
    default:
      return AppendMembers(type, binary, json);
  }
}

}  // namespace millrace::formats
