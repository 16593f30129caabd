#pragma once

#include <string>
#include <string_view>

namespace millrace {

void AppendBase64(std::string_view bytes, std::string& out);

}  // namespace millrace
