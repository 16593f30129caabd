#include "connectors/formats/avro/datum_reader.h"

#include "common/values/decimal.h"
#include "common/values/temporal.h"
#include "common/values/utf8.h"
#include "connectors/formats/records/epoch.h"
#include "connectors/formats/records/names.h"

namespace millrace::formats {

using enum AvroType::Kind;

size_t AvroInput::Choice(size_t count) {
  const int64_t choice = Zigzag();
  if (static_cast<uint64_t>(choice) >= count) Fail(Fault::kData, "a union or an enum has no choice number {}", choice);
  return choice;
}

size_t AvroInput::BlockCount() {
  const int64_t count = Zigzag();
  if (count < 0) Zigzag();  // The block's size in bytes.
  const uint64_t items = count < 0 ? 0 - static_cast<uint64_t>(count) : count;
  Spend(items);
  return items;
}

void AvroInput::Spend(uint64_t values) {
  if (values > allowance_) Fail(Fault::kData, "it claims more values than its bytes can hold");
  allowance_ -= values;
}

void AvroInput::Skip(const AvroType& type, int depth) {
  constexpr int kMaxDepth = 1000;
  if (depth > kMaxDepth) Fail(Fault::kData, "values are nested more than {} deep", kMaxDepth);
  switch (type.kind) {
    case kNull:
      return;
    case kBoolean:
    case kFloat:
    case kDouble:
    case kFixed:
      Take(type.kind == kBoolean ? 1 : type.kind == kFloat ? 4 : type.kind == kDouble ? 8 : type.size);
      return;
    case kInt:
    case kLong:
    case kEnum:
      Varint();
      return;
    case kBytes:
    case kString:
      Bytes();
      return;
    case kRecord:
      Spend(type.parts.size());
      for (const AvroType* field : type.parts) Skip(*field, depth + 1);
      return;
    case kUnion:
      return Skip(*type.parts[Choice(type.parts.size())], depth + 1);
    case kArray:
    case kMap:
      for (size_t count = 0; count > 0 || (count = BlockCount()) > 0; --count) {
        if (type.kind == kMap) Bytes();
        Skip(*type.parts[0], depth + 1);
      }
  }
}

DatumReader::DatumReader(const AvroType& type, const Type* wanted, SlotColumn* column)
    : type_(&type), column_(column), unit_nanos_(type.unit_nanos()) {
  if (column == nullptr) return;
  const TypeId id = wanted->id();
  if (type.kind == kUnion) {
    for (const AvroType* branch : type.parts) parts_.emplace_back(*branch, wanted, column);
  } else if (type.kind == kRecord && id == TypeId::kRow) {
    BindFields(*wanted);
  } else if (type.kind == kArray && id == TypeId::kArray) {
    parts_.emplace_back(*type.parts[0], &wanted->element(), column->children().data());
  } else if (type.kind == kMap && (id == TypeId::kMap || id == TypeId::kMultiset) && wanted->key().IsText()) {
    parts_.emplace_back(*type.parts[0], &wanted->value(), &column->children()[0].children()[1]);
  } else {
    return;
  }
  fits_ = true;
}

void DatumReader::BindFields(const Type& wanted) {
  for (const AvroType* field : type_->parts) parts_.emplace_back(*field, nullptr, nullptr);
  for (size_t i = 0; i < wanted.fields().size(); ++i) {
    const Field& field = wanted.fields()[i];
    SlotColumn& child = column_->children()[i];
    const int position = FindName(type_->names, field.name);
    const bool is_taken = position >= 0 && parts_[position].column_ != nullptr && type_->names[position] != field.name;
    if (position >= 0 && !is_taken) {
      parts_[position] = DatumReader(*type_->parts[position], &field.type, &child);
    } else if (!field.type.nullable()) {
      missing_ = &child;
    }
  }
}

void DatumReader::Read(AvroInput& input, size_t slot, ValueFaults& faults) {
  if (column_ == nullptr) return input.Skip(*type_);
  const char* at = input.at();
  if (ReadValue(input, slot, faults)) return;
  faults.Add(at, [&] {
    if (missing_ != nullptr)
      return fmt::format("column `{}` is NOT NULL, and the Avro record lacks it", missing_->name());
    return fmt::format("column `{}`: a value of the Avro type {} does not fit {}", column_->name(),
                       Excerpt(type_->logical_type.empty() ? type_->name : type_->logical_type),
                       column_->type().ToString());
  });
}

bool DatumReader::ReadValue(AvroInput& input, size_t slot, ValueFaults& faults) {
  const TypeId id = column_->type().id();
  switch (type_->kind) {
    case kNull:
      return true;
    case kBoolean: {
      const auto value = input.Fixed<uint8_t>();
      if (id != TypeId::kBoolean || value > 1) return false;
      column_->Set(slot, value);
      return true;
    }
    case kInt:
    case kLong:
      return StoreInteger(input.Zigzag(), slot);
    case kFloat:
    case kDouble: {
      const double value = type_->kind == kFloat ? input.Fixed<float>() : input.Fixed<double>();
      if (!column_->type().IsFloating()) return false;
      column_->Set<double>(slot, id == TypeId::kFloat ? static_cast<float>(value) : value);
      return true;
    }
    case kBytes:
    case kString:
      return StoreBytes(input.Bytes(), slot, true);
    case kFixed:
      return StoreBytes(input.Take(type_->size), slot, true);
    case kEnum:
      return StoreBytes(type_->names[input.Choice(type_->names.size())], slot, false);
    case kUnion:
      parts_[input.Choice(parts_.size())].Read(input, slot, faults);
      return true;
    default:
      break;
  }
  if (!fits_) {
    input.Skip(*type_);
    return false;
  }
  if (type_->kind != kRecord) return ReadList(input, slot, faults);
  column_->nulls()[slot] = 0;
  for (DatumReader& field : parts_) field.Read(input, slot, faults);
  return missing_ == nullptr;
}

bool DatumReader::ReadList(AvroInput& input, size_t slot, ValueFaults& faults) {
  const bool is_map = type_->kind == kMap;
  column_->SetList(slot, 0);
  for (size_t count = 0; count > 0 || (count = input.BlockCount()) > 0; --count) {
    const size_t element = column_->AddElements(slot, 1);
    if (is_map) {
      const std::string_view key = input.Bytes();
      if (!IsValidUtf8(key)) Fail(Fault::kData, "a key of `{}` is not UTF-8", column_->name());
      column_->children()[0].children()[0].SetText(element, key, true);
    }
    parts_[0].Read(input, element, faults);
  }
  if (is_map) column_->DropRepeatedKeys(slot);
  return true;
}

bool DatumReader::StoreInteger(int64_t value, size_t slot) {
  const Type& type = column_->type();
  const Int128 nanos = Int128{value} * unit_nanos_;
  Int128 decimal = 0;
  if ((type.IsInteger() && FitsInteger(value, type.id())) || (type.id() == TypeId::kDate && IsEpochDay(value))) {
    column_->Set(slot, value);
  } else if (type.IsTimestamp() && type_->logical_type != "date") {
    const std::optional<Int128> timestamp = TimestampOfNanos(nanos);
    if (!timestamp) return false;
    column_->Set(slot, TruncateTimestamp(*timestamp, type.precision()));
  } else if (type.IsFloating()) {
    column_->Set<double>(slot, type.id() == TypeId::kFloat ? static_cast<float>(value) : static_cast<double>(value));
  } else if (type.id() == TypeId::kTime && nanos >= 0 && nanos < kNanosPerDay) {
    column_->Set(slot, TruncateTime(static_cast<int64_t>(nanos), type.precision()));
  } else if (type.id() == TypeId::kDecimal && RescaleDecimal(value, 0, {type.precision(), type.scale()}, decimal)) {
    column_->Set(slot, decimal);
  } else {
    return false;
  }
  return true;
}

bool DatumReader::StoreBytes(std::string_view bytes, size_t slot, bool is_input) {
  const Type& type = column_->type();
  const bool is_decimal = type_->logical_type == "decimal";
  if (type.IsBinary() || (type.IsText() && !is_decimal && IsValidUtf8(bytes))) {
    column_->SetText(slot, bytes, is_input);
    return true;
  }
  if (type.id() != TypeId::kDecimal || !is_decimal || bytes.empty()) return false;
  // Big-endian two's complement.
  Int128 value = static_cast<int8_t>(bytes[0]);
  for (const uint8_t byte : bytes.substr(1)) {
    if (__builtin_mul_overflow(value, 256, &value)) return false;
    value |= byte;
  }
  const bool is_usable =
      type_->scale >= 0 && type_->scale <= Type::kMaxDecimalPrecision && FitsDecimal(value, Type::kMaxDecimalPrecision);
  if (!is_usable || !RescaleDecimal(value, static_cast<int>(type_->scale), {type.precision(), type.scale()}, value))
    return false;
  column_->Set(slot, value);
  return true;
}

}  // namespace millrace::formats
