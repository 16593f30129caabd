#include <algorithm>

#include "common/values/time_zone.h"
#include "taskmanager/operators/ordering/ranking.h"
#include "taskmanager/state/state_space.h"

namespace millrace::ordering {
namespace {

// Rows that an operator before this one emits when a window of processing time ends need a moment to arrive.
constexpr int64_t kProcessingTimeGraceMillis = 200;

// Each window is a slice of the state. Without windows there is one slice.
class TopN final : public Operator {
 public:
  TopN(RankPlan plan, OperatorContext& context)
      : plan_(std::move(plan)),
        context_(context),
        updates_(context.input_updates(0)),
        emits_once_(has_windows() || context.batch_mode()),
        ttl_ms_(emits_once_ ? 0 : context.state_ttl_ms(0)),
        zone_(plan_.window_in_local_time ? TimeZone::Named(context.eval().time_zone) : TimeZone()),
        keys_(context, plan_.keys),
        slices_(context.state().DeclareSlices<MapState>("ranked", {sizeof(Ranking::Standing), ttl_ms_})),
        ties_(updates_ ? &context.state().Declare<MapState>("ties", {.ttl_ms = ttl_ms_}) : nullptr),
        output_(context, plan_.emit_rank),
        ranking_(plan_, emits_once_ ? nullptr : &output_, ties_) {}

  void Process(int, const Batch& batch) override {
    if (!has_windows()) return Rank(batch, slices_.At(0));
    std::map<int64_t, std::vector<RowIndex>> windows;
    auto window = windows.end();
    for (RowIndex row = 0; row < batch.rows; ++row) {
      const int64_t end = TimeAt(*batch.columns[plan_.window_end], row);
      if (window == windows.end() || window->first != end) window = windows.try_emplace(end).first;
      window->second.push_back(row);
    }
    for (const auto& [end, rows] : windows) {
      if (end == kNoWatermark || (!plan_.window_in_processing_time && ClosingTime(end) <= context_.watermark())) {
        context_.DropLate(0, batch, rows);
      } else {
        Rank(Select(batch, rows), slices_.At(end));
      }
    }
    AskForWake();
  }

  void OnWatermark(int64_t watermark) override {
    if (watermark == kEndOfTime || (has_windows() && !plan_.window_in_processing_time)) CloseUpTo(watermark);
  }

  void OnProcessingTime(int64_t wall_millis) override {
    if (plan_.window_in_processing_time) CloseUpTo(wall_millis - kProcessingTimeGraceMillis);
    AskForWake();
  }

 private:
  struct Candidate {
    uint64_t prefix;
    RowIndex row;
  };

  bool has_windows() const { return plan_.window_end >= 0; }
  int64_t ClosingTime(int64_t window_end) { return zone_.ToLatestInstant(window_end - 1); }

  void AskForWake() {
    if (!plan_.window_in_processing_time || slices_.empty()) return;
    context_.WakeAt(ClosingTime(slices_.FirstFrom()) + kProcessingTimeGraceMillis);
  }

  void CloseUpTo(int64_t time) {
    while (emits_once_ && !slices_.empty() && ClosingTime(slices_.FirstFrom()) <= time) {
      const int64_t end = slices_.FirstFrom();
      MapState& state = slices_.At(end);
      state.Scan([&](std::span<Entry* const> entries) {
        for (const Entry* entry : entries) {
          ranking_.ListFinal(entry, output_);
          if (output_.size() >= kBatchRows / 2) output_.Emit(state.PinRows());
        }
        output_.Emit(state.PinRows());
      });
      slices_.Drop(end);
      context_.state().ReleasePointers();
    }
  }

  void Rank(const Batch& batch, MapState& state) {
    state.FindOrInsert(keys_.Read(batch), entries_);
    groups_.Build(entries_);
    for (size_t group = 0; group < groups_.size(); ++group) MapState::PrefetchItems(groups_.entry(group));
    EncodeSortKeys(batch.columns, batch.rows, plan_.order, sort_keys_);
    chosen_.clear();
    chosen_ends_.clear();
    for (size_t group = 0; group < groups_.size(); ++group) {
      Entry* entry = groups_.entry(group);
      const RowIndices rows = groups_.rows(group);
      if (Ranking::StandingOf(entry).arrivals == 0) Ranking::Open(state, entry, LastRankFor(batch, rows[0]));
      if (updates_) {
        chosen_.insert(chosen_.end(), rows.begin(), rows.end());
      } else {
        ChooseContenders(entry, rows);
      }
      chosen_ends_.push_back(chosen_.size());
    }

    const EncodedRows& rows = output_.Encode(Select(batch, chosen_));
    for (size_t group = 0, next = 0; group < groups_.size(); ++group) {
      arrivals_.clear();
      for (; next < chosen_ends_[group]; ++next) {
        arrivals_.push_back(
            {sort_keys_[chosen_[next]], rows[next], updates_ && IsRetraction(batch.change(chosen_[next]))});
      }
      if (arrivals_.empty()) continue;
      Entry* entry = groups_.entry(group);
      updates_ ? ranking_.Update(state, entry, arrivals_) : ranking_.Insert(state, entry, arrivals_);
      if (updates_ && ttl_ms_ != 0) KeepTiesAlive(entry);
      if (output_.size() >= kBatchRows) output_.Emit(state.PinRows());
    }
    if (output_.size() != 0) output_.Emit(state.PinRows());
  }

  void KeepTiesAlive(const Entry* entry) {
    if (Entry* ties = ties_->Find(entry->key())) ties_->Edit(ties);
  }

  int64_t LastRankFor(const Batch& batch, RowIndex row) const {
    if (plan_.last_rank_column < 0) return plan_.last_rank;
    const Column& limits = *batch.columns[plan_.last_rank_column];
    return limits.IsNull(row) ? 0 : limits.values<int64_t>()[row];
  }

  // Adds those rows to chosen_ that may get a wanted rank, best first. Only they are encoded.
  void ChooseContenders(const Entry* entry, RowIndices rows) {
    const std::optional<std::string_view> threshold = Ranking::Threshold(entry);
    candidates_.clear();
    const uint64_t threshold_prefix = threshold ? RowTree::PrefixOf(*threshold) : UINT64_MAX;
    const bool tie_contends = plan_.latest_wins_ties || plan_.function != RankFunction::kRowNumber;
    for (const RowIndex row : rows) {
      const uint64_t prefix = RowTree::PrefixOf(sort_keys_[row]);
      if (prefix > threshold_prefix) continue;
      if (prefix == threshold_prefix && threshold && sort_keys_[row].compare(*threshold) >= (tie_contends ? 1 : 0))
        continue;
      candidates_.push_back({prefix, row});
    }
    const auto ranks_before = [this](const Candidate& a, const Candidate& b) {
      if (a.prefix != b.prefix) return a.prefix < b.prefix;
      const int order = sort_keys_[a.row].compare(sort_keys_[b.row]);
      return order != 0 ? order < 0 : plan_.latest_wins_ties ? a.row > b.row : a.row < b.row;
    };
    const int64_t room = std::max<int64_t>(Ranking::StandingOf(entry).last_rank, 0);
    if (plan_.function == RankFunction::kRowNumber && std::ssize(candidates_) > room) {
      std::partial_sort(candidates_.begin(), candidates_.begin() + room, candidates_.end(), ranks_before);
      candidates_.resize(room);
    } else {
      std::sort(candidates_.begin(), candidates_.end(), ranks_before);
    }
    for (const Candidate& candidate : candidates_) chosen_.push_back(candidate.row);
  }

  RankPlan plan_;
  OperatorContext& context_;
  bool updates_;
  bool emits_once_;
  int64_t ttl_ms_;
  TimeZone zone_;
  KeyReader keys_;
  Slices<MapState> slices_;
  MapState* ties_;
  RowWriter output_;
  Ranking ranking_;

  std::vector<Entry*> entries_;
  EntryGroups groups_;
  EncodedRows sort_keys_;
  std::vector<Candidate> candidates_;
  std::vector<RowIndex> chosen_;
  std::vector<size_t> chosen_ends_;
  std::vector<Ranking::Arrival> arrivals_;
};

}  // namespace

std::unique_ptr<Operator> MakeTopN(RankPlan plan, OperatorContext& context) {
  return std::make_unique<TopN>(std::move(plan), context);
}

}  // namespace millrace::ordering
