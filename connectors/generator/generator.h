#pragma once

#include <functional>
#include <optional>

#include "connectors/sdk/roles.h"

// Made-up rows of any schema. Row n of a job is the same whichever split makes it, and however often, apart from what
// it takes from the clock.
namespace millrace::generator {

// What one column of one row is made from.
class Draw {
 public:
  Draw(uint64_t seed, int64_t row, int64_t now_millis) : state_(seed + Mix(row)), row_(row), now_millis_(now_millis) {}

  int64_t row() const { return row_; }
  int64_t now_millis() const { return now_millis_; }

  uint64_t Bits() { return Mix(state_ += 0x9E37'79B9'7F4A'7C15); }
  // From 0 up to but not including 1.
  double Fraction() { return static_cast<double>(Bits() >> 11) * 0x1p-53; }
  // Both ends are included.
  int64_t Between(int64_t low, int64_t high) {
    const auto choices = static_cast<unsigned __int128>(static_cast<uint64_t>(high) - low) + 1;
    return static_cast<int64_t>(low + static_cast<uint64_t>(Bits() * choices >> 64));
  }
  template <typename Choices>
  const auto& OneOf(const Choices& choices) {
    return choices[Between(0, std::ssize(choices) - 1)];
  }

 private:
  // SplitMix64.
  static uint64_t Mix(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xBF58'476D'1CE4'E5B9;
    bits = (bits ^ bits >> 27) * 0x94D0'49BB'1331'11EB;
    return bits ^ bits >> 31;
  }

  uint64_t state_;
  int64_t row_;
  int64_t now_millis_;
};

using Maker = std::function<void(sdk::Cell, Draw&)>;
// Gives the maker of a column, or of a part of one that is neither a ROW nor a collection. Its `path` is as in
// 'fields.<path>.min'.
using LeafMaker = std::function<Maker(sdk::Field, const std::string& path)>;

// Builds ROWs and collections around `leaf`, by the options 'fields.<path>.length' and 'fields.<path>.null-rate'.
Maker MakeNested(sdk::Field field, const std::string& path, const sdk::Options& options, int64_t usual_length,
                 const LeafMaker& leaf);
// Any value of a type, within the options 'fields.<path>.*' of datagen.
Maker MakeRandom(sdk::Field field, const std::string& path, const sdk::Table& table);
// The clock, moved by `offset`, as a date, a time or a timestamp in the job's zone.
Maker MakeClock(sdk::Field field, const sdk::Table& table, std::function<int64_t(Draw&)> offset);

// Split k of n makes the rows k, k + n, k + 2n, and so on.
class GeneratedSource : public sdk::Source {
 public:
  std::vector<sdk::Split> ListSplits(int parallelism) override { return sdk::Split::Numbered(parallelism); }
  void Open(const sdk::Split& split, const sdk::Position& position) final;
  sdk::Progress Read(const sdk::Split& split, sdk::Position& position, sdk::Output& out) final;

 protected:
  explicit GeneratedSource(sdk::Table& table) : table_(table) {}

  // Both are for the constructor. The rate and the number of rows are the whole table's.
  void MakeColumns(const std::function<Maker(sdk::Field)>& maker_of);
  void SetPace(double rows_per_second, std::optional<int64_t> rows);
  std::optional<int64_t> NumberOfRows() const;

 private:
  struct MadeColumn {
    sdk::Column<sdk::Any> column;
    Maker make;
    uint64_t seed;
  };

  // Waits until the row is due, and returns how many of this split's are.
  int64_t AwaitRow(int64_t row);

  sdk::Table& table_;
  std::vector<MadeColumn> columns_;
  double rows_per_second_ = 0;
  int64_t total_rows_ = INT64_MAX;
  int64_t first_row_ = 0;
  int64_t stride_ = 1;
  // The table's row `paced_from_row_` was due at `paced_from_`.
  std::chrono::steady_clock::time_point paced_from_;
  int64_t paced_from_row_ = 0;
  std::vector<sdk::Row> rows_;
};

}  // namespace millrace::generator
