#pragma once

#include <string>

#include "common/columns/column.h"
#include "common/values/time_zone.h"

namespace millrace {

// Prints values as CAST(x AS STRING) does. For one thread.
class ValuePrinter {
 public:
  enum class Bytes : uint8_t {
    kAsText,  // Read as UTF-8, as the cast does.
    kAsHex,   // x'61', as results are shown.
  };

  // `zone` is the one in which a TIMESTAMP_LTZ is shown.
  explicit ValuePrinter(TimeZone zone = {}, Bytes bytes = Bytes::kAsText) : zone_(std::move(zone)), bytes_(bytes) {}

  // A NULL prints as NULL.
  void Append(const Type& type, const Column& column, size_t row, std::string& out);
  std::string Print(const Type& type, const Column& column, size_t row);

 private:
  void AppendBytes(std::string_view bytes, std::string& out) const;
  void AppendNested(const Type& type, const Column& column, size_t row, std::string& out);

  TimeZone zone_;
  Bytes bytes_;
};

// Two lower-case digits for each byte.
void AppendHex(std::string_view bytes, std::string& out);

}  // namespace millrace
