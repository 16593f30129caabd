#include "connectors/formats/json/json_writer.h"

#include "common/base/error.h"
#include "common/values/json_text.h"
#include "connectors/formats/json/json_reader.h"

namespace millrace::formats {
namespace {

// Keys are copied in pieces of this size.
constexpr size_t kKeyStep = 32;

ValueWriter::Style StyleOf(const sdk::Options& options) {
  using enum ValueWriter::Decimals;
  return {.decimals = options.Boolean("encode.decimal-as-plain-number") ? kFullScale : kShortest,
          .time_separator = options.String("timestamp-format.standard") == "ISO-8601" ? 'T' : ' '};
}

}  // namespace

std::vector<sdk::Option> JsonWriter::Options() {
  using sdk::Option;
  std::vector<Option> options = ValueSyntax::Options();
  options.insert(
      options.end(),
      {Option::Enum("timestamp-format.standard", {"SQL", "ISO-8601"},
                    "Whether a space or a T is written before a timestamp's time. Both are read.")
           .Default("SQL"),
       Option::Enum("map-null-key.mode", {"FAIL", "DROP", "LITERAL"}, "What to do with a NULL key when writing a map.")
           .Default("FAIL"),
       Option::String("map-null-key.literal", "The key written for NULL in the mode LITERAL.").Default("null"),
       Option::Boolean("encode.decimal-as-plain-number", "Write 2500.00, not 2.5E+3.").Default("false"),
       Option::Boolean("encode.ignore-null-fields", "Leave out the fields that are NULL.").Default("false"),
       Option::Boolean("decode.json-parser.enabled", "Chooses between Flink's two parsers. It has no effect.")});
  return options;
}

JsonWriter::JsonWriter(const EncoderSpec& spec, const sdk::Options& options)
    : JsonWriter({"", Type::Row(spec.columns)}, spec, options) {
  CheckJsonColumns(spec.table, spec.columns);
}

JsonWriter::JsonWriter(const Field& field, const EncoderSpec& spec, const sdk::Options& options)
    : id_(field.type.id()),
      key_(","),
      scalar_writer_(field.type, StyleOf(options)),
      omits_null_fields_(options.Boolean("encode.ignore-null-fields")) {
  AppendJsonString(field.name, key_);
  key_ += ':';
  key_size_ = key_.size();
  key_.append(kKeyStep, '\0');

  const std::string mode = options.String("map-null-key.mode");
  null_keys_ = mode == "DROP" ? NullKeys::kDrop : mode == "LITERAL" ? NullKeys::kLiteral : NullKeys::kFail;
  if (id_ == TypeId::kRow) {
    for (const Field& child : field.type.fields()) children_.emplace_back(child, spec, options);
  } else if (id_ == TypeId::kArray) {
    children_.emplace_back(Field{field.name, field.type.element()}, spec, options);
  } else if (field.type.IsNested()) {
    children_.emplace_back(Field{field.name, field.type.element().fields()[1].type}, spec, options);
    null_key_text_ = null_keys_ == NullKeys::kLiteral
                         ? options.String("map-null-key.literal")
                         : fmt::format(
                               "table {}: a map in `{}` has a NULL key, which JSON cannot hold. Set "
                               "'{}map-null-key.mode' to 'DROP' or 'LITERAL'.",
                               spec.table, field.name, spec.option_prefix);
  }
}

inline void JsonWriter::WriteString(std::string_view text, Output& out) {
  if (AnyByte(text, [](ByteVector bytes) { return (bytes < ' ') | (bytes == '"') | (bytes == '\\'); })) {
    scratch_.clear();
    AppendJsonString(text, scratch_);
    return out.Append(scratch_);
  }
  char* at = out.Room(text.size() + 2);
  at[0] = '"';
  CopyBytes(at + 1, text.data(), text.size());
  at[text.size() + 1] = '"';
  out.Commit(at + text.size() + 2);
}

inline void JsonWriter::WriteScalar(const Column& column, size_t row, Output& out) {
  char* at = out.Room(ValueWriter::kMaxText + 2);
  const auto is_finite = [&] { return column.values<double>()[row] - column.values<double>()[row] == 0; };
  if (scalar_writer_.is_bare() && (column.layout() != Layout::kDouble || is_finite())) {
    return out.Commit(scalar_writer_.Write(column, row, at));
  }
  *at = '"';
  at = scalar_writer_.Write(column, row, at + 1);
  *at = '"';
  out.Commit(at + 1);
}

inline void JsonWriter::WriteValue(const Column& column, size_t row, Output& out) {
  if (column.IsNull(row)) return out.Append("null");
  switch (id_) {
    case TypeId::kChar:
    case TypeId::kVarchar:
      return WriteString(column.text(row), out);
    case TypeId::kBinary:
    case TypeId::kVarbinary:
      out.Append('"');
      out.Append(ToBase64(column.text(row), scratch_));
      return out.Append('"');
    case TypeId::kArray:
      return WriteArray(column, row, out);
    case TypeId::kMap:
    case TypeId::kMultiset:
      return WriteMap(column, row, out);
    case TypeId::kRow:
      return WriteRow(column.children(), row, out);
    default:
      return WriteScalar(column, row, out);
  }
}

void JsonWriter::WriteRow(const std::vector<ColumnPtr>& fields, size_t row, Output& out) {
  char separator = '{';
  const ColumnPtr* next = fields.data();
  for (JsonWriter& field : children_) {
    const Column& column = **next++;
    if (omits_null_fields_ && column.IsNull(row)) continue;
    const size_t size = field.key_size_;
    const char* key = field.key_.data();
    char* at = out.Room(size + kKeyStep);
    std::memcpy(at, key, kKeyStep);
    if (size > kKeyStep) std::memcpy(at, key, size);
    *at = separator;
    separator = ',';
    out.Commit(at + size);
    field.WriteValue(column, row, out);
  }
  if (separator == '{') out.Append('{');
  out.Append('}');
}

void JsonWriter::WriteArray(const Column& column, size_t row, Output& out) {
  const ListRef list = column.values<ListRef>()[row];
  out.Append('[');
  for (size_t i = 0; i < list.size; ++i) {
    if (i > 0) out.Append(',');
    children_[0].WriteValue(column.child(0), list.offset + i, out);
  }
  out.Append(']');
}

void JsonWriter::WriteMap(const Column& column, size_t row, Output& out) {
  const ListRef list = column.values<ListRef>()[row];
  const Column& keys = column.child(0).child(0);
  out.Append('{');
  bool is_first = true;
  for (size_t i = list.offset; i < list.offset + list.size; ++i) {
    if (keys.IsNull(i) && null_keys_ == NullKeys::kFail) Fail(Fault::kData, "{}", null_key_text_);
    if (keys.IsNull(i) && null_keys_ == NullKeys::kDrop) continue;
    if (!is_first) out.Append(',');
    is_first = false;
    WriteString(keys.IsNull(i) ? null_key_text_ : keys.text(i), out);
    out.Append(':');
    children_[0].WriteValue(column.child(0).child(1), i, out);
  }
  out.Append('}');
}

}  // namespace millrace::formats
