#include "common/functions/registry.h"
#include "common/functions/scalar/compiled.h"
#include "common/functions/scalar/equality.h"
#include "common/values/regex.h"
#include "common/values/utf8.h"

namespace millrace {
namespace {

using Text = std::string_view;

// As in Flink, a malformed pattern gives NULL and not an error. It has no groups at all.
struct Pattern {
  explicit Pattern(Text source) {
    try {
      groups = std::ssize(regex.emplace(source).GroupNames());
    } catch (const Error&) {
      groups = 0;
    }
  }
  Regex* WithGroup(int64_t group) { return group >= 0 && group < groups ? &*regex : nullptr; }

  std::optional<Regex> regex;
  int64_t groups;
};
using Patterns = Compiled<Pattern>;

KernelPtr CompileExtract(const CallSite& site) {
  return PerRow([patterns = Patterns(site, 1)](Text text, Text pattern, int64_t group) mutable {
    Regex* regex = patterns.For(pattern).WithGroup(group);
    return regex != nullptr && regex->Find(text) ? regex->Group(group) : std::nullopt;
  });
}

KernelPtr CompileExtractAll(const CallSite& site) {
  return PerRow([patterns = Patterns(site, 1)](Text text, Text pattern, int64_t group, ColumnBuilder& out) mutable {
    Regex* regex = patterns.For(pattern).WithGroup(group);
    if (regex == nullptr) return out.AppendNull();
    ColumnBuilder& matches = out.child(0);
    const size_t first = matches.size();
    for (bool found = regex->Find(text); found; found = regex->FindNext()) {
      const std::optional<Text> match = regex->Group(group);
      match ? matches.AppendText(*match) : matches.AppendNull();
    }
    out.CloseList(first);
  });
}

KernelPtr CompileReplace(const CallSite& site) {
  return PerRow([patterns = Patterns(site, 1)](Text text, Text pattern, Text replacement, std::string& out) mutable {
    Regex* regex = patterns.For(pattern).WithGroup(0);
    if (regex == nullptr) return false;
    size_t done = 0;
    for (bool found = regex->Find(text); found; found = regex->FindNext()) {
      out.append(text, done, regex->begin() - done).append(replacement);
      CheckTextSize(out.size());
      done = regex->end();
    }
    out.append(text, done);
    return true;
  });
}

// REGEXP_COUNT and REGEXP_INSTR.
KernelPtr CompileMeasure(const CallSite& site) {
  return PerRow([patterns = Patterns(site, 1), counts = site.call.function == "REGEXP_COUNT"](
                    Text text, Text pattern) mutable -> std::optional<int64_t> {
    Regex* regex = patterns.For(pattern).WithGroup(0);
    if (regex == nullptr) return std::nullopt;
    if (!regex->Find(text)) return 0;
    if (!counts) return CountCharacters(text.substr(0, regex->begin())) + 1;
    int64_t count = 1;
    while (regex->FindNext()) ++count;
    return count;
  });
}

// Splits as Java's String.split does, and puts the pairs in a ROW<key, value> column.
class PairSplitter {
 public:
  explicit PairSplitter(const CallSite& site)
      : between_pairs_(site, 1), within_pair_(site, 2), pairs_(site.result().element()), map_(site.result()) {}

  void operator()(Text text, Text between_pairs, Text within_pair, ColumnBuilder& out) {
    Regex& separator = between_pairs_.For(between_pairs);
    Regex& assignment = within_pair_.For(within_pair);
    parts_.clear();
    size_t start = 0;
    for (bool found = FirstCut(separator, text); found; found = separator.FindNext()) {
      parts_.push_back(text.substr(start, separator.begin() - start));
      start = separator.end();
    }
    parts_.push_back(text.substr(start));
    while (!parts_.empty() && parts_.back().empty()) parts_.pop_back();
    for (const Text part : parts_) {
      const bool has_value = FirstCut(assignment, part);
      pairs_.child(0).AppendText(has_value ? part.substr(0, assignment.begin()) : part);
      has_value ? pairs_.child(1).AppendText(part.substr(assignment.end())) : pairs_.child(1).AppendNull();
      pairs_.CloseStruct();
    }
    const ColumnPtr pairs = pairs_.Finish();
    for (size_t i = 0; i < pairs->size(); ++i) map_.Put({pairs->child(0), i}, {pairs->child(1), i});
    map_.Finish(out);
  }

 private:
  static bool FirstCut(Regex& regex, Text text) { return regex.Find(text) && (regex.end() > 0 || regex.FindNext()); }

  Compiled<Regex> between_pairs_;
  Compiled<Regex> within_pair_;
  std::vector<Text> parts_;
  ColumnBuilder pairs_;
  MapMaker map_;
};

constexpr Function kFunctions[] = {
    {.doc = {"REGEXP(text STRING, pattern STRING) -> BOOLEAN",
             "Whether the pattern, in Java's syntax, matches anywhere. A wrong pattern does not.",
             "REGEXP('order 66', '\\d+')", "TRUE"},
     .compile =
         [](const CallSite& site) {
           return PerRow([patterns = Patterns(site, 1)](Text text, Text pattern) mutable {
             Regex* regex = patterns.For(pattern).WithGroup(0);
             return regex != nullptr && regex->Find(text);
           });
         }},
    {.doc = {"REGEXP_EXTRACT(text STRING, pattern STRING, group INTEGER = 0) -> STRING or NULL",
             "A group of the first match; 0 is the whole.", "REGEXP_EXTRACT('a=1&b=2', 'b=(\\d)', 1)", "2"},
     .compile = CompileExtract},
    {.doc = {"REGEXP_SUBSTR(text STRING, pattern STRING) -> STRING or NULL", "The first match.",
             "REGEXP_SUBSTR('order 66', '\\d+')", "66"},
     .bind = [](Call& call) { return BindCall("REGEXP_EXTRACT", call.args); }},
    {.doc = {"REGEXP_EXTRACT_ALL(text STRING, pattern STRING, group INTEGER = 1) -> ARRAY<STRING> or NULL",
             "A group of each match.", "REGEXP_EXTRACT_ALL('a=1&b=2', '(\\w)=')", "[a, b]"},
     .compile = CompileExtractAll},
    {.doc = {"REGEXP_REPLACE(text STRING, pattern STRING, replacement STRING) -> STRING or NULL",
             "Replaces each match. The replacement is plain text, with no `$1`.",
             "REGEXP_REPLACE('a1b22', '\\d+', '#')", "a#b#"},
     .compile = CompileReplace},
    {.doc = {"REGEXP_COUNT(text STRING, pattern STRING) -> INT or NULL", "The number of matches.",
             "REGEXP_COUNT('a1b22', '\\d+')", "2"},
     .compile = CompileMeasure},
    {.doc = {"REGEXP_INSTR(text STRING, pattern STRING) -> INT or NULL",
             "Where the first match is, from 1; 0 if there is none.", "REGEXP_INSTR('ab22', '\\d')", "3"},
     .compile = CompileMeasure},
    {.doc = {"STR_TO_MAP(text STRING, between_pairs STRING = ',', within_pair STRING = '=') -> MAP<STRING, STRING>",
             "A map of the pairs in the text. The separators are patterns.", "STR_TO_MAP('a=1,b')", "{a=1, b=NULL}"},
     .compile = [](const CallSite& site) { return PerRow(PairSplitter(site)); },
     .can_fail = Always},
};

}  // namespace

Family RegexFunctions() { return {"Regular expressions", kFunctions}; }

}  // namespace millrace
