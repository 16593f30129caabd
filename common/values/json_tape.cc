#include "common/values/json_tape.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "common/values/digits.h"
#include "common/values/simd_targets.h"
#include "common/values/utf8.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/values/json_tape.cc"
#include <hwy/foreach_target.h>

#include "common/values/find_bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace millrace::HWY_NAMESPACE {
namespace {

// Each reader takes the place where its piece starts, and returns its end, or nullptr once it has set `failure_`.
class Tokenizer {
 public:
  Tokenizer(const char* end, std::vector<JsonToken>& tokens)
      : end_(end), tokens_(tokens), next_(tokens.data()), room_end_(next_ + tokens.size()) {}

  JsonParse Run(const char* at) {
    const char* stop = Value(SkipSpace(at), 0);
    return stop != nullptr ? JsonParse{JsonParse::Status::kOk, stop} : failure_;
  }

 private:
  // The end of the text reads as a NUL, which no rule accepts.
  HWY_INLINE char Peek(const char* at) const { return at < end_ ? *at : '\0'; }

  HWY_INLINE const char* SkipSpace(const char* at) const {
    while (IsJsonSpace(*at) && at < end_) ++at;
    return at;
  }

  const char* Fault(const char* at, const char* fault) {
    failure_ = at < end_ ? JsonParse{JsonParse::Status::kMalformed, at, fault}
                         : JsonParse{JsonParse::Status::kIncomplete, end_};
    return nullptr;
  }

  HWY_NOINLINE void Grow() {
    const size_t used = tokens_.size();
    tokens_.resize(2 * used + 64);
    next_ = tokens_.data() + used;
    room_end_ = tokens_.data() + tokens_.size();
  }

  HWY_INLINE void Add(JsonKind kind, const char* begin, const char* end, bool has_escapes = false) {
    if (HWY_UNLIKELY(next_ == room_end_)) Grow();
    *next_++ = {std::string_view(begin, end - begin), 1, kind, has_escapes};
  }

  HWY_INLINE const char* Value(const char* at, int depth) {
    const char first = Peek(at);
    if (first == '"') return String(at + 1);
    if (IsDigit(first) || first == '-') return Number(at);
    if (first == '{' || first == '[') return Container(at, depth + 1);
    if (first == 'n') return Word(at, "null", JsonKind::kNull);
    return Word(at, first == 't' ? "true" : "false", JsonKind::kBoolean);
  }

  HWY_INLINE const char* Word(const char* at, std::string_view word, JsonKind kind) {
    const size_t size = HWY_MIN(word.size(), static_cast<size_t>(end_ - at));
    if (!std::string_view(at, size).starts_with(word)) {
      return Fault(word.starts_with(std::string_view(at, size)) ? end_ : at, "expected a value");
    }
    Add(kind, at, at + size);
    return at + size;
  }

  // The first byte from `at` on that is marked in one of the window's masks, or one at or after the end.
  HWY_INLINE const char* NextMarked(const char* at, const uint64_t& marks) {
    if (const size_t offset = at - window_; HWY_LIKELY(offset < 64 && marks >> offset != 0)) {
      return at + std::countr_zero(marks >> offset);
    }
    for (;; at += 64) {
      window_ = at;
      string_stops_ = FindAll<64>(at, EndsPlainJsonText{});
      non_digits_ = FindAll<64>(at, IsNotDigit{});
      if (marks != 0 || end_ - at <= 64) return at + std::countr_zero(marks);
    }
  }

  HWY_INLINE const char* Digits(const char* at) {
    if (!IsDigit(Peek(at))) return Fault(at, "expected a digit");
    at = NextMarked(at, non_digits_);
    return HWY_MIN(at, end_);
  }

  HWY_INLINE const char* Number(const char* begin) {
    const char* whole = begin + (*begin == '-' ? 1 : 0);
    const char* at = Digits(whole);
    if (at != nullptr && *whole == '0' && at > whole + 1) return Fault(begin, "a number cannot have a leading zero");
    if (at != nullptr && Peek(at) == '.') at = Digits(at + 1);
    if (at != nullptr && (Peek(at) | 0x20) == 'e')
      at = Digits(at + (Peek(at + 1) == '-' || Peek(at + 1) == '+' ? 2 : 1));
    if (at != nullptr) Add(JsonKind::kNumber, begin, at);
    return at;
  }

  HWY_INLINE const char* String(const char* begin) {
    bool has_escapes = false;
    for (const char* at = begin;;) {
      at = NextMarked(at, string_stops_);
      if (HWY_UNLIKELY(at >= end_)) return Fault(end_, nullptr);
      if (HWY_LIKELY(*at == '"')) {
        Add(JsonKind::kString, begin, at, has_escapes);
        return at + 1;
      }
      if (*at == '\n') return Fault(at, "the line ends inside a string");
      has_escapes |= *at == '\\';
      at = *at == '\\' ? Escape(at + 1) : at + 1;
      if (at == nullptr) return nullptr;
    }
  }

  const char* Escape(const char* at) {
    const char letter = Peek(at);
    if (letter != 'u') {
      const bool known = letter == '"' || letter == '\\' || letter == '/' || letter == 'b' || letter == 'f' ||
                         letter == 'n' || letter == 'r' || letter == 't';
      return known ? at + 1 : Fault(at, "unknown escape after a backslash");
    }
    for (int i = 1; i <= 4; ++i) {
      const char c = Peek(at + i);
      if (!IsDigit(c) && ((c | 0x20) < 'a' || (c | 0x20) > 'f')) return Fault(at + i, "expected a hexadecimal digit");
    }
    return at + 5;
  }

  // Up to the start of the key's value.
  HWY_INLINE const char* Key(const char* at) {
    if (Peek(at) != '"') {
      return Fault(at, Peek(at) == '}' ? "a comma cannot end an object" : "expected a key in double quotes");
    }
    at = String(at + 1);
    if (at == nullptr) return nullptr;
    at = SkipSpace(at);
    return Peek(at) == ':' ? SkipSpace(at + 1) : Fault(at, "expected ':'");
  }

  HWY_NOINLINE const char* Container(const char* begin, int depth) {
    if (depth > JsonTape::kMaxDepth) return Fault(begin, "values are nested more than 1000 deep");
    const bool is_object = *begin == '{';
    const char close = is_object ? '}' : ']';
    const size_t index = next_ - tokens_.data();
    Add(is_object ? JsonKind::kObject : JsonKind::kArray, begin, begin);
    const char* at = SkipSpace(begin + 1);
    for (bool more = Peek(at) != close; more;) {
      if (is_object && (at = Key(at)) == nullptr) return nullptr;
      if ((at = Value(at, depth)) == nullptr) return nullptr;
      at = SkipSpace(at);
      more = Peek(at) == ',';
      if (more) at = SkipSpace(at + 1);
    }
    if (Peek(at) != close) return Fault(at, is_object ? "expected ',' or '}'" : "expected ',' or ']'");
    JsonToken& token = tokens_[index];
    token.text = std::string_view(begin, at + 1 - begin);
    token.span = static_cast<uint32_t>(next_ - &token);
    return at + 1;
  }

  const char* const end_;
  std::vector<JsonToken>& tokens_;
  JsonToken* next_;
  JsonToken* room_end_;
  JsonParse failure_{};
  // What is known of 64 bytes, which usually hold several tokens.
  const char* window_ = nullptr;
  uint64_t string_stops_ = 0;
  uint64_t non_digits_ = 0;
};

}  // namespace

JsonParse Tokenize(std::string_view text, std::vector<JsonToken>& tokens) {
  return Tokenizer(text.data() + text.size(), tokens).Run(text.data());
}

}  // namespace millrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace millrace {
namespace {

// `at` is the backslash of a \u escape.
char32_t CodeUnitAt(const char* at) {
  uint32_t unit = 0;
  std::from_chars(at + 2, at + 6, unit, 16);
  return unit;
}

// Reads one \u escape, or a surrogate pair.
char32_t ReadCodePoint(const char*& at, const char* end) {
  const char32_t unit = CodeUnitAt(at);
  at += 6;
  if (unit >> 10 != 0xD800 >> 10 || at == end || at[0] != '\\' || at[1] != 'u') return unit;
  const char32_t low = CodeUnitAt(at);
  if (low >> 10 != 0xDC00 >> 10) return unit;
  at += 6;
  return 0x10000 + ((unit - 0xD800) << 10) + (low - 0xDC00);
}

char EscapedByte(char letter) {
  switch (letter) {
    case 'b':
      return '\b';
    case 'f':
      return '\f';
    case 'n':
      return '\n';
    case 'r':
      return '\r';
    case 't':
      return '\t';
    default:
      return letter;
  }
}

}  // namespace

HWY_EXPORT(Tokenize);

JsonParse JsonTape::Parse(std::string_view text) { return HWY_DYNAMIC_DISPATCH(Tokenize)(text, tokens_); }

std::string_view JsonToken::UnescapeInto(std::string& scratch) const {
  constexpr ptrdiff_t kWord = sizeof(uint64_t);
  constexpr uint64_t kEachByte = 0x0101010101010101;
  if (scratch.size() < text.size() + kWord) scratch.resize(text.size() + kWord);
  char* out = scratch.data();
  const char* end = text.data() + text.size();
  for (const char* at = text.data(); at < end;) {
    // A word at a time, up to its first backslash. The input is padded.
    Store(out, Load<uint64_t>(at));
    const uint64_t others = Load<uint64_t>(at) ^ (kEachByte * '\\');
    const ptrdiff_t plain = std::countr_zero((others - kEachByte) & ~others & (kEachByte << 7)) / 8;
    out += std::min(plain, end - at);
    at += plain;
    if (plain == kWord || at >= end) continue;
    if (at[1] == 'u') {
      out = EncodeCharacter(ReadCodePoint(at, end), out);
    } else {
      *out++ = EscapedByte(at[1]);
      at += 2;
    }
  }
  return {scratch.data(), static_cast<size_t>(out - scratch.data())};
}

const JsonToken* JsonToken::Find(std::string_view key) const {
  if (kind != JsonKind::kObject) return nullptr;
  const JsonToken* found = nullptr;
  std::string scratch;
  for (const JsonToken* member = first(); member != next(); member = member->next_key()) {
    if (member->Unescaped(scratch) == key) found = &member->value();
  }
  return found;
}

}  // namespace millrace
#endif
