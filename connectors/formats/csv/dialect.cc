#include "connectors/formats/csv/dialect.h"

#include <algorithm>
#include <charconv>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/utf8.h"
#include "connectors/formats/text/value_syntax.h"

namespace millrace::formats {
namespace {

constexpr size_t kNone = std::string_view::npos;

char EscapedByte(char letter) {
  constexpr std::string_view kLetters = "nrt0";
  const size_t index = kLetters.find(letter);
  return index == kNone ? letter : "\n\r\t"[index];
}

// An option may spell a character as Java does: '\t', '\u0001' or '\001'.
std::string UnescapeCharacter(const std::string& text) {
  if (text.size() < 2 || text[0] != '\\') return text;
  const bool is_hex = text[1] == 'u';
  uint16_t code = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data() + (is_hex ? 2 : 1), end, code, is_hex ? 16 : 8);
  if (stop != end || error != std::errc()) return EscapedByte(text[1]) + text.substr(2);
  std::string character;
  AppendCharacter(code, character);
  return character;
}

bool IsLineBreak(char c) { return c == '\n' || c == '\r'; }

// Reads one record. Each step moves `at_` on, and returns false if the text ends too soon to tell.
class Splitter {
 public:
  Splitter(const CsvDialect& dialect, std::string_view text, bool at_end)
      : dialect_(dialect), begin_(text.data()), end_(begin_ + text.size()), at_(begin_), at_end_(at_end) {}

  CsvSplit Run(std::vector<CsvField>& fields) {
    fields.clear();
    if (dialect_.allows_comments) SkipSpaces();
    if (dialect_.allows_comments && at_ < end_ && *at_ == '#') {
      at_ = std::find_if(at_, end_, IsLineBreak);
      return EndRecord();
    }
    for (;;) {
      // Beyond any table's width, further fields would only take memory.
      constexpr size_t kMostFields = 1 << 20;
      CsvField& field = fields.size() < kMostFields ? fields.emplace_back() : fields.back() = {};
      if (fields.size() == kMostFields) NoteFault(at_, "a record has over a million fields");
      if (at_ == end_ || *at_ != dialect_.quote) {
        ReadPlain(field);
      } else if (!ReadQuoted(field)) {
        return {};
      }
      if (at_ == end_ || IsLineBreak(*at_)) return EndRecord();
      at_ += dialect_.delimiter.size();
      if (dialect_.skips_spaces) SkipSpaces();
    }
  }

 private:
  bool IsDelimiter(const char* at) const {
    return *at == dialect_.delimiter[0] && std::string_view(at, end_).starts_with(dialect_.delimiter);
  }

  void SkipSpaces() {
    while (at_ < end_ && *at_ == ' ' && !IsDelimiter(at_)) ++at_;
  }

  void NoteFault(const char* at, const char* fault) {
    if (split_.fault == nullptr) split_ = {.fault = fault, .at = at};
  }

  void ReadPlain(CsvField& field) {
    const char* at = at_;
    for (; at < end_ && !IsLineBreak(*at) && !IsDelimiter(at); ++at) {
      if (*at != dialect_.escape || at + 1 == end_) continue;
      field.has_escapes = true;
      ++at;
    }
    field.text = std::string_view(at_, at);
    at_ = at;
  }

  // The closing quote, or `end_`.
  const char* FindClose(CsvField& field) const {
    const char quote = *dialect_.quote;
    for (const char* at = at_ + 1; at < end_; at += 2) {
      if (dialect_.escape) {
        while (at < end_ && *at != quote && *at != dialect_.escape) ++at;
      } else {
        at += std::min<size_t>(std::string_view(at, end_).find(quote), end_ - at);
      }
      if (at == end_ || (*at == quote && (at + 1 == end_ || at[1] != quote))) return at;
      field.has_escapes = true;
    }
    return end_;
  }

  bool ReadQuoted(CsvField& field) {
    const char* close = FindClose(field);
    field.text = std::string_view(at_ + 1, close);
    field.is_quoted = true;
    const bool is_long = field.text.size() > CsvDialect::kMaxMultilineField;
    if (close == end_ && !at_end_ && !is_long) return false;
    if (close == end_ || is_long) {
      const char* line_end = std::find_if(at_, close, IsLineBreak);
      if (line_end != close || close == end_) {
        NoteFault(at_, is_long ? "a quote is not closed within 4 MiB" : "a quote is never closed");
        at_ = line_end;
        return true;
      }
    }
    at_ = close + 1;
    CsvField rest;
    ReadPlain(rest);
    if (rest.text.find_first_not_of(" \t") != kNone) NoteFault(close, "text follows a closing quote");
    return true;
  }

  CsvSplit EndRecord() {
    const std::string_view rest(at_, end_);
    if (!at_end_ && (rest.empty() || rest == "\r")) return {};
    split_.size = at_ - begin_ + (rest.starts_with("\r\n") ? 2 : rest.empty() ? 0 : 1);
    return split_;
  }

  const CsvDialect& dialect_;
  const char* const begin_;
  const char* const end_;
  const char* at_;
  const bool at_end_;
  CsvSplit split_;
};

void CheckColumns(const std::string& table, const Schema& columns) {
  const auto is_nested = [](const Field& field) { return field.type.IsNested(); };
  for (const Field& column : columns) {
    if (std::ranges::none_of(column.type.fields(), is_nested)) continue;
    Fail(Fault::kUser, "table {}: column `{}` is {}, but CSV holds only simple values, and ARRAYs and ROWs of them",
         table, column.name, column.type.ToString());
  }
}

}  // namespace

std::vector<sdk::Option> CsvDialect::Options() {
  using sdk::Option;
  std::vector<Option> options = ValueSyntax::Options();
  options.insert(
      options.end(),
      {Option::String("field-delimiter",
                      "One character, or an escape such as '\\t'. By default the header's, else a comma."),
       Option::String("quote-character", "What encloses a field. By default a double quote."),
       Option::Boolean("disable-quote-character", "Quotes are ordinary characters.").Default("false"),
       Option::String("escape-character", "Makes the next character ordinary."),
       Option::Boolean("allow-comments", "Skip the lines that start with '#'.").Default("false"),
       Option::String("array-element-delimiter", "What separates the parts of an ARRAY or a ROW.").Default(";"),
       Option::String("null-literal", "The text that stands for NULL."),
       Option::Enum(
           "header", {"auto", "true", "false"},
           "Whether files have a header. With 'auto', a line that names the columns is one, and none is written.")
           .Default("auto"),
       Option::Boolean("escape-formulas", "Write an apostrophe before text that a spreadsheet would run.")
           .Default("false"),
       Option::Boolean("write-bigdecimal-in-scientific-notation", "Write 2.5E+3, not 2500.").Default("true")});
  return options;
}

CsvDialect::CsvDialect(const std::string& table, const std::string& option_prefix, const Schema& columns,
                       const sdk::Options& options)
    : is_delimiter_given(options.Has("field-delimiter")),
      allows_comments(options.Boolean("allow-comments")),
      element_delimiter(options.Has("array-element-delimiter") ? options.String("array-element-delimiter") : ";") {
  CheckColumns(table, columns);
  const auto require = [&](bool holds, std::string_view key, std::string_view rule) {
    if (!holds) Fail(Fault::kUser, "table {}: '{}{}' {}", table, option_prefix, key, rule);
  };
  const auto read_ascii = [&](std::string_view key, std::optional<char>& into) {
    if (!options.Has(key)) return;
    const std::string text = options.String(key);
    require(text.size() == 1 && !IsLineBreak(text[0]), key, "must be one ASCII character, and no line break");
    into = text[0];
  };
  if (is_delimiter_given) delimiter = UnescapeCharacter(options.String("field-delimiter"));
  require(CountCharacters(delimiter) == 1 && !IsLineBreak(delimiter[0]), "field-delimiter",
          "must be one character, and no line break");
  read_ascii("quote-character", quote);
  read_ascii("escape-character", escape);
  if (options.Boolean("disable-quote-character")) {
    require(!options.Has("quote-character"), "quote-character", "cannot be given when quotes are disabled");
    quote.reset();
  }
  if (escape == quote) escape.reset();  // A quote already escapes a quote.
  require(delimiter[0] != quote && delimiter[0] != escape, "field-delimiter",
          "must differ from the quote and the escape character");
  require(!element_delimiter.empty(), "array-element-delimiter", "must not be empty");
  if (options.Has("null-literal")) null_literal = options.String("null-literal");
  if (options.String("header") == "true") header = Header::kPresent;
  if (options.String("header") == "false") header = Header::kAbsent;
}

CsvSplit CsvDialect::Split(std::string_view text, bool at_end, std::vector<CsvField>& fields) const {
  return Splitter(*this, text, at_end).Run(fields);
}

std::string_view CsvDialect::Unescape(const CsvField& field, std::string& scratch) const {
  if (!field.has_escapes) return field.text;
  scratch.resize(field.text.size());
  char* out = scratch.data();
  const char* end = field.text.data() + field.text.size();
  // No byte equals an int beyond a char's range.
  const int doubled = field.is_quoted ? *quote : 256;
  const int escaping = escape ? *escape : 256;
  for (const char* at = field.text.data(); at < end; ++at) {
    const char byte = *at;
    at += (byte == doubled || byte == escaping) && at + 1 < end ? 1 : 0;
    *out++ = byte == escaping ? EscapedByte(*at) : byte;
  }
  return {scratch.data(), out};
}

// After a line break either a record starts or a field goes on, quoted or not. Reading on from each of these guesses,
// the first end of a record that they share is a true one.
std::optional<size_t> CsvDialect::FindRecordStart(std::string_view window, bool at_end) const {
  const size_t line_break = window.find('\n');
  if (line_break == kNone) return std::nullopt;
  std::vector<CsvField> fields;
  std::vector<size_t> guesses = {line_break + 1};
  std::string text(window);
  const std::optional<char> plain = escape ? std::optional(delimiter == "a" ? 'b' : 'a') : std::nullopt;
  for (const std::optional<char> opening : {quote, plain}) {
    if (!opening) continue;
    text[line_break] = *opening;
    guesses.push_back(line_break + Split(std::string_view(text).substr(line_break), at_end, fields).size);
    if (guesses.back() == line_break) return std::nullopt;
  }
  for (;;) {
    const auto [behind, ahead] = std::ranges::minmax_element(guesses);
    if (*behind == *ahead) return *behind;
    const size_t size = Split(window.substr(*behind), at_end, fields).size;
    if (size == 0) return std::nullopt;
    *behind += size;
  }
}

}  // namespace millrace::formats
