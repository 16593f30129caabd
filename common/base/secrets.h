#pragma once

#include <string>
#include <string_view>

namespace millrace {

// In lower-case hexadecimal, so twice as long as `bytes`. Fit for a secret.
std::string RandomHex(size_t bytes);
std::string Sha256Hex(std::string_view content);
// Takes the same time wherever the two differ.
bool SameSecret(std::string_view a, std::string_view b);

}  // namespace millrace
