#pragma once

#include <string>
#include <string_view>

#include "jobmanager/sql/logical/position.h"

namespace millrace::sql {

struct Token {
  // The `value` of each kind.
  enum class Kind : uint8_t {
    kWord,           // In upper case.
    kQuotedName,     // The name.
    kString,         // The characters.
    kUnicodeString,  // Of U&'...', with its escapes still in it.
    kBytes,          // The digits of x'...'.
    kNumber,         // As written.
    kSymbol,         // As written. A hint stands between the symbols /*+ and */.
    kInvalid,        // What is wrong.
    kEnd,
  };

  Kind kind = Kind::kEnd;
  bool starts_line = false;
  std::string value;
  std::string_view source;
  logical::Position at;

  // Whether it is this keyword or symbol.
  bool Is(std::string_view text) const { return (kind == Kind::kWord || kind == Kind::kSymbol) && value == text; }
};

// Reads tokens, skipping white space and comments. It never throws. Columns count characters.
class Lexer {
 public:
  Lexer(std::string_view text, logical::Position start) : text_(text), at_(start) {}

  Token Next();

 private:
  char Peek(size_t ahead = 0) const { return offset_ + ahead < text_.size() ? text_[offset_ + ahead] : '\0'; }
  bool LooksAt(std::string_view text) const { return text_.substr(offset_).starts_with(text); }
  size_t SpaceWidth() const;
  bool IsInAddress() const;
  void Advance(size_t bytes);
  void SkipBlanks();
  void Scan(Token& token);
  void ScanWord(Token& token);
  void ScanNumber(Token& token);
  void ScanQuoted(Token::Kind kind, bool backslashes, Token& token);
  void ScanSymbol(Token& token);

  std::string_view text_;
  size_t offset_ = 0;
  logical::Position at_;
  bool in_hint_ = false;
};

}  // namespace millrace::sql
