#include "jobmanager/sql/parser/lexer.h"
#include "jobmanager/sql/session.h"

namespace millrace {
namespace {

using sql::Token;

// Follows one statement's tokens, to tell whether a semicolon ends it or only a member of its statement set.
class SetTracker {
 public:
  void See(const Token& token) {
    if (token.Is("BEGIN") && after_set_) open_ = true;
    if (token.Is("END") && starts_member_) open_ = false;
    starts_member_ = token.Is(";") || (token.Is("BEGIN") && after_set_);
    after_set_ = token.Is("SET") && after_statement_;
    after_statement_ = token.Is("STATEMENT");
  }
  bool open() const { return open_; }

 private:
  bool open_ = false;
  bool after_statement_ = false;
  bool after_set_ = false;
  bool starts_member_ = false;
};

}  // namespace

std::vector<StatementText> SplitScript(std::string_view script) {
  constexpr std::string_view kByteOrderMark = "\uFEFF";
  if (script.starts_with(kByteOrderMark)) script.remove_prefix(kByteOrderMark.size());
  std::vector<StatementText> statements;
  sql::Lexer lexer(script, {1, 1});
  for (Token token = lexer.Next(); token.kind != Token::Kind::kEnd; token = lexer.Next()) {
    if (token.Is(";")) continue;
    const Token first = token;
    std::string_view last;
    SetTracker set;
    for (; token.kind != Token::Kind::kEnd && (set.open() || !token.Is(";")); token = lexer.Next()) {
      set.See(token);
      last = token.source;
    }
    statements.push_back({std::string(first.source.data(), last.data() + last.size()), first.at.line, first.at.column});
  }
  return statements;
}

}  // namespace millrace
