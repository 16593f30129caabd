// What a connector knows of its table, and what it can ask of the engine.
#pragma once

#include <algorithm>

#include "options.h"
#include "values.h"

namespace millrace::sdk {

enum class Changes : int32_t {
  kInserts,
  kUpserts,  // Inserts, new values and deletes by the primary key, with no kUpdateBefore.
  kAll,
};

// What becomes of a row when a job fails and restarts. A job's is that of its weakest table.
enum class Guarantee : int32_t { kAtMostOnce, kAtLeastOnce, kExactlyOnce };

// What a connector's constructor may say of itself. The defaults are the safe ones.
struct Traits {
  std::string summary;                            // For EXPLAIN. Keep secrets out of it.
  Changes changes = Changes::kInserts;            // What a source gives, or the most that a sink takes.
  int max_parallelism = 0;                        // 0 for no cap.
  Guarantee guarantee = Guarantee::kExactlyOnce;  // A sink's starts as kAtLeastOnce.

  std::string example_columns;  // If it takes any columns: some for `millrace connector test`, such as "id BIGINT".
  bool bounded = false;         // A source: its splits all end, and no new ones appear.
  std::chrono::milliseconds discovery_interval{0};  // How often to list the splits again; 0 for never.
  bool never_blocks = false;                        // Read always has rows at once, so it needs no thread of its own.
  bool paced = false;  // Though bounded, its splits wait for the clock, so they must be read side by side.
  bool takes_filters = false;
  bool takes_limit = false;
  bool loads_for_lookup = false;  // Lookup joins may hold the whole table in memory.
  bool simulates_format = false;  // Its typed rows are encoded with the table's format, and decoded again.

  int concurrent_lookups = 1;  // A lookup: how many objects a subtask may ask at once.
  int keys_per_lookup = 4096;

  bool keys_in_messages = true;  // Whether the columns of the 'key.format' are in the 'format' too.
  bool writes_files = false;     // A sink: each encoded row ends with a line break.
  bool ignores_keys = false;     // It takes upserts by any key.
  bool supports_overwrite = false;
  bool supports_partitions = false;
  bool shuffle_by_partition = false;
};

// A condition of the query. The engine applies it again, so a source may ignore it, or read more than it allows.
struct Filter {
  std::string column;
  std::string comparison;  // "=", "<>", "<", "<=", ">", ">=", "IS NULL" or "IS NOT NULL".
  std::string value;       // As CAST(value AS STRING) gives it.
};

// Which running piece of which job. While a statement is planned the id is empty.
struct Subtask {
  std::string job_id;
  int attempt = 0;  // Grows with each restart.
  int node = 0;     // Tells apart two sinks of one job.
  int index = 0;
  int parallelism = 1;
  std::string time_zone;
};

namespace internal {
inline std::vector<std::string> Strings(MrTexts texts) {
  std::vector<std::string> strings;
  for (size_t i = 0; i < texts.count; ++i) strings.emplace_back(View(texts.items[i]));
  return strings;
}
inline Options::Values Pairs(MrTexts texts) {
  Options::Values pairs;
  for (size_t i = 0; i + 1 < texts.count; i += 2) pairs.emplace(View(texts.items[i]), View(texts.items[i + 1]));
  return pairs;
}
}  // namespace internal

// Given to a connector's constructor, and outlives the connector.
class Table {
 public:
  explicit Table(MrTable* table) : table_(table), options_(internal::Pairs(table->options)) {
    if (table->role == MR_SINK) traits_.guarantee = Guarantee::kAtLeastOnce;
  }
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;

  std::string name() const { return std::string(View(table_->name)); }
  const Options& options() const { return options_; }
  // The physical columns, as a ROW's fields.
  Field columns() const { return Field(table_->row); }
  std::vector<std::string> primary_key() const { return internal::Strings(table_->primary_key); }
  std::vector<std::string> partition_keys() const { return internal::Strings(table_->partition_keys); }
  // Whether the table's 'format' carries updates and deletes, as debezium-json does.
  bool format_has_changes() const { return table_->format_has_changes != 0; }
  // During ListSplits: whether the job has its first splits already, so that any new one has appeared since it began.
  bool listed_before() const { return table_->listed_before != 0; }
  Subtask subtask() const {
    return {std::string(View(table_->job_id)),   table_->attempt, table_->node, table_->subtask, table_->parallelism,
            std::string(View(table_->time_zone))};
  }

  // For a running source. Where it is false, as for a SELECT, no position is ever committed or restored.
  bool takes_checkpoints() const { return table_->takes_checkpoints != 0; }

  // These are for the constructor. A statement is refused if a column's type does not fit T; if a source's table has a
  // column that neither the source nor a format fills; or if a sink's table lacks a column that it binds.
  Traits& traits() { return traits_; }
  template <typename T>
  Column<T> Bind(std::string_view column) {
    return Bound<T>(MR_BIND_COLUMN, column, "");
  }
  // A column that a lookup finds rows by. The join must have an equality on it.
  template <typename T>
  Column<T> BindKey(std::string_view column) {
    return Bound<T>(MR_BIND_KEY, column, "");
  }
  // The next column of the 'key.format', which knows it as `field`.
  void BindMessageKey(std::string_view column, std::string_view field) {
    Bound<Any>(MR_BIND_MESSAGE_KEY, column, field);
  }
  // Offers `x sql_type METADATA FROM 'key'`.
  template <typename T>
  Column<T> BindMetadata(std::string_view key, std::string_view sql_type) {
    return Bound<T>(MR_BIND_METADATA, key, sql_type);
  }

  // For a source that takes them. The limit is negative if there is none.
  std::vector<Filter> filters() const {
    std::vector<Filter> filters;
    for (size_t i = 0; i < table_->filter_count; ++i) {
      const MrFilter& filter = table_->filters[i];
      filters.push_back(
          {std::string(View(filter.column)), std::string(View(filter.comparison)), std::string(View(filter.value))});
    }
    return filters;
  }
  int64_t limit() const { return table_->limit; }
  // For a lookup: the columns that the join has equalities on. Empty until it runs.
  std::vector<std::string> lookup_keys() const { return internal::Strings(table_->lookup_keys); }
  // For a sink.
  Changes input_changes() const { return static_cast<Changes>(table_->input_changes); }
  bool overwrite() const { return table_->overwrite != 0; }
  Options::Values static_partition() const { return internal::Pairs(table_->static_partition); }
  // What the format wants at the start of each file. Not yet known in the constructor.
  std::string_view file_header() const { return View(table_->file_header); }

  // Waits that a cancel cuts short. They then return false, and the caller should return or throw.
  bool Sleep(std::chrono::milliseconds time) const {
    return table_->wait(table_, -1, std::max<int64_t>(time.count(), 0)) == 0;
  }
  // Also false once `timeout`, unless it is negative, has passed.
  bool WaitUntilReadable(int fd, std::chrono::milliseconds timeout = std::chrono::milliseconds(-1)) const {
    return table_->wait(table_, fd, timeout.count()) == 1;
  }
  bool cancelled() const { return table_->wait(table_, -1, 0) < 0; }

  // Metrics of the job's node. Call them for a batch, and not for each row.
  void Count(std::string_view name, int64_t amount) const { Measure(MR_COUNTER, name, static_cast<double>(amount)); }
  void SetGauge(std::string_view name, double value) const { Measure(MR_GAUGE, name, value); }
  void Observe(std::string_view name, double value) const { Measure(MR_HISTOGRAM, name, value); }
  // A line in the job's status, which replaces the last one of that name.
  void Note(std::string_view name, std::string_view text) const { table_->note(table_, ToAbi(name), ToAbi(text)); }

 private:
  template <typename T>
  Column<T> Bound(int32_t what, std::string_view name, std::string_view detail) {
    return Column<T>(table_->bind(table_, what, ToAbi(name), static_cast<int32_t>(KindOf<T>()), ToAbi(detail)));
  }
  void Measure(int32_t metric, std::string_view name, double value) const {
    table_->measure(table_, metric, ToAbi(name), value);
  }

  MrTable* table_;
  Options options_;
  Traits traits_;
};

}  // namespace millrace::sdk
