#include "connectors/databases/catalog.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"

namespace millrace::databases {

int DbTable::Find(std::string_view column) const {
  auto found = std::ranges::find(columns, column, &DbColumn::name);
  if (found == columns.end())
    found = std::ranges::find_if(columns, [&](const DbColumn& one) { return EqualsIgnoreCase(one.name, column); });
  return found == columns.end() ? -1 : static_cast<int>(found - columns.begin());
}

size_t DbTable::IndexOf(std::string_view column) const {
  if (const int index = Find(column); index >= 0) return index;
  std::vector<std::string> names;
  for (const DbColumn& one : columns) names.push_back(one.name);
  Fail(Fault::kUser, "the database's table {} has no column '{}'.{}", title(), column, DidYouMean(column, names));
}

std::vector<DbColumn> DbTable::ColumnsNamed(const std::vector<std::string>& names) const {
  std::vector<DbColumn> named;
  for (const std::string& column : names) named.push_back((*this)[column]);
  return named;
}

bool DbTable::CanOrderBy(const std::vector<std::string>& names) const {
  return !names.empty() && std::ranges::all_of(ColumnsNamed(names), &DbColumn::is_ordered);
}

void DbTable::RequireTransactions(std::string_view purpose) const {
  if (has_transactions) return;
  Fail(Fault::kUser, "{} has no transactions, which {} needs. Run: ALTER TABLE {} ENGINE = InnoDB;", title(), purpose,
       quoted);
}

size_t DbTable::Include(const DbColumn& column) {
  const size_t index = std::ranges::find(columns, column.name, &DbColumn::name) - columns.begin();
  if (index == columns.size()) columns.push_back(column);
  return index;
}

void DbTable::AddKeys(const std::vector<std::vector<std::string>>& rows) {
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i == 0 || rows[i][0] != rows[i - 1][0]) unique_keys.emplace_back();
    unique_keys.back().push_back(rows[i][2]);
    if (rows[i][1] == "1") primary_key.push_back(rows[i][2]);
  }
}

TableName TableName::Parse(std::string_view text) {
  text = Trim(text);
  if (text.starts_with('('))
    Fail(Fault::kUser, "option 'table-name' takes a name and not a query. Make the query a view in the database");
  std::vector<std::string> parts(1);
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (quote == 0 && letter == '.') {
      parts.emplace_back();
    } else if (quote == 0 && (letter == '"' || letter == '`') && parts.back().empty()) {
      quote = letter;
    } else if (letter != quote) {
      parts.back() += letter;
    } else if (i + 1 < text.size() && text[i + 1] == quote) {
      parts.back() += text[++i];
    } else {
      quote = 0;
    }
  }
  if (quote != 0 || parts.size() > 2 || std::ranges::count(parts, "") > 0)
    Fail(Fault::kUser, "'{}' is no table's name; write 'table' or 'schema.table'", Excerpt(text));
  return {parts.size() == 2 ? parts[0] : "", parts.back()};
}

}  // namespace millrace::databases
