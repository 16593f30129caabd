#include <absl/container/flat_hash_map.h>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/rows/keys.h"
#include "common/values/numbers.h"
#include "common/values/temporal.h"
#include "common/values/time_zone.h"
#include "connectors/host/lookups.h"
#include "connectors/host/table_source.h"
#include "proto/table.pb.h"

namespace millrace {
namespace {

// Finds the rows of a batch by key.
class KeyIndex {
 public:
  KeyIndex(const Batch& keys, std::vector<Type> types) : codec_(std::move(types)), next_(keys.rows, kNullRow) {
    std::vector<RowIndex> rows;
    RowsWithoutNull(keys, rows);
    by_number_ = keys.columns.size() == 1 && keys.columns[0]->layout() == Layout::kInt64;
    if (!by_number_) codec_.Encode(keys.columns, keys.rows, encoded_);
    // Backwards, so that each chain is in the table's order.
    for (size_t i = rows.size(); i-- > 0;) {
      const RowIndex row = rows[i];
      RowIndex& first = by_number_
                            ? numbers_.try_emplace(keys.columns[0]->values<int64_t>()[row], kNullRow).first->second
                            : others_.try_emplace(encoded_[row], kNullRow).first->second;
      next_[row] = std::exchange(first, row);
    }
  }

  // Returns whether every key without a NULL has a match.
  bool Find(const Batch& keys, LookupResult& result) {
    RowsWithoutNull(keys, rows_);
    result.key_rows.clear();
    result.table_rows.clear();
    if (by_number_) return Probe(numbers_, keys.columns[0]->values<int64_t>(), result);
    codec_.Encode(keys.columns, keys.rows, probes_);
    return Probe(others_, probes_, result);
  }

 private:
  template <typename Map, typename Probes>
  bool Probe(const Map& firsts, const Probes& probes, LookupResult& result) const {
    bool all_found = true;
    for (const RowIndex row : rows_) {
      const auto first = firsts.find(probes[row]);
      all_found &= first != firsts.end();
      for (RowIndex match = first == firsts.end() ? kNullRow : first->second; match != kNullRow; match = next_[match]) {
        result.key_rows.push_back(row);
        result.table_rows.push_back(match);
      }
    }
    return all_found;
  }

  RowCodec codec_;
  bool by_number_ = false;
  EncodedRows encoded_;
  absl::flat_hash_map<int64_t, RowIndex> numbers_;
  absl::flat_hash_map<std::string_view, RowIndex> others_;
  std::vector<RowIndex> next_;  // The next row with the same key.
  std::vector<RowIndex> rows_;
  EncodedRows probes_;
};

// When a table that is held whole is read again, by Flink's 'lookup.full-cache' options.
class ReloadSchedule {
 public:
  explicit ReloadSchedule(const LookupRequest& request) : zone_(TimeZone::Named(request.context.info().time_zone)) {
    const sdk::Options options = request.table->engine_options.WithPrefix("lookup.full-cache.");
    if (options.String("reload-strategy") != "TIMED") {
      period_ = options.Integer("periodic-reload.interval");
      from_start_ = options.String("periodic-reload.schedule-mode") == "FIXED_RATE";
      return;
    }
    period_ = options.Integer("timed-reload.interval-in-days") * kMillisPerDay;
    ParsedTimestamp time;
    if (!ParseTimestamp("1970-01-01 " + options.String("timed-reload.iso-time"), time)) {
      Fail(Fault::kUser, "table '{}': option 'lookup.full-cache.timed-reload.iso-time' must be a time such as '10:15'",
           request.table->name);
    }
    if (time.offset_millis) zone_ = TimeZone();
    time_of_day_ = MillisOf(time.InUtc());
  }

  int64_t After(int64_t started, int64_t ended) {
    if (period_ == 0) return kEndOfTime;
    if (!time_of_day_) return (from_start_ ? started : ended) + std::min(period_, kEndOfTime - ended);
    const int64_t local = zone_.ToLocal(ended);
    const int64_t latest = local - FloorMod(local - *time_of_day_, kMillisPerDay);
    return zone_.ToInstant(latest + (std::exchange(first_, false) ? kMillisPerDay : period_));
  }

 private:
  TimeZone zone_;
  int64_t period_ = 0;
  bool from_start_ = false;
  std::optional<int64_t> time_of_day_;
  bool first_ = true;
};

class WholeTableLookup final : public TableLookup {
 public:
  WholeTableLookup(LookupRequest request, proto::Scan scan)
      : request_(std::move(request)), scan_(std::move(scan)), schedule_(request_) {}

  void Find(const Batch& keys, LookupResult& result) override {
    if (WallMillis() >= reload_at_) Load();
    for (int retries = 0; !index_->Find(keys, result) && retries < request_.retry.max_attempts; ++retries) {
      request_.Pause(request_.retry.delay_ms);
      Load();
    }
    result.rows = rows_;
    request_.context.Count("lookup_cache_hits", static_cast<int64_t>(keys.rows));
  }

 private:
  void Load() {
    const int64_t started = WallMillis();
    std::vector<Batch> parts(1);
    for (const Schema* schema : {&request_.use.columns, &request_.use.metadata}) {
      for (const Field& field : *schema) parts[0].columns.push_back(NullColumn(field.type, 0));
    }
    const std::unique_ptr<TableSource> source = MakeTableSource(scan_, request_.context);
    for (const proto::Split& split : source->ListSplits(1)) ReadSplit(*source->Open(split, ""), parts);
    rows_ = Concatenate(parts);
    std::vector<Type> key_types;
    for (const int column : request_.key_columns) key_types.push_back(request_.use.columns[column].type);
    index_.emplace(Batch{rows_.rows, PickColumns(rows_, request_.key_columns)}, std::move(key_types));
    reload_at_ = schedule_.After(started, WallMillis());
    request_.context.Count("lookup_table_loads", 1);
  }

  void ReadSplit(SplitReader& reader, std::vector<Batch>& parts) const {
    for (Batch batch;;) {
      const SplitReader::Progress progress = reader.Read(batch);
      if (progress == SplitReader::Progress::kEnd) return;
      if (progress == SplitReader::Progress::kRows && batch.rows > 0) parts.push_back(batch);
      request_.Pause(progress == SplitReader::Progress::kNothingYet ? 1 : 0);
    }
  }

  const LookupRequest request_;
  const proto::Scan scan_;
  ReloadSchedule schedule_;
  int64_t reload_at_ = 0;
  Batch rows_;
  std::optional<KeyIndex> index_;
};

}  // namespace

std::unique_ptr<TableLookup> MakeWholeTableLookup(LookupRequest request, const proto::Scan& scan) {
  return std::make_unique<WholeTableLookup>(std::move(request), scan);
}

}  // namespace millrace
