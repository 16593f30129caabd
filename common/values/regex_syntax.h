#pragma once

#include <string>
#include <string_view>

// What Regex reads from a pattern before PCRE2 does.
namespace millrace {

// Rewrites what Java spells in another way than PCRE2.
std::string JavaPatternToPcre(std::string_view pattern);

// Text that every match holds. Looking for it first is much faster than trying the pattern at each position.
struct RequiredText {
  static constexpr size_t kUnbounded = size_t{1} << 40;

  std::string text;  // Empty if none is known.
  size_t most_bytes_before = kUnbounded;
};
// For a valid pattern in PCRE2's syntax.
RequiredText FindRequiredText(std::string_view pattern);

}  // namespace millrace
