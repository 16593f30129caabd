#include "common/base/text.h"

#include <fmt/core.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <charconv>
#include <numeric>
#include <span>

namespace millrace {
namespace {

char Upper(char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c; }
char Lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

// Insertions, deletions, replacements and swaps of neighbours, ignoring case.
size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1), previous(b.size() + 1), current(b.size() + 1);
  std::iota(current.begin(), current.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(previous);
    previous.swap(current);
    current[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = previous[j - 1] + (Lower(a[i - 1]) == Lower(b[j - 1]) ? 0 : 1);
      current[j] = std::min({previous[j] + 1, current[j - 1] + 1, replaced});
      if (i > 1 && j > 1 && Lower(a[i - 1]) == Lower(b[j - 2]) && Lower(a[i - 2]) == Lower(b[j - 1])) {
        current[j] = std::min(current[j], older[j - 2] + 1);
      }
    }
  }
  return current.back();
}

struct Unit {
  std::string_view names;  // Each between spaces.
  int64_t factor;
  int64_t divisor = 1;
};

std::optional<int64_t> ParseWithUnit(std::string_view text, std::span<const Unit> units) {
  text = Trim(text);
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::optional<int64_t> number = ParseWholeNumber(text.substr(0, digits));
  if (!number || digits == text.size()) return number;
  const std::string_view name = Trim(text.substr(digits));
  if (name.find(' ') != std::string_view::npos) return std::nullopt;
  for (const Unit& unit : units) {
    if (unit.names.find(' ' + AsciiLower(name) + ' ') == std::string_view::npos) continue;
    int64_t product = 0;
    if (__builtin_mul_overflow(*number, unit.factor, &product)) return std::nullopt;
    return product / unit.divisor;
  }
  return std::nullopt;
}

}  // namespace

std::string AsciiUpper(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), Upper);
  return result;
}

std::string AsciiLower(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), Lower);
  return result;
}

bool EqualsIgnoreCase(std::string_view a, std::string_view b) { return std::ranges::equal(a, b, {}, Lower, Lower); }

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n\f\v";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return text.substr(0, 0);
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string Join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string result;
  for (const std::string& part : parts) {
    if (&part != parts.data()) result += separator;
    result += part;
  }
  return result;
}

std::vector<std::string> Split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (size_t end = 0; (end = text.find(separator)) != std::string_view::npos; text.remove_prefix(end + 1)) {
    parts.emplace_back(text.substr(0, end));
  }
  parts.emplace_back(text);
  return parts;
}

std::string DidYouMean(std::string_view name, const std::vector<std::string>& candidates) {
  constexpr size_t kLongestName = 200;
  if (name.size() > kLongestName) return "";
  const std::string* nearest = nullptr;
  size_t bound = std::min<size_t>(name.size() / 3 + 1, name.size() - 1) + 1;
  for (const std::string& candidate : candidates) {
    if (candidate == name || candidate.size() >= name.size() + bound) continue;
    if (const size_t distance = EditDistance(name, candidate); distance < bound) {
      bound = distance;
      nearest = &candidate;
    }
  }
  return nearest != nullptr ? fmt::format(" Did you mean '{}'?", *nearest) : "";
}

std::string Excerpt(std::string_view text, size_t limit) {
  std::string result;
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  size_t next = 0;
  while (next < text.size() && next < limit) {
    const size_t start = next;
    UChar32 code = 0;
    U8_NEXT(bytes, next, text.size(), code);
    if (code == '\n' || code == '\r' || code == '\t') {
      result += code == '\n' ? "\\n" : code == '\r' ? "\\r" : "\\t";
    } else if (code < 0x20 || (code >= 0x7f && code < 0xa0)) {
      for (size_t i = start; i < next; ++i) result += fmt::format("\\x{:02x}", bytes[i]);
    } else {
      result += text.substr(start, next - start);
    }
  }
  return next < text.size() ? result + "..." : result;
}

std::optional<int64_t> ParseDurationMillis(std::string_view text) {
  static constexpr Unit kUnits[] = {{" ns nano nanos nanosecond nanoseconds ", 1, 1'000'000},
                                    {" µs us micro micros microsecond microseconds ", 1, 1000},
                                    {" ms milli millis millisecond milliseconds ", 1},
                                    {" s sec secs second seconds ", 1000},
                                    {" m min mins minute minutes ", 60'000},
                                    {" h hour hours ", 3'600'000},
                                    {" d day days ", 86'400'000}};
  // Long.MAX_VALUE is a common way to say "never". A century can still be added to a clock that counts nanoseconds.
  constexpr int64_t kLongestMillis = int64_t{36'525} * 86'400'000;
  const std::optional<int64_t> millis = ParseWithUnit(text, kUnits);
  return millis ? std::optional(std::min(*millis, kLongestMillis)) : std::nullopt;
}

std::optional<int64_t> ParseByteSize(std::string_view text) {
  static constexpr Unit kUnits[] = {{" b bytes ", 1},
                                    {" k kb kib kibibytes ", int64_t{1} << 10},
                                    {" m mb mib mebibytes ", int64_t{1} << 20},
                                    {" g gb gib gibibytes ", int64_t{1} << 30},
                                    {" t tb tib tebibytes ", int64_t{1} << 40}};
  return ParseWithUnit(text, kUnits);
}

std::optional<bool> ParseFlag(std::string_view text) {
  if (EqualsIgnoreCase(Trim(text), "true")) return true;
  if (EqualsIgnoreCase(Trim(text), "false")) return false;
  return std::nullopt;
}

std::optional<int64_t> ParseWholeNumber(std::string_view text) {
  text = Trim(text);
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

}  // namespace millrace
