#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

enum class JsonKind : uint8_t { kNull, kBoolean, kNumber, kString, kArray, kObject };

// One value or key on a tape. An array's elements follow it, as do an object's keys, each with its value.
struct JsonToken {
  // As written; a string's is without its quotes.
  std::string_view text;
  // How many tokens the value takes, this one included.
  uint32_t span;
  JsonKind kind;
  bool has_escapes;

  const JsonToken* first() const { return this + 1; }
  // The next value, which is also the end of this one's members.
  const JsonToken* next() const { return this + span; }
  // For a key.
  const JsonToken& value() const { return this[1]; }
  const JsonToken* next_key() const { return value().next(); }

  // The text with its escapes resolved, in `scratch` if it has any.
  std::string_view Unescaped(std::string& scratch) const { return has_escapes ? UnescapeInto(scratch) : text; }
  // The value of an object's last member with this key; nullptr if there is none, or if this is no object.
  const JsonToken* Find(std::string_view key) const;

 private:
  std::string_view UnescapeInto(std::string& scratch) const;
};

struct JsonParse {
  enum class Status : uint8_t { kOk, kIncomplete, kMalformed };

  Status status;
  // The end of the value, or the place of the fault.
  const char* stop;
  // For kMalformed: what is wrong.
  const char* fault = nullptr;
};

// Checks the grammar of one JSON value whose end need not be known, and lists its tokens. Numbers stay text, so that no
// digit is lost. As in Flink, a string may hold control characters, but here no line break. UTF-8 is not checked.
class JsonTape {
 public:
  static constexpr int kMaxDepth = 1000;
  static constexpr size_t kPadding = 128;

  // Reads the value that starts `text`, after any white space. kPadding readable bytes follow it.
  JsonParse Parse(std::string_view text);
  // After kOk, and until the next Parse.
  const JsonToken& root() const { return tokens_[0]; }

 private:
  std::vector<JsonToken> tokens_;
};

constexpr bool IsJsonSpace(char c) { return c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t'); }

}  // namespace millrace
