#pragma once

#include <string_view>

#include "common/types/values.h"

// The spellings of times that CAST, TO_DATE and TO_TIMESTAMP read, which are fewer than a file may use.
namespace millrace {

// "2024-02-29", "2024-02" or "2024". What follows a space is ignored.
bool ParseSqlDate(std::string_view text, int64_t& days);
// "12", "12:34" or "12:34:56.789".
bool ParseSqlTime(std::string_view text, int64_t& nanos_of_day);
// "2024-02-29" or "2024-02-29 12:34:56.789".
bool ParseSqlTimestamp(std::string_view text, Int128& timestamp);

}  // namespace millrace
