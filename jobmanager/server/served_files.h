#pragma once

#include <string_view>

// Files that are part of the binary.
namespace millrace {

std::string_view PageHtml();
std::string_view PageScript();
std::string_view PageStyle();
std::string_view OpenApi();

}  // namespace millrace
