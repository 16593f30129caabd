#pragma once

#include "taskmanager/operators/aggregates/aggregator.h"
#include "taskmanager/operators/ordering/plans.h"

namespace millrace::ordering {

// The rows of one key that are still needed. A position counts the key's rows.
struct RowHistory {
  const StoredRow& at(int64_t position) const { return *rows[position - first]; }
  int64_t end() const { return first + std::ssize(rows); }

  std::span<const StoredRow* const> rows;
  int64_t first = 0;
};

// An aggregate over the rows before `folded_until`.
struct RunningAggregate {
  Int128 exact_sum = 0;
  double sum = 0;
  int64_t count = 0;
  int64_t best = 0;  // The position of the least or greatest, once there is a row.
  int64_t folded_until = 0;
  int64_t overflowed = 0;
  int64_t padding = 0;
};

// A match, or the start of one. A pattern is a sequence, so term t has the rows from bounds[t] up to bounds[t + 1].
struct MatchView {
  const RowHistory* history;
  const int64_t* bounds;
  int term;     // That of its last row. Later bounds do not count.
  int64_t end;  // The position after its last row.
  // One for each aggregate in a condition, to be brought up to the row before the last; or nullptr.
  RunningAggregate* running;
  int64_t time;  // When the match was decided.

  int64_t BeginOf(int t) const { return t > term ? end : bounds[t]; }
  int64_t EndOf(int t) const { return t >= term ? end : bounds[t + 1]; }
};

// Computes the conditions and measures of a pattern, for many matches at once.
//
// A stored row is its time, a Verdict for each term, and the input's columns followed by the aggregates' arguments.
class PatternExpressions {
 public:
  enum class Verdict : char { kFalse, kTrue, kOpen };

  PatternExpressions(const PatternPlan& plan, OperatorContext& context);

  // Works out what depends on a row alone. WriteRow then serves this batch.
  void Prepare(const Batch& batch);
  size_t RowSize(size_t row) const { return head_size_ + encoded_[row].size(); }
  void WriteRow(size_t row, int64_t time, char* out) const;
  static int64_t TimeOf(const StoredRow& row) { return Load<int64_t>(row.data()); }
  static Verdict VerdictOf(const StoredRow& row, int term) { return static_cast<Verdict>(row.data()[8 + term]); }

  // The positions of the views whose last rows meet the term's condition.
  void Test(int term, std::span<const MatchView> views, std::vector<RowIndex>& passed);
  // The keys and measures.
  Batch Measure(std::span<const MatchView> matches);

  size_t running_aggregates() const { return running_aggregates_; }
  // How many rows before a match PREV may read.
  int64_t look_back() const { return look_back_; }
  // Whether the conditions from this term on will see the same in both, whatever rows follow.
  bool SeeTheSame(const MatchView& a, const MatchView& b) const;

 private:
  struct Program {
    Evaluator evaluator;
    std::vector<int> inputs;  // The columns and references that it reads.
  };
  struct Argument {
    std::optional<Program> program;  // Unless it is a column of the input.
    int field = -1;                  // Where a stored row has it. A computed one is followed by its failure, if any.
    int running = -1;
    std::optional<aggregates::Aggregator> aggregator;  // These two are for kOtherAggregate.
    std::optional<aggregates::ScratchGroups> groups;
  };

  Program Compile(const std::vector<ExprPtr>& exprs) const;
  std::vector<Type> LayOut();
  std::vector<ColumnPtr> Run(Program& program, std::span<const MatchView> views);
  ColumnPtr Resolve(size_t index, std::span<const MatchView> views);
  ColumnPtr ArgumentAt(size_t index, std::span<const char* const> rows);
  ColumnPtr Aggregate(size_t index, std::span<const MatchView> views);
  ColumnPtr AggregateAfresh(size_t index, std::span<const MatchView> views);
  const char* ColumnsAt(const MatchView& view, int64_t position) const {
    return position < view.history->first ? nullptr : view.history->at(position).data() + head_size_;
  }

  const PatternPlan& plan_;
  OperatorContext& context_;
  int width_;
  size_t head_size_;
  size_t running_aggregates_ = 0;
  int64_t look_back_ = 0;
  std::vector<Program> conditions_;
  Program measures_;
  std::vector<Argument> arguments_;  // For each reference.
  RowCodec codec_;

  std::vector<ColumnPtr> verdicts_;  // For each term; nullptr where they are open.
  EncodedRows encoded_;
};

}  // namespace millrace::ordering
