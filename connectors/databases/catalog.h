// What a database says of its own tables.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::databases {

// A value as the database prints it, which is how every value travels. NULL has no data().
using Text = std::string_view;
inline bool IsNull(Text text) { return text.data() == nullptr; }

// Column types whose values are printed alike.
enum class Family : uint8_t {
  kBoolean,
  kInteger,
  kFloat,
  kDecimal,
  kText,
  kBytes,
  kHexBytes,  // \x00ff
  kBits,      // A number's bytes, the highest first.
  kDate,
  kTime,
  kTimestamp,
  kInstant,  // In UTC.
  kArray,    // {1,"a b",NULL}
  kSet,      // a,b
  kOther,    // Such as UUID and JSON, which are strings to a job.
  kDynamic,  // It holds values of any type.
};

struct DbColumn {
  static constexpr int kAnyScale = 1000;

  std::string name;
  std::string type;  // As a cast spells it.
  Family family = Family::kOther;
  Family element = Family::kOther;  // Of an array.
  Family sent_as = Family::kText;   // How to bind a value for it.
  int scale = kAnyScale;            // Digits after the point, also of seconds.
  bool nullable = true;
  bool is_generated = false;     // So that the database's log lacks its values.
  bool lacks_letters = false;    // `comparable` turns them into question marks.
  bool is_loose = false;         // Text that also stands in for times and decimals, as in SQLite.
  bool is_ordered = false;       // A reader can resume from a value's text.
  std::string comparable = "?";  // Makes the first ? compare as the column's own values do.
};

struct DbTable {
  std::string schema;  // In MySQL, the database.
  std::string name;
  std::string quoted;  // Both, for a statement.
  bool is_view = false;
  std::vector<DbColumn> columns;
  std::vector<std::string> primary_key;
  std::vector<std::vector<std::string>> unique_keys;  // The primary key too.
  bool has_transactions = true;

  std::string title() const { return schema + '.' + name; }
  // The column of that name, or else of that name in another letter case; -1 if there is none.
  int Find(std::string_view column) const;
  // Throws Error(kUser) where Find finds none.
  size_t IndexOf(std::string_view column) const;
  const DbColumn& operator[](std::string_view column) const { return columns[IndexOf(column)]; }
  std::vector<DbColumn> ColumnsNamed(const std::vector<std::string>& names) const;
  // Whether rows can be read in the order of these columns, and from a given row on.
  bool CanOrderBy(const std::vector<std::string>& names) const;
  // Throws Error(kUser) unless it has them, saying that they are needed for `purpose`.
  void RequireTransactions(std::string_view purpose) const;
  // Adds the column unless it is there, and gives its index.
  size_t Include(const DbColumn& column);
  // From rows of a key's name, whether it is primary ("1"), and one of its columns.
  void AddKeys(const std::vector<std::vector<std::string>>& rows);
};

struct TableName {
  std::string schema;  // Empty for the connection's own.
  std::string name;

  // "orders", "shop.orders", or either with parts in double quotes or backquotes. Throws Error(kUser).
  static TableName Parse(std::string_view text);
};

}  // namespace millrace::databases
