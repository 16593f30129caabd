#include "client/shell/sql_entry.h"

#include <algorithm>
#include <array>
#include <set>

#include "common/base/text.h"
#include "connectors/host/registry.h"
#include "connectors/host/secret_options.h"
#include "jobmanager/sql/parser/lexer.h"
#include "jobmanager/sql/session.h"

namespace millrace {
namespace {

using sql::Token;
using Names = std::vector<std::string>;

constexpr std::string_view kKeywords =
    "ADD ALL ALTER AND ARRAY AS ASC BEGIN BETWEEN BIGINT BOOLEAN BY BYTES CASE CAST COLUMNS CREATE CROSS CUMULATE "
    "DATABASE DATABASES DATE DAY DECIMAL DEFINE DESC DESCRIBE DESCRIPTOR DISTINCT DOUBLE DROP ELSE END ENFORCED EXCEPT "
    "EXECUTE EXISTS EXPLAIN FALSE FILTER FLOAT FOLLOWING FOR FROM FULL FUNCTION FUNCTIONS GROUP HAVING HOP HOUR IN "
    "INNER INSERT INT INTERSECT INTERVAL INTO IS JOB JOBS JOIN KEY LATERAL LEFT LIKE LIMIT MAP MATCH_RECOGNIZE "
    "MEASURES "
    "METADATA MINUTE NOT NULL OF ON OR ORDER OUTER OVER OVERWRITE PARTITION PARTITIONED PATTERN PLUGIN PLUGINS "
    "PRECEDING PRIMARY RANGE RESET RIGHT ROW ROWS SAVEPOINT SECOND SELECT SESSION SET SHOW SMALLINT STATEMENT STOP "
    "STRING SYSTEM_TIME TABLE TABLES TEMPORARY THEN TIME TIMESTAMP TIMESTAMP_LTZ TINYINT TRUE TUMBLE UNBOUNDED UNION "
    "UNNEST USE VALUES VARCHAR VIEW VIEWS VIRTUAL WATERMARK WHEN WHERE WITH";

std::vector<Token> TokensOf(std::string_view text) {
  std::vector<Token> tokens;
  sql::Lexer lexer(text, {1, 1});
  for (Token token = lexer.Next(); token.kind != Token::Kind::kEnd; token = lexer.Next()) tokens.push_back(token);
  return tokens;
}

// Each 'key' = 'value'.
std::vector<std::pair<std::string, std::string>> OptionsIn(const std::vector<Token>& tokens) {
  std::vector<std::pair<std::string, std::string>> options;
  for (size_t index = 2; index < tokens.size(); ++index) {
    if (tokens[index - 2].kind == Token::Kind::kString && tokens[index - 1].Is("=")) {
      options.emplace_back(tokens[index - 2].value, tokens[index].value);
    }
  }
  return options;
}

bool IsInName(char byte) { return std::isalnum(static_cast<unsigned char>(byte)) != 0 || byte == '_' || (byte & 0x80); }

std::string Quoted(const std::string& name) {
  std::string quoted = "`";
  for (const char byte : name) quoted.append(byte == '`' ? 2 : 1, byte);
  return quoted + '`';
}

bool IsKeyword(const std::string& name) { return std::ranges::count(Split(kKeywords, ' '), AsciiUpper(name)) > 0; }

Names StartingWith(std::string_view typed, Names names) {
  std::erase_if(names, [&](const std::string& name) { return !EqualsIgnoreCase(name.substr(0, typed.size()), typed); });
  return names;
}

Completions Sorted(std::string_view typed, const Names& choices) {
  const std::set<std::string> distinct(choices.begin(), choices.end());
  return {typed.size(), {distinct.begin(), distinct.end()}};
}

Names NamesOf(int kind) {
  Names names;
  for (const Extension* extension : Extensions(kind, {})) names.push_back(extension->name);
  return names;
}

// The last token is the open string.
Names OptionWords(const std::vector<Token>& before) {
  const bool is_value = before.size() > 2 && before[before.size() - 2].Is("=");
  const std::string key = is_value ? before[before.size() - 3].value : "";
  if (key == "connector") return NamesOf(MR_CONNECTOR);
  if (key.ends_with("format")) return NamesOf(MR_FORMAT);

  Names words = is_value ? Names() : Names{"connector"};
  for (const auto& [given, value] : OptionsIn(before)) {
    const bool is_format = given.ends_with("format");
    if (given != "connector" && !is_format) continue;
    const Extension* extension = FindExtension(is_format ? MR_FORMAT : MR_CONNECTOR, value, {});
    if (extension == nullptr) continue;
    for (const sdk::Option& option : extension->options) {
      const std::string name = is_format ? value + '.' + option.name : option.name;
      if (!is_value) words.push_back(name);
      if (name == key) words.insert(words.end(), option.choices.begin(), option.choices.end());
    }
  }
  return words;
}

// Tables, and unless only they can follow, the columns of those that the text names.
Names CatalogNames(const std::vector<Token>& all, bool wants_table, const NameLister& list) {
  const Names tables = list("SHOW TABLES");
  Names names = tables;
  for (const std::string& table : tables) {
    const auto is_named = [&](const Token& token) { return token.source == table || token.source == Quoted(table); };
    if (wants_table || std::ranges::none_of(all, is_named)) continue;
    std::ranges::move(list("SHOW COLUMNS FROM " + Quoted(table)), std::back_inserter(names));
  }
  return names;
}

}  // namespace

bool EndsStatement(const std::string& text) {
  const std::vector<StatementText> statements = SplitScript(text + "\nNEXT");
  return !statements.empty() && statements.back().sql == "NEXT";
}

bool HoldsSecret(const std::string& text) {
  const auto options = OptionsIn(TokensOf(text));
  std::vector<sdk::Option> declared;
  for (const std::string& connector : NamesOf(MR_CONNECTOR)) {
    std::ranges::move(SecretsDeclaredFor(connector), std::back_inserter(declared));
  }
  return std::ranges::any_of(options, [&](const auto& option) {
    return RedactOption(declared, option.first, option.second) != option.second;
  });
}

Completions CompleteSql(const std::string& text, size_t cursor, const NameLister& list) {
  const std::string_view start = std::string_view(text).substr(0, cursor);
  std::vector<Token> before = TokensOf(start);
  if (!before.empty() && before.back().kind == Token::Kind::kInvalid && before.back().source.starts_with('\'')) {
    const std::string_view typed = before.back().source.substr(1);
    Names words = StartingWith(typed, OptionWords(before));
    if (words.size() == 1 && !text.substr(cursor).starts_with('\'')) words[0] += '\'';
    return Sorted(typed, words);
  }

  const std::string_view typed(std::find_if_not(start.rbegin(), start.rend(), IsInName).base(), start.end());
  before = TokensOf(start.substr(0, cursor - typed.size()));
  const auto follows = [&](const char* word) { return !before.empty() && before.back().Is(word); };
  const bool wants_table = std::ranges::any_of(std::array{"FROM", "JOIN", "INTO", "TABLE", "DESCRIBE"}, follows);
  Names choices = StartingWith(typed, CatalogNames(TokensOf(text), wants_table, list));
  for (std::string& name : choices) {
    if (!std::ranges::all_of(name, IsInName) || std::isdigit(name[0]) != 0 || IsKeyword(name)) name = Quoted(name);
  }
  // The user's own names come first.
  if (choices.empty() && !typed.empty() && !follows(".")) {
    Names words = Split(kKeywords, ' ');
    if (!before.empty() && !follows(";")) std::ranges::move(list("SHOW FUNCTIONS"), std::back_inserter(words));
    const bool in_lower_case = AsciiLower(typed) == typed;
    for (const std::string& word : StartingWith(typed, words)) {
      choices.push_back(in_lower_case ? AsciiLower(word) : AsciiUpper(word));
    }
  }
  return Sorted(typed, choices);
}

}  // namespace millrace
