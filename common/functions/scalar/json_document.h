#pragma once

#include <string>

#include "common/values/json_tape.h"

namespace millrace {

// Parses one text after another.
class JsonDocument {
 public:
  // The value, valid until the next call; nullptr if the text is not JSON.
  const JsonToken* Parse(std::string_view text);

 private:
  std::string padded_;
  JsonTape tape_;
};

// As Flink writes a value: with no spaces, with keys sorted, and with the last of equal keys.
void AppendJson(const JsonToken& value, std::string& out);
// A number as Java's BigDecimal prints it: "1.50" stays so, and "1e3" becomes "1E+3".
void AppendJsonNumber(std::string_view number, std::string& out);
// A string's own text, and any other value as JSON.
void AppendUnquoted(const JsonToken& value, std::string& out);

// Writes an object from members in any order, sorted by key. Of equal keys the last wins.
class JsonObjectWriter {
 public:
  explicit JsonObjectWriter(std::string& out) : out_(out), start_(out.size()) {}

  // Append the value to `out` next.
  void Key(std::string_view key);
  void Finish();

 private:
  struct Member {
    std::string key;
    size_t begin;
    size_t end;
  };

  std::string& out_;
  size_t start_;
  std::vector<Member> members_;
};

}  // namespace millrace
