#include <algorithm>

#include "common/base/error.h"
#include "common/functions/analysis.h"
#include "common/values/value_text.h"

namespace millrace {
namespace {

constexpr size_t kLongestText = 100'000;

bool IsInfix(const Expr& expr) {
  constexpr std::string_view kNames[] = {"+",
                                         "-",
                                         "*",
                                         "/",
                                         "||",
                                         "=",
                                         "<>",
                                         "<",
                                         "<=",
                                         ">",
                                         ">=",
                                         "AND",
                                         "OR",
                                         "IS DISTINCT FROM",
                                         "IS NOT DISTINCT FROM"};
  return expr.args.size() >= 2 && std::ranges::find(kNames, expr.function) != std::end(kNames);
}

bool IsPostfix(const Expr& expr) { return expr.args.size() == 1 && expr.function.starts_with("IS "); }

// Higher binds more tightly.
int Precedence(const Expr& expr) {
  if (expr.IsCall("OR")) return 1;
  if (expr.IsCall("AND")) return 2;
  if (expr.IsCall("NOT")) return 3;
  if (IsPostfix(expr) || expr.IsCall("IN")) return 4;
  if (!IsInfix(expr)) return 7;
  if (expr.IsCall("*") || expr.IsCall("/")) return 6;
  return expr.IsCall("+") || expr.IsCall("-") || expr.IsCall("||") ? 5 : 4;
}

class SqlWriter {
 public:
  explicit SqlWriter(const std::vector<std::string>& names) : names_(names) {}

  std::string Finish() { return std::move(out_); }

  void Write(const Expr& expr, int least_precedence = 0) {
    if (out_.size() > kLongestText) {
      if (!out_.ends_with("...")) out_ += "...";
    } else if (expr.IsColumn()) {
      out_ += expr.column < std::ssize(names_) ? names_[expr.column] : fmt::format("${}", expr.column);
    } else if (expr.IsLiteral()) {
      WriteLiteral(expr);
    } else if (Precedence(expr) < least_precedence) {
      out_ += '(';
      WriteCall(expr);
      out_ += ')';
    } else {
      WriteCall(expr);
    }
  }

 private:
  void WriteLiteral(const Expr& expr) {
    const Type& type = expr.type;
    const std::string text = ValuePrinter({}, ValuePrinter::Bytes::kAsHex).Print(type, *expr.literal, 0);
    const bool is_time = type.id() >= TypeId::kDate && !type.IsNested();
    if (expr.IsNullLiteral() || !(is_time || type.IsText())) {
      out_ += text;
      return;
    }
    const std::string name = type.ToString();
    if (is_time) out_ += name.substr(0, name.find_first_of("( ")) + ' ';
    out_ += '\'';
    for (const char c : text) out_.append(c == '\'' ? 2 : 1, c);
    out_ += '\'';
  }

  void WriteList(const Expr& call, size_t first) {
    out_ += '(';
    for (size_t i = first; i < call.args.size() && out_.size() <= kLongestText; ++i) {
      if (i > first) out_ += ", ";
      Write(*call.args[i]);
    }
    out_ += ')';
  }

  void WriteCase(const Expr& call) {
    out_ += "CASE";
    for (size_t i = 0; i < call.args.size(); ++i) {
      out_ += i % 2 == 1 ? " THEN " : i + 1 == call.args.size() ? " ELSE " : " WHEN ";
      Write(*call.args[i]);
    }
    out_ += " END";
  }

  void WriteCall(const Expr& call) {
    const int precedence = Precedence(call);
    if (IsInfix(call)) {
      for (size_t i = 0; i < call.args.size(); ++i) {
        if (i > 0) out_ += ' ' + call.function + ' ';
        Write(*call.args[i], i == 0 && precedence != 4 ? precedence : precedence + 1);
      }
    } else if (IsPostfix(call) || call.IsCall("IN")) {
      Write(*call.args[0], precedence + 1);
      out_ += ' ' + call.function;
      if (call.IsCall("IN")) {
        out_ += ' ';
        WriteList(call, 1);
      }
    } else if (call.IsCall("NOT")) {
      out_ += "NOT ";
      Write(*call.args[0], precedence);
    } else if (call.IsCall("CAST") || call.IsCall("TRY_CAST")) {
      out_ += call.function + '(';
      Write(*call.args[0]);
      out_ += " AS " + call.type.WithNullable(true).ToString() + ')';
    } else if (call.IsCall("FIELD")) {
      Write(*call.args[0], precedence);
      out_ += '.' + call.args[0]->type.fields()[*AsInt64(*call.args[1])].name;
    } else if (call.IsCall("CASE")) {
      WriteCase(call);
    } else if (call.IsCall("REQUIRE NOT NULL") || call.IsCall("ALIGN DECIMAL")) {
      Write(*call.args[0], precedence);
    } else {
      out_ += call.function;
      WriteList(call, 0);
    }
  }

  const std::vector<std::string>& names_;
  std::string out_;
};

}  // namespace

std::string ToSql(const Expr& expr, const std::vector<std::string>& column_names) {
  SqlWriter writer(column_names);
  writer.Write(expr);
  return writer.Finish();
}

}  // namespace millrace
