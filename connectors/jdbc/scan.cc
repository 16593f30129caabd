#include "connectors/jdbc/scan.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <unordered_map>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/values/numbers.h"
#include "common/values/temporal.h"
#include "connectors/jdbc/id_runs.h"

namespace millrace::jdbc {

using databases::Family;

// A position's offset counts the rows that were given.
class Scan::Reader {
 public:
  Reader(const Scan& scan, const sdk::Split& split)
      : table_(scan.table_),
        database_(scan.database_),
        connection_(database_.Connect()),
        query_(table_, scan.columns_, *connection_, connection_->Describe(database_.table_name()), split),
        change_(scan.change_),
        rows_(scan.columns_, query_.layout(), database_.zone()) {}
  virtual ~Reader() = default;

  virtual sdk::Progress Read(sdk::Position& position, sdk::Output& out) = 0;

 protected:
  void Give(sdk::Position& position, sdk::Output& out) {
    batch_bytes_ += rows_.Read(connection_->row(), out.AddRow(change_));
    ++position.offset;
  }
  bool EndsBatch(const sdk::Output& out) {
    if (!out.full() && batch_bytes_ < databases::kBatchBytes) return false;
    batch_bytes_ = 0;
    return true;
  }
  void CopyOrder(std::vector<std::string>& values) const {
    values.resize(query_.order().size());
    for (size_t i = 0; i < values.size(); ++i) values[i] = connection_->row()[query_.order()[i]];
  }
  static uint64_t Mix(uint64_t hash, Text value) {
    return databases::IsNull(value) ? hash * 31 + 1 : XXH3_64bits_withSeed(value.data(), value.size(), hash);
  }
  static uint64_t Digest(std::span<const Text> values) {
    uint64_t hash = 0;
    for (const Text value : values) hash = Mix(hash, value);
    return hash;
  }

  const sdk::Table& table_;
  const Database& database_;
  std::unique_ptr<Connection> connection_;
  const ScanQuery query_;
  const sdk::Change change_;
  bool is_reading_ = false;

 private:
  databases::RowReader rows_;
  size_t batch_bytes_ = 0;
};

namespace {

// A table with a key is read in its order, and the position is the last key. One without is read again from its start,
// and the position is a digest of the rows that were given, which shows whether those that are skipped are the same.
class WholeReader final : public Scan::Reader {
 public:
  using Reader::Reader;

  sdk::Progress Read(sdk::Position& position, sdk::Output& out) override {
    const bool has_key = !query_.order().empty();
    if (!is_reading_) has_key ? StartAfterKey(position) : StartAndSkip(position);
    is_reading_ = true;
    while (!EndsBatch(out)) {
      if (!connection_->Next()) return sdk::Progress::kEnd;
      Give(position, out);
      if (!has_key) AddToDigest();
    }
    std::vector<std::string> key;
    CopyOrder(key);
    position.cursor = has_key ? sdk::Pack(key) : std::to_string(digest_);
    if (has_key && connection_->ReleaseLocks()) is_reading_ = false;
    return sdk::Progress::kMore;
  }

 private:
  void StartAfterKey(const sdk::Position& position) {
    const int64_t limit = table_.limit() < 0 ? -1 : std::max<int64_t>(table_.limit() - position.offset, 0);
    query_.Start(*connection_, sdk::Unpack(position.cursor), limit, std::nullopt);
  }

  void StartAndSkip(const sdk::Position& position) {
    query_.Start(*connection_, {}, table_.limit(), std::nullopt);
    for (int64_t row = 0; row < position.offset && connection_->Next(); ++row) AddToDigest();
    if (position.offset == 0 || std::to_string(digest_) == position.cursor) return;
    Fail(Fault::kData,
         "{} has no primary key and has changed since the checkpoint, so its scan cannot go on without losing or "
         "repeating rows. Run the job anew, or give the table a primary key",
         query_.layout().title());
  }

  void AddToDigest() { digest_ += Digest(connection_->row()); }

  uint64_t digest_ = 0;
};

// A row may commit after others with a greater cursor. So polls read again all that lies past the settled rows, and
// give what they have not given before. Rows are settled up to the greatest cursor of one allowance ago.
class PollingReader final : public Scan::Reader {
 public:
  PollingReader(const Scan& scan, const sdk::Split& split, const sdk::Position& position)
      : Reader(scan, split),
        allowance_ms_(table_.options().Integer("scan.cursor.allowance")),
        family_(query_.layout().columns[query_.order()[0]].family),
        is_new_(position.cursor.empty()) {
    if (is_new_) return;
    const std::vector<std::string> parts = sdk::Unpack(position.cursor);
    last_settled_ = sdk::Unpack(parts.at(0));
    given_ = IdRuns(parts.at(1));
  }

  sdk::Progress Read(sdk::Position& position, sdk::Output& out) override {
    if (!is_reading_ && !StartPoll()) return sdk::Progress::kMore;
    if (!has_result_) query_.Start(*connection_, last_seen_, -1, rereads_ ? settled_ : std::nullopt);
    has_result_ = true;
    while (is_reading_ && !EndsBatch(out)) {
      connection_->Next() ? TakeRow(position, out) : EndPoll();
    }
    if (is_reading_ && connection_->ReleaseLocks()) has_result_ = false;
    position.cursor = sdk::Pack({sdk::Pack(last_settled_), given_.Save()});
    return sdk::Progress::kMore;
  }

 private:
  static constexpr size_t kMostRuns = 65'536;

  struct Head {
    int64_t poll;
    int64_t seen_at_ms;
    std::string cursor;
  };

  bool StartPoll() {
    if (!table_.Sleep(std::chrono::milliseconds(next_poll_ms_ - SteadyMillis()))) return false;
    ++poll_;
    if (std::optional<std::string> head = query_.Head(*connection_, LatestPossible())) {
      if (is_new_ && poll_ == 1) settled_ = OneAllowanceBefore(*head);
      heads_.push_back({poll_, SteadyMillis(), *std::move(head)});
    }
    began_at_ms_ = SteadyMillis();
    for (; !heads_.empty() && began_at_ms_ - heads_.front().seen_at_ms >= allowance_ms_; heads_.pop_front()) {
      settled_ = std::move(heads_.front().cursor);
    }
    rereads_ = began_at_ms_ >= next_reread_ms_;
    if (rereads_) last_seen_ = last_settled_;
    holds_back_ = false;
    next_poll_ms_ = began_at_ms_ + table_.options().Integer("scan.cursor.interval");
    return is_reading_ = true;
  }

  bool is_time() const { return family_ == Family::kTimestamp || family_ == Family::kInstant; }
  static std::string Printed(Int128 time) {
    char text[kMaxTemporalText];
    return {text, FormatTimestamp(time, kShortestFraction, text)};
  }

  // A time tells a row's age by itself, so a table's history need not wait out the allowance.
  std::optional<std::string> OneAllowanceBefore(const std::string& cursor) const {
    ParsedTimestamp time{};
    if (!is_time() || !ParseTimestamp(cursor, time)) return std::nullopt;
    return Printed(time.InUtc() - MakeTimestamp(allowance_ms_));
  }

  // A row that is dated in the future must not settle those that are yet to come.
  std::optional<std::string> LatestPossible() const {
    constexpr int64_t kGreatestOffsetMs = 14 * 3'600'000;
    if (!is_time()) return std::nullopt;
    return Printed(MakeTimestamp(WallMillis() + (family_ == Family::kInstant ? 0 : kGreatestOffsetMs)));
  }

  void TakeRow(sdk::Position& position, sdk::Output& out) {
    const std::span<const Text> row = connection_->row();
    int64_t id = 0;
    for (const size_t index : query_.order()) {
      if (databases::IsNull(row[index]))
        Fail(Fault::kData, "the cursor or key '{}' is NULL in a row", query_.layout().columns[index].name);
      id = static_cast<int64_t>(Mix(id, row[index]));
    }
    const bool counts =
        query_.order().size() == 1 && family_ == Family::kInteger && ParseInteger(row[query_.order()[0]], id);
    int64_t last = 0;
    const bool leaves_no_gap =
        counts && !last_settled_.empty() && ParseInteger(last_settled_[0], last) && last < id && id - 1 == last;
    if (leaves_no_gap || (rereads_ && settled_ && row.back() == "1")) {
      const bool has_changed = !counts && HasChanged(id);
      if (!given_.RemoveThrough(id) || has_changed) Give(position, out);
      digests_.erase(id);
      CopyOrder(last_settled_);
    } else if (const bool is_known = given_.Touch(id, poll_); is_known || given_.runs() < kMostRuns) {
      if (!is_known) given_.Add(id, poll_);
      if ((!counts && HasChanged(id)) || !is_known) Give(position, out);
    } else {
      holds_back_ = true;  // Until it is settled, as no more can be remembered.
    }
    CopyOrder(last_seen_);
  }

  // A row can be updated twice within one tick of its cursor. After a restore it comes again, which does no harm.
  bool HasChanged(int64_t id) {
    if (change_ == sdk::Change::kInsert) return false;
    const uint64_t digest = Digest(connection_->row().first(query_.layout().columns.size()));
    return std::exchange(digests_[id], digest) != digest;
  }

  void EndPoll() {
    constexpr int kRestPerReread = 9;  // So that rereading takes at most a tenth of the time.
    is_reading_ = has_result_ = false;
    if (rereads_) {
      given_.RemoveOlderThan(poll_);  // They have been changed or deleted.
      std::erase_if(digests_, [&](const auto& row) { return !given_.Contains(row.first); });
      next_reread_ms_ = SteadyMillis() + kRestPerReread * (SteadyMillis() - began_at_ms_);
    }
    if (!holds_back_) return;
    table_.Note("cursor", "so many rows are younger than 'scan.cursor.allowance' that the next ones have had to wait");
    next_poll_ms_ = std::max(next_poll_ms_, next_reread_ms_);
  }

  const int64_t allowance_ms_;
  const Family family_;
  const bool is_new_;
  std::vector<std::string> last_settled_;
  IdRuns given_;  // The rows after that.
  std::unordered_map<int64_t, uint64_t> digests_;

  std::deque<Head> heads_;
  std::optional<std::string> settled_;
  int64_t next_poll_ms_ = 0;
  int64_t next_reread_ms_ = 0;

  int64_t poll_ = 0;
  int64_t began_at_ms_ = 0;
  bool rereads_ = false;  // Or else this poll goes on where the last one ended.
  bool has_result_ = false;
  bool holds_back_ = false;
  std::vector<std::string> last_seen_;
};

}  // namespace

Scan::Scan(sdk::Table& table) : table_(table), database_(table), columns_(databases::BindColumns(table)) {
  ListScanSplits(table.options(), 1);
  const std::string cursor = table.options().String("scan.cursor.column");
  const std::vector<std::string> key = table.primary_key();
  // A cursor that is no part of the key brings a row again each time that it is updated.
  const bool updates = !cursor.empty() && !key.empty() && std::ranges::count(key, cursor) == 0;
  if (updates) change_ = sdk::Change::kUpdateAfter;
  sdk::Traits& traits = table.traits();
  traits.changes = updates ? sdk::Changes::kUpserts : sdk::Changes::kInserts;
  traits.bounded = traits.takes_limit = cursor.empty();
  traits.takes_filters = !updates && table.options().String("filter.handling.policy") == "always";
}

Scan::~Scan() = default;

void Scan::Verify() {
  const std::unique_ptr<Connection> connection = database_.ConnectOnce();
  const ScanQuery query(table_, columns_, *connection, connection->Describe(database_.table_name()), ListSplits(1)[0]);
}

std::vector<sdk::Split> Scan::ListSplits(int parallelism) { return ListScanSplits(table_.options(), parallelism); }

void Scan::Open(const sdk::Split& split, const sdk::Position& position) {
  if (table_.options().Has("scan.cursor.column")) {
    reader_ = std::make_unique<PollingReader>(*this, split, position);
  } else {
    reader_ = std::make_unique<WholeReader>(*this, split);
  }
}

sdk::Progress Scan::Read(const sdk::Split& /*split*/, sdk::Position& position, sdk::Output& out) {
  const int64_t before = position.offset;
  const sdk::Progress progress = reader_->Read(position, out);
  table_.Count("records_read", position.offset - before);
  return progress;
}

}  // namespace millrace::jdbc
