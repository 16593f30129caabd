#include "connectors/formats/protobuf/message_map.h"

#include <google/protobuf/descriptor.h>

#include "connectors/formats/protobuf/descriptors.h"
#include "connectors/formats/records/binary.h"
#include "connectors/formats/records/names.h"

namespace millrace::formats {
namespace {

namespace pb = google::protobuf;
using enum ProtoField::Kind;

bool Holds(const pb::FieldDescriptor& field, const Type& type) {
  switch (field.cpp_type()) {
    case pb::FieldDescriptor::CPPTYPE_BOOL:
      return type.id() == TypeId::kBoolean;
    case pb::FieldDescriptor::CPPTYPE_FLOAT:
      return type.id() == TypeId::kFloat;
    case pb::FieldDescriptor::CPPTYPE_DOUBLE:
      return type.id() == TypeId::kDouble;
    case pb::FieldDescriptor::CPPTYPE_STRING:
      return field.type() == pb::FieldDescriptor::TYPE_STRING ? type.IsText() : type.IsBinary();
    case pb::FieldDescriptor::CPPTYPE_ENUM:
      return type.IsText() || type.IsInteger();
    case pb::FieldDescriptor::CPPTYPE_MESSAGE:
      if (type.IsTimestamp()) return field.message_type()->full_name() == "google.protobuf.Timestamp";
      return type.id() == TypeId::kRow && field.type() != pb::FieldDescriptor::TYPE_GROUP;
    default:
      return type.IsInteger();
  }
}

void AppendDefault(const pb::FieldDescriptor& field, const ProtoField& mapped, Output& out) {
  switch (field.cpp_type()) {
    case pb::FieldDescriptor::CPPTYPE_FLOAT:
      return AppendFixed(field.default_value_float(), out);
    case pb::FieldDescriptor::CPPTYPE_DOUBLE:
      return AppendFixed(field.default_value_double(), out);
    case pb::FieldDescriptor::CPPTYPE_STRING:
      AppendVarint(field.default_value_string().size(), out);
      return out.Append(field.default_value_string());
    case pb::FieldDescriptor::CPPTYPE_MESSAGE:
      return out.Append('\0');
    case pb::FieldDescriptor::CPPTYPE_BOOL:
      return mapped.AppendInteger(field.default_value_bool() ? 1 : 0, out);
    case pb::FieldDescriptor::CPPTYPE_ENUM:
      return mapped.AppendInteger(field.default_value_enum()->number(), out);
    case pb::FieldDescriptor::CPPTYPE_INT32:
      return mapped.AppendInteger(field.default_value_int32(), out);
    case pb::FieldDescriptor::CPPTYPE_UINT32:
      return mapped.AppendInteger(field.default_value_uint32(), out);
    case pb::FieldDescriptor::CPPTYPE_INT64:
      return mapped.AppendInteger(field.default_value_int64(), out);
    case pb::FieldDescriptor::CPPTYPE_UINT64:
      return mapped.AppendInteger(static_cast<int64_t>(field.default_value_uint64()), out);
  }
}

void MapFields(const pb::Descriptor& message, ProtoField& mapped);

ProtoField MapField(const pb::FieldDescriptor& field, const Field& column) {
  const TypeId id = column.type.id();
  const bool is_same_kind =
      field.is_map() ? id == TypeId::kMap || id == TypeId::kMultiset : field.is_repeated() == (id == TypeId::kArray);
  if (!is_same_kind || !Holds(field, field.is_repeated() ? column.type.element() : column.type)) {
    Fail(Fault::kUser, "column `{}` is {}, but the Protobuf field is: {}", column.name, column.type.ToString(),
         Excerpt(Trim(field.DebugString())));
  }
  ProtoField mapped{.name = column.name,
                    .type = field.is_repeated() ? column.type.element() : column.type,
                    .kind = static_cast<ProtoField::Kind>(field.type()),
                    .number = static_cast<uint32_t>(field.number()),
                    .is_repeated = field.is_repeated(),
                    .is_map = field.is_map(),
                    .is_packed = field.is_packed(),
                    .is_required = field.is_required(),
                    .has_presence = field.has_presence(),
                    .oneof = field.real_containing_oneof() != nullptr ? field.real_containing_oneof()->index() : -1};
  {
    Output out(mapped.default_bytes);
    AppendDefault(field, mapped, out);
  }
  for (int i = 0; mapped.kind == kEnum && i < field.enum_type()->value_count(); ++i) {
    const pb::EnumValueDescriptor& value = *field.enum_type()->value(i);
    mapped.enum_names.emplace(value.number(), value.name());
    mapped.enum_numbers.emplace(value.name(), value.number());
  }
  if (mapped.type.id() == TypeId::kRow) MapFields(*field.message_type(), mapped);
  return mapped;
}

void MapFields(const pb::Descriptor& message, ProtoField& mapped) {
  std::vector<std::string> names;
  for (int i = 0; i < message.field_count(); ++i) names.push_back(message.field(i)->name());
  for (const Field& column : mapped.type.fields()) {
    const int index = FindName(names, column.name);
    if (index < 0 || std::ranges::count(mapped.fields, message.field(index)->number(), &ProtoField::number) > 0) {
      Fail(Fault::kUser, "the Protobuf message {} has no field for column `{}`.{}", message.full_name(), column.name,
           DidYouMean(column.name, names));
    }
    mapped.fields.push_back(MapField(*message.field(index), column));
    mapped.fields.back().position = static_cast<int>(mapped.fields.size() - 1);
  }
  std::ranges::sort(mapped.fields, {}, &ProtoField::number);
}

}  // namespace

ProtoField::Wire ProtoField::wire() const {
  if (kind == kDouble || kind == kFixed64 || kind == kSfixed64) return kEightBytes;
  if (kind == kFloat || kind == kFixed32 || kind == kSfixed32) return kFourBytes;
  return kind == kString || kind == kBytes || kind == kMessage ? kSized : kVarint;
}

void ProtoField::AppendInteger(int64_t value, Output& out) const {
  if (kind == kSint32 || kind == kSint64) return AppendZigzag(value, out);
  if (wire() == kVarint)
    return AppendVarint(kind == kUint32 ? static_cast<uint32_t>(value) : static_cast<uint64_t>(value), out);
  wire() == kFourBytes ? AppendFixed(static_cast<uint32_t>(value), out) : AppendFixed(value, out);
}

std::vector<sdk::Option> ProtoSchemaOptions() {
  using sdk::Option;
  return {Option::String("message-class-name", "The message's full name, or that of its Java class.").Required(),
          Option::String("schema-file", "A .proto file or a descriptor set, which every daemon can read."),
          Option::String("schema", "The text of a .proto file, instead."),
          Option::List("import-paths", "Folders of imported files, besides the schema file's own.")};
}

ProtoField MapMessage(const Schema& columns, const sdk::Options& options, const std::string& option_prefix) {
  ProtoField message{.type = Type::Row(columns)};
  MapFields(*LoadMessageType(options, option_prefix), message);
  return message;
}

}  // namespace millrace::formats
