#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/utf8.h"
#include "connectors/generator/fake_text.h"

namespace millrace::generator {
namespace {

constexpr int64_t kLongestText = 1 << 20;

struct Part {
  TextMaker make;
  int64_t steps = 1;  // The most work that making it takes.
};

class PatternReader {
 public:
  explicit PatternReader(std::string_view pattern) : pattern_(pattern) {}

  TextMaker ReadAll() {
    Part whole = ReadChoice(0);
    Require(at_end(), "has a ')' too many");
    return std::move(whole.make);
  }

 private:
  bool at_end() const { return at_ == pattern_.size(); }
  bool Accept(std::string_view text) {
    const bool found = pattern_.substr(at_).starts_with(text);
    at_ += found ? text.size() : 0;
    return found;
  }
  char32_t Next() {
    Require(!at_end(), "ends too soon");
    return NextCharacter(pattern_, at_);
  }
  void Require(bool holds, std::string_view fault) const {
    if (!holds) Fail(Fault::kUser, "the pattern '{}' {}", Excerpt(pattern_), fault);
  }

  Part ReadChoice(int depth) {
    constexpr int kDeepest = 32;
    Require(depth < kDeepest, "is nested too deeply");
    std::vector<std::vector<TextMaker>> choices;
    int64_t most = 1;
    do {
      std::vector<TextMaker>& sequence = choices.emplace_back();
      for (int64_t steps = 0; !at_end() && pattern_[at_] != '|' && pattern_[at_] != ')';) {
        Part part = ReadRepeated(ReadAtom(depth));
        most = std::max(most, steps += part.steps);
        Require(most <= kLongestText, "matches text that is too long");
        sequence.push_back(std::move(part.make));
      }
    } while (Accept("|"));
    return {[choices = std::move(choices)](Draw& draw, std::string& out) {
              for (const TextMaker& make : draw.OneOf(choices)) make(draw, out);
            },
            most};
  }

  Part ReadRepeated(Part once) {
    constexpr int64_t kOpenEnd = 8;
    int64_t least = 0;
    int64_t most = kOpenEnd;
    if (Accept("{")) {
      const size_t close = pattern_.find('}', at_);
      Require(close != std::string_view::npos, "lacks a '}'");
      const std::string_view counts = pattern_.substr(at_, close - at_);
      least = ParseWholeNumber(Trim(counts.substr(0, counts.find(',')))).value_or(-1);
      Require(least >= 0 && least <= kLongestText, "has a wrong count");
      most = counts.ends_with(',') ? least + kOpenEnd
                                   : ParseWholeNumber(Trim(counts.substr(counts.find(',') + 1))).value_or(-1);
      Require(most >= least && most <= kLongestText, "has a wrong count");
      at_ = close + 1;
    } else if (Accept("?")) {
      most = 1;
    } else if (Accept("+")) {
      least = 1;
    } else if (!Accept("*")) {
      return once;
    }
    Accept("?");
    return {[make = std::move(once.make), least, most](Draw& draw, std::string& out) {
              for (int64_t times = draw.Between(least, most); times > 0; --times) make(draw, out);
            },
            std::max<int64_t>(once.steps * most, 1)};
  }

  Part ReadAtom(int depth) {
    if (Accept("^") || Accept("$")) return {[](Draw& /*draw*/, std::string& /*out*/) {}};
    if (Accept("(?:") || Accept("(")) {
      Part group = ReadChoice(depth + 1);
      Require(Accept(")"), "lacks a ')'");
      return group;
    }
    const std::u32string letters = Accept("[") ? ReadClass() : (Accept(".") ? Range('a', 'z') : ReadLetters());
    Require(!letters.empty(), "has a class that matches nothing");
    return {[letters](Draw& draw, std::string& out) { AppendCharacter(draw.OneOf(letters), out); }};
  }

  std::u32string ReadClass() {
    const bool negated = Accept("^");
    std::u32string letters;
    while (!Accept("]")) {
      std::u32string first = ReadLetters();
      if (first.size() == 1 && !pattern_.substr(at_).starts_with("-]") && Accept("-"))
        first = Range(first[0], ReadLetters()[0]);
      letters += first;
      Require(std::ssize(letters) <= kLongestText / 16, "has a class that is too large");
    }
    if (!negated) return letters;
    std::u32string others = Range(' ', '~');
    std::erase_if(others, [&](char32_t letter) { return letters.find(letter) != std::u32string::npos; });
    return others;
  }

  // One character, or a class such as \d.
  std::u32string ReadLetters() {
    if (!Accept("\\")) return {Next()};
    const char32_t letter = Next();
    if (letter == 'd') return Range('0', '9');
    if (letter == 'w') return Range('0', '9') + Range('a', 'z') + Range('A', 'Z');
    if (letter == 's') return U" ";
    if (letter == 't' || letter == 'n') return letter == 't' ? U"\t" : U"\n";
    Require(letter > 127 || std::isalnum(static_cast<int>(letter)) == 0, "has an escape that is not supported");
    return {letter};
  }

  static std::u32string Range(char32_t first, char32_t last) {
    std::u32string letters;
    for (char32_t letter = first; letter <= last; ++letter) letters += letter;
    return letters;
  }

  const std::string_view pattern_;
  size_t at_ = 0;
};

}  // namespace

TextMaker MakeMatchingText(std::string_view pattern) { return PatternReader(pattern).ReadAll(); }

}  // namespace millrace::generator
