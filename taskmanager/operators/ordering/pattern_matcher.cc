#include "taskmanager/operators/ordering/pattern_matcher.h"

#include <algorithm>
#include <utility>

#include "common/base/error.h"

namespace millrace::ordering {
namespace {

using Verdict = PatternExpressions::Verdict;

template <typename T>
void PutAll(std::string& bytes, std::span<const T> items) {
  bytes.append(reinterpret_cast<const char*>(items.data()), items.size_bytes());
}

void PutWords(std::string& bytes, std::initializer_list<int64_t> words) { PutAll<int64_t>(bytes, words); }

}  // namespace

void MatchList::SetBounds(int first, int last, int64_t position) {
  for (size_t at = first_; at < words_.size(); at += width_)
    std::fill_n(&words_[at + first], last + 1 - first, position);
}

void MatchList::DropFirst() {
  first_ += width_;
  if (first_ * 2 < words_.size()) return;
  words_.erase(words_.begin(), words_.begin() + first_);
  first_ = 0;
}

void MatchList::Merge(const MatchList& other) {
  std::span<const int64_t> theirs = other.words();
  // Only the end that overlaps is moved, and mostly there is none.
  size_t kept = words_.size();
  while (kept > first_ && words_[kept - width_] >= theirs[0]) kept -= width_;
  const std::vector<int64_t> moved(words_.begin() + kept, words_.end());
  words_.resize(kept);
  std::span<const int64_t> ours = moved;
  while (!ours.empty() && !theirs.empty()) {
    const int64_t start = std::min(ours[0], theirs[0]);
    const bool is_better = theirs[width_ - 1] == ours[width_ - 1] &&
                           std::ranges::lexicographical_compare(ours.first(width_), theirs.first(width_));
    const bool take_theirs = ours[0] != theirs[0] ? theirs[0] < ours[0] : is_better;
    Append((take_theirs ? theirs : ours).first(width_));
    if (ours[0] == start) ours = ours.subspan(width_);
    if (theirs[0] == start) theirs = theirs.subspan(width_);
  }
  Append(ours);
  Append(theirs);
}

PatternMatcher::PatternMatcher(const PatternPlan& plan, PatternExpressions& expressions)
    : plan_(plan),
      expressions_(expressions),
      terms_(static_cast<int>(plan.terms.size())),
      first_final_term_(terms_ - 1),
      start_{-1, MatchList(terms_ + 1)} {
  while (first_final_term_ > 0 && plan.terms[first_final_term_].min == 0) --first_final_term_;
  start_.members.Append(std::vector<int64_t>(terms_ + 1));
}

void PatternMatcher::Run(std::vector<Search*> searches) {
  while (true) {
    std::erase_if(searches, [](const Search* search) { return search->next == search->history.end(); });
    if (searches.empty()) return;
    Step(searches);
  }
}

int64_t PatternMatcher::CountIn(int term, const Probe& probe) const {
  return probe.cohort->term == term ? probe.search->next - probe.cohort->members[0][term] : 0;
}

void PatternMatcher::Step(std::span<Search* const> searches) {
  passing_.clear();
  for (Search* search : searches) {
    Expire(*search, PatternExpressions::TimeOf(search->history.at(search->next)));
    passing_.push_back({search, &start_});
  }
  for (int term = 0; term < terms_; ++term) {
    probes_.swap(passing_);
    passing_.clear();
    for (Search* search : searches) {
      for (Cohort& cohort : search->cohorts) {
        if (cohort.term == term) probes_.push_back({search, &cohort});
      }
    }
    TestProbes(term);
    const PatternPlan::Term& rule = plan_.terms[term];
    for (const Probe& probe : probes_) {
      const int64_t count = CountIn(term, probe);
      if (probe.holds && count < rule.max) Take(term, probe);
      if (count >= rule.min && !(probe.holds && rule.is_greedy())) passing_.push_back(probe);
    }
  }
  for (Search* search : searches) {
    const int64_t time = PatternExpressions::TimeOf(search->history.at(search->next++));
    Regroup(*search);
    Settle(*search, time);
  }
}

void PatternMatcher::TestProbes(int term) {
  const PatternPlan::Term& rule = plan_.terms[term];
  open_.clear();
  for (Probe& probe : probes_) {
    const Verdict verdict = PatternExpressions::VerdictOf(probe.search->history.at(probe.search->next), term);
    probe.holds = verdict == Verdict::kTrue;
    if (verdict == Verdict::kOpen && (CountIn(term, probe) < rule.max || rule.is_greedy())) open_.push_back(&probe);
  }
  if (open_.empty()) return;
  views_.clear();
  view_bounds_.resize(open_.size() * (term + 1));
  int64_t* bounds = view_bounds_.data();
  for (const Probe* probe : open_) {
    Cohort& cohort = *probe->cohort;
    const int64_t row = probe->search->next;
    const RowHistory& history = probe->search->history;
    views_.push_back({&history, bounds, term, row + 1, cohort.running.empty() ? nullptr : cohort.running.data(),
                      PatternExpressions::TimeOf(history.at(row))});
    bounds = std::fill_n(std::copy_n(cohort.members[0], cohort.term + 1, bounds), term - cohort.term, row);
  }
  expressions_.Test(term, views_, passed_);
  for (const RowIndex view : passed_) open_[view]->holds = true;
}

void PatternMatcher::Take(int term, const Probe& probe) {
  Search& search = *probe.search;
  const PatternPlan::Term& rule = plan_.terms[term];
  const int64_t count = CountIn(term, probe) + 1;
  const int from = probe.cohort->term;
  if (term >= first_final_term_ && count >= rule.min && !rule.is_greedy()) {
    MatchList matches = probe.cohort->members;
    matches.SetBounds(from + 1, term, search.next);
    matches.SetBounds(term + 1, terms_, search.next + 1);
    search.complete.Merge(matches);
  } else if (from == term) {
    probe.cohort->goes_on = true;
  } else {
    Cohort& entered = search.entering.emplace_back(Cohort{term, probe.cohort->members, probe.cohort->running, true});
    entered.members.SetBounds(from + 1, term, search.next);
    entered.running.resize(expressions_.running_aggregates());
  }
}

bool PatternMatcher::AreAlike(Search& search, Cohort& a, Cohort& b) const {
  if (a.term != b.term) return false;
  const PatternPlan::Term& rule = plan_.terms[a.term];
  const int64_t begin_a = a.members[0][a.term];
  const int64_t begin_b = b.members[0][b.term];
  const bool counts_matter = rule.max != PatternPlan::kNoLimit || search.next - std::max(begin_a, begin_b) < rule.min;
  return (begin_a == begin_b || !counts_matter) &&
         expressions_.SeeTheSame({&search.history, a.members[0], a.term, search.next},
                                 {&search.history, b.members[0], b.term, search.next});
}

// Within a term the cohorts are in the order of their entering, so those that have become alike are neighbours.
void PatternMatcher::Regroup(Search& search) {
  if (search.cohorts.empty() && search.entering.empty()) return;
  // Then a match that starts after one like it can only fail with that one, or be skipped.
  const bool first_takes_all =
      plan_.skip == PatternPlan::Skip::kPastLastRow && plan_.within_ms == 0 && search.complete.empty();
  const auto keep = [&](Cohort& cohort) {
    if (!std::exchange(cohort.goes_on, false)) return;
    if (!regrouped_.empty() && AreAlike(search, regrouped_.back(), cohort)) {
      MatchList& members = regrouped_.back().members;
      if (!first_takes_all || cohort.members[0][0] <= members[0][0]) members.Merge(cohort.members);
    } else {
      regrouped_.push_back(std::move(cohort));
    }
  };
  auto entering = search.entering.begin();
  for (Cohort& cohort : search.cohorts) {
    while (entering != search.entering.end() && entering->term < cohort.term) keep(*entering++);
    keep(cohort);
  }
  std::for_each(entering, search.entering.end(), keep);
  search.entering.clear();
  search.cohorts.swap(regrouped_);
  regrouped_.clear();
}

int64_t PatternMatcher::EarliestStart(Search& search) {
  int64_t start = search.complete.empty() ? search.next : search.complete[0][0];
  for (Cohort& cohort : search.cohorts) start = std::min(start, cohort.members[0][0]);
  return start;
}

void PatternMatcher::Expire(Search& search, int64_t time) {
  while (plan_.within_ms != 0 && !search.cohorts.empty()) {
    // It is a partial match, since a complete one would not have waited.
    const int64_t start = EarliestStart(search);
    const Int128 deadline = Int128{PatternExpressions::TimeOf(search.history.at(start))} + plan_.within_ms;
    if (deadline > time) return;
    for (Cohort& cohort : search.cohorts) cohort.members.DropBefore(start + 1);
    std::erase_if(search.cohorts, [](const Cohort& cohort) { return cohort.members.empty(); });
    Settle(search, static_cast<int64_t>(deadline));
  }
}

void PatternMatcher::Settle(Search& search, int64_t time) {
  while (!search.complete.empty() && search.complete[0][0] == EarliestStart(search)) {
    const int64_t* bounds = search.complete[0];
    found_.push_back({&search.history, nullptr, terms_ - 1, bounds[terms_], nullptr, time});
    found_bounds_.insert(found_bounds_.end(), bounds, bounds + terms_);
    const int64_t resume_at = ResumeAt(bounds);
    search.complete.DropBefore(resume_at);
    for (Cohort& cohort : search.cohorts) cohort.members.DropBefore(resume_at);
    std::erase_if(search.cohorts, [](const Cohort& cohort) { return cohort.members.empty(); });
  }
}

// The first row with which a later match may start.
int64_t PatternMatcher::ResumeAt(const int64_t* bounds) const {
  using Skip = PatternPlan::Skip;
  if (plan_.skip == Skip::kToNextRow) return bounds[0] + 1;
  if (plan_.skip == Skip::kPastLastRow) return bounds[terms_];
  int64_t row = -1;
  for (const int term : plan_.skip_terms) {
    if (bounds[term] == bounds[term + 1]) continue;
    row = plan_.skip == Skip::kToLast ? bounds[term + 1] - 1 : row < 0 ? bounds[term] : row;
  }
  if (row > bounds[0]) return row;
  Fail(Fault::kData, "AFTER MATCH cannot skip to {}: {}", plan_.terms[plan_.skip_terms[0]].name,
       row < 0 ? "a match has no row for it" : "that is the first row of a match, which would be found again");
}

std::vector<Batch> PatternMatcher::TakeOutput() {
  for (size_t match = 0; match < found_.size(); ++match) found_[match].bounds = &found_bounds_[match * terms_];
  std::vector<Batch> output;
  for (size_t begin = 0; begin < found_.size(); begin += kBatchRows) {
    output.push_back(
        expressions_.Measure(std::span(found_).subspan(begin, std::min(kBatchRows, found_.size() - begin))));
  }
  found_.clear();
  found_bounds_.clear();
  return output;
}

void PatternMatcher::Save(const Search& search, std::string& bytes) const {
  bytes.clear();
  PutWords(bytes, {search.history.first, search.next, std::ssize(search.complete.words())});
  PutAll(bytes, search.complete.words());
  for (const Cohort& cohort : search.cohorts) {
    PutWords(bytes, {cohort.term, std::ssize(cohort.members.words())});
    PutAll(bytes, cohort.members.words());
    PutAll<RunningAggregate>(bytes, cohort.running);
  }
}

void PatternMatcher::Load(std::string_view bytes, Search& search) const {
  search.history.first = search.next = 0;
  search.cohorts.clear();
  search.complete.DropBefore(INT64_MAX);
  if (bytes.empty()) return;
  const auto* word = reinterpret_cast<const int64_t*>(bytes.data());
  const auto* end = word + bytes.size() / sizeof(*word);
  const auto take_list = [&](MatchList& list) {
    list.Append({word + 1, static_cast<size_t>(*word)});
    word += 1 + *word;
  };
  search.history.first = *word++;
  search.next = *word++;
  take_list(search.complete);
  while (word != end) {
    Cohort& cohort = search.cohorts.emplace_back(Cohort{static_cast<int>(*word++), MatchList(terms_ + 1)});
    take_list(cohort.members);
    for (size_t i = 0; i < expressions_.running_aggregates(); ++i, word += sizeof(RunningAggregate) / sizeof(*word)) {
      cohort.running.push_back(millrace::Load<RunningAggregate>(word));
    }
  }
}

}  // namespace millrace::ordering
