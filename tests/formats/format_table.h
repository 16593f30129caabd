#pragma once

#include <random>
#include <string>
#include <vector>

#include "connectors/formats/format.h"

namespace millrace::formats {

// Each row is its change, unless an insert, then its values joined by '|'.
// A dead letter is "dead <line>: <record>", and comes before the rows of its batch.
using Rows = std::vector<std::string>;

// A table that is read and written with no connector.
struct FormatTable {
  std::string Write(const Batch& batch) const;
  std::vector<std::string> WriteMessages(const Batch& batch) const;

  // With a `step`, the bytes arrive so many at a time, and a new decoder resumes from the state after each call.
  Rows Read(std::string_view bytes, size_t step = 0, std::string_view state = "") const;
  Rows ReadMessages(const std::vector<std::string>& messages) const;
  // Cuts the file near the offsets, reads each range by itself, and adds the number of cuts to `cuts`.
  Rows ReadRanges(std::string_view bytes, const std::vector<int64_t>& near, size_t& cuts) const;
  // The message of the error that Read throws, or "".
  std::string Refusal(std::string_view bytes) const;

  Rows Print(const Batch& batch) const;

  std::string format;
  Schema columns;
  sdk::Options::Values options;
  Schema projection = columns;
  Schema metadata;
  bool keeps_dead_letters = false;
};

// Values at the edges of their types, and text full of punctuation. `alphabet` holds the pieces of the text.
struct RandomRows {
  Batch Make(const Schema& columns, size_t rows);

  std::mt19937_64 random;
  std::vector<std::string> alphabet = {
      "a", "Z", "0", " ", ",", "\"", "\\", "\n", "\r", "\t", "{", "é", "漢", "🙂", "words and more"};
  bool has_null_strings = true;
};

// One column of each type that is not nested.
Schema SimpleColumns();

}  // namespace millrace::formats
