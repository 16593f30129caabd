#include "connectors/formats/csv/header.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <numeric>

#include "common/base/text.h"
#include "common/values/digits.h"

namespace millrace::formats {
namespace {

constexpr int kMostTitleLines = 30;

// Three ever looser spellings of a name: as it is, in lower case, and without spaces and punctuation.
constexpr int kSpellings = 3;
std::string Spell(std::string_view name, int looseness) {
  std::string spelling = looseness == 0 ? std::string(Trim(name)) : AsciiLower(Trim(name));
  if (looseness == 2) std::erase_if(spelling, [](unsigned char c) { return c < 0x80 && std::isalnum(c) == 0; });
  return spelling;
}

bool IsBlank(const CsvField& field) { return Trim(field.text).empty(); }

// A line read as a header.
struct Naming {
  CsvLayout layout;
  std::vector<std::string> missing;
  // How many columns it names, apart from those so short that data may equal them.
  size_t telling = 0;
  std::string repeated;
};

Naming NameColumns(std::span<const CsvField> fields, const CsvDialect& dialect, const Schema& columns) {
  while (!fields.empty() && IsBlank(fields.back())) fields = fields.first(fields.size() - 1);
  Naming naming{{.has_header = true, .delimiter = dialect.delimiter, .columns = std::vector<int>(fields.size(), -1)}};
  std::vector<bool> is_named(columns.size());
  std::string scratch;
  for (int looseness = 0; looseness < kSpellings; ++looseness) {
    std::map<std::string, size_t> wanted;
    for (size_t column = 0; column < columns.size(); ++column) {
      if (!is_named[column]) wanted.emplace(Spell(columns[column].name, looseness), column);
    }
    for (size_t field = 0; field < fields.size(); ++field) {
      const auto found = wanted.find(Spell(dialect.Unescape(fields[field], scratch), looseness));
      if (found == wanted.end() || found->first.empty() || naming.layout.columns[field] >= 0) continue;
      if (is_named[found->second]) naming.repeated = columns[found->second].name;
      is_named[found->second] = true;
      naming.layout.columns[field] = static_cast<int>(found->second);
      naming.telling += found->first.size() > 1 ? 1 : 0;
    }
  }
  for (size_t column = 0; column < columns.size(); ++column) {
    if (!is_named[column]) naming.missing.push_back(columns[column].name);
  }
  naming.layout.skips_spaces = fields.size() > 1 && std::ranges::all_of(fields.subspan(1), [](const CsvField& field) {
                                 return !field.is_quoted && field.text.starts_with(' ');
                               });
  return naming;
}

// By whichever delimiter names the most columns.
Naming ReadAsHeader(std::string_view line, CsvDialect dialect, const Schema& columns) {
  std::vector<std::string> delimiters = {dialect.delimiter};
  if (!dialect.is_delimiter_given && columns.size() > 1) delimiters = {",", ";", "\t", "|"};
  std::optional<Naming> best;
  std::vector<CsvField> fields;
  for (const std::string& delimiter : delimiters) {
    if (best && line.find(delimiter) == std::string_view::npos) continue;
    dialect.delimiter = delimiter;
    dialect.Split(line, true, fields);
    Naming naming = NameColumns(fields, dialect, columns);
    if (!best || naming.missing.size() < best->missing.size()) best = std::move(naming);
  }
  return std::move(*best);
}

// A title has another number of fields, or few and then only the delimiters that a spreadsheet adds, or words where
// numbers belong. This must not depend on which columns a query reads.
bool LooksLikeData(std::string_view line, const CsvDialect& dialect, const Schema& columns) {
  std::vector<CsvField> fields;
  const CsvSplit split = dialect.Split(line, true, fields);
  const bool may_go_on = split.fault != nullptr && fields.back().is_quoted && fields.size() <= columns.size() &&
                         fields.back().text.data() + fields.back().text.size() == line.data() + line.size();
  if (may_go_on) return true;
  if (fields.size() == columns.size() + 1 && IsBlank(fields.back())) fields.pop_back();
  if (fields.size() != columns.size() || fields.empty()) return false;
  if (IsBlank(fields.back()) && fields.size() - std::ranges::count_if(fields, IsBlank) <= 2) return false;
  for (size_t i = 0; i < fields.size(); ++i) {
    const Type& type = columns[i].type;
    const bool needs_digits = type.IsNumeric() || (type.id() >= TypeId::kDate && !type.IsNested());
    const std::string_view text = fields[i].text;
    const bool is_null = IsBlank(fields[i]) || text == dialect.null_literal;
    if (needs_digits && !is_null && std::ranges::none_of(text, IsDigit)) return false;
  }
  return true;
}

void RefuseDoubtful(const Naming& naming, std::string_view line, const BadRecords& bad_records) {
  const std::string fault = naming.missing.empty() ? fmt::format("names `{}` twice", naming.repeated)
                                                   : fmt::format("lacks `{}`", Join(naming.missing, "`, `"));
  bad_records.Refuse(line.data(),
                     fmt::format("'{}' looks like a header, but {}. Make the names agree, or set {} to 'true' to skip "
                                 "the line and read the columns in order, or to 'false' if the line is data.",
                                 Excerpt(Trim(line), 200), fault, bad_records.OptionName("header")));
}

}  // namespace

CsvLayout CsvLayout::Plain(const CsvDialect& dialect, size_t columns) {
  CsvLayout layout{.delimiter = dialect.delimiter, .columns = std::vector<int>(columns)};
  std::iota(layout.columns.begin(), layout.columns.end(), 0);
  return layout;
}

std::string CsvLayout::ToString() const {
  std::string text = skips_spaces ? "s" : has_header ? "h" : "p";
  for (const int column : columns) text += std::to_string(column + 1) + ',';
  return text + ':' + delimiter;
}

CsvLayout CsvLayout::Parse(std::string_view text) {
  CsvLayout layout{.has_header = text[0] != 'p', .skips_spaces = text[0] == 's'};
  text.remove_prefix(1);
  for (int number = 0; ConsumeDigits(text, 1, 9, number) && Consume(text, ',');) layout.columns.push_back(number - 1);
  layout.delimiter = text.substr(1);
  return layout;
}

std::optional<CsvStart> ReadCsvStart(std::string_view text, bool at_end, const CsvDialect& dialect,
                                     const Schema& columns, const BadRecords* bad_records) {
  CsvStart start{CsvLayout::Plain(dialect, columns.size())};
  if (dialect.header == CsvDialect::Header::kAbsent || columns.empty()) return start;
  const bool is_promised = dialect.header == CsvDialect::Header::kPresent;
  std::string_view rest = text;
  for (int number = 0; number <= kMostTitleLines && !(rest.empty() && at_end); ++number) {
    size_t size = std::min(rest.find_first_of("\r\n"), rest.size());
    if (!at_end && (size == rest.size() || rest.substr(size) == "\r")) return std::nullopt;
    size += rest.substr(size).starts_with("\r\n") ? 2 : 1;
    const std::string_view line = rest.substr(0, size);
    rest.remove_prefix(line.size());

    const Naming naming = ReadAsHeader(line, dialect, columns);
    if (naming.missing.empty() && naming.repeated.empty()) return CsvStart{naming.layout, text.size() - rest.size()};
    const bool is_doubtful = naming.telling >= 2 && 2 * naming.missing.size() < columns.size();
    if (is_doubtful && !is_promised && bad_records != nullptr) {
      // Flink's users ignore errors to get past a header, which does no harm if the columns can be read in order.
      const bool is_harmless = bad_records->ignores_errors() && naming.layout.columns.size() == columns.size();
      if (!is_harmless) RefuseDoubtful(naming, line, *bad_records);
    }
    if (LooksLikeData(line, dialect, columns)) break;
  }
  // A promised header with other names is the first record.
  std::vector<CsvField> fields;
  while (is_promised && std::ranges::all_of(fields, IsBlank) && !(at_end && start.size == text.size())) {
    const size_t size = start.size < text.size() ? dialect.Split(text.substr(start.size), at_end, fields).size : 0;
    if (size == 0) return std::nullopt;
    start.size += size;
    start.layout.has_header = true;
  }
  return start;
}

}  // namespace millrace::formats
