#include "common/functions/registry.h"
#include "common/values/padded_text.h"
#include "common/values/text_search.h"
#include "common/values/utf8.h"

namespace millrace {
namespace {

using Text = std::string_view;
constexpr size_t kNone = Occurrences::kNone;

int64_t PositionAt(Text text, size_t offset) {
  return offset == kNone ? 0 : static_cast<int64_t>(CountCharacters(text.substr(0, offset))) + 1;
}

// The `nth` occurrence, overlapping ones included. A negative `from` searches backwards, from the end.
int64_t Instr(Text text, Text needle, int64_t from, int64_t nth) {
  if (nth <= 0) Fail(Fault::kData, "The occurrence that INSTR looks for must be 1 or more, not {}.", nth);
  if (from == 0) return 0;
  const auto length = static_cast<int64_t>(from > 0 ? 0 : CountCharacters(text));
  if (needle.empty()) return from > 0 ? 1 : length + 1;
  size_t at = kNone;
  if (from > 0) {
    for (size_t next = OffsetOfCharacter(text, from - 1); nth-- > 0; next = at + 1) {
      if ((at = FindText(text, needle, next)) == kNone) break;
    }
  } else if (from >= -length) {
    for (size_t end = OffsetOfCharacter(text, length + from + 1); nth-- > 0; end = at + needle.size() - 1) {
      if ((at = text.substr(0, end).rfind(needle)) == kNone) break;
    }
  }
  return PositionAt(text, at);
}

// Copies in whole blocks, so both sides need kBlock spare bytes. It spares a branch on the size, which seldom repeats.
constexpr size_t kBlock = 64;
char* CopyBlocks(const char* from, size_t size, char* to) {
  std::memcpy(to, from, kBlock);
  for (size_t done = kBlock; done < size; done += kBlock) std::memcpy(to + done, from + done, kBlock);
  return to + size;
}

class Replacer {
 public:
  StringRef operator()(const StringRef& value, Text needle, Text replacement, ColumnBuilder& out) {
    const Text text = value.view();
    if (needle.empty()) return Interleave(text, replacement, out);
    Occurrences places(text, needle);
    size_t at = places.Next();
    if (at == kNone) return value;
    size_t most = text.size() + kBlock;
    if (replacement.size() > needle.size()) {
      for (Occurrences counted(text, needle); counted.Next() != kNone;) most += replacement.size() - needle.size();
    }
    if (padded_.size() < text.size() + kBlock) padded_.resize(text.size() + kBlock);
    const char* source = static_cast<char*>(std::memcpy(padded_.data(), text.data(), text.size()));
    return WriteText(out, most, [&](char* to) {
      size_t done = 0;
      for (; at != kNone; at = places.Next()) {
        to = std::copy(replacement.begin(), replacement.end(), CopyBlocks(source + done, at - done, to));
        done = at + needle.size();
      }
      return CopyBlocks(source + done, text.size() - done, to);
    });
  }

 private:
  static StringRef Interleave(Text text, Text between, ColumnBuilder& out) {
    return WriteText(out, text.size() + (text.size() + 1) * between.size(), [&](char* to) {
      for (const char byte : text) {
        if (!IsContinuationByte(byte)) to = std::copy(between.begin(), between.end(), to);
        *to++ = byte;
      }
      return std::copy(between.begin(), between.end(), to);
    });
  }

  std::string padded_;
};

// An empty separator stands for any white space.
std::optional<StringRef> SearchPart(Text text, Text separator, int64_t index) {
  if (index < 0 || text.empty()) return std::nullopt;
  Occurrences places(text, separator);
  for (size_t start = 0;; --index) {
    const size_t end = separator.empty() ? text.find_first_of(" \t\n\v\f\r", start) : places.Next();
    if (index == 0) return PartOf(text, start, std::min(end, text.size()) - start);
    if (end == kNone) return std::nullopt;
    start = end + std::max<size_t>(separator.size(), 1);
  }
}

// Most parts end at a one-byte separator within the first block.
[[gnu::always_inline]] inline bool FindEarlyPart(Text text, Text separator, int64_t index, StringRef& part) {
  if (separator.size() != 1 || static_cast<uint64_t>(index) >= 64) return false;
  uint64_t ends = MatchingBytes(text.data(), std::min<size_t>(text.size(), 64), separator[0]);
  uint64_t starts = ends << 1 | 1;
  for (; index > 0; --index) {
    starts &= starts - 1;
    ends &= ends - 1;
  }
  if (ends == 0) return false;
  part = PartOf(text, __builtin_ctzll(starts), __builtin_ctzll(ends) - __builtin_ctzll(starts));
  return true;
}

void Split(Text text, Text separator, ColumnBuilder& parts) {
  if (separator.empty()) {
    for (size_t start = 0, end = 0; start < text.size(); start = end) {
      NextCharacter(text, end);
      parts.AppendText(text.substr(start, end - start));
    }
  } else if (!text.empty()) {
    Occurrences places(text, separator);
    for (size_t start = 0, end = 0; end != kNone; start = end + separator.size()) {
      end = places.Next();
      parts.AppendText(text.substr(start, end - start));
    }
  }
}

constexpr Function kFunctions[] = {
    {.doc = {"POSITION or LOCATE(needle STRING, text STRING, from INTEGER = 1) -> INT",
             "Where the needle first occurs, counting from 1; 0 if it does not.", "POSITION('an' IN 'banana' FROM 3)",
             "4"},
     .compile = Plain(
         [](Text needle, Text text, int64_t from) { return Instr(text, needle, std::max<int64_t>(from, 1), 1); })},
    {.doc = {"INSTR(text STRING, needle STRING, from INTEGER = 1, occurrence INTEGER = 1) -> INT",
             "Where an occurrence of the needle is; 0 if there is none. A negative `from` searches backwards.",
             "INSTR('banana', 'a', -1, 2)", "4"},
     .compile = Plain([](Text text, Text needle, int64_t from, int64_t nth) { return Instr(text, needle, from, nth); }),
     .can_fail = [](const Expr& call) { return AsInt64(*call.args[3]).value_or(0) <= 0; }},
    {.doc = {"STARTSWITH(text STRING|BYTES, start STRING|BYTES) -> BOOLEAN", "Whether the text starts so.",
             "STARTSWITH('millrace', 'mill')", "TRUE"},
     .compile = Plain([](Text text, Text start) { return text.starts_with(start); })},
    {.doc = {"ENDSWITH(text STRING|BYTES, end STRING|BYTES) -> BOOLEAN", "Whether the text ends so.",
             "ENDSWITH('millrace', 'mill')", "FALSE"},
     .compile = Plain([](Text text, Text end) { return text.ends_with(end); })},
    {.doc = {"REPLACE(text STRING, needle STRING, replacement STRING) -> STRING", "Replaces each occurrence.",
             "REPLACE('banana', 'an', '-')", "b--a"},
     .compile = [](const CallSite&) { return PerRow(Replacer()); }},
    {.doc = {"SPLIT_INDEX(text STRING, separator STRING, index INTEGER) -> STRING or NULL",
             "The part with an index, from 0; NULL if there is none.", "SPLIT_INDEX('a,b,c', ',', 1)", "b"},
     .compile = Plain([](Text text, Text separator, int64_t index) {
       StringRef part;
       return FindEarlyPart(text, separator, index, part) ? part : SearchPart(text, separator, index);
     })},
    {.doc = {"SPLIT_INDEX(text STRING, separator_code INTEGER, index INTEGER) -> STRING or NULL",
             "The same, with the separator given as for CHR.", "SPLIT_INDEX('a,b,c', 44, 2)", "c"},
     .bind =
         [](Call& call) {
           call.args[1] = BindCall("CHR", {call.args[1]});
           return call.Exactly(call.declared);
         }},
    {.doc = {"SPLIT(text STRING, separator STRING) -> ARRAY<STRING>",
             "The parts between separators, or the characters if the separator is empty.", "SPLIT('a,,c', ',')",
             "[a, , c]"},
     .compile = Plain([](Text text, Text separator, ColumnBuilder& out) {
       const size_t first = out.child(0).size();
       Split(text, separator, out.child(0));
       out.CloseList(first);
     })},
};

}  // namespace

Family SearchFunctions() { return {"Searching and splitting text", kFunctions}; }

}  // namespace millrace
