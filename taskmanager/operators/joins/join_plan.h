#pragma once

#include <array>
#include <functional>
#include <optional>

#include "common/expressions/evaluator.h"
#include "taskmanager/operators/joins/batch_keys.h"

namespace millrace::joins {

inline constexpr int kLeft = 0;
inline constexpr int kRight = 1;
constexpr int Opposite(int side) { return 1 - side; }

// The numbers are those of proto::JoinSpec::Kind.
enum class JoinKind : uint8_t { kInner, kLeftOuter, kRightOuter, kFullOuter, kSemi, kAnti, kMark };

// A proto::JoinSpec, with the types of its two sides.
struct JoinShape {
  JoinKind kind = JoinKind::kInner;
  std::array<std::vector<Type>, 2> types;
  std::array<std::vector<int>, 2> keys;
  std::vector<bool> null_safe;  // It may be shorter than the keys.
  size_t routing_keys = 0;      // How many of the keys the inputs were shuffled by.
  ExprPtr condition;
  std::vector<int> output;
  // Columns to keep though neither the output nor the condition reads them.
  std::array<std::vector<int>, 2> also_kept;
};

// Some columns of a side's rows, with their codec.
class KeptColumns {
 public:
  KeptColumns(const std::vector<Type>& all, std::vector<int> positions);

  const std::vector<int>& positions() const { return positions_; }
  const RowCodec& codec() const { return codec_; }
  Batch Of(const Batch& input) const { return {input.rows, PickColumns(input, positions_), input.changes}; }
  void Encode(const Batch& kept, EncodedRows& out) const { codec_.Encode(kept.columns, kept.rows, out); }

 private:
  std::vector<int> positions_;
  RowCodec codec_;
};

// A batch as a join sees it.
struct JoinInput {
  Batch rows;  // The kept columns.
  BatchKeys keys;
  // 0 for a row that need not look for matches, as where a key is NULL.
  std::vector<uint8_t> seeks;
};

// Where the columns of a batch of pairs come from.
struct Assembly {
  struct Pick {
    int field;     // Among the side's kept columns.
    int position;  // In the assembled batch.
  };
  size_t width = 0;
  std::array<std::vector<Pick>, 2> picks;
  std::vector<int> mark_positions;
};

using EmitBatch = std::function<void(const Batch&)>;

// What every kind of join derives from its shape: which columns to keep, and how to test and output pairs of rows.
class JoinPlan {
 public:
  JoinPlan(JoinShape shape, const EvalContext& eval, EmitBatch emit);

  const JoinShape& shape() const { return shape_; }
  // Whether a match is output as a pair. Otherwise the join only asks whether a left row has one.
  bool outputs_pairs() const { return shape_.kind < JoinKind::kSemi; }
  // Whether the output depends on if a row of that side has any match.
  bool Tracks(int side) const;
  // Whether a row of a tracked side is output on its own, when it has a match or when it has none.
  bool ShowsAlone(bool matched) const {
    return shape_.kind == JoinKind::kMark || matched == (shape_.kind == JoinKind::kSemi);
  }

  const KeptColumns& kept(int side) const { return kept_[side]; }
  void Prepare(int side, const Batch& batch, JoinInput& input) const;

  bool has_condition() const { return condition_.has_value(); }
  const Assembly& condition_input() const { return condition_input_; }
  void Test(const Batch& pairs, std::vector<RowIndex>& passing);
  const Assembly& output() const { return output_; }
  void Emit(const Batch& batch) const { emit_(batch); }

 private:
  Assembly Assemble(const std::vector<int>& joined_positions) const;

  JoinShape shape_;
  std::array<KeptColumns, 2> kept_;
  KeyEncoder key_encoder_;
  Assembly output_;
  Assembly condition_input_;
  std::optional<Evaluator> condition_;
  EmitBatch emit_;
};

// Appends those of `more` that are not there yet.
void AddMissing(std::vector<int>& positions, const std::vector<int>& more);
// Fills `times` from a timestamp column, and clears `seeks` where it is NULL.
void ReadTimes(const Column& column, std::vector<int64_t>& times, std::vector<uint8_t>& seeks);

}  // namespace millrace::joins
