#include "common/values/regex_syntax.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "common/base/text.h"
#include "common/values/characters.h"
#include "common/values/utf8.h"

namespace millrace {
namespace {

using Text = std::string_view;

constexpr int kDeepest = 100;

bool IsAlphanumeric(char c) { return IsDigit(c) || IsAsciiLetter(c); }

Text Take(Text& text, size_t size) {
  const Text taken = text.substr(0, size);
  text.remove_prefix(taken.size());
  return taken;
}
// Up to and with `end`, or all.
Text TakeThrough(Text& text, Text end) { return Take(text, std::min(text.find(end), text.size()) + end.size()); }

class Translator {
 public:
  explicit Translator(Text pattern) : rest_(pattern) {}

  std::string Translate() {
    std::string out;
    while (!rest_.empty()) {
      if (rest_[0] == '\\') {
        out += Escape(false);
      } else if (Consume(rest_, '[')) {
        out += Class(0);
      } else if (rest_.starts_with("(?")) {
        out += Flags();
      } else {
        out += Take(rest_, 1);
      }
    }
    return unicode_classes_ ? "(*UCP)" + out : out;
  }

 private:
  // Java's u and d have no effect here, and its U means Unicode classes.
  std::string Flags() {
    std::string out(Take(rest_, 2));
    for (const char flag : Take(rest_, rest_.find_first_not_of("imsxduU-"))) {
      unicode_classes_ |= flag == 'U';
      if (!IsOneOf(flag, "duU")) out += flag;
    }
    return out;
  }

  std::string CodePoint() {
    const auto unit = [&] { return std::strtoul(std::string(Take(rest_, 6).substr(2)).c_str(), nullptr, 16); };
    uint64_t code = unit();
    if (code >> 10 == 0xD800 >> 10 && rest_.starts_with("\\u"))
      code = 0x10000 + ((code & 0x3FF) << 10) + (unit() & 0x3FF);
    std::string out = "\\x{";
    for (int shift = 20; shift >= 0; shift -= 4) out += "0123456789abcdef"[code >> shift & 15];
    return out + '}';
  }

  std::string Property(bool in_class) {
    constexpr Text kPosix[] = {"Lower", "Upper", "ASCII", "Alpha", "Digit",  "Alnum", "Punct",
                               "Graph", "Print", "Blank", "Cntrl", "XDigit", "Space"};
    const Text opening = Take(rest_, 3);
    Text name = Take(rest_, rest_.find('}'));
    if (!Consume(rest_, '}')) return std::string(opening);
    if (std::ranges::find(kPosix, name) != std::end(kPosix)) {
      const std::string posix = (opening[1] == 'P' ? "[:^" : "[:") + AsciiLower(name) + ":]";
      return in_class ? posix : '[' + posix + ']';
    }
    if (name.starts_with("Is")) name.remove_prefix(2);
    constexpr std::pair<Text, Text> kRenamed[] = {
        {"Letter", "L"},         {"Digit", "Nd"},     {"Punctuation", "P"}, {"javaLowerCase", "Ll"},
        {"javaUpperCase", "Lu"}, {"javaLetter", "L"}, {"javaDigit", "Nd"},  {"javaWhitespace", "Xsp"}};
    for (const auto& [java, pcre] : kRenamed) name = name == java ? pcre : name;
    return std::string(opening).append(name) + '}';
  }

  std::string Escape(bool in_class) {
    if (rest_.starts_with("\\Q")) return std::string(TakeThrough(rest_, "\\E"));
    if (rest_.starts_with("\\u")) return CodePoint();
    const bool is_property = rest_.starts_with("\\p{") || rest_.starts_with("\\P{");
    std::string out = is_property ? Property(in_class) : std::string(Take(rest_, 2));
    // Java reads a hyphen after a class as itself.
    if (in_class && (is_property || IsOneOf(out.back(), "dDwWsShH")) && Consume(rest_, '-')) out += "\\-";
    return out;
  }

  // After its '['. PCRE2 has no nested classes and no &&, so those become alternatives and look-aheads.
  std::string Class(int depth) {
    if (depth > kDeepest) return "[";
    const bool negated = Consume(rest_, '^');
    std::string conditions;
    std::string members = Consume(rest_, ']') ? "\\]" : "";
    std::vector<std::string> nested;
    const auto operand = [&] {
      if (!members.empty()) nested.push_back('[' + std::exchange(members, "") + ']');
      return "(?:" + Join(std::exchange(nested, {}), "|") + ')';
    };
    while (!Consume(rest_, ']')) {
      if (rest_.empty()) return "[";
      if (rest_[0] == '\\') {
        members += Escape(true);
      } else if (Consume(rest_, '[')) {
        nested.push_back(Class(depth + 1));
      } else if (rest_.starts_with("&&")) {
        Take(rest_, 2);
        conditions += "(?=" + operand() + ')';
      } else {
        members.append(IsOneOf(rest_[0], "^:.=") ? "\\" : "").append(Take(rest_, 1));
      }
    }
    if (conditions.empty() && nested.empty()) return (negated ? "[^" : "[") + members + ']';
    return negated ? "(?:(?!" + conditions + operand() + ")(?s:.))" : "(?:" + conditions + operand() + ')';
  }

  Text rest_;
  bool unicode_classes_ = false;
};

// Knows the common syntax only, and gives up on anything else.
class RequiredTextFinder {
 public:
  explicit RequiredTextFinder(Text pattern) : rest_(pattern) {}

  RequiredText Find() {
    RequiredText best;
    RequiredText run;
    for (size_t before = 0; !rest_.empty() && rest_[0] != '|';) {
      const Item item = NextItem(0);
      if (item.literal.empty()) {
        run.text.clear();
      } else {
        if (run.text.empty()) run.most_bytes_before = before;
        run.text += item.literal;
        if (run.text.size() > best.text.size()) best = {run.text.substr(0, kLongest), run.most_bytes_before};
      }
      before = std::min(before + item.most_bytes, kUnbounded);
    }
    return gave_up_ || !rest_.empty() ? RequiredText() : best;
  }

 private:
  static constexpr size_t kUnbounded = RequiredText::kUnbounded;
  static constexpr size_t kLongest = 32;
  static constexpr size_t kCharacterBytes = 4;

  struct Item {
    size_t most_bytes;
    Text literal;  // Where it is exactly this character.
  };

  Item GiveUp() {
    gave_up_ = true;
    rest_ = {};
    return {0};
  }

  Item NextItem(int depth) {
    const Item atom = NextAtom(depth);
    if (rest_.empty() || !IsOneOf(rest_[0], "?*+{")) return atom;
    const bool optional = rest_[0] == '?';
    if (rest_[0] == '{' && (rest_.size() < 2 || !IsDigit(rest_[1]))) return GiveUp();
    const Text quantifier = rest_[0] == '{' ? TakeThrough(rest_, "}") : Take(rest_, 1);
    if (quantifier.find_first_not_of("0123456789,}", 1) != Text::npos) return GiveUp();
    if (!Consume(rest_, '?')) Consume(rest_, '+');
    return {optional ? atom.most_bytes : kUnbounded};
  }

  Item NextAtom(int depth) {
    const Text character = Take(rest_, OffsetOfCharacter(rest_, 1));
    switch (character[0]) {
      case '^':
      case '$':
        return {0};
      case '.':
        return {kCharacterBytes};
      case '[':
        return SkipClass();
      case '(':
        return Group(depth + 1);
      case '\\': {
        const Text escaped = Take(rest_, OffsetOfCharacter(rest_, 1));
        if (!IsAlphanumeric(escaped[0])) return {escaped.size(), escaped};
        return IsOneOf(escaped[0], "dDwWsSbBtnr") ? Item{kCharacterBytes} : GiveUp();
      }
      default:
        return {character.size(), character};
    }
  }

  Item SkipClass() {
    while (!Consume(rest_, ']')) {
      if (rest_.empty() || rest_[0] == '[' || rest_.starts_with("\\Q") || rest_.starts_with("\\c")) return GiveUp();
      Take(rest_, rest_[0] == '\\' ? 2 : 1);
    }
    return {kCharacterBytes};
  }

  Item Group(int depth) {
    if (depth > kDeepest || rest_.starts_with('*') || (Consume(rest_, '?') && !Consume(rest_, ':'))) return GiveUp();
    size_t most = 0;
    for (size_t bytes = 0; !rest_.empty() && !Consume(rest_, ')'); most = std::max(most, bytes)) {
      bytes = Consume(rest_, '|') ? 0 : std::min(bytes + NextItem(depth).most_bytes, kUnbounded);
    }
    return {most};
  }

  Text rest_;
  bool gave_up_ = false;
};

}  // namespace

std::string JavaPatternToPcre(std::string_view pattern) { return Translator(pattern).Translate(); }
RequiredText FindRequiredText(std::string_view pattern) { return RequiredTextFinder(pattern).Find(); }

}  // namespace millrace
