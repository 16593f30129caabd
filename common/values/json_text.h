#pragma once

#include <string>
#include <string_view>

namespace millrace {

// Appends the text as a JSON string: in quotes, with '"', '\' and control characters escaped.
void AppendJsonString(std::string_view utf8, std::string& out);

}  // namespace millrace
