#include <gtest/gtest.h>

#include <random>

#include "common/base/error.h"
#include "common/columns/column_builder.h"
#include "common/expressions/evaluator.h"
#include "common/functions/analysis.h"
#include "common/functions/bind.h"
#include "common/values/regex.h"
#include "common/values/text_search.h"
#include "common/values/value_text.h"

namespace millrace {
namespace {

std::string RandomText(std::mt19937& random, std::span<const std::string_view> pieces, size_t most) {
  std::string text;
  for (size_t count = random() % (most + 1); count > 0; --count) text += pieces[random() % pieces.size()];
  return text;
}

ExprPtr Number(int64_t value) { return Int64Literal(Type::Int(), value); }

// Integer expressions over three columns, which often repeat earlier ones, and may divide by zero in any branch.
class ExprMaker {
 public:
  explicit ExprMaker(std::mt19937& random) : random_(random) {
    for (int i = 0; i < 3; ++i) made_.insert(made_.end(), {ColumnRef(i, Type::Int()), Number(i)});
  }

  ExprPtr Condition() {
    const ExprPtr test = BindCall(random_() % 2 == 0 ? "<" : "<>", {Any(), Any()});
    const unsigned form = random_() % 5;
    return form == 0  ? BindCall("IN", {Any(), Any(), Number(1)})
           : form > 2 ? test
                      : BindCall(form == 1 ? "AND" : "OR", {test, Condition()});
  }
  ExprPtr Next() {
    const unsigned form = random_() % 6;
    const ExprPtr divisor = Any();
    const ExprPtr quotient = BindCall("/", {Any(), divisor});
    return made_.emplace_back(form == 0   ? BindCall("CASE", {BindCall("<>", {divisor, Number(0)}), quotient, Any()})
                              : form == 1 ? BindCall("CASE", {Condition(), quotient, Condition(), Any(), quotient})
                              : form == 2 ? BindCall("COALESCE", {Any(), quotient, Any()})
                                          : BindCall(form == 3 ? "NULLIF" : "-", {Any(), Any()}));
  }

 private:
  ExprPtr Any() { return made_[random_() % made_.size()]; }

  std::mt19937& random_;
  std::vector<ExprPtr> made_;
};

// The rows as text; nullopt if evaluation fails.
std::optional<std::string> Evaluated(Evaluator& evaluator, const Batch& batch) {
  try {
    const Batch result = evaluator.Apply(batch);
    std::string text;
    for (size_t row = 0; row < result.rows; ++row) {
      for (const ColumnPtr& column : result.columns) text += ValuePrinter().Print(Type::Int(), *column, row) + ' ';
    }
    return text;
  } catch (const Error&) {
    return std::nullopt;
  }
}

TEST(Evaluator, GivesForABatchWhatItGivesForEachRow) {
  std::mt19937 random(1);
  const EvalContext context;
  for (int round = 0; round < 400; ++round) {
    ExprMaker maker(random);
    for (int i = 0; i < 4; ++i) maker.Next();
    const std::vector<ExprPtr> exprs = {maker.Next(), maker.Next()};
    const ExprPtr condition = maker.Condition();
    Batch batch{.rows = 40};
    for (int i = 0; i < 3; ++i) {
      ColumnBuilder column(Type::Int());
      while (column.size() < batch.rows) random() % 5 == 0 ? column.AppendNull() : column.Append<int64_t>(random() % 4);
      batch.columns.push_back(column.Finish());
    }
    Evaluator evaluator(condition, exprs, context);
    std::vector<RowIndex> harmless;
    std::string expected;
    for (RowIndex row = 0; row < batch.rows; ++row) {
      const std::optional<std::string> text = Evaluated(evaluator, Slice(batch, row, 1));
      if (text) harmless.push_back(row);
      expected += text.value_or("");
    }
    Evaluator folded(FoldConstants(condition, "UTC"), {FoldConstants(exprs[0], "UTC"), FoldConstants(exprs[1], "UTC")},
                     context);
    ASSERT_TRUE(Evaluated(evaluator, Gather(batch, harmless)) == expected) << round;
    ASSERT_TRUE(Evaluated(folded, Gather(batch, harmless)) == expected) << round;
    ASSERT_TRUE(Evaluated(evaluator, batch).has_value() == (harmless.size() == batch.rows)) << round;
  }
}

TEST(Evaluator, FindsValuesInAListOfAHundredThousand) {
  std::vector<ExprPtr> args = {ColumnRef(0, Type::Int())};
  ColumnBuilder column(Type::Int());
  for (int64_t i = 0; i < 100'000; ++i) {
    args.push_back(Number(3 * i));
    column.Append(i);
  }
  const EvalContext context;
  EXPECT_EQ(Evaluator(BindCall("IN", args), {}, context).Apply({100'000, {column.Finish()}}).rows, 33'334U);
}

TEST(TextSearch, FindsWhatTheStandardLibraryFinds) {
  std::mt19937 random(2);
  constexpr std::string_view kPieces[] = {"a", "a", "b", "ab", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"};
  for (int round = 0; round < 5000; ++round) {
    const std::string text = RandomText(random, kPieces, 40);
    const std::string needle = RandomText(random, kPieces, 3) + "ab"[round % 2];
    size_t from = random() % (text.size() + 2);
    Occurrences places(text, needle, from);
    for (size_t at = 0; at != std::string::npos; from = at + needle.size()) {
      at = text.find(needle, from);
      ASSERT_EQ(places.Next(), at) << needle << " in " << text;
    }
  }
}

// In a group that resets flags, a pattern means the same, but no required text is found in it.
TEST(Regex, MatchesAlikeWithAndWithoutItsRequiredText) {
  std::mt19937 random(3);
  constexpr std::string_view kAtoms[] = {"a",    "b", "ab",  "é",         "ab",  "(^|b)", "a?", "b*",
                                         "[aé]", ".", "\\b", "(?:aé|b)?", "\\.", "a{2}",  "$",  "|"};
  constexpr std::string_view kLetters[] = {"a", "b", "é", ".", "ab", "abé"};
  for (int round = 0; round < 1000; ++round) {
    const std::string pattern = RandomText(random, kAtoms, 6);
    Regex fast(pattern);
    Regex plain("(?-i:" + pattern + ")");
    const std::string text = RandomText(random, kLetters, 30);
    for (bool first = true, found = true; found; first = false) {
      found = first ? plain.Find(text) : plain.FindNext();
      ASSERT_EQ(first ? fast.Find(text) : fast.FindNext(), found) << pattern << " in " << text;
      ASSERT_TRUE(!found || (fast.begin() == plain.begin() && fast.end() == plain.end())) << pattern << " in " << text;
    }
  }
}

}  // namespace
}  // namespace millrace
