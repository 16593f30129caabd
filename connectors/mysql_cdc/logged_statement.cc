#include "connectors/mysql_cdc/logged_statement.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/values/digits.h"

namespace millrace::mysql_cdc {
namespace {

using databases::TableName;
using Words = std::initializer_list<std::string_view>;

bool IsWordLetter(char letter) {
  return IsDigit(letter) || letter == '_' || letter == '$' || static_cast<uint8_t>((letter | 0x20) - 'a') < 26 ||
         static_cast<uint8_t>(letter) >= 0x80;
}

// A statement's words and names, without its comments, strings and punctuation.
class Scanner {
 public:
  Scanner(std::string_view sql, std::string_view database) : rest_(sql), database_(database) { Advance(); }

  bool at_end() const { return at_end_; }
  bool Is(Words words) const { return std::ranges::count(words, keyword_) > 0; }
  bool Take(Words words) {
    if (!Is(words)) return false;
    Advance();
    return true;
  }
  void SkipAll(Words words) {
    while (Take(words)) continue;
  }
  void SkipTo(Words words) {
    while (!at_end_ && !Is(words)) Advance();
  }
  TableName TakeTable() {
    TableName table = name_;
    if (table.schema.empty()) table.schema = database_;
    Advance();
    return table;
  }
  std::vector<TableName> TakeTablesUntil(Words words) {
    std::vector<TableName> tables;
    while (!at_end_ && !Is(words)) {
      if (!Take({"FROM", "USING", "JOIN", "AS", "ON", "TO"})) tables.push_back(TakeTable());
    }
    return tables;
  }

 private:
  void SkipPast(std::string_view end) {
    const size_t at = rest_.find(end);
    rest_.remove_prefix(at == std::string_view::npos ? rest_.size() : at + end.size());
  }

  void SkipToName() {
    while (!rest_.empty() && !IsWordLetter(rest_[0]) && rest_[0] != '`' && rest_[0] != '"') {
      if (rest_.starts_with("/*!") || rest_.starts_with("/*M!")) {  // The server runs what is in these.
        rest_.remove_prefix(std::min(rest_.find_first_not_of("0123456789", rest_.find('!') + 1), rest_.size()));
      } else if (rest_.starts_with("/*")) {
        SkipPast("*/");
      } else if (rest_.starts_with('#') || rest_.starts_with("-- ")) {
        SkipPast("\n");
      } else if (Consume(rest_, '\'')) {
        while (!rest_.empty() && !Consume(rest_, '\''))
          rest_.remove_prefix(rest_[0] == '\\' && rest_.size() > 1 ? 2 : 1);
      } else {
        rest_.remove_prefix(1);
      }
    }
  }

  std::string TakeName() {
    std::string name;
    const char quote = rest_.empty() || IsWordLetter(rest_[0]) ? '\0' : rest_[0];
    if (quote != '\0') rest_.remove_prefix(1);
    for (; !rest_.empty() && (quote != '\0' || IsWordLetter(rest_[0])); rest_.remove_prefix(1)) {
      if (quote != '\0' && Consume(rest_, quote) && !rest_.starts_with(quote)) break;
      name += rest_[0];
    }
    return name;
  }

  void Advance() {
    SkipToName();
    at_end_ = rest_.empty();
    const bool is_quoted = !at_end_ && !IsWordLetter(rest_[0]);
    name_ = {"", TakeName()};
    keyword_ = is_quoted ? "" : AsciiUpper(name_.name);
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!Consume(rest_, '.')) return;
    SkipToName();
    name_ = {name_.name, TakeName()};
    keyword_.clear();
  }

  std::string_view rest_;
  const std::string_view database_;
  bool at_end_ = false;
  TableName name_;
  std::string keyword_;
};

std::vector<TableName> ChangedByDefinition(Scanner& words) {
  const bool alters = words.Take({"ALTER"});
  if (!alters && !words.Take({"DROP", "RENAME"}) &&
      !(words.Take({"CREATE"}) && words.Take({"OR"}) && words.Take({"REPLACE"})))
    return {};
  words.SkipAll({"ONLINE", "IGNORE"});
  const bool is_database = !alters && words.Take({"DATABASE", "SCHEMA"});
  if (!is_database && !words.Take({"TABLE", "TABLES"})) return {};
  words.SkipAll({"IF", "EXISTS"});
  if (is_database) return {{words.TakeTable().name, ""}};
  if (!alters) return words.TakeTablesUntil({"LIKE", "SELECT"});
  const TableName table = words.TakeTable();
  const Words verbs = {"RENAME", "DROP", "TRUNCATE", "EXCHANGE", "DISCARD", "IMPORT", "CONVERT"};
  while (!words.at_end()) {
    words.SkipTo(verbs);
    if (words.Take({"RENAME"}) && !words.Is({"COLUMN", "INDEX", "KEY"})) {
      words.SkipAll({"TO", "AS"});
      return {table, words.TakeTable()};
    }
    if (!words.Take(verbs) || !words.Is({"PARTITION", "TABLESPACE", "TABLE"})) continue;
    words.SkipTo({"TABLE"});
    if (words.Take({"TABLE"})) return {table, words.TakeTable()};
    return {table};
  }
  return {};
}

std::vector<TableName> ChangedTables(Scanner& words) {
  const Words modifiers = {"LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE", "INTO", "TABLE"};
  if (words.Take({"LOAD"})) words.SkipTo({"TABLE"});
  if (words.Take({"INSERT", "REPLACE", "TRUNCATE", "TABLE"})) {
    words.SkipAll(modifiers);
    return {words.TakeTable()};
  }
  if (!words.Take({"UPDATE", "DELETE"})) return ChangedByDefinition(words);
  words.SkipAll(modifiers);
  return words.TakeTablesUntil({"SET", "WHERE", "ORDER", "LIMIT"});
}

}  // namespace

LoggedStatement ParseLoggedStatement(std::string_view sql, std::string_view database) {
  using enum LoggedStatement::Kind;
  if (sql == "BEGIN") return {kBegin};
  if (sql == "COMMIT") return {kCommit};
  if (sql == "ROLLBACK") return {kRollback};
  if (sql.starts_with("ROLLBACK TO")) return {kRollbackToSavepoint};
  if (sql.starts_with("XA START")) return {kBeginXa};
  Scanner words(sql, database);
  if (words.Take({"SET"}) && words.Take({"STATEMENT"})) {
    words.SkipTo({"FOR"});
    words.Take({"FOR"});
  }
  return {kOther, ChangedTables(words)};
}

}  // namespace millrace::mysql_cdc
