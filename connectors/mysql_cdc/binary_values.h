// MySQL's binary forms of values, as the text that a query would give. Each throws Error(kData) for malformed bytes.
#pragma once

#include <string>

#include "connectors/databases/capture/wire.h"

namespace millrace::mysql_cdc {

using databases::ByteCursor;

// The server's numbers for column types.
// clang-format off
enum class ColumnType : uint8_t {
  kTiny = 1, kShort = 2, kLong = 3, kFloat = 4, kDouble = 5, kOldTimestamp = 7, kLongLong = 8, kInt24 = 9, kDate = 10,
  kOldTime = 11, kOldDatetime = 12, kYear = 13, kVarchar = 15, kBit = 16, kTimestamp = 17, kDatetime = 18, kTime = 19,
  kCompressedBlob = 140, kCompressedVarchar = 141, kVector = 242, kJson = 245, kDecimal = 246, kEnum = 247, kSet = 248,
  kBlob = 252, kString = 254, kGeometry = 255
};
// clang-format on

// A length of 1, 3, 4 or 9 bytes.
uint64_t TakePacked(ByteCursor& bytes);

void AppendDecimal(ByteCursor& bytes, unsigned precision, unsigned scale, std::string& text);
void AppendDate(ByteCursor& bytes, std::string& text);
// For kTime, kDatetime and kTimestamp, with that many digits of fraction.
void AppendTemporal(ByteCursor& bytes, ColumnType type, unsigned digits, std::string& text);
void AppendJson(std::string_view bytes, std::string& text);

}  // namespace millrace::mysql_cdc
