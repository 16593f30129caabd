#include <bitset>

#include "taskmanager/operators/joins/join_operators.h"
#include "taskmanager/operators/joins/matcher.h"
#include "taskmanager/operators/joins/runs.h"
#include "taskmanager/operators/joins/timeline.h"

namespace millrace::joins {
namespace {

// Times and bounds are held within this, so that their sums cannot overflow.
constexpr int64_t kFar = int64_t{1} << 60;
// A side is logged, and not indexed, while it has this many times the rows of the other.
constexpr int64_t kLopsided = 64;
// Rows that are never output on their own are cleared away this much later, and so more of them at once.
constexpr int64_t kClearingSlackMs = 2000;

// Each side's rows are indexed by key and then time, until the watermark passes the last time that they could match.
//
// Indexing is wasted on rows that nothing looks for. So where the opposite side has few rows, a side's rows are only
// logged in runs under their key group, and a group's log is indexed when an opposite row of that group arrives.
class IntervalJoin final : public Operator {
 public:
  IntervalJoin(const proto::IntervalJoin& join, OperatorContext& context)
      : context_(context),
        processing_time_(join.processing_time()),
        plan_(ShapeOf(join.spec(), context), context.eval(), OutputOf(context)),
        matcher_(plan_),
        sides_{
            DeclareSide(kLeft, "left", join.left_time(), -std::clamp(join.lower_ms(), -kFar, kFar), join.keep_left()),
            DeclareSide(kRight, "right", join.right_time(), std::clamp(join.upper_ms(), -kFar, kFar),
                        join.keep_right())} {}

  void Process(int port, const Batch& batch) override {
    Side& own = sides_[port];
    own.rows_seen += static_cast<int64_t>(batch.rows);
    AdvanceTo(processing_time_ ? WallMillis() : context_.watermark());
    Read(port, batch, arrived_);
    IndexLogs(Opposite(port), arrived_.keys);
    Probe(port, batch);

    const Side& other = sides_[Opposite(port)];
    if (!kept_.empty() && !processing_time_ && !own.tracked && !own.kept_for_ever &&
        own.rows_seen > other.rows_seen * kLopsided) {
      Log(own, batch);
    } else {
      Index(port, arrived_, kept_);
    }
    arrived_.rows = {};
    RequestWake();
  }

  void OnInputEnd(int port) override { sides_[port].ended = true; }

  void OnWatermark(int64_t watermark) override {
    if (!processing_time_ || watermark == kEndOfTime) Expire(watermark);
  }

  void OnProcessingTime(int64_t wall_millis) override {
    if (processing_time_) Expire(wall_millis);
    RequestWake();
  }

  int64_t watermark_delay() const override {
    if (processing_time_ || sides_[kLeft].kept_for_ever || sides_[kRight].kept_for_ever) return 0;
    return std::max({sides_[kLeft].reach, sides_[kRight].reach, int64_t{0}}) + 1;
  }

 private:
  // The value of an indexed item, whose key is a time and a row. A stored format.
  struct Tally {
    uint32_t copies;
    uint32_t unmatched;
  };
  struct Side {
    Timeline index;
    Timeline log;  // Each item is a run, under the time of its latest row.
    KeptColumns logged;
    int time_column;
    int64_t reach;  // A row matches opposite rows up to this much later than itself.
    bool tracked;
    bool kept_for_ever;
    bool ended = false;
    int64_t rows_seen = 0;

    int64_t AlarmFor(int64_t time) const { return time + reach + (tracked ? 1 : kClearingSlackMs); }
  };
  struct TimedInput : JoinInput {
    std::vector<int64_t> times;
    std::vector<uint8_t> matched;
  };
  struct Item {
    Entry* entry = nullptr;
    MapCursor at;
  };

  Side DeclareSide(int side, const std::string& name, int time_column, int64_t reach, bool kept_for_ever) {
    std::vector<int> logged = plan_.kept(side).positions();
    AddMissing(logged, plan_.shape().keys[side]);
    if (!processing_time_) AddMissing(logged, {time_column});
    return {.index = Timeline(context_.state(), name, kept_for_ever ? context_.state_ttl_ms(side) : 0, true),
            .log = Timeline(context_.state(), name + "-log"),
            .logged = KeptColumns(plan_.shape().types[side], logged),
            .time_column = time_column,
            .reach = reach,
            .tracked = plan_.Tracks(side),
            .kept_for_ever = kept_for_ever};
  }

  void AdvanceTo(int64_t time) { now_ = std::clamp(time, now_, 4 * kFar); }
  // Older rows match nothing, whether or not they have been cleared away yet.
  int64_t OldestLive(const Side& side) const { return side.kept_for_ever ? kNoWatermark : now_ - side.reach; }

  void Read(int side, const Batch& batch, TimedInput& input) const {
    plan_.Prepare(side, batch, input);
    input.matched.assign(batch.rows, 0);
    if (processing_time_) return input.times.assign(batch.rows, now_);
    ReadTimes(*batch.columns[sides_[side].time_column], input.times, input.seeks);
  }

  // Outputs the matches of the batch, and lists in kept_ the rows that may find more.
  void Probe(int side, const Batch& batch) {
    const Side& own = sides_[side];
    Side& other = sides_[Opposite(side)];
    MapState& items = other.index.items();
    const int64_t oldest_own = other.ended ? kEndOfTime : OldestLive(own);
    const int64_t oldest_other = OldestLive(other);
    arrived_.keys.Find(items, entries_);
    kept_.clear();
    late_.clear();
    matcher_.Begin(side, arrived_.rows, {items.PinRows()});
    matcher_.Match(
        [&](RowIndex row, auto&& offer) {
          PrefetchItems(entries_, row);
          Entry* entry = entries_[row];
          if (entry == nullptr || arrived_.seeks[row] == 0) return;
          const int64_t time = arrived_.times[row];
          item_key_.Clear().Add(std::max(time - other.reach, oldest_other));
          MapCursor at = MapState::LowerBound(entry, item_key_.view());
          for (; at && Timeline::TimeOf(at) <= time + own.reach; at.Next()) offer(RowOf(at.row()), Item{entry, at});
        },
        [&](RowIndex row, const char* match, const Item& item) {
          const auto tally = Load<Tally>(item.at->data());
          if (tally.unmatched != 0) Store(items.EditItem(item.entry, item.at), Tally{tally.copies, 0});
          arrived_.matched[row] = 1;
          for (uint32_t i = 0; i < tally.copies; ++i) matcher_.Output(row, match, Change::kInsert);
        },
        [&](RowIndex row) {
          const bool seeks = arrived_.seeks[row] != 0;
          if (seeks && arrived_.times[row] >= oldest_own) return kept_.push_back(row);
          if (arrived_.matched[row] != 0) return;
          if (own.tracked) return matcher_.Output(row, nullptr, Change::kInsert);
          if (seeks && arrived_.times[row] < now_ && arrived_.times[row] + own.reach < oldest_other) {
            late_.push_back(row);
          }
        });
    matcher_.End();
    if (!late_.empty()) context_.DropLate(side, batch, late_);
  }

  static const char* RowOf(const StoredRow* item) { return item->key().data() + sizeof(int64_t); }

  void Index(int side, TimedInput& input, RowIndices rows) {
    if (rows.empty()) return;
    Side& own = sides_[side];
    MapState& items = own.index.items();
    plan_.kept(side).Encode(input.rows, encoded_);
    input.keys.FindOrInsert(items, rows, entries_);
    for (size_t i = 0; i < rows.size(); ++i) {
      PrefetchItems(entries_, i);
      const RowIndex row = rows[i];
      item_key_.Clear().Add(input.times[row]).Add(encoded_[row]);
      auto& tally = *reinterpret_cast<Tally*>(items.EditItem(entries_[i], item_key_.view(), sizeof(Tally)));
      ++tally.copies;
      tally.unmatched += own.tracked && input.matched[row] == 0;
      if (!own.kept_for_ever) own.index.RingBy(entries_[i], own.AlarmFor(input.times[row]));
    }
  }

  void Log(Side& own, const Batch& batch) {
    MapState& log = own.log.items();
    own.logged.Encode(own.logged.Of(batch), encoded_);
    GroupEntries group_entries(log);
    entries_.assign(batch.rows, nullptr);
    for (const RowIndex row : kept_) entries_[row] = group_entries.For(arrived_.keys.hash(row));
    groups_.Build(entries_);
    for (size_t group = 0; group < groups_.size(); ++group) {
      Entry* entry = groups_.entry(group);
      int64_t latest = kNoWatermark;
      for (const RowIndex row : groups_.rows(group)) latest = std::max(latest, arrived_.times[row]);
      WriteRuns(encoded_, groups_.rows(group), [&](size_t size) {
        return log.Put(entry, item_key_.Clear().Add(latest).Add(NextSerial(log, entry)).view(), size);
      });
      own.log.RingBy(entry, own.AlarmFor(latest));
    }
  }

  // Moves the logged rows of these keys' groups to the index.
  void IndexLogs(int side, const BatchKeys& keys) {
    Side& own = sides_[side];
    if (own.log.earliest_alarm() == kEndOfTime) return;
    MapState& log = own.log.items();
    std::bitset<kKeyGroups> groups;
    for (size_t row = 0; row < keys.size(); ++row) groups[KeyGroupOf(keys.hash(row))] = true;
    std::vector<const char*> rows;
    for (int group = 0; group < kKeyGroups; ++group) {
      Entry* entry = groups[group] ? log.Find(GroupEntries::KeyOf(group)) : nullptr;
      while (entry != nullptr && MapState::Size(entry) != 0) {
        const StoredRow* run = log.Remove(entry, MapState::First(entry)->key());
        ListRun(own.logged.codec(), run->data(), rows);
        if (rows.size() >= kBatchRows) IndexLogged(side, rows);
      }
    }
    if (!rows.empty()) IndexLogged(side, rows);
  }

  void IndexLogged(int side, std::vector<const char*>& rows) {
    Side& own = sides_[side];
    Batch batch{.rows = rows.size(), .columns = std::vector<ColumnPtr>(plan_.shape().types[side].size())};
    const std::vector<ColumnPtr> columns = own.logged.codec().Decode(rows, own.log.items().PinRows());
    for (size_t i = 0; i < columns.size(); ++i) batch.columns[own.logged.positions()[i]] = columns[i];
    Read(side, batch, unlogged_);
    std::vector<RowIndex> live;
    for (RowIndex row = 0; row < batch.rows; ++row) {
      if (unlogged_.times[row] >= OldestLive(own)) live.push_back(row);
    }
    Index(side, unlogged_, live);
    unlogged_.rows = {};
    rows.clear();
  }

  void Expire(int64_t time) {
    AdvanceTo(time);
    for (const int side : {kLeft, kRight}) {
      if (time == kEndOfTime && !sides_[side].tracked) continue;  // The state is about to be dropped whole.
      Expire(side, sides_[side].index);
      Expire(side, sides_[side].log);
    }
  }

  void Expire(int side, Timeline& timeline) {
    const Side& own = sides_[side];
    const Batch none;
    timeline.Ring(now_, [&](std::span<Entry* const> entries) {
      // Reading them all first lets their cache misses overlap.
      expired_.clear();
      for (size_t i = 0; i < entries.size(); ++i) {
        PrefetchItems(entries, i);
        MapCursor at = MapState::First(entries[i]);
        for (; at && Timeline::TimeOf(at) < OldestLive(own); at.Next()) expired_.emplace_back(entries[i], at.row());
        if (at) timeline.RingBy(entries[i], own.AlarmFor(Timeline::TimeOf(at)));
      }
      matcher_.Begin(Opposite(side), none, {timeline.items().PinRows()});
      for (const auto& [entry, item] : expired_) {
        const uint32_t unmatched = own.tracked ? Load<Tally>(item->data()).unmatched : 0;
        for (uint32_t i = 0; i < unmatched; ++i) matcher_.Output(kNullRow, RowOf(item), Change::kInsert);
        timeline.items().Remove(entry, item->key());
      }
      matcher_.End();
    });
  }

  void RequestWake() {
    const int64_t next = std::min(sides_[kLeft].index.earliest_alarm(), sides_[kRight].index.earliest_alarm());
    if (processing_time_ && next != kEndOfTime) context_.WakeAt(next);
  }

  OperatorContext& context_;
  bool processing_time_;
  JoinPlan plan_;
  Matcher<StoredRows, Item> matcher_;
  std::array<Side, 2> sides_;
  int64_t now_ = -4 * kFar;

  TimedInput arrived_;
  TimedInput unlogged_;
  EncodedRows encoded_;
  std::vector<Entry*> entries_;
  std::vector<RowIndex> kept_;
  std::vector<RowIndex> late_;
  EntryGroups groups_;
  std::vector<std::pair<Entry*, const StoredRow*>> expired_;
  ItemKey item_key_;
};

}  // namespace

std::unique_ptr<Operator> MakeIntervalJoin(const proto::IntervalJoin& join, OperatorContext& context) {
  return std::make_unique<IntervalJoin>(join, context);
}

}  // namespace millrace::joins
