#include "connectors/mysql_cdc/table_map.h"

#include <absl/strings/escaping.h>
#include <arpa/inet.h>

#include <algorithm>

#include "common/values/numbers.h"

namespace millrace::mysql_cdc {
namespace {

using databases::Family;
using databases::TakeLittleEndian;
using enum ColumnType;

bool BitAt(std::string_view bits, size_t index) { return (bits[index / 8] >> index % 8 & 1) != 0; }

void AppendInteger(ByteCursor& bytes, size_t size, bool is_unsigned, std::string& text) {
  const uint64_t bits = TakeLittleEndian(bytes, size);
  const int64_t number = is_unsigned ? static_cast<int64_t>(bits) : WrapInteger(bits, 64 - 8 * static_cast<int>(size));
  char buffer[kMaxNumberText];
  if (is_unsigned && number < 0) {
    text += std::to_string(bits);
  } else {
    text.append(buffer, FormatInteger(number, buffer) - buffer);
  }
}

void AppendDouble(double number, std::string& text) {
  char buffer[kMaxNumberText];
  text.append(buffer, FormatDouble(number, buffer) - buffer);
}

std::string PrintAs(std::string_view type, const std::string& bytes) {
  if (type == "uuid") {
    std::string text = absl::BytesToHexString(bytes);
    for (const size_t dash : {20, 16, 12, 8}) text.insert(dash, "-");
    return text;
  }
  char buffer[INET6_ADDRSTRLEN];
  return inet_ntop(type == "inet4" ? AF_INET : AF_INET6, bytes.data(), buffer, sizeof buffer);
}

}  // namespace

TableMap::TableMap(const databases::TableName& name, ByteCursor bytes, bool is_mariadb, Selection& selection)
    : selection_(selection) {
  databases::DbTable layout{name.schema, name.name};
  for (const char type : bytes.Take(TakePacked(bytes))) columns_.push_back({static_cast<ColumnType>(type)});
  ReadSizes(ByteCursor(bytes.Take(TakePacked(bytes))));
  bytes.Take((columns_.size() + 7) / 8);  // Which may be NULL.
  while (!bytes.empty()) {
    const auto kind = bytes.Fixed<uint8_t>();
    ReadDetails(kind, ByteCursor(bytes.Take(TakePacked(bytes))), is_mariadb);
  }
  if (columns_.empty() || columns_.back().name.empty()) {
    Fail(Fault::kData,
         "the log does not name the columns of {}. Run the job anew after: SET GLOBAL binlog_row_metadata = FULL;",
         layout.title());
  }
  for (Column& column : columns_)
    layout.columns.push_back({.name = column.name, .type = "of another type now", .family = Prepare(name, column)});
  layout_ = std::make_shared<const databases::DbTable>(std::move(layout));
}

void TableMap::ReadSizes(ByteCursor bytes) {
  for (Column& column : columns_) {
    switch (column.type) {
      case kVarchar:
      case kCompressedVarchar:
        column.size = bytes.Fixed<uint16_t>();
        break;
      case kFloat:
      case kDouble:
      case kBlob:
      case kCompressedBlob:
      case kVector:
      case kJson:
      case kGeometry:
        column.size = std::min<unsigned>(bytes.Fixed<uint8_t>(), 8);
        break;
      case kTimestamp:
      case kDatetime:
      case kTime:
        column.digits = bytes.Fixed<uint8_t>();
        break;
      case kDecimal:
        column.size = bytes.Fixed<uint8_t>();
        column.digits = bytes.Fixed<uint8_t>();
        break;
      case kBit:
        column.size = bytes.Fixed<uint8_t>() > 0 ? 1 : 0;
        column.size += bytes.Fixed<uint8_t>();
        break;
      case kString: {  // The first byte has the real type, and two high bits of the length.
        const unsigned first = bytes.Fixed<uint8_t>();
        column.size = bytes.Fixed<uint8_t>() + (((first & 0x30) ^ 0x30) << 4);
        if (const auto real = static_cast<ColumnType>(first | 0x30); real == kEnum || real == kSet) {
          column.type = real;
          column.size = std::min(column.size, 8U);
        }
        break;
      }
      default:
        break;
    }
  }
}

std::vector<TableMap::Column*> TableMap::ColumnsOf(std::initializer_list<ColumnType> types) {
  std::vector<Column*> found;
  for (Column& column : columns_) {
    if (std::ranges::count(types, column.type) > 0) found.push_back(&column);
  }
  return found;
}

// Each kind of detail counts only the columns that it applies to.
void TableMap::ReadDetails(uint8_t kind, ByteCursor bytes, bool is_mariadb) {
  enum { kSigns = 1, kUsualCollation, kCollations, kNames, kSetLabels, kEnumLabels, kUsualOfLabels = 10, kOfLabels };
  if (kind == kSigns) {
    const auto numbers = ColumnsOf({kTiny, kShort, kInt24, kLong, kLongLong, kYear, kDecimal, kFloat, kDouble});
    const std::string_view bits = bytes.Take((numbers.size() + 7) / 8);
    for (size_t i = 0; i < numbers.size(); ++i) numbers[i]->is_unsigned = BitAt(bits, i ^ 7);
  } else if (kind == kNames) {
    for (Column& column : columns_) column.name = bytes.Take(TakePacked(bytes));
  } else if (kind == kSetLabels || kind == kEnumLabels) {
    for (Column* column : ColumnsOf({kind == kSetLabels ? kSet : kEnum})) {
      for (uint64_t left = TakePacked(bytes); left > 0; --left)
        column->labels.emplace_back(bytes.Take(TakePacked(bytes)));
    }
  } else if (kind == kUsualCollation || kind == kCollations || kind == kUsualOfLabels || kind == kOfLabels) {
    const auto texts = kind >= kUsualOfLabels ? ColumnsOf({kEnum, kSet})
                                              : ColumnsOf({kVarchar, kString, kBlob, kCompressedVarchar,
                                                           kCompressedBlob, is_mariadb ? kGeometry : kVector});
    const bool has_usual = kind == kUsualCollation || kind == kUsualOfLabels;
    const uint64_t usual = has_usual ? TakePacked(bytes) : 0;
    for (Column* column : texts) column->collation = has_usual ? usual : TakePacked(bytes);
    while (has_usual && !bytes.empty()) {
      const uint64_t index = TakePacked(bytes);
      if (index >= texts.size()) Fail(Fault::kData, "the log gives a collation to a column that its table lacks");
      texts[index]->collation = TakePacked(bytes);
    }
  }
}

Family TableMap::Prepare(const databases::TableName& table, Column& column) {
  column.is_read = selection_.Reads(column.name);
  column.needs_recoding = column.is_read && column.collation != kBinary && !selection_.IsUtf8(column.collation);
  switch (column.type) {
    case kTiny:
    case kShort:
    case kInt24:
    case kLong:
    case kLongLong:
    case kYear:
      return Family::kInteger;
    case kFloat:
    case kDouble:
      return Family::kFloat;
    case kDecimal:
      return Family::kDecimal;
    case kDate:
      return Family::kDate;
    case kTime:
      return Family::kTime;
    case kDatetime:
      return Family::kTimestamp;
    case kTimestamp:
      return Family::kInstant;
    case kBit:
      return Family::kBits;
    case kJson:
      return Family::kOther;
    case kEnum:
    case kSet:
      for (std::string& label : column.labels) {
        if (column.needs_recoding) selection_.AppendAsUtf8(column.collation, std::exchange(label, {}), label);
      }
      return column.type == kSet ? Family::kSet : Family::kOther;
    case kString:
      if (column.is_read && column.collation == kBinary) {
        const std::string type = selection_.TypeOf(table, column.name);
        if (column.size == 16 ? type == "uuid" || type == "inet6" : column.size == 4 && type == "inet4") {
          column.real_type = type;
          return Family::kOther;
        }
      }
      [[fallthrough]];
    case kVarchar:
    case kBlob:
    case kVector:
    case kGeometry:
      return column.collation == kBinary ? Family::kBytes : Family::kText;
    case kCompressedBlob:
    case kCompressedVarchar:
      if (!column.is_read) return Family::kBytes;
      Fail(Fault::kData, "column '{}' of {}.{} is COMPRESSED, and cannot be captured", column.name, table.schema,
           table.name);
    default:
      Fail(Fault::kData,
           "column '{0}' of {1}.{2} is stored in an old or unknown form ({3}). Run the job anew after: ALTER TABLE "
           "{1}.{2} FORCE;",
           column.name, table.schema, table.name, static_cast<int>(column.type));
  }
}

void TableMap::DecodeRow(ByteCursor& bytes, std::string_view present, RowImage& row) const {
  size_t count = 0;
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (i / 8 < present.size() && BitAt(present, i)) {
      ++count;
    } else if (columns_[i].is_read || i / 8 >= present.size()) {
      Fail(Fault::kData,
           "a change of {} was logged without its column '{}'. Run the job anew after: SET GLOBAL binlog_row_image = "
           "FULL;",
           layout_->title(), columns_[i].name);
    }
  }
  if (count == 0) Fail(Fault::kData, "a change of {} was logged without any column", layout_->title());
  const std::string_view nulls = bytes.Take((count + 7) / 8);
  row.values.assign(columns_.size(), Text());
  row.texts.resize(columns_.size());
  for (size_t i = 0, number = 0; i < columns_.size(); ++i) {
    if (BitAt(present, i) && !BitAt(nulls, number++)) row.values[i] = DecodeValue(columns_[i], bytes, row.texts[i]);
  }
}

Text TableMap::DecodeValue(const Column& column, ByteCursor& bytes, std::string& text) const {
  text.clear();
  switch (column.type) {
    case kTiny:
    case kShort:
      AppendInteger(bytes, column.type == kTiny ? 1 : 2, column.is_unsigned, text);
      break;
    case kInt24:
      AppendInteger(bytes, 3, column.is_unsigned, text);
      break;
    case kLong:
    case kLongLong:
      AppendInteger(bytes, column.type == kLong ? 4 : 8, column.is_unsigned, text);
      break;
    case kYear: {
      const auto year = bytes.Fixed<uint8_t>();
      text += std::to_string(year == 0 ? 0 : 1900 + year);
      break;
    }
    case kFloat:
    case kDouble:
      AppendDouble(column.type == kFloat ? bytes.Fixed<float>() : bytes.Fixed<double>(), text);
      break;
    case kDecimal:
      AppendDecimal(bytes, column.size, column.digits, text);
      break;
    case kDate:
      AppendDate(bytes, text);
      break;
    case kTime:
    case kDatetime:
    case kTimestamp:
      AppendTemporal(bytes, column.type, column.digits, text);
      break;
    case kBit:
      return bytes.Take(column.size);
    case kEnum:
      if (const uint64_t number = TakeLittleEndian(bytes, column.size); number > 0 && number <= column.labels.size())
        return column.labels[number - 1];
      break;
    case kSet: {
      const uint64_t members = TakeLittleEndian(bytes, column.size);
      for (size_t i = 0; i < std::min<size_t>(column.labels.size(), 64); ++i) {
        if ((members >> i & 1) != 0) text.append(text.empty() ? "" : ",").append(column.labels[i]);
      }
      break;
    }
    case kString:
    case kVarchar:
    case kCompressedVarchar:
      return DecodeString(column, bytes.Take(TakeLittleEndian(bytes, column.size > UINT8_MAX ? 2 : 1)), text);
    default:
      return DecodeString(column, bytes.Take(TakeLittleEndian(bytes, column.size)), text);
  }
  return text;
}

Text TableMap::DecodeString(const Column& column, std::string_view bytes, std::string& text) const {
  if (!column.is_read) return {};
  if (column.type == kJson) {
    AppendJson(bytes, text);
  } else if (column.needs_recoding) {
    selection_.AppendAsUtf8(column.collation, bytes, text);
  } else if (column.type == kString && column.collation == kBinary) {
    text.assign(bytes).resize(column.size);  // Its last zeros are not logged.
    if (!column.real_type.empty()) text = PrintAs(column.real_type, text);
  } else {
    return bytes;
  }
  return text;
}

}  // namespace millrace::mysql_cdc
