#pragma once

#include <string>
#include <string_view>

namespace millrace {

// Users' text with its control characters spelt out, so that it cannot drive a terminal.
std::string ForTerminal(std::string_view text, bool keep_line_breaks = false);
// In a terminal's cells. These two take what ForTerminal gives.
size_t DisplayWidth(std::string_view text);
// The longest start of the text that fits.
std::string_view FitToWidth(std::string_view text, size_t width);

}  // namespace millrace
