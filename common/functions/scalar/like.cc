#include "common/base/text.h"
#include "common/functions/registry.h"
#include "common/functions/scalar/compiled.h"
#include "common/values/regex.h"
#include "common/values/text_search.h"
#include "common/values/utf8.h"

namespace millrace {
namespace {

using Text = std::string_view;
constexpr size_t kNone = Text::npos;

// A pattern is compiled from its escape character, then this byte, which no text holds, and then the pattern itself.
constexpr char kMark = '\xFF';

struct Source {
  explicit Source(Text joined) : escape(joined.substr(0, joined.find(kMark))), rest(joined.substr(escape.size() + 1)) {}

  // Takes the next character, and says whether it was escaped. `escapable` lists what may be, besides the escape.
  bool Next(Text escapable, Text& character) {
    character = Take();
    if (character != (escape.empty() ? "\\" : escape)) return false;
    if (rest.starts_with(character) || (!rest.empty() && escapable.find(rest[0]) != kNone)) {
      character = Take();
    } else if (!escape.empty()) {
      Fail(Fault::kData, "In a pattern, the escape character '{}' must be followed by itself or one of {}", escape,
           escapable);
    }
    return true;
  }
  Text Take() {
    const Text character = rest.substr(0, OffsetOfCharacter(rest, 1));
    rest.remove_prefix(character.size());
    return character;
  }

  Text escape;
  Text rest;
};

class LikePattern {
 public:
  explicit LikePattern(Text joined) : pieces_(1) {
    for (Source source(joined); !source.rest.empty();) {
      Text character;
      const bool escaped = source.Next("%_", character);
      if (!escaped && character == "%") {
        pieces_.emplace_back();
        continue;
      }
      const bool is_any = !escaped && character == "_";
      pieces_.back().text += is_any ? Text(&kMark, 1) : character;
      pieces_.back().has_any |= is_any;
      ++pieces_.back().characters;
    }
  }

  // Taking the first place of each piece leaves the most for the others, so nothing is tried twice.
  bool Matches(Text text) const {
    size_t at = pieces_[0].EndOfMatchAt(text, 0);
    if (pieces_.size() == 1) return at == text.size();
    for (size_t i = 1; i + 1 < pieces_.size() && at != kNone; ++i) at = pieces_[i].EndOfFirstMatch(text, at);
    return at != kNone && pieces_.back().Ends(text.substr(at));
  }

 private:
  // What lies between two '%', with kMark for each '_'.
  struct Piece {
    size_t EndOfMatchAt(Text subject, size_t at) const {
      if (!has_any) return subject.substr(at).starts_with(text) ? at + text.size() : kNone;
      for (const char wanted : text) {
        if (at == subject.size() || (wanted != kMark && wanted != subject[at])) return kNone;
        for (++at; wanted == kMark && at < subject.size() && IsContinuationByte(subject[at]);) ++at;
      }
      return at;
    }
    size_t EndOfFirstMatch(Text subject, size_t from) const {
      if (!has_any) {
        const size_t at = text.empty() ? from : FindText(subject, text, from);
        return at == kNone ? kNone : at + text.size();
      }
      for (; from < subject.size(); NextCharacter(subject, from)) {
        if (const size_t end = EndOfMatchAt(subject, from); end != kNone) return end;
      }
      return kNone;
    }
    bool Ends(Text subject) const {
      if (!has_any) return subject.ends_with(text);
      const size_t length = CountCharacters(subject);
      return length >= characters && EndOfMatchAt(subject, OffsetOfCharacter(subject, length - characters)) != kNone;
    }

    std::string text;
    size_t characters = 0;
    bool has_any = false;
  };

  std::vector<Piece> pieces_;
};

class SimilarPattern {
 public:
  explicit SimilarPattern(Text joined) : regex_(Translate(joined), Regex::Extent::kWhole) {}
  bool Matches(Text text) { return regex_.Find(text); }

 private:
  static std::string NamedClass(Source& source) {
    const Text name = source.rest.substr(1, source.rest.find(":]") - 1);
    source.rest.remove_prefix(std::min(source.rest.size(), name.size() + 3));
    const std::string lower = AsciiLower(name);
    if (lower == "space" || lower == "whitespace") return lower == "space" ? " " : "\\s";
    return lower == "alpha"   ? "A-Za-z"
           : lower == "alnum" ? "A-Za-z0-9"
           : lower == "upper" ? "A-Z"
           : lower == "lower" ? "a-z"
           : lower == "digit" ? "0-9"
                              : "[";
  }

  static std::string Translate(Text joined) {
    std::string out = "(?s)";
    bool in_class = false;
    for (Source source(joined); !source.rest.empty();) {
      Text character;
      if (source.Next(source.escape.empty() ? "" : "[]()|^-+*_%?{}.", character) || character == "$" ||
          character == "\\") {
        out.append("\\Q").append(character).append("\\E");
      } else if (in_class && character == "[" && source.rest.starts_with(':')) {
        out += NamedClass(source);
      } else {
        out += in_class ? character : character == "%" ? ".*" : character == "_" ? "." : character;
        in_class = in_class ? character != "]" : character == "[";
      }
    }
    return out;
  }

  Regex regex_;
};

void CheckEscape(Text escape, Fault fault) {
  if (CountCharacters(escape) != 1) Fail(fault, "ESCAPE takes one character, not '{}'.", Excerpt(escape));
}

template <typename Pattern>
KernelPtr CompileMatch(const CallSite& site) {
  const bool is_constant = site.call.args[1]->IsLiteral() && site.call.args.back()->IsLiteral();
  return PerRow([is_constant, patterns = Compiled<Pattern>(is_constant), joined = std::string()](
                    Text text, Text pattern, Rest escape) mutable -> std::optional<bool> {
    if (!is_constant || joined.empty()) {
      if (escape.size() > 0 && escape[0].is_null()) return std::nullopt;
      if (escape.size() > 0) CheckEscape(escape[0].text(), Fault::kData);
      joined.assign(escape.size() > 0 ? escape[0].text() : "").append(1, kMark).append(pattern);
    }
    return patterns.For(joined).Matches(text);
  });
}

ExprPtr BindEscaped(Call& call) {
  if (const std::optional<Text> escape = AsText(*call.args[2])) CheckEscape(*escape, Fault::kUser);
  return call.Exactly(call.declared);
}

ExprPtr BindIgnoringCase(Call& call) {
  for (ExprPtr& arg : call.args) arg = BindCall("LOWER", {arg});
  return BindCall("LIKE", call.args);
}

constexpr Function kFunctions[] = {
    {.doc = {"LIKE(text STRING, pattern STRING) -> BOOLEAN",
             "Whether the whole text matches: `%` is any text, `_` any character, and a backslash escapes them.",
             "'millrace' LIKE 'm_ll%'", "TRUE"},
     .compile = CompileMatch<LikePattern>},
    {.doc = {"LIKE(text STRING, pattern STRING, escape STRING) -> BOOLEAN", "The same, with another escape character.",
             "'50%' LIKE '%!%' ESCAPE '!'", "TRUE"},
     .compile = CompileMatch<LikePattern>,
     .bind = BindEscaped,
     .can_fail = Always},
    {.doc = {"ILIKE(text STRING, pattern STRING, escape STRING...) -> BOOLEAN", "As LIKE, in any letter case.",
             "'Millrace' ILIKE 'MILL%'", "TRUE"},
     .bind = BindIgnoringCase},
    {.doc = {"SIMILAR TO(text STRING, pattern STRING) -> BOOLEAN",
             "As LIKE, with a regular expression's alternatives, repeats and classes.",
             "'ab12' SIMILAR TO '(ab|cd)[0-9]+'", "TRUE"},
     .compile = CompileMatch<SimilarPattern>,
     .can_fail = Always},
    {.doc = {"SIMILAR TO(text STRING, pattern STRING, escape STRING) -> BOOLEAN", "The same, with an escape character.",
             "'a+' SIMILAR TO 'a!+' ESCAPE '!'", "TRUE"},
     .compile = CompileMatch<SimilarPattern>,
     .bind = BindEscaped,
     .can_fail = Always},
};

}  // namespace

Family LikeFunctions() { return {"Patterns", kFunctions}; }

}  // namespace millrace
