#pragma once

#include <string_view>

#include "common/types/type.h"

namespace millrace {

// A type as a connector declares it: "BIGINT NOT NULL", "MAP<STRING, BYTES>", "ROW<a INT>". Throws Error(kUser).
Type ParseTypeText(std::string_view text);

}  // namespace millrace
