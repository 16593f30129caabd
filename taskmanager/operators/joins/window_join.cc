#include "common/values/time_zone.h"
#include "taskmanager/operators/joins/join_operators.h"
#include "taskmanager/operators/joins/matcher.h"
#include "taskmanager/operators/joins/runs.h"
#include "taskmanager/state/state_space.h"

namespace millrace::joins {
namespace {

// Collects each side's rows in a slice for each window. When a window ends, its two slices are joined and dropped.
class WindowJoin final : public Operator {
 public:
  WindowJoin(const proto::WindowJoin& join, OperatorContext& context)
      : context_(context),
        plan_(ShapeOf(join.spec(), context), context.eval(), OutputOf(context)),
        matcher_(plan_),
        end_columns_{join.left_window_end(), join.right_window_end()},
        zone_(join.local_time() ? TimeZone::Named(context.eval().time_zone) : TimeZone()),
        windows_{context.state().DeclareSlices<ListState>("left"), context.state().DeclareSlices<ListState>("right")} {}

  void Process(int port, const Batch& batch) override {
    plan_.Prepare(port, batch, input_);
    const Column& end_column = *batch.columns[end_columns_[port]];
    ReadTimes(end_column, ends_, input_.seeks);
    plan_.kept(port).Encode(input_.rows, encoded_);

    std::map<int64_t, std::vector<RowIndex>> by_window;
    auto window = by_window.end();
    matcher_.Begin(port, input_.rows, {});
    for (RowIndex row = 0; row < batch.rows; ++row) {
      if (input_.seeks[row] == 0 && (end_column.IsNull(row) || !HasEnded(ends_[row]))) {
        if (plan_.Tracks(port)) matcher_.OutputAlone(row, nullptr, false, Change::kInsert);
        continue;
      }
      if (window == by_window.end() || window->first != ends_[row]) window = by_window.try_emplace(ends_[row]).first;
      window->second.push_back(row);
    }
    matcher_.End();
    for (const auto& [end, rows] : by_window) {
      if (HasEnded(end)) {
        context_.DropLate(port, batch, rows);
      } else {
        filer_.Append(windows_[port].At(end), input_.keys, encoded_, rows);
      }
    }
    input_.rows = {};
  }

  void OnWatermark(int64_t /*watermark*/) override {
    while (!windows_[kLeft].empty() || !windows_[kRight].empty()) {
      const int64_t end = std::min(windows_[kLeft].FirstFrom(), windows_[kRight].FirstFrom());
      if (!HasEnded(end)) return;
      Fire(kLeft, end);
      if (plan_.Tracks(kRight)) Fire(kRight, end);
      for (const auto& windows : windows_) windows.Drop(end);
      context_.state().ReleasePointers();
    }
  }

 private:
  bool HasEnded(int64_t window_end) { return zone_.ToLatestInstant(window_end - 1) <= context_.watermark(); }

  // The left side outputs the pairs. The right side only adds its rows that have no match.
  void Fire(int side, int64_t end) {
    ListState* own = windows_[side].Find(end);
    ListState* other = windows_[Opposite(side)].Find(end);
    const bool needs_unmatched = plan_.Tracks(side) && plan_.ShowsAlone(false);
    if (own == nullptr || (other == nullptr && !needs_unmatched)) return;
    own->Scan([&](std::span<Entry* const> entries) {
      keys_.clear();
      for (const Entry* entry : entries) keys_.push_back(entry->key());
      partners_.assign(entries.size(), nullptr);
      if (other != nullptr) other->Find(keys_, partners_);
      for (size_t i = 0; i < entries.size(); ++i) {
        if (partners_[i] == nullptr && !needs_unmatched) continue;
        VisitRuns(plan_.kept(side).codec(), entries[i], [&](const char* row) {
          rows_.push_back(row);
          row_partners_.push_back(partners_[i]);
          if (rows_.size() == kBatchRows) JoinCollected(side, *own, other);
          return true;
        });
      }
      if (!rows_.empty()) JoinCollected(side, *own, other);
      context_.state().ReleasePointers();
    });
  }

  void JoinCollected(int side, ListState& own, ListState* other) {
    const Batch rows{.rows = rows_.size(), .columns = plan_.kept(side).codec().Decode(rows_, own.PinRows())};
    const auto candidates = [&](RowIndex row, auto&& offer) {
      PrefetchRuns(row_partners_, row);
      VisitRuns(plan_.kept(Opposite(side)).codec(), row_partners_[row], offer);
    };
    matcher_.Begin(side, rows, {other != nullptr ? other->PinRows() : nullptr});
    if (side == kLeft && plan_.outputs_pairs()) {
      matcher_.JoinFinally(candidates);
    } else {
      const std::vector<uint8_t>& found = matcher_.FindAny(candidates);
      for (RowIndex row = 0; row < rows.rows; ++row) {
        matcher_.OutputAlone(row, nullptr, found[row] != 0, Change::kInsert);
      }
    }
    matcher_.End();
    rows_.clear();
    row_partners_.clear();
  }

  OperatorContext& context_;
  JoinPlan plan_;
  Matcher<StoredRows> matcher_;
  std::array<int, 2> end_columns_;
  TimeZone zone_;
  std::array<Slices<ListState>, 2> windows_;

  JoinInput input_;
  EncodedRows encoded_;
  std::vector<int64_t> ends_;
  RunFiler filer_;
  std::vector<Key> keys_;
  std::vector<Entry*> partners_;
  std::vector<const char*> rows_;
  std::vector<Entry*> row_partners_;
};

}  // namespace

std::unique_ptr<Operator> MakeWindowJoin(const proto::WindowJoin& join, OperatorContext& context) {
  return std::make_unique<WindowJoin>(join, context);
}

}  // namespace millrace::joins
