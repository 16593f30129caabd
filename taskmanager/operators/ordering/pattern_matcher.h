#pragma once

#include "taskmanager/operators/ordering/pattern_expressions.h"

namespace millrace::ordering {

// The bounds of several matches, in the order of their first rows.
class MatchList {
 public:
  explicit MatchList(size_t width) : width_(width) {}

  size_t size() const { return (words_.size() - first_) / width_; }
  bool empty() const { return words_.size() == first_; }
  int64_t* operator[](size_t match) { return words_.data() + first_ + match * width_; }
  std::span<const int64_t> words() const { return {words_.data() + first_, words_.size() - first_}; }

  void Append(std::span<const int64_t> words) { words_.insert(words_.end(), words.begin(), words.end()); }
  // Sets the bounds from `first` to `last`, in every match.
  void SetBounds(int first, int last, int64_t position);
  // Of two matches with one first row, this list's stays if it ended sooner; else, as in Flink, the one whose earlier
  // terms have more rows.
  void Merge(const MatchList& other);
  void DropFirst();
  void DropBefore(int64_t position) {
    while (!empty() && words_[first_] < position) DropFirst();
  }

 private:
  size_t width_;
  size_t first_ = 0;
  std::vector<int64_t> words_;
};

// Partial matches whose last rows belong to one term, and that no later row can tell apart. The first stands for all,
// so a long run of rows that each start a match costs no more than a short one.
struct Cohort {
  int term;
  MatchList members;
  std::vector<RunningAggregate> running;
  bool goes_on = false;
};

// How far the search has come in one key's rows.
struct Search {
  explicit Search(size_t terms) : complete(terms + 1) {}

  RowHistory history;
  int64_t next = 0;             // The first row that has not been tried.
  std::vector<Cohort> cohorts;  // By term.
  MatchList complete;           // They wait while a partial match has an earlier first row.
  std::vector<Cohort> entering;
};

// Finds matches as Flink does: every row starts one, a greedy term never gives a row back, and of the matches with one
// first row the first to end wins. All keys take a row in step, so that conditions are computed for many at once.
class PatternMatcher {
 public:
  PatternMatcher(const PatternPlan& plan, PatternExpressions& expressions);

  // Tries every row that is new.
  void Run(std::vector<Search*> searches);
  // Gives up the partial matches that are too long by this time.
  void Expire(Search& search, int64_t time);
  // The matches found since the last call, as output. Their searches must still be there.
  std::vector<Batch> TakeOutput();

  // The first row of the earliest match, partial or complete; or `next` if there is none.
  static int64_t EarliestStart(Search& search);
  // All but the history's rows, as a stored format.
  void Save(const Search& search, std::string& bytes) const;
  void Load(std::string_view bytes, Search& search) const;

 private:
  // A cohort's try at giving the current row to a term: its own, or one that it would enter.
  struct Probe {
    Search* search;
    Cohort* cohort;
    bool holds;
  };

  void Step(std::span<Search* const> searches);
  void TestProbes(int term);
  int64_t CountIn(int term, const Probe& probe) const;
  void Take(int term, const Probe& probe);
  void Regroup(Search& search);
  bool AreAlike(Search& search, Cohort& a, Cohort& b) const;
  void Settle(Search& search, int64_t time);
  int64_t ResumeAt(const int64_t* bounds) const;

  const PatternPlan& plan_;
  PatternExpressions& expressions_;
  int terms_;
  int first_final_term_;  // Every later term is optional.
  Cohort start_;          // Has one member, with no rows.

  std::vector<Probe> probes_;
  std::vector<Probe> passing_;
  std::vector<Probe*> open_;
  std::vector<MatchView> views_;
  std::vector<int64_t> view_bounds_;
  std::vector<RowIndex> passed_;
  std::vector<Cohort> regrouped_;
  std::vector<MatchView> found_;
  std::vector<int64_t> found_bounds_;
};

}  // namespace millrace::ordering
