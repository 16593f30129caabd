#include "client/output/text_grid.h"

#include <algorithm>

#include "common/values/terminal_text.h"

namespace millrace {
namespace {

bool IsPlainAscii(std::string_view text) {
  return std::ranges::all_of(text, [](char byte) { return byte >= ' ' && byte <= '~'; });
}

}  // namespace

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
