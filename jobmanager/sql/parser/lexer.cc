#include "jobmanager/sql/parser/lexer.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/values/utf8.h"

namespace millrace::sql {
namespace {

using Kind = Token::Kind;

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

bool IsLetter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' || static_cast<uint8_t>(c) >= 0x80;
}

char Unescape(char c) {
  constexpr std::string_view kLetters = "bfnrt";
  const size_t index = kLetters.find(c);
  return index == std::string_view::npos ? c : "\b\f\n\r\t"[index];
}

void Invalidate(Token& token, std::string_view reason) {
  token.kind = Kind::kInvalid;
  token.value = reason;
}

}  // namespace

Token Lexer::Next() {
  const int line = at_.line;
  SkipBlanks();
  Token token{.starts_line = at_.line > line, .at = at_};
  const size_t start = offset_;
  if (offset_ < text_.size()) Scan(token);
  token.source = text_.substr(start, offset_ - start);
  if (!IsValidUtf8(token.source)) Invalidate(token, "the text is not valid UTF-8");
  return token;
}

size_t Lexer::SpaceWidth() const {
  const char c = Peek();
  if (c == ' ' || (c >= '\t' && c <= '\r')) return 1;
  if (static_cast<uint8_t>(c) < 0x80) return 0;
  // Text pasted from a web page brings no-break and ideographic spaces.
  for (const std::string_view space : {"\u00A0", "\u3000"}) {
    if (LooksAt(space)) return space.size();
  }
  return 0;
}

// The slashes of file:///tmp, in a SET without quotes, start no comment.
bool Lexer::IsInAddress() const { return offset_ > 0 && (text_[offset_ - 1] == ':' || text_[offset_ - 1] == '/'); }

void Lexer::Advance(size_t bytes) {
  for (const size_t end = std::min(text_.size(), offset_ + bytes); offset_ < end; ++offset_) {
    if (text_[offset_] == '\n') {
      at_ = {at_.line + 1, 1};
    } else if (!IsContinuationByte(text_[offset_])) {
      ++at_.column;
    }
  }
}

void Lexer::SkipBlanks() {
  while (offset_ < text_.size()) {
    if (const size_t width = SpaceWidth(); width > 0) {
      Advance(width);
    } else if (LooksAt("--") || (LooksAt("//") && !IsInAddress())) {
      Advance(std::min(text_.find_first_of("\r\n", offset_), text_.size()) - offset_);
    } else if (LooksAt("/*") && Peek(2) != '+') {
      const size_t end = text_.find("*/", offset_ + 2);
      if (end == std::string_view::npos) return;
      Advance(end + 2 - offset_);
    } else {
      return;
    }
  }
}

void Lexer::Scan(Token& token) {
  const char c = Peek();
  if (c == '\'') return ScanQuoted(Kind::kString, false, token);
  if (c == '`') return ScanQuoted(Kind::kQuotedName, false, token);
  if (c == '"') {
    ScanQuoted(Kind::kString, false, token);
    return Invalidate(token, "double quotes are not used: write a string as 'text' and a name as `name`");
  }
  if (IsDigit(c) || (c == '.' && IsDigit(Peek(1)))) return ScanNumber(token);
  if (IsLetter(c)) return ScanWord(token);
  ScanSymbol(token);
}

void Lexer::ScanWord(Token& token) {
  const size_t start = offset_;
  while ((IsLetter(Peek()) || IsDigit(Peek())) && SpaceWidth() == 0) Advance(1);
  token.kind = Kind::kWord;
  token.value = AsciiUpper(text_.substr(start, offset_ - start));
  if (token.value == "U" && LooksAt("&'")) {
    Advance(1);
    return ScanQuoted(Kind::kUnicodeString, false, token);
  }
  if (Peek() != '\'') return;
  if (token.value == "X") return ScanQuoted(Kind::kBytes, false, token);
  if (token.value == "E") return ScanQuoted(Kind::kString, true, token);
  if (token.value == "N" || token.value.starts_with("_UTF")) ScanQuoted(Kind::kString, false, token);
}

void Lexer::ScanNumber(Token& token) {
  const size_t start = offset_;
  const auto skip_digits = [this] {
    while (IsDigit(Peek())) Advance(1);
  };
  skip_digits();
  if (Peek() == '.') {
    Advance(1);
    skip_digits();
  }
  const size_t sign = Peek(1) == '+' || Peek(1) == '-' ? 1 : 0;
  if ((Peek() == 'e' || Peek() == 'E') && IsDigit(Peek(1 + sign))) {
    Advance(1 + sign);
    skip_digits();
  }
  token.kind = Kind::kNumber;
  token.value = text_.substr(start, offset_ - start);
}

void Lexer::ScanQuoted(Kind kind, bool backslashes, Token& token) {
  const char quote = Peek();
  token.kind = kind;
  token.value.clear();
  Advance(1);
  while (offset_ < text_.size()) {
    const char c = Peek();
    if (c == quote && Peek(1) != quote) return Advance(1);
    const bool escaped = c == quote || (backslashes && c == '\\');
    token.value += escaped ? Unescape(Peek(1)) : c;
    Advance(escaped ? 2 : 1);
  }
  Invalidate(token, fmt::format("this {} is never closed", quote));
}

void Lexer::ScanSymbol(Token& token) {
  size_t size = 1;
  if (LooksAt("/*+")) {
    size = 3;
    in_hint_ = true;
  } else if (LooksAt("/*")) {
    Advance(text_.size());
    return Invalidate(token, "this comment is never closed");
  } else if (in_hint_ && LooksAt("*/")) {
    size = 2;
    in_hint_ = false;
  }
  for (const std::string_view pair : {"<>", "!=", "<=", ">=", "||", "=>"}) {
    if (LooksAt(pair)) size = 2;
  }
  token.kind = Kind::kSymbol;
  token.value = text_.substr(offset_, size);
  Advance(size);
}

}  // namespace millrace::sql
