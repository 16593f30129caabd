#include "connectors/databases/capture/change_source.h"

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/text.h"

namespace millrace::databases {
namespace {

Address AddressOf(const sdk::Options& options, Product product) {
  Address address{.product = product,
                  .host = options.String("hostname"),
                  .port = static_cast<int>(options.Integer("port")),
                  .database = product == Product::kPostgres ? options.String("database-name") : "",
                  .user = options.String("username"),
                  .password = options.String("password"),
                  .connect_timeout_ms = options.Integer("connect.timeout")};
  for (const char* prefix : {"debezium.database.", "jdbc.properties."}) {
    const sdk::Options properties = options.WithPrefix(prefix);
    for (const auto& [name, value] : properties.values()) address.SetProperty(name, value);
  }
  if (options.Has("server-time-zone")) address.time_zone = options.String("server-time-zone");
  return address;
}

}  // namespace

std::vector<sdk::Option> CaptureOptions(std::vector<sdk::Option> own, std::vector<std::string> ignored) {
  using sdk::Option;
  std::vector<Option> options = {
      Option::String("hostname", "The server.").Required(), Option::String("username", "Who logs in.").Required(),
      Option::Secret("password", "That user's password."),
      Option::String("table-name", "A regular expression for the whole names of the tables.").Required()};
  options.insert(options.end(), own.begin(), own.end());
  options.insert(
      options.end(),
      {Option::Enum("scan.unlogged-changes", {"fail", "ignore"},
                    "What to do where the log lacks the rows, as of a TRUNCATE.")
           .Default("fail"),
       Option::Boolean("scan.read-changelog-as-append-only.enabled",
                       "Gives every change as an insert; see 'row_kind'."),
       Option::String("scan.incremental.snapshot.chunk.key-column",
                      "Orders the snapshot of a table without a primary key."),
       Option::Duration("connect.timeout", "How long a running job keeps trying to connect.").Default("30s").Range(250),
       Option::String("jdbc.properties.*", "Properties of the connection, such as 'sslmode'."),
       Option::String("debezium.database.*", "The same.")});
  ignored.insert(ignored.end(), {"connect.max-retries", "scan.snapshot.fetch.size", "scan.incremental.snapshot.enabled",
                                 "scan.incremental.snapshot.chunk.size", "scan.incremental.snapshot.backfill.skip",
                                 "scan.incremental.snapshot.unbounded-chunk-first.enabled",
                                 "scan.incremental.close-idle-reader.enabled", "chunk-meta.group.size",
                                 "chunk-key.even-distribution.factor.*"});
  for (const std::string& name : ignored) options.push_back(Option::String(name, "Accepted for Flink's scripts."));
  return options;
}

ChangeSource::ChangeSource(sdk::Table& table, Product product, std::string_view schema_option)
    : table_(table),
      mode_(table.options().String("scan.startup.mode")),
      address_(AddressOf(table.options(), product)),
      patterns_(table.options().String(schema_option) + '.' + table.options().String("table-name")),
      schema_pattern_(table.options().String(schema_option), Regex::Extent::kWhole),
      name_pattern_(table.options().String("table-name"), Regex::Extent::kWhole),
      columns_(BindColumns(table)),
      key_(table.primary_key()),
      database_name_(table.BindMetadata<std::string_view>("database_name", "STRING")),
      schema_name_(table.BindMetadata<std::string_view>("schema_name", "STRING")),
      table_name_(table.BindMetadata<std::string_view>("table_name", "STRING")),
      row_kind_(table.BindMetadata<std::string_view>("row_kind", "STRING")),
      time_(table.BindMetadata<sdk::Timestamp>("op_ts", "TIMESTAMP_LTZ(3)")),
      appends_(table.options().Boolean("scan.read-changelog-as-append-only.enabled") || !follows_log()),
      gives_old_rows_(!gives_upserts()) {
  ZoneOf(table, address_.time_zone);
  sdk::Traits& traits = table.traits();
  traits.summary = patterns_ + " at " + address_.ToString();
  traits.changes = appends_ ? sdk::Changes::kInserts : (gives_old_rows_ ? sdk::Changes::kAll : sdk::Changes::kUpserts);
  traits.max_parallelism = 1;
  traits.bounded = !follows_log();
}

std::vector<DbTable> ChangeSource::ListSomeTables() {
  std::vector<DbTable> tables = ListTables();
  if (tables.empty())
    Fail(Fault::kUser, "no table that this user may see at {} matches '{}'", address_.ToString(), Excerpt(patterns_));
  return tables;
}

void ChangeSource::Verify() {
  connection_ = Connect(address_, &table_);
  const std::vector<DbTable> tables = ListSomeTables();
  for (const DbTable& table : tables) {
    for (const DbColumn& column : MatchColumns(columns_, table, Direction::kRead)) {
      if (!column.is_generated || !follows_log()) continue;
      Fail(Fault::kUser, "column '{}' of {} is generated, so the log lacks it. Compute it in the job instead",
           column.name, table.title());
    }
    if (takes_snapshot()) SnapshotOrder(table, table_.options());
  }
  if (follows_log()) CheckServer(tables);
}

std::vector<sdk::Split> ChangeSource::ListSplits(int /*parallelism*/) {
  connection_ = Connect(address_, &table_);
  std::vector<sdk::Split> splits = {
      {"log", sdk::Pack({patterns_, Identify(), std::to_string(takes_snapshot() ? 0 : FindStart())})}};
  connection_.reset();
  return splits;
}

LogPosition ChangeSource::LogPositionOf(const sdk::Position& position) {
  return position.cursor.empty() ? 0 : std::stoull(sdk::Unpack(position.cursor).at(0));
}

// A cursor is the last boundary, how many changes have been read after it, and the progress of an unfinished snapshot.
void ChangeSource::Open(const sdk::Split& split, const sdk::Position& position) {
  const std::vector<std::string> description = sdk::Unpack(split.description);
  if (description.at(0) != patterns_) {
    Fail(Fault::kUser, "the checkpoint is of the tables '{}', so it cannot go on with '{}'. Run the job anew",
         Excerpt(description[0]), Excerpt(patterns_));
  }
  RetryFor(table_, address_.connect_timeout_ms, [&] { connection_ = Connect(address_, &table_); });
  const bool is_new = position.cursor.empty();
  Attach(description.at(1), is_new);
  const std::vector<std::string> cursor =
      is_new ? std::vector<std::string>{"0", "0", ""} : sdk::Unpack(position.cursor);
  boundary_ = LogPositionOf(position);
  changes_after_boundary_ = changes_to_skip_ = std::stoll(cursor.at(1));
  rows_given_ = position.offset;

  if (is_new ? !takes_snapshot() : cursor.at(2).empty()) {
    if (is_new) boundary_ = ConfirmStart(std::stoull(description.at(2)));
    log_ = OpenLog(boundary_);
    table_.Note("phase", "log");
    return;
  }
  if (follows_log()) snapshot_position_ = BeginSnapshot();
  if (is_new) boundary_ = snapshot_position_;
  if (snapshot_position_ < boundary_ + (changes_to_skip_ > 0 ? 1 : 0))
    Fail(Fault::kExternal, "the database's tables are behind the place in its log that the checkpoint has reached");
  snapshot_.emplace(*connection_, table_.options(), columns_, ListSomeTables(), cursor.at(2));
  if (boundary_ < snapshot_position_) log_ = OpenLog(boundary_);
  table_.Note("phase", "snapshot");
}

sdk::Progress ChangeSource::Read(const sdk::Split& /*split*/, sdk::Position& position, sdk::Output& out) {
  batch_bytes_ = 0;
  bool has_ended = false;
  if (log_) {
    ReadLog(out);
  } else if (!snapshot_) {
    connection_->Run("COMMIT");
    log_ = OpenLog(boundary_);
    table_.Note("phase", "log");
  } else if (!ReadSnapshot(out)) {
    snapshot_.reset();
    has_ended = !follows_log();
  }
  table_.Count("records_read", rows_given_ - position.offset);
  position = {rows_given_, sdk::Pack({std::to_string(boundary_), std::to_string(changes_after_boundary_),
                                      snapshot_ ? snapshot_->progress() : ""})};
  return has_ended ? sdk::Progress::kEnd : sdk::Progress::kMore;
}

bool ChangeSource::ReadSnapshot(sdk::Output& out) {
  while (std::exchange(holds_row_, false) || snapshot_->Next()) {
    if ((out.full() || batch_bytes_ >= kBatchBytes) && snapshot_->StartsKey()) return holds_row_ = true;
    Give(ShapeOf(snapshot_->layout()), sdk::Change::kInsert, snapshot_->row(), 0, out);
    snapshot_->Advance();
  }
  return false;
}

void ChangeSource::ReadLog(sdk::Output& out) {
  constexpr int kMostEvents = 65'536;
  // Reading each change as it is sent would cost both sides a system call for each.
  if (std::exchange(was_drained_, false)) table_.Sleep(std::chrono::milliseconds(1));
  log_->Upkeep();
  int64_t latest_ms = 0;
  for (int events = 0; events < kMostEvents && !out.full() && batch_bytes_ < kBatchBytes; ++events) {
    const LogEvent* event = log_->Next(events == 0);
    if (event == nullptr) {
      was_drained_ = events > 0;
      break;
    }
    if (event->kind != LogEvent::Kind::kBoundary) {
      if (changes_to_skip_ > 0) {
        --changes_to_skip_;
        continue;
      }
      GiveChange(*event, out);
      ++changes_after_boundary_;
      latest_ms = event->time_ms;
    } else if (event->position > boundary_) {
      boundary_ = event->position;
      changes_after_boundary_ = changes_to_skip_ = 0;
      if (!snapshot_ || boundary_ < snapshot_position_) continue;
      boundary_ = snapshot_position_;
      log_.reset();
      break;
    }
  }
  if (latest_ms > 0) table_.SetGauge("capture_lag_seconds", static_cast<double>(WallMillis() - latest_ms) / 1000);
}

void ChangeSource::GiveChange(const LogEvent& event, sdk::Output& out) {
  if (event.kind == LogEvent::Kind::kRowsMissing) {
    if (ignores_missing_rows()) return table_.Count("unlogged_changes_ignored", 1);
    Fail(Fault::kData,
         "the log does not say which rows were changed by {}, so the job's result would be wrong. Run the job anew, or "
         "go on from its checkpoint with 'scan.unlogged-changes' = 'ignore'",
         event.cause);
  }
  if (rows_given_ == 0 && mode_ == "timestamp" &&
      event.time_ms / 1000 < table_.options().Integer("scan.startup.timestamp-millis") / 1000) {
    return;
  }
  Shape& shape = ShapeOf(event.table);
  const auto is_covered = [&](std::span<const Text> row) {
    return !row.empty() && (!snapshot_ || snapshot_->Covers(*event.table, row));
  };
  const bool had = is_covered(event.before);
  const bool has = is_covered(event.after);
  const auto is_kept = [&](size_t index) { return event.before[index] == event.after[index]; };
  const bool updates =
      has && event.is_update && (event.before.empty() || (had && std::ranges::all_of(shape.key, is_kept)));
  if (had && (gives_old_rows_ || !updates))
    Give(shape, updates ? sdk::Change::kUpdateBefore : sdk::Change::kDelete, event.before, event.time_ms, out);
  if (has) Give(shape, updates ? sdk::Change::kUpdateAfter : sdk::Change::kInsert, event.after, event.time_ms, out);
}

void ChangeSource::Give(Shape& shape, sdk::Change change, std::span<const Text> values, int64_t time_ms,
                        sdk::Output& out) {
  constexpr std::string_view kKinds[] = {"+I", "-U", "+U", "-D"};
  const sdk::Row row = out.AddRow(appends_ ? sdk::Change::kInsert : change);
  batch_bytes_ += shape.reader.Read(values, row);
  const DbTable& table = *shape.layout;
  row.Set(database_name_, address_.product == Product::kPostgres ? address_.database : table.schema)
      .Set(schema_name_, table.schema)
      .Set(table_name_, table.name)
      .Set(row_kind_, kKinds[static_cast<size_t>(change)])
      .Set(time_, {time_ms});
  ++rows_given_;
}

ChangeSource::Shape& ChangeSource::ShapeOf(const std::shared_ptr<const DbTable>& layout) {
  if (latest_shape_ != nullptr && latest_shape_->layout == layout) return *latest_shape_;
  auto found = shapes_.find(layout.get());
  if (found == shapes_.end()) {
    latest_shape_ = nullptr;
    std::erase_if(shapes_, [](const auto& entry) { return entry.second.layout.use_count() == 1; });
    Shape shape{layout, RowReader(columns_, *layout, ZoneOf(table_, address_.time_zone))};
    for (const std::string& name : key_) {
      if (const int index = layout->Find(name); index >= 0) shape.key.push_back(index);
    }
    found = shapes_.emplace(layout.get(), std::move(shape)).first;
  }
  return *(latest_shape_ = &found->second);
}

bool ChangeSource::NeedsColumn(std::string_view name) const {
  const auto is_it = [&](const std::string& declared) { return EqualsIgnoreCase(declared, name); };
  return std::ranges::any_of(columns_, [&](const BoundColumn& column) { return is_it(column.field().name()); }) ||
         std::ranges::any_of(key_, is_it) || (snapshot_ && snapshot_->OrdersBy(name));
}

}  // namespace millrace::databases
