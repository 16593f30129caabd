#include "connectors/formats/avro/schema.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/calendar.h"
#include "common/values/digits.h"
#include "common/values/json_tape.h"
#include "common/values/utf8.h"
#include "connectors/formats/format.h"

namespace millrace::formats {
namespace {

using enum AvroType::Kind;

constexpr std::string_view kKindNames[] = {"null",   "boolean", "int",  "long",  "float", "double", "bytes",
                                           "string", "record",  "enum", "array", "map",   "fixed",  "union"};

void Require(bool holds, std::string_view fault, const JsonToken& where) {
  if (!holds) Fail(Fault::kUser, "the Avro schema is malformed at '{}': {}", Excerpt(where.text, 60), fault);
}

const JsonToken& Member(const JsonToken& object, std::string_view key) {
  const JsonToken* value = object.Find(key);
  Require(value != nullptr, fmt::format("\"{}\" is missing", key), object);
  return *value;
}

std::string TextOf(const JsonToken* value) {
  std::string scratch;
  return value != nullptr ? std::string(value->Unescaped(scratch)) : "";
}

std::vector<const JsonToken*> ElementsOf(const JsonToken& array) {
  Require(array.kind == JsonKind::kArray, "expected an array", array);
  std::vector<const JsonToken*> elements;
  for (const JsonToken* element = array.first(); element != array.next(); element = element->next()) {
    elements.push_back(element);
  }
  return elements;
}

class SchemaParser {
 public:
  explicit SchemaParser(std::deque<AvroType>& types) : types_(types) {}

  // `space` is the namespace of the type around it, with its dot.
  const AvroType* Parse(const JsonToken& json, const std::string& space) {
    if (json.kind == JsonKind::kArray) {
      AvroType& type = Add(kUnion);
      for (const JsonToken* branch : ElementsOf(json)) type.parts.push_back(Parse(*branch, space));
      Require(std::ranges::count(type.parts, kUnion, &AvroType::kind) == 0, "a union holds a union", json);
      return &type;
    }
    const JsonToken& word = json.kind == JsonKind::kObject ? Member(json, "type") : json;
    if (&word != &json && word.kind != JsonKind::kString) return Parse(word, space);
    const std::string name = TextOf(&word);
    const auto kind = static_cast<AvroType::Kind>(std::ranges::find(kKindNames, name) - kKindNames);
    if (kind >= kUnion || (kind >= kRecord && &word == &json)) {
      auto named = named_.find(space + name);
      if (named == named_.end()) named = named_.find(name);
      Require(named != named_.end(), "unknown type", word);
      return named->second;
    }
    AvroType& type = Add(kind);
    type.logical_type = TextOf(json.Find("logicalType"));
    type.scale = ParseWholeNumber(TextOf(json.Find("scale"))).value_or(0);
    if (kind == kArray || kind == kMap) type.parts = {Parse(Member(json, kind == kMap ? "values" : "items"), space)};
    if (kind == kRecord || kind == kEnum || kind == kFixed) ParseNamed(json, space, type);
    return &type;
  }

 private:
  AvroType& Add(AvroType::Kind kind) {
    return types_.emplace_back(AvroType{.kind = kind, .name = std::string(kKindNames[static_cast<size_t>(kind)])});
  }

  void ParseNamed(const JsonToken& json, std::string space, AvroType& type) {
    if (const JsonToken* own = json.Find("namespace")) {
      space = own->kind == JsonKind::kNull || own->text.empty() ? "" : TextOf(own) + '.';
    }
    type.name = TextOf(&Member(json, "name"));
    if (type.name.find('.') == std::string::npos) type.name.insert(0, space);
    named_[type.name] = &type;
    if (type.kind == kFixed) {
      type.size = ParseWholeNumber(Member(json, "size").text).value_or(-1);
      return Require(type.size >= 0 && type.size <= static_cast<int64_t>(kMaxRecordBytes), "bad size", json);
    }
    for (const JsonToken* part : ElementsOf(Member(json, type.kind == kEnum ? "symbols" : "fields"))) {
      type.names.push_back(TextOf(type.kind == kEnum ? part : &Member(*part, "name")));
      if (type.kind == kEnum) continue;
      type.parts.push_back(Parse(Member(*part, "type"), type.name.substr(0, type.name.rfind('.') + 1)));
    }
  }

  std::deque<AvroType>& types_;
  std::map<std::string, const AvroType*> named_;
};

std::string Logical(std::string_view base, std::string_view logical_type, std::string_view more = "") {
  return fmt::format(R"({{"type":"{}","logicalType":"{}"{}}})", base, logical_type, more);
}

struct Deriver {
  // `name` is for a record.
  std::string Of(const Type& type, const std::string& name) const {
    if (type.id() == TypeId::kNull) return R"("null")";
    return type.nullable() ? fmt::format(R"(["null",{}])", NotNull(type, name)) : NotNull(type, name);
  }

  std::string NotNull(const Type& type, const std::string& name) const {
    if (type.IsText()) return R"("string")";
    if (type.IsBinary()) return R"("bytes")";
    if (type.IsInteger()) return type.id() == TypeId::kBigInt ? R"("long")" : R"("int")";
    if (type.IsFloating()) return type.id() == TypeId::kFloat ? R"("float")" : R"("double")";
    const std::string unit = type.precision() <= 3 ? "millis" : type.precision() <= 6 ? "micros" : "nanos";
    switch (type.id()) {
      case TypeId::kBoolean:
        return R"("boolean")";
      case TypeId::kDecimal:
        return Logical("bytes", "decimal",
                       fmt::format(R"(,"precision":{},"scale":{})", type.precision(), type.scale()));
      case TypeId::kDate:
        return Logical("int", "date");
      case TypeId::kTime:
        if (unit == "nanos") break;
        return Logical(unit == "millis" ? "int" : "long", "time-" + unit);
      case TypeId::kTimestamp:
        return Logical("long", (has_legacy_timestamps ? "timestamp-" : "local-timestamp-") + unit);
      case TypeId::kTimestampLtz:
        return Logical("long", "timestamp-" + unit);
      case TypeId::kArray:
        return fmt::format(R"({{"type":"array","items":{}}})", Of(type.element(), name));
      case TypeId::kMap:
      case TypeId::kMultiset:
        if (!type.key().IsText()) break;
        return fmt::format(R"({{"type":"map","values":{}}})", Of(type.value(), name));
      case TypeId::kRow:
        return Record(type.fields(), name);
      default:
        break;
    }
    Fail(Fault::kUser, "Avro cannot hold {}", type.ToString());
  }

  std::string Record(const Schema& fields, const std::string& name) const {
    std::vector<std::string> parts;
    for (const Field& field : fields) {
      const auto is_word_byte = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c >= 0x80; };
      if (field.name.empty() || IsDigit(field.name[0]) || !std::ranges::all_of(field.name, is_word_byte)) {
        Fail(Fault::kUser, "`{}` is not a name in Avro, which allows letters, digits and '_'", field.name);
      }
      parts.push_back(fmt::format(R"({{"name":"{}","type":{}{}}})", field.name, Of(field.type, name + '_' + field.name),
                                  field.type.nullable() ? R"(,"default":null)" : ""));
    }
    return fmt::format(R"({{"type":"record","name":"{}",{}"fields":[{}]}})", name,
                       name == "record" ? R"("namespace":"org.apache.flink.avro.generated",)" : "", Join(parts, ","));
  }

  bool has_legacy_timestamps;
};

}  // namespace

int64_t AvroType::unit_nanos() const {
  return logical_type.ends_with("-nanos") ? 1 : logical_type.ends_with("-micros") ? 1000 : kNanosPerMilli;
}

AvroSchema::AvroSchema(std::string json) : json_(std::move(json)) {
  const Chunk padded = CopyToChunk(json_);
  JsonTape tape;
  if (!IsValidUtf8(json_) || tape.Parse(padded.bytes).status != JsonParse::Status::kOk) {
    Fail(Fault::kUser, "the Avro schema is not JSON: '{}'", Excerpt(json_));
  }
  root_ = SchemaParser(types_).Parse(tape.root(), "");
  const bool has_record = root_->kind == kUnion && std::ranges::count(root_->parts, kRecord, &AvroType::kind) > 0;
  Require(root_->kind == kRecord || has_record, "a row must be a record", tape.root());
}

std::string DeriveAvroSchema(const Schema& columns, bool has_legacy_timestamps) {
  return Deriver{has_legacy_timestamps}.Record(columns, "record");
}

}  // namespace millrace::formats
