#pragma once

#include <algorithm>

#include "taskmanager/operators/joins/row_sources.h"

namespace millrace::joins {

struct NoNote {};

// The part that all joins share: tests the rows of one batch against candidates from the opposite side, a few thousand
// pairs at a time, and puts the output together.
//
// An operator supplies `candidates(row, offer)`, which calls `offer(ref, note)` for each row that `row` may match, and
// may stop once that gives false. The note is the operator's own, and comes back to it if the two do match.
template <typename Others, typename Note = NoNote>
class Matcher {
 public:
  using Ref = typename Others::Ref;

  explicit Matcher(JoinPlan& plan) : plan_(plan), candidates_(), notes_(kBatchRows), output_() {}

  // `rows` has the kept columns of `side`, and lives until End.
  void Begin(int side, const Batch& rows, Others others) {
    side_ = side;
    own_.batch = &rows;
    others_ = std::move(others);
  }
  void End() {
    FlushOutput();
    others_ = {};
  }

  // Calls on_match(row, ref, note) for each match, and then on_done(row), row by row.
  template <typename Candidates, typename OnMatch, typename OnDone>
  void Match(Candidates&& candidates, OnMatch&& on_match, OnDone&& on_done) {
    const auto count = static_cast<RowIndex>(own_.batch->rows);
    RowIndex done = 0;
    const auto report = [&](RowIndex row, Ref ref, const Note& note) {
      while (done < row) on_done(done++);
      on_match(row, ref, note);
    };
    const bool tests = plan_.has_condition();
    for (RowIndex row = 0; row < count; ++row) {
      size_t offered = 0;
      candidates(row, [&](Ref ref, const Note& note = {}) {
        ++offered;
        if (!tests) {
          report(row, ref, note);
        } else if (Queue(row, ref, note)) {
          TestQueued(report);
        }
        return true;
      });
      if (offered >= kBatchRows) TestQueued(report);
    }
    TestQueued(report);
    while (done < count) on_done(done++);
  }
  // False between two rows if the first had a great many candidates.
  bool has_untested() const { return candidates_.size != 0; }

  // Gives 1 for each row that has a match. It tries few candidates first, so that a row is soon done where many match.
  template <typename Candidates>
  const std::vector<uint8_t>& FindAny(Candidates&& candidates) {
    found_.assign(own_.batch->rows, 0);
    open_.resize(found_.size());
    for (RowIndex row = 0; row < open_.size(); ++row) open_[row] = row;
    const auto report = [&](RowIndex row, Ref, const Note&) { found_[row] = 1; };
    for (size_t limit = 4; !open_.empty(); limit *= 8) {
      size_t cut_short = 0;
      for (const RowIndex row : open_) {
        size_t offered = 0;
        candidates(row, [&](Ref ref, const Note& note = {}) {
          if (!plan_.has_condition()) {
            found_[row] = 1;
          } else if (Queue(row, ref, note)) {
            TestQueued(report);
          }
          return ++offered < limit && found_[row] == 0;
        });
        if (offered >= limit) open_[cut_short++] = row;
      }
      TestQueued(report);
      open_.resize(cut_short);
      std::erase_if(open_, [&](RowIndex row) { return found_[row] != 0; });
    }
    return found_;
  }

  // Outputs each row with its matches, or on its own, where the candidates are all that it will ever have.
  template <typename Candidates>
  void JoinFinally(Candidates&& candidates) {
    const Batch& rows = *own_.batch;
    const bool tracked = plan_.Tracks(side_);
    bool matched = false;
    Match(
        candidates,
        [&](RowIndex row, Ref ref, const Note&) {
          matched = true;
          Output(row, ref, rows.change(row));
        },
        [&](RowIndex row) {
          if (tracked && !matched) Output(row, Others::kNone, rows.change(row));
          matched = false;
        });
  }

  void Output(RowIndex row, Ref other, Change change, bool mark = false) {
    changes_[output_.size] = change;
    marks_[output_.size] = mark;
    if (output_.Add(row, other)) FlushOutput();
  }
  // One row of a tracked side, if the kind of join shows it. Either `row` or `other` is none.
  void OutputAlone(RowIndex row, Ref other, bool matched, Change change) {
    if (plan_.ShowsAlone(matched)) Output(row, other, change, matched);
  }

 private:
  struct Pairs {
    // Whether it is now full.
    bool Add(RowIndex row, Ref other) {
      rows[size] = row;
      others[size] = other;
      return ++size == kBatchRows;
    }

    size_t size;
    std::array<RowIndex, kBatchRows> rows;
    std::array<Ref, kBatchRows> others;
  };

  bool Queue(RowIndex row, Ref ref, const Note& note) {
    notes_[candidates_.size] = note;
    return candidates_.Add(row, ref);
  }

  template <typename Report>
  [[gnu::noinline]] void TestQueued(const Report& report) {
    if (candidates_.size == 0) return;
    plan_.Test(Take(candidates_, plan_.condition_input()), passing_);
    for (const RowIndex i : passing_) report(candidates_.rows[i], candidates_.others[i], notes_[i]);
  }

  Batch Take(Pairs& pairs, const Assembly& assembly) const {
    Batch batch{.rows = pairs.size, .columns = std::vector<ColumnPtr>(assembly.width)};
    pairs.size = 0;
    const int opposite = Opposite(side_);
    own_.Read(plan_.kept(side_), assembly.picks[side_], {pairs.rows.data(), batch.rows}, batch.columns);
    others_.Read(plan_.kept(opposite), assembly.picks[opposite], {pairs.others.data(), batch.rows}, batch.columns);
    return batch;
  }

  [[gnu::noinline]] void FlushOutput() {
    if (output_.size == 0) return;
    Batch batch = Take(output_, plan_.output());
    for (const int position : plan_.output().mark_positions) {
      batch.columns[position] = FlagColumn({marks_.data(), batch.rows});
    }
    uint8_t any_change = 0;
    for (size_t i = 0; i < batch.rows; ++i) any_change |= static_cast<uint8_t>(changes_[i]);
    if (any_change != 0) batch.changes = ChangeColumn({changes_.data(), batch.rows});
    plan_.Emit(batch);
  }

  JoinPlan& plan_;
  int side_ = kLeft;
  BatchRows own_;
  Others others_;
  Pairs candidates_;
  std::vector<Note> notes_;
  std::vector<RowIndex> passing_;
  std::vector<uint8_t> found_;
  std::vector<RowIndex> open_;
  Pairs output_;
  std::array<Change, kBatchRows> changes_{};
  std::array<uint8_t, kBatchRows> marks_{};
};

}  // namespace millrace::joins
