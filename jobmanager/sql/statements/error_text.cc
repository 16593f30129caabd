#include "jobmanager/sql/statements/error_text.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/values/utf8.h"
#include "connectors/host/table_description.h"
#include "jobmanager/sql/parser/lexer.h"

namespace millrace::sql {
namespace {

// Of a long line, in characters on either side of the place.
constexpr size_t kShown = 60;

// The text with a * for each character of a secret, so that columns stay where they are.
std::string WithoutSecrets(const std::string& sql) {
  Lexer lexer(sql, {1, 1});
  std::string shown;
  const char* copied = sql.data();
  std::string key;
  bool after_equals = false;
  for (Token token = lexer.Next(); token.kind != Token::Kind::kEnd; token = lexer.Next()) {
    if (after_equals && !key.empty() && RedactOptions({{key, token.value}}).begin()->second != token.value) {
      shown.append(copied, token.source.data());
      for (const char c : token.source) shown.append(IsContinuationByte(c) ? 0 : 1, c == '\n' || c == '\'' ? c : '*');
      copied = token.source.data() + token.source.size();
    }
    after_equals = token.Is("=");
    if (!after_equals) key = token.kind == Token::Kind::kString ? token.value : "";
  }
  return shown.append(copied, sql.data() + sql.size());
}

// The line with a caret below it, or "" if the statement has no such place.
std::string Quote(const StatementText& statement, logical::Position at) {
  const auto index = static_cast<size_t>(at.line - statement.line);
  const int column = at.column - (index == 0 ? statement.column : 1);
  if (at.line < statement.line || column < 0 || static_cast<size_t>(std::ranges::count(statement.sql, '\n')) < index)
    return "";
  std::string line = RepairUtf8(Split(WithoutSecrets(statement.sql), '\n')[index]);
  std::ranges::replace_if(
      line, [](char c) { return static_cast<uint8_t>(c) < ' ' || c == '\x7f'; }, ' ');
  const size_t first = column - std::min<size_t>(column, kShown);
  const size_t begin = OffsetOfCharacter(line, first);
  return fmt::format("\n    {}\n    {}^", line.substr(begin, OffsetOfCharacter(line, column + kShown) - begin),
                     std::string(column - first, ' '));
}

}  // namespace

std::string PlaceMessage(std::string_view message, logical::Position at, std::span<const StatementText> statements) {
  std::string quote;
  for (size_t i = statements.size(); i > 0 && quote.empty(); --i) quote = Quote(statements[i - 1], at);
  return fmt::format("line {}, column {}: {}{}", at.line, at.column, message, quote);
}

}  // namespace millrace::sql
