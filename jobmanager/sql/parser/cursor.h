#pragma once

#include <initializer_list>

#include "jobmanager/sql/parser/lexer.h"
#include "jobmanager/sql/parser/query_syntax.h"

namespace millrace::sql {

using Words = std::initializer_list<std::string_view>;

// A statement's tokens and the parser's place in them.
//
// A phrase is keywords or symbols separated by spaces, such as "GROUP BY". It must be a literal, since those that
// were looked for in vain are remembered, to suggest the nearest in an error.
class Cursor {
 public:
  // If `pinned`, every token is placed at `start`.
  Cursor(std::string_view text, Position start, bool pinned, ast::Arena& arena);

  // Counts one level of nesting while it lives.
  class Level {
   public:
    explicit Level(Cursor& cursor);
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;
    ~Level() { --cursor_.depth_; }

   private:
    Cursor& cursor_;
  };

  ast::Arena& arena() const { return arena_; }
  const Token& Peek(size_t ahead = 0) const;
  Position at() const { return Peek().at; }
  size_t index() const { return index_; }
  const Token& Take();

  bool Sees(std::string_view phrase);
  bool Accept(std::string_view phrase);
  void Expect(std::string_view phrase);
  // The first of the phrases that comes next, or "".
  std::string_view AcceptOneOf(Words phrases);
  std::string_view ExpectOneOf(Words phrases);
  void ExpectEnd();
  // `expected` is in words, such as "an expression".
  [[noreturn]] void Unexpected(std::string_view expected) const;
  // Refuses by name whichever of the phrases comes next.
  void RefuseUnsupported(Words phrases, std::string_view advice = "");

  bool SeesName(size_t ahead = 0) const;
  // A name that does not begin a clause, and so can be an alias without AS.
  bool SeesAlias() const;
  ast::Name ExpectName();
  // A reserved word too, as after a dot.
  ast::Name ExpectAnyName();
  ast::ObjectName ExpectObjectName();
  // (a, b, c)
  std::vector<ast::Name> ExpectNameList();
  std::string ExpectString();
  int64_t ExpectCount();

  // Whether a query starts there, looking through brackets.
  bool SeesQuery(size_t ahead = 0) const;

  // The tokens from `first` to here as they were written, and in the form in which Flink shows an expression.
  std::string_view SourceFrom(size_t first) const;
  std::string CanonicalFrom(size_t first) const;
  // These change the canonical form of the token just taken: its text, and that no space follows it.
  void ShowAs(std::string text) { forms_[index_ - 1].text = std::move(text); }
  void Glue() { forms_[index_ - 1].glued = true; }

 private:
  struct Form {
    std::string text;
    bool glued = false;
  };

  void PairBrackets();
  size_t Match(std::string_view phrase);
  void Skip(size_t tokens);
  std::string NearKeyword() const;

  ast::Arena& arena_;
  std::vector<Token> tokens_;
  std::vector<Form> forms_;
  std::vector<size_t> closers_;  // For each "(", the index of its ")" or else of the end.
  size_t index_ = 0;
  int depth_ = 0;
  std::vector<std::string_view> sought_;
};

// Calls `element` for each of a list that commas separate.
template <typename Parse>
void ParseList(Cursor& in, const Parse& element) {
  do {
    element();
  } while (in.Accept(","));
}

template <typename Parse>
void ParseBracketedList(Cursor& in, const Parse& element) {
  in.Expect("(");
  ParseList(in, element);
  in.Expect(")");
}

}  // namespace millrace::sql
