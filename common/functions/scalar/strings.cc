#include <unicode/ucasemap.h>
#include <unicode/uchar.h>

#include <algorithm>

#include "common/functions/registry.h"
#include "common/values/characters.h"
#include "common/values/numbers.h"
#include "common/values/utf8.h"

namespace millrace {
namespace {

using Text = std::string_view;

char* Put(Text text, char* out) { return std::copy(text.begin(), text.end(), out); }
Text FirstCharacters(Text text, size_t count) { return text.substr(0, OffsetOfCharacter(text, count)); }
Text AfterCharacters(Text text, size_t count) { return text.substr(OffsetOfCharacter(text, count)); }

Text LastCharacter(Text text) {
  size_t start = text.size() - 1;
  while (start > 0 && IsContinuationByte(text[start])) --start;
  return text.substr(start);
}

// Changes the case of the letters from `first` on, in eight ASCII bytes.
constexpr uint64_t FlipCase(uint64_t word, char first) {
  constexpr uint64_t kOnes = 0x0101'0101'0101'0101;
  const uint64_t letters = (word + kOnes * (0x80 - first)) & ~(word + kOnes * (0x80 - first - 26)) & kOnes * 0x80;
  return word ^ letters >> 2;
}

StringRef ChangeUnicodeCase(Text text, bool to_upper, ColumnBuilder& out) {
  static const UCaseMap* const kRoot = [] {
    UErrorCode status = U_ZERO_ERROR;
    return ucasemap_open("", 0, &status);
  }();
  const size_t most = 3 * text.size();
  return WriteText(out, most, [&](char* at) {
    UErrorCode status = U_ZERO_ERROR;
    const int size = (to_upper ? ucasemap_utf8ToUpper : ucasemap_utf8ToLower)(
        kRoot, at, static_cast<int>(most), text.data(), static_cast<int>(text.size()), &status);
    Check(U_SUCCESS(status) != 0, "a change of case failed");
    return at + size;
  });
}

KernelPtr CompileCase(const CallSite& site) {
  const char first = site.call.function == "UPPER" ? 'a' : 'A';
  return PerRow([first](const StringRef& value, ColumnBuilder& out) {
    if (value.is_inline() && ((value.head() | value.tail()) & 0x8080'8080'8080'8080) == 0) {
      const uint64_t words[] = {FlipCase(value.head(), first), FlipCase(value.tail(), first)};
      return Load<StringRef>(words);
    }
    const Text text = value.view();
    if (!IsAscii(text)) return ChangeUnicodeCase(text, first == 'a', out);
    return WriteText(out, text.size(), [&](char* at) {
      for (size_t next = 0; next < text.size(); next += 8) {
        const size_t i = std::min(next, text.size() - 8);
        Store(at + i, FlipCase(Load<uint64_t>(text.data() + i), first));
      }
      return at + text.size();
    });
  });
}

ExprPtr BindConcatenation(Call& call) {
  const Type& a = call.type(0);
  const Type& b = call.type(1);
  const int64_t length = int64_t{a.length()} + b.length();
  const Type unbounded = a.IsText() ? Type::String() : Type::Bytes();
  return call.Strict(length >= Type::kMaxLength ? unbounded : Type(std::max(a.id(), b.id()), static_cast<int>(length)));
}

// Skips NULLs.
StringRef JoinTexts(Text separator, Rest parts, ColumnBuilder& out) {
  size_t size = 0;
  for (size_t i = 0; i < parts.size(); ++i) size += separator.size() + parts[i].text().size();
  return WriteText(out, size, [&](char* at) {
    Text before;
    for (size_t i = 0; i < parts.size(); ++i) {
      if (parts[i].is_null()) continue;
      at = Put(parts[i].text(), Put(before, at));
      before = separator;
    }
    return at;
  });
}

constexpr Function::Compile kConcatenatePair = Plain([](Text a, Text b, ColumnBuilder& out) {
  return WriteText(out, a.size() + b.size(), [&](char* at) { return Put(b, Put(a, at)); });
});

std::optional<Text> Substring(Text text, int64_t from, int64_t count) {
  if (count < 0) return std::nullopt;
  const int64_t skipped =
      from < 0 ? from + static_cast<int64_t>(CountCharacters(text)) : std::max<int64_t>(from - 1, 0);
  return skipped < 0 ? Text() : FirstCharacters(AfterCharacters(text, skipped), count);
}

Text Trimmed(Text text, Text characters, bool leading, bool trailing) {
  if (characters.size() == 1) {
    while (leading && text.starts_with(characters[0])) text.remove_prefix(1);
    while (trailing && text.ends_with(characters[0])) text.remove_suffix(1);
    return text;
  }
  const auto listed = [&](Text character) { return characters.find(character) != Text::npos; };
  while (leading && !text.empty() && listed(FirstCharacters(text, 1))) text = AfterCharacters(text, 1);
  while (trailing && !text.empty() && listed(LastCharacter(text))) text.remove_suffix(LastCharacter(text).size());
  return text;
}

KernelPtr CompileTrim(const CallSite& site) {
  return PerRow([side = site.call.function[0]](Text text, Text characters) {
    return Trimmed(text, characters, side != 'R', side != 'L');
  });
}

ExprPtr BindTrimSide(Call& call) {
  const Text side = *AsText(*call.args[0]);
  if (side != "LEADING" && side != "TRAILING" && side != "BOTH") call.Refuse("Write TRIM(BOTH characters FROM text).");
  return BindCall(side == "LEADING" ? "LTRIM" : side == "TRAILING" ? "RTRIM" : "BTRIM", {call.args[2], call.args[1]});
}

void AppendRepeated(Text text, size_t times, std::string& out) {
  CheckTextSize(static_cast<UInt128>(text.size()) * times);
  for (size_t i = 0; i < times && !text.empty(); ++i) out += text;
}

KernelPtr CompilePad(const CallSite& site) {
  return PerRow([on_left = site.call.function == "LPAD"](Text text, int64_t length, Text padding, std::string& out) {
    if (length < 0 || padding.empty()) return false;
    text = FirstCharacters(text, length);
    const size_t missing = length - CountCharacters(text);
    const size_t each = CountCharacters(padding);
    if (!on_left) out += text;
    AppendRepeated(padding, missing / each, out);
    out += FirstCharacters(padding, missing % each);
    if (on_left) out += text;
    return true;
  });
}

void Overlay(Text text, Text placing, int64_t from, int64_t count, std::string& out) {
  const Text rest = from < 1 ? Text() : AfterCharacters(text, from - 1);
  out += text.substr(0, text.size() - rest.size());
  if (rest.empty()) return;
  out += placing;
  if (count >= 0) out += AfterCharacters(rest, count);
}

void InitCap(Text text, std::string& out) {
  bool in_word = false;
  for (const char c : text) {
    const bool is_letter = IsAsciiLetter(c);
    out += !is_letter ? c : static_cast<char>(in_word ? c | 0x20 : c & ~0x20);
    in_word = is_letter || IsDigit(c);
  }
}

void Translate(Text text, Text from, Text to, std::string& out) {
  while (!text.empty()) {
    const Text character = FirstCharacters(text, 1);
    const size_t found = from.find(character);
    out += found == Text::npos ? character
                               : FirstCharacters(AfterCharacters(to, CountCharacters(from.substr(0, found))), 1);
    text.remove_prefix(character.size());
  }
}

Text TextOrEmpty(Cell cell) { return cell.is_null() ? Text() : cell.text(); }

bool AllCharacters(Text text, UBool (*holds)(UChar32)) {
  for (size_t offset = 0; offset < text.size();) {
    if (holds(static_cast<UChar32>(NextCharacter(text, offset))) == 0) return false;
  }
  return !text.empty();
}

bool IsNumber(Text text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  double value = 0;
  return first != Text::npos && ParseDouble(text.substr(first, text.find_last_not_of(" \t\r\n") + 1 - first), value);
}

constexpr Function kFunctions[] = {
    {.doc = {"||(a STRING, b STRING) -> STRING", "The two texts, joined.", "'mill' || 'race'", "millrace"},
     .compile = kConcatenatePair,
     .bind = BindConcatenation},
    {.doc = {"||(a BYTES, b BYTES) -> BYTES", "The bytes of both.", "x'61' || x'62'", "x'6162'"},
     .compile = kConcatenatePair,
     .bind = BindConcatenation},
    {.doc = {"CONCAT(text STRING, more STRING...) -> STRING", "The texts, joined; NULL if any is NULL.",
             "CONCAT('a', 'b', 'c')", "abc"},
     .compile = Plain([](Rest parts, ColumnBuilder& out) -> std::optional<StringRef> {
       for (size_t i = 0; i < parts.size(); ++i) {
         if (parts[i].is_null()) return std::nullopt;
       }
       return JoinTexts("", parts, out);
     })},
    {.doc = {"CONCAT_WS(separator STRING, text STRING...) -> STRING",
             "The texts that are not NULL, with the separator.", "CONCAT_WS('-', 'a', NULL, 'c')", "a-c"},
     .compile = Plain([](Text separator, Rest parts, ColumnBuilder& out) { return JoinTexts(separator, parts, out); })},
    {.doc = {"CHAR_LENGTH or CHARACTER_LENGTH or LENGTH(text STRING) -> INT", "The number of characters.",
             "CHAR_LENGTH('café')", "4"},
     .compile = Plain([](Text text) { return static_cast<int64_t>(CountCharacters(text)); })},
    {.doc = {"UPPER(text STRING) -> as text", "The text in upper case.", "UPPER('straße')", "STRASSE"},
     .compile = CompileCase},
    {.doc = {"LOWER(text STRING) -> as text", "The text in lower case.", "LOWER('ÉCOLE')", "école"},
     .compile = CompileCase},
    {.doc = {"INITCAP(text STRING) -> as text",
             "Each word of ASCII letters and digits with only its first in upper case.", "INITCAP('mILL race')",
             "Mill Race"},
     .compile = Plain([](Text text, std::string& out) { InitCap(text, out); })},
    {.doc = {"SUBSTRING or SUBSTR(text STRING, from INTEGER, count INTEGER = 2147483647) -> STRING or NULL",
             "Characters from a position, which counts from 1, or from the end if negative. NULL for a negative count.",
             "SUBSTRING('millrace' FROM 5 FOR 3)", "rac"},
     .compile = Plain([](Text text, int64_t from, int64_t count) { return Substring(text, from, count); })},
    {.doc = {"LEFT(text STRING, count INTEGER) -> STRING", "The first characters.", "LEFT('millrace', 4)", "mill"},
     .compile = Plain([](Text text, int64_t count) { return FirstCharacters(text, std::max<int64_t>(count, 0)); })},
    {.doc = {"RIGHT(text STRING, count INTEGER) -> STRING", "The last characters.", "RIGHT('millrace', 4)", "race"},
     .compile = Plain([](Text text, int64_t count) {
       const auto length = static_cast<int64_t>(CountCharacters(text));
       return AfterCharacters(text, length - std::clamp<int64_t>(count, 0, length));
     })},
    {.doc = {"TRIM(text STRING) -> STRING", "Without the spaces at both ends.", "TRIM(' a b ')", "a b"},
     .bind = [](Call& call) { return BindCall("BTRIM", call.args); }},
    {.doc = {"TRIM(side KEYWORD, characters STRING, text STRING) -> STRING",
             "Without any of the characters at the LEADING end, the TRAILING one, or BOTH.",
             "TRIM(LEADING '0' FROM '0070')", "70"},
     .bind = BindTrimSide},
    {.doc = {"LTRIM(text STRING, characters STRING = ' ') -> STRING", "Without any of the characters at the start.",
             "LTRIM('xyax', 'yx')", "ax"},
     .compile = CompileTrim},
    {.doc = {"RTRIM(text STRING, characters STRING = ' ') -> STRING", "Without any of the characters at the end.",
             "RTRIM('xaxy', 'yx')", "xa"},
     .compile = CompileTrim},
    {.doc = {"BTRIM(text STRING, characters STRING = ' ') -> STRING", "Without any of the characters at either end.",
             "BTRIM('xaxy', 'yx')", "a"},
     .compile = CompileTrim},
    {.doc = {"LPAD(text STRING, length INTEGER, padding STRING) -> STRING or NULL",
             "Cut to the length, or padded on the left. NULL for a negative length or no padding.", "LPAD('7', 3, '0')",
             "007"},
     .compile = CompilePad},
    {.doc = {"RPAD(text STRING, length INTEGER, padding STRING) -> STRING or NULL", "As LPAD, padded on the right.",
             "RPAD('a', 4, 'xy')", "axyx"},
     .compile = CompilePad},
    {.doc = {"REPEAT(text STRING, times INTEGER) -> STRING", "The text, several times over.", "REPEAT('ab', 2)",
             "abab"},
     .compile = Plain(
         [](Text text, int64_t times, std::string& out) { AppendRepeated(text, std::max<int64_t>(times, 0), out); })},
    {.doc = {"REVERSE(text STRING) -> STRING", "The characters from last to first.", "REVERSE('café')", "éfac"},
     .compile = Plain([](Text text, ColumnBuilder& out) {
       return WriteText(out, text.size(), [&](char* at) {
         if (IsAscii(text)) return std::reverse_copy(text.begin(), text.end(), at);
         for (; !text.empty(); text.remove_suffix(LastCharacter(text).size())) at = Put(LastCharacter(text), at);
         return at;
       });
     })},
    {.doc = {"OVERLAY(text STRING, placing STRING, from INTEGER, count INTEGER) -> STRING",
             "Replaces characters from a position. A position outside the text changes nothing.",
             "OVERLAY('abcdef' PLACING '-' FROM 2 FOR 3)", "a-ef"},
     .compile = Plain([](Text text, Text placing, int64_t from, int64_t count, std::string& out) {
       Overlay(text, placing, from, count, out);
     })},
    {.doc = {"OVERLAY(text STRING, placing STRING, from INTEGER) -> STRING",
             "Replaces as many characters as it places.", "OVERLAY('abcdef' PLACING '--' FROM 2)", "a--def"},
     .bind =
         [](Call& call) {
           call.args.push_back(BindCall("CHAR_LENGTH", {call.args[1]}));
           return call.Exactly(call.declared);
         }},
    {.doc = {"TRANSLATE or TRANSLATE3(text STRING, from STRING, to STRING) -> STRING",
             "Replaces each character of `from` by the one at its place in `to`, or drops it if there is none.",
             "TRANSLATE('banana', 'an', 'o')", "booo"},
     .compile = Plain([](Text text, Cell from, Cell to, std::string& out) {
       Translate(text, TextOrEmpty(from), TextOrEmpty(to), out);
     })},
    {.doc = {"ASCII(text STRING) -> INT", "The code point of the first character; 0 for empty text.", "ASCII('é')",
             "233"},
     .compile = Plain([](Text text) {
       size_t offset = 0;
       return text.empty() ? 0 : int64_t{NextCharacter(text, offset)};
     })},
    {.doc = {"CHR(code INTEGER) -> STRING", "The character whose code is the remainder by 256; empty if negative.",
             "CHR(65)", "A"},
     .compile = Plain([](int64_t code, std::string& out) {
       if (code >= 0) AppendCharacter(code & 0xFF, out);
     })},
    {.doc = {"ELT(position INTEGER, text STRING|BYTES, more STRING|BYTES...) -> their common type",
             "The text at a position, from 1; NULL if there is none.", "ELT(2, 'a', 'b')", "b"},
     .compile = Plain([](int64_t position, Rest texts) -> std::optional<Text> {
       if (position < 1 || position > std::ssize(texts) || texts[position - 1].is_null()) return std::nullopt;
       return texts[position - 1].text();
     }),
     .bind = [](Call& call) { return call.Exactly(call.Unify(1).WithNullable(true)); }},
    {.doc = {"IS_ALPHA(text STRING) -> BOOLEAN NOT NULL", "Whether it is one or more letters.", "IS_ALPHA('é')",
             "TRUE"},
     .compile = Plain([](Cell text) { return AllCharacters(TextOrEmpty(text), u_isalpha); })},
    {.doc = {"IS_ALPHA(number NUMERIC) -> BOOLEAN NOT NULL", "A number is not.", "IS_ALPHA(1)", "FALSE"},
     .bind = [](Call&) { return BooleanLiteral(false); }},
    {.doc = {"IS_DIGIT(text STRING) -> BOOLEAN NOT NULL", "Whether it is one or more digits.", "IS_DIGIT('-1')",
             "FALSE"},
     .compile = Plain([](Cell text) { return AllCharacters(TextOrEmpty(text), u_isdigit); })},
    {.doc = {"IS_DIGIT(number NUMERIC) -> BOOLEAN NOT NULL", "Whether it is of an integer type, and not NULL.",
             "IS_DIGIT(1)", "TRUE"},
     .bind =
         [](Call& call) {
           return call.type(0).IsInteger() ? BindCall("IS NOT NULL", call.args) : BooleanLiteral(false);
         }},
    {.doc = {"IS_DECIMAL(text STRING) -> BOOLEAN NOT NULL", "Whether it reads as a number.", "IS_DECIMAL('-1.5e3')",
             "TRUE"},
     .compile = Plain([](Cell text) { return IsNumber(TextOrEmpty(text)); })},
    {.doc = {"IS_DECIMAL(number NUMERIC) -> BOOLEAN NOT NULL", "Whether it is not NULL.", "IS_DECIMAL(1.5)", "TRUE"},
     .bind = [](Call& call) { return BindCall("IS NOT NULL", call.args); }},
};

}  // namespace

Family StringFunctions() { return {"Text", kFunctions}; }

}  // namespace millrace
