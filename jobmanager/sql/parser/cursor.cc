#include "jobmanager/sql/parser/cursor.h"

#include <algorithm>

#include "common/base/text.h"
#include "jobmanager/sql/parser/limits.h"
#include "jobmanager/sql/parser/parser.h"

namespace millrace::sql {
namespace {

using Kind = Token::Kind;

// Both lists are sorted. A reserved word is a name only in back quotes or after a dot.
constexpr std::string_view kReserved[] = {
    "AND",    "AS",        "BETWEEN", "CASE", "DISTINCT", "ELSE",    "EXCEPT", "FALSE", "FROM",  "GROUP", "HAVING",
    "IN",     "INTERSECT", "IS",      "JOIN", "LIKE",     "LIMIT",   "NOT",    "NULL",  "ON",    "OR",    "ORDER",
    "SELECT", "TABLE",     "THEN",    "TRUE", "UNION",    "UNKNOWN", "VALUES", "WHEN",  "WHERE", "WITH"};
// These are names, but an alias only after AS.
constexpr std::string_view kClauseWords[] = {
    "CROSS",  "END",   "FETCH", "FOR",     "FULL",  "INNER",       "LEFT",    "MATCH_RECOGNIZE", "MINUS", "NATURAL",
    "OFFSET", "OUTER", "PIVOT", "QUALIFY", "RIGHT", "TABLESAMPLE", "UNPIVOT", "USING",           "WINDOW"};

bool IsReserved(const Token& token) {
  return token.kind == Kind::kWord && std::ranges::binary_search(kReserved, std::string_view(token.value));
}

bool IsOneOf(const Token& token, Words words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return token.Is(word); });
}

[[noreturn]] void RefuseNesting(Position at) {
  Refuse(at, "the statement is nested more than {} levels deep", kMaxNesting);
}

std::string Quote(std::string_view text, char quote) {
  std::string quoted(1, quote);
  for (const char c : text) quoted.append(c == quote ? 2 : 1, c);
  return quoted + quote;
}

}  // namespace

std::string QuoteName(std::string_view name) { return Quote(name, '`'); }
std::string QuoteString(std::string_view text) { return Quote(text, '\''); }

Cursor::Level::Level(Cursor& cursor) : cursor_(cursor) {
  if (cursor.depth_ > kMaxNesting) RefuseNesting(cursor.at());
  ++cursor.depth_;
}

Cursor::Cursor(std::string_view text, Position start, bool pinned, ast::Arena& arena) : arena_(arena) {
  if (text.size() > kMaxStatementBytes) {
    Refuse(start, "the statement has {} bytes, and the limit is {}", text.size(), kMaxStatementBytes);
  }
  Lexer lexer(text, start);
  do {
    if (tokens_.size() > kMaxTokens) Refuse(start, "the statement has more than {} tokens", kMaxTokens);
    tokens_.push_back(lexer.Next());
    if (pinned) tokens_.back().at = start;
  } while (tokens_.back().kind != Kind::kEnd);
  forms_.resize(tokens_.size());
  PairBrackets();
}

void Cursor::PairBrackets() {
  closers_.assign(tokens_.size(), tokens_.size() - 1);
  std::vector<size_t> open;
  for (size_t i = 0; i < tokens_.size(); ++i) {
    if (tokens_[i].Is("(")) {
      if (open.size() == kMaxNesting) RefuseNesting(tokens_[i].at);
      open.push_back(i);
    } else if (tokens_[i].Is(")") && !open.empty()) {
      closers_[open.back()] = i;
      open.pop_back();
    }
  }
}

const Token& Cursor::Peek(size_t ahead) const { return tokens_[std::min(index_ + ahead, tokens_.size() - 1)]; }

void Cursor::Skip(size_t tokens) {
  index_ = std::min(index_ + tokens, tokens_.size() - 1);
  sought_.clear();
}

const Token& Cursor::Take() {
  const Token& token = Peek();
  Skip(1);
  return token;
}

// The number of tokens in the phrase if it comes next, or else 0.
size_t Cursor::Match(std::string_view phrase) {
  for (size_t count = 0, from = 0;; ++count) {
    const size_t space = phrase.find(' ', from);
    if (!Peek(count).Is(phrase.substr(from, space - from))) break;
    if (space == std::string_view::npos) return count + 1;
    from = space + 1;
  }
  sought_.push_back(phrase);
  return 0;
}

bool Cursor::Sees(std::string_view phrase) { return Match(phrase) > 0; }

bool Cursor::Accept(std::string_view phrase) {
  const size_t tokens = Match(phrase);
  if (tokens > 0) Skip(tokens);
  return tokens > 0;
}

void Cursor::Expect(std::string_view phrase) { ExpectOneOf({phrase}); }

std::string_view Cursor::AcceptOneOf(Words phrases) {
  for (const std::string_view phrase : phrases) {
    if (Accept(phrase)) return phrase;
  }
  return {};
}

std::string_view Cursor::ExpectOneOf(Words phrases) {
  if (const std::string_view found = AcceptOneOf(phrases); !found.empty()) return found;
  std::string expected;
  for (const std::string_view& phrase : phrases) {
    if (!expected.empty()) expected += &phrase + 1 == phrases.end() ? " or " : ", ";
    expected += phrase[0] >= 'A' && phrase[0] <= 'Z' ? std::string(phrase) : QuoteString(phrase);
  }
  Unexpected(expected);
}

void Cursor::ExpectEnd() {
  if (Peek().kind != Kind::kEnd) Unexpected("the end of the statement");
}

std::string Cursor::NearKeyword() const {
  std::vector<std::string> keywords;
  for (const std::string_view phrase : sought_) {
    const std::string_view word = phrase.substr(0, phrase.find(' '));
    if (Peek().Is(word)) return fmt::format(" Did you mean '{}'?", phrase);
    if (word.size() > 2) keywords.emplace_back(word);
  }
  // In `SELECT a FORM t` the misspelt word has been taken for an alias.
  if (index_ > 0 && tokens_[index_ - 1].kind == Kind::kWord && tokens_[index_ - 1].value.size() > 3 &&
      !forms_[index_ - 1].text.empty()) {
    if (std::string near = DidYouMean(tokens_[index_ - 1].value, keywords); !near.empty()) return near;
  }
  return Peek().kind == Kind::kWord && Peek().value.size() > 2 ? DidYouMean(Peek().value, keywords) : "";
}

void Cursor::Unexpected(std::string_view expected) const {
  const Token& token = Peek();
  if (token.kind == Kind::kInvalid) Refuse(token.at, "{}", token.value);
  if (token.kind == Kind::kEnd) Refuse(token.at, "expected {}, but the statement ends", expected);
  const std::string text = Excerpt(token.source, 40);
  Refuse(token.at, "expected {}, but found {}.{}", expected, text.ends_with('\'') ? text : "'" + text + "'",
         NearKeyword());
}

void Cursor::RefuseUnsupported(Words phrases, std::string_view advice) {
  const Position start = at();
  const size_t sought = sought_.size();
  if (const std::string_view found = AcceptOneOf(phrases); !found.empty()) {
    Refuse(start, "{} is not supported{}{}", found, advice.empty() ? "" : ": ", advice);
  }
  sought_.resize(sought);
}

bool Cursor::SeesName(size_t ahead) const {
  const Token& token = Peek(ahead);
  return token.kind == Kind::kQuotedName || (token.kind == Kind::kWord && !IsReserved(token));
}

bool Cursor::SeesAlias() const {
  return SeesName() &&
         (Peek().kind != Kind::kWord || !std::ranges::binary_search(kClauseWords, std::string_view(Peek().value)));
}

ast::Name Cursor::ExpectName() {
  if (IsReserved(Peek())) {
    Refuse(at(), "expected a name, but found the reserved word {}. As a name it is written {}", Peek().value,
           QuoteName(Peek().source));
  }
  return ExpectAnyName();
}

ast::Name Cursor::ExpectAnyName() {
  if (Peek().kind != Kind::kWord && Peek().kind != Kind::kQuotedName) Unexpected("a name");
  const Token& token = Take();
  ast::Name name{token.kind == Kind::kWord ? std::string(token.source) : token.value, token.at};
  if (name.text.empty()) Refuse(name.at, "a name cannot be empty");
  ShowAs(QuoteName(name.text));
  return name;
}

ast::ObjectName Cursor::ExpectObjectName() {
  ast::ObjectName name{.at = at()};
  name.path.push_back(ExpectName().text);
  while (Accept(".")) name.path.push_back(ExpectAnyName().text);
  return name;
}

std::vector<ast::Name> Cursor::ExpectNameList() {
  std::vector<ast::Name> names;
  ParseBracketedList(*this, [&] { names.push_back(ExpectName()); });
  return names;
}

std::string Cursor::ExpectString() {
  if (Peek().kind != Kind::kString) Unexpected("a string in single quotes");
  return Take().value;
}

int64_t Cursor::ExpectCount() {
  const std::optional<int64_t> count = Peek().kind == Kind::kNumber ? ParseWholeNumber(Peek().value) : std::nullopt;
  if (!count) Unexpected("a whole number");
  Take();
  return *count;
}

bool Cursor::SeesQuery(size_t ahead) const {
  for (; Peek(ahead).Is("("); ++ahead) {
    const Token& after = Peek(closers_[index_ + ahead] + 1 - index_);
    if (!IsOneOf(after, {")", "UNION", "INTERSECT", "EXCEPT", "ORDER", "LIMIT", "OFFSET", "FETCH"})) return false;
  }
  return IsOneOf(Peek(ahead), {"SELECT", "WITH", "VALUES"}) || (Peek(ahead).Is("TABLE") && SeesName(ahead + 1));
}

std::string_view Cursor::SourceFrom(size_t first) const {
  if (first >= index_) return {};
  const std::string_view last = tokens_[index_ - 1].source;
  return {tokens_[first].source.data(), last.data() + last.size()};
}

std::string Cursor::CanonicalFrom(size_t first) const {
  size_t end = index_;
  for (; tokens_[first].Is("(") && closers_[first] == end - 1; ++first) --end;
  std::string text;
  for (size_t i = first; i < end; ++i) {
    const Token& token = tokens_[i];
    const bool joins = i == first || IsOneOf(token, {",", ")", "[", "]", "."}) ||
                       IsOneOf(tokens_[i - 1], {"(", "[", "."}) || (forms_[i - 1].glued && !token.Is("-"));
    if (!joins) text += ' ';
    text += !forms_[i].text.empty() ? forms_[i].text : token.kind == Kind::kWord ? token.value : token.source;
  }
  return text;
}

}  // namespace millrace::sql
