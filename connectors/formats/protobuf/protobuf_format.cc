#include <algorithm>

#include "common/values/temporal.h"
#include "common/values/utf8.h"
#include "connectors/formats/built_in.h"
#include "connectors/formats/protobuf/message_map.h"
#include "connectors/formats/protobuf/protobuf_encoder.h"
#include "connectors/formats/records/binary.h"
#include "connectors/formats/records/binary_decoder.h"
#include "connectors/formats/records/epoch.h"

namespace millrace::formats {
namespace {

using enum ProtoField::Kind;

// Passes over the value that follows a tag.
void Skip(uint64_t tag, ByteCursor& input) {
  for (size_t open_groups = 0;; tag = input.Varint()) {
    const uint64_t wire = tag & 7;
    if (tag >> 3 == 0 || wire > ProtoField::kFourBytes || (wire == ProtoField::kGroupEnd && open_groups-- == 0)) {
      Fail(Fault::kData, "{} is not a field's tag", tag);
    }
    if (wire == ProtoField::kGroupStart) ++open_groups;
    if (wire == ProtoField::kVarint) input.Varint();
    if (wire == ProtoField::kSized) input.Take(input.Varint());
    if (wire == ProtoField::kEightBytes || wire == ProtoField::kFourBytes)
      input.Take(wire == ProtoField::kFourBytes ? 4 : 8);
    if (open_groups == 0) return;
  }
}

std::optional<Int128> ReadTimestamp(ByteCursor input) {
  int64_t seconds = 0;
  int64_t nanos = 0;
  while (!input.empty()) {
    const uint64_t tag = input.Varint();
    if (tag == 1 << 3 || tag == 2 << 3) {
      (tag == 1 << 3 ? seconds : nanos) = static_cast<int64_t>(input.Varint());
    } else {
      Skip(tag, input);
    }
  }
  return TimestampOfNanos(Int128{seconds} * kNanosPerSecond + nanos);
}

// Reads one field of a message into a column's slots.
class FieldReader {
 public:
  // `wanted` is the type of `column`, or of the first of its fields. Both are nullptr for a field that is not wanted.
  FieldReader(const ProtoField& field, const Type* wanted, SlotColumn* column, bool reads_defaults)
      : field_(&field), wire_(field.wire()), column_(column), values_(column), reads_defaults_(reads_defaults) {
    if (column == nullptr) return;
    if (field.is_repeated) {
      values_ = column->children().data();
      wanted = &wanted->element();
    }
    for (const ProtoField& inner : field.fields) {
      const int index = FindField(wanted->fields(), inner.name);
      SlotColumn* child = index < 0 ? nullptr : &values_->children()[index];
      fields_.emplace_back(inner, index < 0 ? nullptr : &child->type(), child, reads_defaults);
    }
  }

  // A message that comes again is merged into the first.
  void ReadMessage(ByteCursor input, size_t slot, ValueFaults& faults) {
    values_->nulls()[slot] = 0;
    for (auto next = fields_.begin(); !input.empty();) {
      const uint64_t tag = input.Varint();
      if (next == fields_.end() || next->field_->number != tag >> 3) {
        next = std::ranges::lower_bound(fields_, tag >> 3, {},
                                        [](const FieldReader& inner) { return inner.field_->number; });
      }
      if (next == fields_.end() || next->field_->number != tag >> 3) {
        Skip(tag, input);
        continue;
      }
      if (next->field_->oneof >= 0) ClearRivals(*next, slot);
      next->ReadField(tag, input, slot, faults);
      ++next;
    }
    for (FieldReader& inner : fields_) {
      if (inner.column_ != nullptr) inner.Complete(slot, field_->is_map, faults);
    }
  }

 private:
  void ClearRivals(const FieldReader& chosen, size_t slot) {
    for (FieldReader& rival : fields_) {
      if (&rival != &chosen && rival.field_->oneof == chosen.field_->oneof && rival.column_ != nullptr)
        rival.column_->SetNull(slot);
    }
  }

  void ReadField(uint64_t tag, ByteCursor& input, size_t slot, ValueFaults& faults) {
    if (column_ == nullptr) return Skip(tag, input);
    if ((tag & 7) == wire_)
      return ReadValue(input, field_->is_repeated ? column_->AddElements(slot, 1) : slot, true, faults);
    if ((tag & 7) != ProtoField::kSized || !field_->is_repeated) {
      Fail(Fault::kData, "field {} was not written as the type that the schema gives `{}`", field_->number,
           column_->name());
    }
    for (ByteCursor packed(input.Take(input.Varint())); !packed.empty();)
      ReadValue(packed, column_->AddElements(slot, 1), true, faults);
  }

  // At the end of the message around it.
  void Complete(size_t slot, bool is_in_entry, ValueFaults& faults) {
    if (column_->nulls()[slot] == 0) {
      if (field_->is_map) column_->DropRepeatedKeys(slot);
    } else if (field_->is_repeated) {
      if (reads_defaults_) column_->SetList(slot, 0);
    } else if (reads_defaults_ || is_in_entry || !field_->has_presence) {
      ByteCursor input(field_->default_bytes);
      ReadValue(input, slot, false, faults);
    }
  }

  void ReadValue(ByteCursor& input, size_t slot, bool is_input, ValueFaults& faults) {
    const char* at = input.at();
    if (wire_ == ProtoField::kSized ? StoreSized(input.Take(input.Varint()), slot, is_input, faults)
                                    : StoreNumber(input, slot))
      return;
    faults.Add(at, [&] {
      return fmt::format("column `{}`: the value {}", column_->name(),
                         field_->kind == kString ? "is not UTF-8" : "does not fit " + field_->type.ToString());
    });
  }

  bool StoreSized(std::string_view bytes, size_t slot, bool is_input, ValueFaults& faults) {
    if (field_->kind != kMessage) {
      if (field_->kind == kString && !IsValidUtf8(bytes)) return false;
      values_->SetText(slot, bytes, is_input);
    } else if (field_->type.IsTimestamp()) {
      const std::optional<Int128> timestamp = ReadTimestamp(ByteCursor(bytes));
      if (!timestamp) return false;
      values_->Set(slot, TruncateTimestamp(*timestamp, field_->type.precision()));
    } else {
      ReadMessage(ByteCursor(bytes), slot, faults);
    }
    return true;
  }

  bool StoreNumber(ByteCursor& input, size_t slot) {
    const ProtoField::Kind kind = field_->kind;
    if (kind == kFloat || kind == kDouble) {
      values_->Set<double>(slot, kind == kFloat ? input.Fixed<float>() : input.Fixed<double>());
      return true;
    }
    const uint64_t bits = wire_ == ProtoField::kVarint      ? input.Varint()
                          : wire_ == ProtoField::kFourBytes ? input.Fixed<uint32_t>()
                                                            : input.Fixed<uint64_t>();
    const TypeId id = field_->type.id();
    int64_t value = kind == kSint32 || kind == kSint64 ? ByteCursor::FromZigzag(bits) : static_cast<int64_t>(bits);
    // As in Java, an unsigned number in a column of its own width may be negative.
    if (field_->is_signed_32() || (field_->is_unsigned_32() && id == TypeId::kInt)) value = static_cast<int32_t>(value);
    if (kind == kBool) {
      values_->Set<uint8_t>(slot, value != 0 ? 1 : 0);
    } else if (field_->type.IsText()) {
      const auto named = field_->enum_names.find(value);
      values_->SetCopy(slot,
                       named != field_->enum_names.end() ? std::string_view(named->second) : std::to_string(value));
    } else if (FitsInteger(value, id)) {
      values_->Set(slot, value);
    } else {
      return false;
    }
    return true;
  }

  const ProtoField* field_;
  ProtoField::Wire wire_;
  SlotColumn* column_;
  // The column itself, or its elements.
  SlotColumn* values_;
  bool reads_defaults_;
  std::vector<FieldReader> fields_;
};

// In a stream, its size comes before each message.
class ProtobufDecoder final : public BinaryDecoder {
 public:
  ProtobufDecoder(const DecoderSpec& spec, const sdk::Options& options)
      : BinaryDecoder(spec, options, "Protobuf"),
        message_(MapMessage(spec.columns, options, spec.option_prefix)),
        reader_(message_, &wanted(), &slots().root(), options.Boolean("read-default-values")) {}

 private:
  void DecodeWholeMessage(std::string_view message) override {
    AddRow(message, [&](size_t slot, ValueFaults& faults) { reader_.ReadMessage(ByteCursor(message), slot, faults); });
  }

  size_t DecodeRecord(std::string_view text, bool at_end) override {
    ByteCursor input(text);
    std::string_view message;
    try {
      message = input.Take(input.Varint());
    } catch (const Error& error) {
      if (input.ran_out() && !at_end) return 0;
      bad_records().Refuse(text.data(),
                           fmt::format("the input is not Protobuf messages, each after its size: {}", error.what()));
    }
    DecodeWholeMessage(message);
    return input.at() - text.data();
  }

  ProtoField message_;
  FieldReader reader_;
};

}  // namespace

Format ProtobufFormat() {
  using sdk::Option;
  Format format{.name = "protobuf",
                .description = "Protobuf messages. In a file, its size comes before each.",
                .options = ProtoSchemaOptions(),
                .make_decoder = MakeDecoder<ProtobufDecoder>,
                .make_encoder = MakeProtobufEncoder};
  format.options.insert(
      format.options.end(),
      {IgnoreParseErrorsOption(),
       Option::Boolean("read-default-values", "An absent field has its default value, and is not NULL.")
           .Default("false"),
       Option::String("write-null-string-literal", "What is written for a NULL string in an array or a map.")});
  return format;
}

}  // namespace millrace::formats
