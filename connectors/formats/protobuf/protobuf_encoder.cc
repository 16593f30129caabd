#include "connectors/formats/protobuf/protobuf_encoder.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/values/calendar.h"
#include "common/values/numbers.h"
#include "connectors/formats/protobuf/message_map.h"
#include "connectors/formats/records/binary.h"

namespace millrace::formats {
namespace {

using enum ProtoField::Kind;

void AppendTag(uint32_t number, ProtoField::Wire wire, Output& out) { AppendVarint(number << 3 | wire, out); }

// Puts its size before whatever `write` appends.
template <typename Write>
void AppendSized(Output& out, const Write& write) {
  out.Append('\0');
  const size_t begin = out.size();
  write();
  const size_t size = out.size() - begin;
  char prefix[kMaxVarintBytes];
  const size_t prefix_size = FormatVarint(size, prefix) - prefix;
  char* start = out.Room(prefix_size) - size - 1;
  if (prefix_size > 1) std::memmove(start + prefix_size, start + 1, size);
  std::copy_n(prefix, prefix_size, start);
  out.Commit(start + prefix_size + size);
}

void AppendTimestamp(Int128 timestamp, Output& out) {
  const int64_t parts[] = {FloorDiv(MillisOf(timestamp), 1000),
                           FloorMod(MillisOf(timestamp), 1000) * kNanosPerMilli + NanosOfMilli(timestamp)};
  for (uint32_t i = 0; i < 2; ++i) {
    if (parts[i] == 0) continue;
    AppendTag(i + 1, ProtoField::kVarint, out);
    AppendVarint(parts[i], out);
  }
}

class ProtobufEncoder final : public Encoder {
 public:
  ProtobufEncoder(const EncoderSpec& spec, const sdk::Options& options)
      : table_(spec.table),
        as_stream_(spec.as_stream),
        message_(MapMessage(spec.columns, options, spec.option_prefix)),
        null_text_(options.String("write-null-string-literal")) {}

  void Encode(const Batch& batch, std::string& bytes, std::vector<size_t>& ends) override {
    EncodeRows(batch, false, bytes, ends, [&](size_t row, Output& out) {
      const auto write = [&] { WriteFields(message_, batch.columns, row, out); };
      as_stream_ ? AppendSized(out, write) : write();
    });
  }

 private:
  void WriteFields(const ProtoField& message, const std::vector<ColumnPtr>& columns, size_t row, Output& out) const {
    for (const ProtoField& field : message.fields) {
      const Column& column = *columns[field.position];
      const auto wins_oneof = [&](const ProtoField& other) {
        return other.oneof == field.oneof && other.position > field.position && !columns[other.position]->IsNull(row);
      };
      const bool is_absent =
          column.IsNull(row) || (field.oneof >= 0 && std::ranges::any_of(message.fields, wins_oneof));
      if (is_absent && field.is_required) Refuse(field, "NULL");
      // A map's entry always has both its fields.
      if (is_absent && !message.is_map) continue;
      if (field.is_repeated) {
        WriteRepeated(field, column, row, out);
        continue;
      }
      const size_t begin = out.size();
      AppendTag(field.number, field.wire(), out);
      const size_t value_begin = out.size();
      WriteValue(field, column, row, out);
      char* end = out.Room(0);
      const bool is_implied = !field.has_presence && !message.is_map &&
                              std::string_view(end - (out.size() - value_begin), end) == field.default_bytes;
      if (is_implied) out.Commit(end - (out.size() - begin));
    }
  }

  void WriteRepeated(const ProtoField& field, const Column& column, size_t row, Output& out) const {
    const ListRef list = column.values<ListRef>()[row];
    const auto write = [&] {
      for (size_t i = list.offset; i < list.offset + list.size; ++i) {
        if (!field.is_packed) AppendTag(field.number, field.wire(), out);
        WriteValue(field, column.child(0), i, out);
      }
    };
    if (!field.is_packed || list.size == 0) return write();
    AppendTag(field.number, ProtoField::kSized, out);
    AppendSized(out, write);
  }

  // As it follows the tag. NULL, in a list or a map, is the default value.
  void WriteValue(const ProtoField& field, const Column& column, size_t row, Output& out) const {
    if (column.IsNull(row) && field.kind != kString) return out.Append(field.default_bytes);
    switch (field.kind) {
      case kString:
      case kBytes: {
        const std::string_view text = column.IsNull(row) ? null_text_ : column.text(row);
        AppendVarint(text.size(), out);
        return out.Append(text);
      }
      case kMessage:
        return AppendSized(out, [&] {
          field.type.IsTimestamp() ? AppendTimestamp(column.values<Int128>()[row], out)
                                   : WriteFields(field, column.children(), row, out);
        });
      case kBool:
        return AppendFixed(column.values<uint8_t>()[row], out);
      case kFloat:
        return AppendFixed(static_cast<float>(column.values<double>()[row]), out);
      case kDouble:
        return AppendFixed(column.values<double>()[row], out);
      default:
        return field.AppendInteger(IntegerOf(field, column, row), out);
    }
  }

  int64_t IntegerOf(const ProtoField& field, const Column& column, size_t row) const {
    int64_t value = 0;
    if (!field.type.IsText()) {
      value = column.values<int64_t>()[row];
    } else if (const auto named = field.enum_numbers.find(column.text(row)); named != field.enum_numbers.end()) {
      value = named->second;
    } else if (!ParseInteger(column.text(row), value)) {
      Refuse(field, fmt::format("'{}'", Excerpt(column.text(row))));
    }
    const bool is_too_wide = field.is_signed_32()
                                 ? !FitsInteger(value, TypeId::kInt)
                                 : field.is_unsigned_32() && field.type.id() == TypeId::kBigInt && value >> 32 != 0;
    if (is_too_wide) Refuse(field, std::to_string(value));
    return value;
  }

  [[noreturn]] void Refuse(const ProtoField& field, std::string_view value) const {
    Fail(Fault::kData, "table {}, column `{}`: its Protobuf field cannot hold {}", table_, field.name, value);
  }

  std::string table_;
  bool as_stream_;
  ProtoField message_;
  std::string null_text_;
};

}  // namespace

std::unique_ptr<Encoder> MakeProtobufEncoder(const EncoderSpec& spec, const sdk::Options& options) {
  return std::make_unique<ProtobufEncoder>(spec, options);
}

}  // namespace millrace::formats
