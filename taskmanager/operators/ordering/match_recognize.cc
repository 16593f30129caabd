// MATCH_RECOGNIZE: puts each key's rows in order, and keeps those that a match may still need.
#include <algorithm>

#include "taskmanager/operators/ordering/pattern_matcher.h"
#include "taskmanager/operators/ordering/rows.h"
#include "taskmanager/state/state_space.h"

namespace millrace::ordering {
namespace {

class MatchRecognize final : public Operator {
 public:
  MatchRecognize(PatternPlan plan, OperatorContext& context)
      : plan_(std::move(plan)),
        context_(context),
        on_arrival_(!plan_.by_event_time && !context.batch_mode()),
        keys_(context, plan_.keys),
        expressions_(plan_, context),
        matcher_(plan_, expressions_),
        waiting_(context.state().Declare<MapState>("waiting", {sizeof(uint64_t)})),
        histories_(context.state().Declare<ListState>("histories")),
        timers_(context.state().DeclareTimers("due")) {}

  void Process(int, const Batch& batch) override {
    if (on_arrival_) return MatchAtOnce(batch);
    PutInOrder(plan_.by_event_time ? DropRowsUpTo(context_.watermark(), plan_.order[0].column, batch, context_)
                                   : batch);
  }

  void OnWatermark(int64_t watermark) override {
    if (!on_arrival_ || watermark == kEndOfTime) AdvanceTo(watermark);
  }

  void OnProcessingTime(int64_t wall_millis) override {
    if (!on_arrival_) return;
    AdvanceTo(wall_millis);
    AskForWake();
  }

 private:
  void AskForWake() {
    if (timers_.earliest() != kEndOfTime) context_.WakeAt(timers_.earliest());
  }

  void MatchAtOnce(const Batch& batch) {
    const int64_t now = WallMillis();
    histories_.FindOrInsert(keys_.Read(batch), entries_);
    expressions_.Prepare(batch);
    for (size_t row = 0; row < batch.rows; ++row) {
      expressions_.WriteRow(row, now, histories_.Append(entries_[row], expressions_.RowSize(row)));
    }
    Match(now);
    AskForWake();
  }

  void PutInOrder(const Batch& batch) {
    if (batch.rows == 0) return;
    waiting_.FindOrInsert(keys_.Read(batch), entries_);
    expressions_.Prepare(batch);
    EncodeSortKeys(batch.columns, batch.rows, plan_.order, sort_keys_);
    const bool has_time = !plan_.order.empty() && context_.input_schema(0)[plan_.order[0].column].type.IsTimestamp();
    groups_.Build(entries_);
    for (size_t group = 0; group < groups_.size(); ++group) {
      Entry* entry = groups_.entry(group);
      const StoredRow* first = MapState::Size(entry) == 0 ? nullptr : MapState::First(entry).row();
      auto arrivals = Load<uint64_t>(entry->data());
      for (const RowIndex row : groups_.rows(group)) {
        const int64_t time = has_time ? TimeAt(*batch.columns[plan_.order[0].column], row) : 0;
        expressions_.WriteRow(row, time,
                              waiting_.Put(entry, place_.Make(sort_keys_[row], arrivals++), expressions_.RowSize(row)));
      }
      Store(waiting_.Edit(entry), arrivals);
      if (MapState::First(entry).row() != first) SetTimerForFirst(entry);
    }
  }

  void SetTimerForFirst(const Entry* waiting) {
    timers_.Set(plan_.by_event_time ? PatternExpressions::TimeOf(*MapState::First(waiting).row()) : kEndOfTime,
                waiting->key());
  }

  void AdvanceTo(int64_t time) {
    constexpr size_t kKeysAtOnce = 512;
    for (; timers_.PopDue(time, due_, kKeysAtOnce); context_.state().ReleasePointers()) {
      due_keys_.clear();
      for (const Timer& timer : due_) due_keys_.push_back(timer.key);
      histories_.FindOrInsert(due_keys_, entries_);
      waiting_.Find(due_keys_, waiting_entries_);
      for (size_t i = 0; i < due_.size(); ++i) {
        if (waiting_entries_[i] != nullptr) Release(waiting_entries_[i], entries_[i], time);
      }
      Match(time);
    }
  }

  // Moves the rows up to `time` into the history.
  void Release(Entry* waiting, Entry* history, int64_t time) {
    MapCursor at;
    bool moved = false;
    for (; (at = MapState::First(waiting)) && PatternExpressions::TimeOf(*at.row()) <= time; moved = true) {
      histories_.Append(history, waiting_.Remove(waiting, at->key())->value());
    }
    if (!at) waiting_.Erase(waiting);
    if (at && moved) SetTimerForFirst(waiting);
  }

  // Goes on with the searches of entries_.
  void Match(int64_t time) {
    groups_.Build(entries_);
    if (searches_.size() < groups_.size()) searches_.resize(groups_.size(), Search(plan_.terms.size()));
    std::vector<Search*> searches;
    for (size_t group = 0; group < groups_.size(); ++group) {
      Search& search = *searches.emplace_back(&searches_[group]);
      matcher_.Load(groups_.entry(group)->value(), search);
      search.history.rows = ListState::Rows(groups_.entry(group));
    }
    matcher_.Run(searches);
    for (Search* search : searches) matcher_.Expire(*search, time);
    for (const Batch& batch : matcher_.TakeOutput()) context_.Emit(batch);
    for (size_t group = 0; group < groups_.size(); ++group) Keep(searches_[group], groups_.entry(group));
  }

  void Keep(Search& search, Entry* entry) {
    const int64_t start = PatternMatcher::EarliestStart(search);
    const int64_t first = std::max(search.history.first, start - expressions_.look_back());
    if (first == search.next) return histories_.Erase(entry);
    int64_t deadline = 0;
    if (plan_.within_ms != 0 && start != search.next &&
        !__builtin_add_overflow(PatternExpressions::TimeOf(search.history.at(start)), plan_.within_ms, &deadline)) {
      timers_.Set(deadline, entry->key());
    }
    histories_.DropFront(entry, first - search.history.first);
    search.history.first = first;
    matcher_.Save(search, saved_);
    histories_.Assign(entry, saved_);
  }

  PatternPlan plan_;
  OperatorContext& context_;
  bool on_arrival_;
  KeyReader keys_;
  PatternExpressions expressions_;
  PatternMatcher matcher_;
  MapState& waiting_;     // Rows that the watermark has not reached, with a count of arrivals.
  ListState& histories_;  // Rows in order, with the search.
  Timers& timers_;

  std::vector<Entry*> entries_;
  std::vector<Entry*> waiting_entries_;
  EntryGroups groups_;
  EncodedRows sort_keys_;
  PlaceKey place_;
  std::vector<Timer> due_;
  std::vector<Key> due_keys_;
  std::vector<Search> searches_;
  std::string saved_;
};

}  // namespace

std::unique_ptr<Operator> MakeMatchRecognize(PatternPlan plan, OperatorContext& context) {
  return std::make_unique<MatchRecognize>(std::move(plan), context);
}

}  // namespace millrace::ordering
