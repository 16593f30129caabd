#include "client/output/text_grid.h"

#include <fmt/core.h>
#include <unicode/uchar.h>

#include <algorithm>

#include "common/values/utf8.h"

namespace millrace {
namespace {

bool IsPlainAscii(std::string_view text) {
  return std::ranges::all_of(text, [](char byte) { return byte >= ' ' && byte <= '~'; });
}

}  // namespace

std::string ForTerminal(std::string_view text, bool keep_line_breaks) {
  if (IsPlainAscii(text)) return std::string(text);
  const std::string valid = RepairUtf8(text);
  std::string shown;
  for (size_t offset = 0; offset < valid.size();) {
    const char32_t character = NextCharacter(valid, offset);
    if (character == '\n') {
      shown += keep_line_breaks ? "\n" : "\\n";
    } else if (character == '\t') {
      shown += "\\t";
    } else if (u_charType(character) == U_CONTROL_CHAR || u_hasBinaryProperty(character, UCHAR_BIDI_CONTROL)) {
      shown += fmt::format("\\u{:04x}", static_cast<uint32_t>(character));
    } else {
      AppendCharacter(character, shown);
    }
  }
  return shown;
}

size_t DisplayWidth(std::string_view text) {
  if (IsAscii(text)) return text.size();
  size_t width = 0;
  for (size_t offset = 0; offset < text.size();) {
    const auto character = static_cast<UChar32>(NextCharacter(text, offset));
    if ((U_GET_GC_MASK(character) & (U_GC_MN_MASK | U_GC_ME_MASK | U_GC_CF_MASK)) != 0) continue;
    const int kind = u_getIntPropertyValue(character, UCHAR_EAST_ASIAN_WIDTH);
    width += kind == U_EA_WIDE || kind == U_EA_FULLWIDTH ? 2 : 1;
  }
  return width;
}

TextGrid::TextGrid(Row header, std::vector<bool> right_aligned)
    : header_(std::move(header)), right_aligned_(std::move(right_aligned)), widths_(header_.size(), 0) {
  right_aligned_.resize(header_.size());
  Measure(header_);
}

void TextGrid::Measure(Row& row) {
  // One long value does not pad every other row to its length.
  constexpr size_t kWidestColumn = 120;
  for (size_t index = 0; index < row.size(); ++index) {
    if (!IsPlainAscii(row[index])) row[index] = ForTerminal(row[index]);
    widths_[index] = std::max(widths_[index], std::min(DisplayWidth(row[index]), kWidestColumn));
  }
}

void TextGrid::Add(Row row) { Measure(rows_.emplace_back(std::move(row))); }

void TextGrid::AppendLine(const Row& row, std::string& out) const {
  for (size_t index = 0; index < row.size(); ++index) {
    const size_t padding = widths_[index] - std::min(widths_[index], DisplayWidth(row[index]));
    const size_t before = right_aligned_[index] ? padding : 0;
    out.append("| ").append(before, ' ').append(row[index]).append(padding - before + 1, ' ');
  }
  out += "|\n";
}

std::string TextGrid::TakeRows() {
  std::string out;
  if (!header_given_) {
    header_given_ = true;
    out = Rule();
    AppendLine(header_, out);
    out += Rule();
  }
  for (const Row& row : rows_) AppendLine(row, out);
  rows_.clear();
  return out;
}

std::string TextGrid::Rule() const {
  std::string rule;
  for (const size_t width : widths_) rule.append("+").append(width + 2, '-');
  return rule + "+\n";
}

}  // namespace millrace
