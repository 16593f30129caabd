#include "taskmanager/operators/joins/join_operators.h"
#include "taskmanager/operators/joins/matcher.h"
#include "taskmanager/operators/joins/remembered_matches.h"
#include "taskmanager/operators/joins/runs.h"
#include "taskmanager/operators/joins/timeline.h"

namespace millrace::joins {
namespace {

// Old versions are cleared away this much later than they could be, and so more of them at once.
constexpr int64_t kClearingSlackMs = 2000;
constexpr char kEmptyRun[kRunHeader] = {};

// A left row that waits for the watermark. It is stored as the key of a timer at its own time.
struct Ticket {
  static constexpr size_t kChangeAt = 8, kKeySizeAt = 16, kKeyAt = 24;

  static Ticket Parse(const Timer& timer) {
    const std::string_view bytes = timer.key.bytes;
    const auto key_size = static_cast<size_t>(NumberAt(&bytes[kKeySizeAt]));
    return {.serial = NumberAt(bytes.data()),
            .change = static_cast<Change>(NumberAt(&bytes[kChangeAt])),
            .key = {bytes.substr(kKeyAt, key_size), timer.key.hash},
            .row = bytes.substr(kKeyAt + key_size)};
  }
  Key Write(ItemKey& out) const {
    out.Clear().Add(serial).Add(static_cast<int64_t>(change)).Add(std::ssize(key.bytes)).Add(key.bytes).Add(row);
    return {out.view(), key.hash};
  }

  int64_t serial;  // Keeps rows of one time in the order of their arrival.
  Change change;
  Key key;
  std::string_view row;
};

// Keeps each key's versions by time, as runs of one row, or of none where the key was deleted. A left row waits until
// the watermark reaches its time, when the version that it needs must be there.
//
// A row of an updating left input may change long after its time. So then no version is cleared away, and the join
// remembers what each row found, as a late version may have replaced it. While the row waits, that value is empty.
class TemporalJoin final : public Operator {
 public:
  TemporalJoin(const proto::TemporalJoin& join, OperatorContext& context)
      : context_(context),
        plan_(ShapeOf(join.spec(), context), context.eval(), OutputOf(context)),
        matcher_(plan_),
        time_columns_{join.left_time(), join.right_time()},
        versions_(context.state(), "versions", context.state_ttl_ms(kRight)),
        waiting_(context.state().DeclareTimers("waiting")),
        serials_(context.state().Declare<ValueState>("serials", {.value_size = sizeof(int64_t)})),
        remembered_(context.input_updates(kLeft) ? &DeclareRememberedMatches(context) : nullptr) {}

  void Process(int port, const Batch& batch) override {
    plan_.Prepare(port, batch, input_);
    ReadTimes(*batch.columns[time_columns_[port]], times_, input_.seeks);
    plan_.kept(port).Encode(input_.rows, encoded_);
    port == kLeft ? AddRows(batch) : AddVersions();
    input_.rows = {};
  }

  void OnInputEnd(int port) override { versions_ended_ |= port == kRight; }

  void OnWatermark(int64_t watermark) override {
    while (waiting_.PopDue(watermark, due_)) {
      JoinDue();
      context_.state().ReleasePointers();
    }
    if (watermark == kEndOfTime) return;
    versions_.Ring(watermark, [&](std::span<Entry* const> entries) {
      for (Entry* entry : entries) ClearOldVersions(entry, watermark);
    });
  }

 private:
  void AddVersions() {
    rows_.clear();
    for (RowIndex row = 0; row < input_.rows.rows; ++row) {
      if (input_.seeks[row] != 0 && input_.rows.change(row) != Change::kUpdateBefore) rows_.push_back(row);
    }
    input_.keys.FindOrInsert(versions_.items(), rows_, entries_);
    for (size_t i = 0; i < rows_.size(); ++i) {
      const int64_t time = times_[rows_[i]];
      const RowIndices version(&rows_[i], input_.rows.change(rows_[i]) == Change::kDelete ? 0 : 1);
      WriteRun(encoded_, version,
               versions_.items().Put(entries_[i], item_key_.Clear().Add(time).view(), RunSize(encoded_, version)));
      if (remembered_ != nullptr) continue;
      if (version.empty() || MapState::Size(entries_[i]) > 1) versions_.RingBy(entries_[i], time + kClearingSlackMs);
    }
  }

  static bool IsDeletion(const MapCursor& version) { return Load<uint32_t>(version->data()) == 0; }

  void ClearOldVersions(Entry* entry, int64_t watermark) {
    while (const MapCursor first = MapState::First(entry)) {
      MapCursor next = first;
      next.Next();
      if (!next && !IsDeletion(first)) return;
      const int64_t needed_until = Timeline::TimeOf(IsDeletion(first) ? first : next);
      if (needed_until > watermark) return versions_.RingBy(entry, needed_until + kClearingSlackMs);
      versions_.items().Remove(entry, first->key());
    }
  }

  // The version at `time`, as a run.
  const char* VersionAt(Entry* entry, int64_t time) {
    if (entry == nullptr) return kEmptyRun;
    if (context_.state_ttl_ms(kRight) != 0) versions_.items().Edit(entry);  // A key that is in use does not expire.
    const MapCursor version = MapState::Floor(entry, item_key_.Clear().Add(time).view());
    return version ? version->data() : kEmptyRun;
  }

  // A late row finds its version only if that is still the current one, however lately old ones were cleared away.
  bool IsTooLate(const Entry* entry, int64_t time) {
    if (entry == nullptr || remembered_ != nullptr || time >= context_.watermark()) return false;
    const MapCursor current = MapState::Floor(entry, item_key_.Clear().Add(context_.watermark()).view());
    return current && Timeline::TimeOf(current) > time;
  }

  void AddRows(const Batch& batch) {
    input_.keys.Find(versions_.items(), entries_);
    if (remembered_ != nullptr) input_.keys.FindOrInsert(*remembered_, memories_);
    GroupEntries serials(serials_);
    runs_.assign(batch.rows, nullptr);
    rows_.clear();
    const bool waits = !versions_ended_ || remembered_ != nullptr;
    for (RowIndex row = 0; row < batch.rows; ++row) {
      const int64_t time = times_[row];
      const bool retracts = IsRetraction(batch.change(row));
      if (retracts && Recall(row)) continue;
      const int64_t serial = waits ? NextSerial(serials_, serials.For(input_.keys.hash(row))) : 0;
      if (input_.seeks[row] == 0) {
        runs_[row] = kEmptyRun;
      } else if (waits && time >= context_.watermark()) {
        waiting_.Set(time, Ticket{serial, batch.change(row), input_.keys[row], encoded_[row]}.Write(item_key_));
      } else if (IsTooLate(entries_[row], time)) {
        runs_[row] = kEmptyRun;
        if (!plan_.Tracks(kLeft)) rows_.push_back(row);
      } else {
        runs_[row] = VersionAt(entries_[row], time);
      }
      if (remembered_ != nullptr && !retracts) Remember(memories_[row], encoded_[row], time, serial, runs_[row]);
    }
    Output(input_.rows);
    if (!rows_.empty()) context_.DropLate(kLeft, batch, rows_);
  }

  // Takes back the insertion that a row retracts, best one of the same time. One that still waits is never output.
  bool Recall(RowIndex row) {
    item_key_.Clear().Add(encoded_[row]).Add(times_[row]);
    const StoredRow* found = TakeRemembered(*remembered_, memories_[row], item_key_.view());
    if (found == nullptr) found = TakeRemembered(*remembered_, memories_[row], encoded_[row]);
    if (found != nullptr && found->size() != 0) runs_[row] = found->data();
    return found != nullptr;
  }

  std::string_view MemoryKey(std::string_view row, int64_t time, int64_t serial) {
    return item_key_.Clear().Add(row).Add(time).Add(serial).view();
  }

  void Remember(Entry* memory, std::string_view row, int64_t time, int64_t serial, const char* run) {
    std::string_view value = "";
    if (run != nullptr) {
      const bool has_row = Load<uint32_t>(run) != 0;
      value = {run, kRunHeader + (has_row ? plan_.kept(kRight).codec().SizeOf(run + kRunHeader) : 0)};
    }
    remembered_->Put(memory, MemoryKey(row, time, serial), value);
  }

  void JoinDue() {
    tickets_.clear();
    keys_.clear();
    for (const Timer& timer : due_) keys_.push_back(tickets_.emplace_back(Ticket::Parse(timer)).key);
    versions_.items().Find(keys_, entries_);
    if (remembered_ != nullptr) remembered_->Find(keys_, memories_);
    std::vector<const char*> rows;
    std::vector<Change> changes;
    runs_.clear();
    for (size_t i = 0; i < tickets_.size(); ++i) {
      PrefetchItems(entries_, i);
      const Ticket& ticket = tickets_[i];
      const int64_t time = due_[i].time;
      const char* run = VersionAt(entries_[i], time);
      if (remembered_ != nullptr && !IsRetraction(ticket.change)) {
        Entry* memory = memories_[i];
        if (memory == nullptr || MapState::Get(memory, MemoryKey(ticket.row, time, ticket.serial)) == nullptr) continue;
        Remember(memory, ticket.row, time, ticket.serial, run);
      }
      runs_.push_back(run);
      rows.push_back(ticket.row.data());
      changes.push_back(ticket.change);
    }
    Output({rows.size(), plan_.kept(kLeft).codec().Decode(rows), ChangeColumn(changes)});
  }

  // Joins each row with its run in runs_, and leaves out those that have none.
  void Output(const Batch& rows) {
    std::vector<RowIndex> ready;
    for (RowIndex row = 0; row < rows.rows; ++row) {
      if (runs_[row] != nullptr) ready.push_back(row);
    }
    if (ready.empty()) return;
    const Batch left = ready.size() == rows.rows ? rows : Gather(rows, ready);
    matcher_.Begin(kLeft, left, {remembered_ != nullptr ? nullptr : versions_.items().PinRows()});
    matcher_.JoinFinally(
        [&](RowIndex row, auto&& offer) { VisitRun(plan_.kept(kRight).codec(), runs_[ready[row]], offer); });
    matcher_.End();
  }

  OperatorContext& context_;
  JoinPlan plan_;
  Matcher<StoredRows> matcher_;
  std::array<int, 2> time_columns_;
  Timeline versions_;
  Timers& waiting_;
  ValueState& serials_;
  MapState* remembered_;
  bool versions_ended_ = false;

  JoinInput input_;
  EncodedRows encoded_;
  std::vector<int64_t> times_;
  std::vector<RowIndex> rows_;
  std::vector<Entry*> entries_;
  std::vector<Entry*> memories_;
  std::vector<const char*> runs_;
  std::vector<Timer> due_;
  std::vector<Ticket> tickets_;
  std::vector<Key> keys_;
  ItemKey item_key_;
};

}  // namespace

std::unique_ptr<Operator> MakeTemporalJoin(const proto::TemporalJoin& join, OperatorContext& context) {
  return std::make_unique<TemporalJoin>(join, context);
}

}  // namespace millrace::joins
