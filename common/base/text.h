#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Small helpers for names, options and messages. None is meant for a per-row path.
namespace millrace {

std::string AsciiUpper(std::string_view text);
std::string AsciiLower(std::string_view text);
bool EqualsIgnoreCase(std::string_view a, std::string_view b);
std::string_view Trim(std::string_view text);
std::string Join(const std::vector<std::string>& parts, std::string_view separator);
std::vector<std::string> Split(std::string_view text, char separator);

// " Did you mean 'x'?" for the candidate nearest to `name`, or "" if none is near.
std::string DidYouMean(std::string_view name, const std::vector<std::string>& candidates);
// Users' text for a message: at most `limit` bytes of it, with control characters and bad UTF-8 escaped.
std::string Excerpt(std::string_view text, size_t limit = 120);

// Flink's spellings: "5 s", "1min", "200" (milliseconds); "128mb", "2g", "64" (bytes); "true", "FALSE".
std::optional<int64_t> ParseDurationMillis(std::string_view text);
std::optional<int64_t> ParseByteSize(std::string_view text);
std::optional<bool> ParseFlag(std::string_view text);
std::optional<int64_t> ParseWholeNumber(std::string_view text);

}  // namespace millrace
