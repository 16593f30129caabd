#include "connectors/formats/avro/datum_writer.h"

#include <utility>

#include "common/values/calendar.h"
#include "common/values/decimal.h"
#include "common/values/numbers.h"
#include "connectors/formats/records/names.h"

namespace millrace::formats {
namespace {

using enum AvroType::Kind;

bool Holds(const AvroType& avro, const Type& type) {
  switch (avro.kind) {
    case kBoolean:
      return type.id() == TypeId::kBoolean;
    case kInt:
    case kLong:
      if (type.IsTimestamp()) return avro.kind == kLong;
      return type.IsInteger() || type.id() == TypeId::kDate || type.id() == TypeId::kTime;
    case kFloat:
      return type.id() == TypeId::kFloat;
    case kDouble:
      return type.IsFloating();
    case kBytes:
    case kFixed:
      return type.IsBinary() || (type.id() == TypeId::kDecimal && avro.logical_type == "decimal" &&
                                 avro.scale >= type.scale() && avro.scale <= Type::kMaxDecimalPrecision);
    case kString:
    case kEnum:
      return type.IsText();
    case kRecord:
      return type.id() == TypeId::kRow;
    case kArray:
      return type.id() == TypeId::kArray;
    case kMap:
      return (type.id() == TypeId::kMap || type.id() == TypeId::kMultiset) && type.key().IsText();
    default:
      return type.id() == TypeId::kNull && avro.kind == kNull;
  }
}

std::string BranchMark(size_t branch) {
  char mark[kMaxVarintBytes];
  return {mark, FormatVarint(2 * branch, mark)};
}

}  // namespace

DatumWriter::DatumWriter(const AvroType& type, const Field& field)
    : field_(field), type_(&type), takes_null_(type.kind == kNull) {
  for (size_t branch = type.kind == kUnion ? type.parts.size() : 0; branch-- > 0;) {
    if (type.parts[branch]->kind == kNull) {
      null_mark_ = BranchMark(branch);
      takes_null_ = true;
    }
    if (!Holds(*type.parts[branch], field.type)) continue;
    value_mark_ = BranchMark(branch);
    type_ = type.parts[branch];
  }
  if (!Holds(*type_, field.type)) {
    if (field.type.id() == TypeId::kNull)
      Fail(Fault::kUser, "the table lacks `{}`, which the Avro schema requires", field.name);
    Fail(Fault::kUser, "column `{}` is {}, which the Avro type {} cannot hold", field.name, field.type.ToString(),
         type.name);
  }
  unit_nanos_ = type_->unit_nanos();
  if (type_->kind == kRecord) BindFields();
  if (type_->kind == kArray) parts_.emplace_back(*type_->parts[0], Field{field.name, field.type.element()});
  if (type_->kind == kMap) parts_.emplace_back(*type_->parts[0], Field{field.name, field.type.value()});
}

void DatumWriter::BindFields() {
  const Schema& fields = field_.type.fields();
  const std::vector<std::string> names = NamesOf(fields);
  for (size_t i = 0; i < type_->parts.size(); ++i) {
    const int position = FindName(names, type_->names[i]);
    parts_.emplace_back(*type_->parts[i], position < 0 ? Field{type_->names[i]} : fields[position]).position_ =
        position;
  }
  for (const std::string& name : names) {
    if (FindName(type_->names, name) < 0) Fail(Fault::kUser, "the Avro schema has no field for column `{}`", name);
  }
}

void DatumWriter::WriteRow(const std::vector<ColumnPtr>& fields, size_t row, Output& out) const {
  out.Append(value_mark_);
  for (const DatumWriter& part : parts_) {
    part.position_ < 0 ? out.Append(part.null_mark_) : part.Write(*fields[part.position_], row, out);
  }
}

void DatumWriter::Write(const Column& column, size_t row, Output& out) const {
  if (column.IsNull(row)) return takes_null_ ? out.Append(null_mark_) : Refuse("NULL");
  if (type_->kind == kRecord) return WriteRow(column.children(), row, out);
  for (const char byte : value_mark_) out.Append(byte);
  switch (type_->kind) {
    case kBoolean:
      return AppendFixed(column.values<uint8_t>()[row], out);
    case kInt:
    case kLong:
      return WriteInteger(column, row, out);
    case kFloat:
      return AppendFixed(static_cast<float>(column.values<double>()[row]), out);
    case kDouble:
      return AppendFixed(column.values<double>()[row], out);
    case kEnum: {
      const auto symbol = std::ranges::find(type_->names, column.text(row));
      if (symbol == type_->names.end()) Refuse(fmt::format("'{}'", Excerpt(column.text(row))));
      return AppendZigzag(symbol - type_->names.begin(), out);
    }
    case kArray:
    case kMap:
      return WriteList(column, row, out);
    default:
      if (field_.type.id() == TypeId::kDecimal) return WriteDecimal(column.values<Int128>()[row], out);
      return WriteBytes(column.text(row), out);
  }
}

void DatumWriter::WriteInteger(const Column& column, size_t row, Output& out) const {
  int64_t value = 0;
  if (field_.type.IsTimestamp()) {
    const Int128 timestamp = column.values<Int128>()[row];
    if (__builtin_mul_overflow(MillisOf(timestamp), kNanosPerMilli / unit_nanos_, &value) ||
        __builtin_add_overflow(value, NanosOfMilli(timestamp) / unit_nanos_, &value)) {
      Refuse("a time so far from 1970");
    }
  } else {
    value = column.values<int64_t>()[row];
    if (field_.type.id() == TypeId::kTime) value /= unit_nanos_;
  }
  if (type_->kind == kInt && !FitsInteger(value, TypeId::kInt)) Refuse(std::to_string(value));
  AppendZigzag(value, out);
}

void DatumWriter::WriteBytes(std::string_view bytes, Output& out) const {
  if (type_->kind != kFixed) return AppendAvroBytes(bytes, out);
  if (std::ssize(bytes) != type_->size) Refuse(fmt::format("a value of {} bytes", bytes.size()));
  out.Append(bytes);
}

void DatumWriter::WriteDecimal(Int128 value, Output& out) const {
  if (!RescaleDecimal(value, field_.type.scale(), {Type::kMaxDecimalPrecision, static_cast<int>(type_->scale)},
                      value)) {
    Refuse("a number so large");
  }
  // Big-endian two's complement, in as few bytes as keep the sign.
  int64_t size = 1;
  while (value >> (8 * size - 1) != value >> 127) ++size;
  if (type_->kind != kFixed) {
    AppendZigzag(size, out);
  } else if (std::exchange(size, type_->size) > type_->size) {
    Refuse("a number so large");
  }
  while (size-- > 0) out.Append(static_cast<char>(value >> std::min<int64_t>(8 * size, 127)));
}

void DatumWriter::WriteList(const Column& column, size_t row, Output& out) const {
  const ListRef list = column.values<ListRef>()[row];
  const Column& elements = column.child(0);
  if (list.size > 0) AppendZigzag(list.size, out);
  for (size_t i = list.offset; i < list.offset + list.size; ++i) {
    if (type_->kind == kMap) {
      if (elements.child(0).IsNull(i)) Refuse("a NULL key");
      WriteBytes(elements.child(0).text(i), out);
    }
    parts_[0].Write(type_->kind == kMap ? elements.child(1) : elements, i, out);
  }
  out.Append('\0');
}

void DatumWriter::Refuse(std::string_view value) const {
  Fail(Fault::kData, "column `{}`: the Avro type {} cannot hold {}", field_.name, type_->name, value);
}

}  // namespace millrace::formats
