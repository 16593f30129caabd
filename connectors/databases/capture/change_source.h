#pragma once

#include "common/values/regex.h"
#include "connectors/databases/capture/change_log.h"
#include "connectors/databases/capture/snapshot.h"
#include "connectors/sdk/roles.h"

namespace millrace::databases {

// The options that every change capture has, after its `own`. Those that are `ignored` only tune Flink.
std::vector<sdk::Option> CaptureOptions(std::vector<sdk::Option> own, std::vector<std::string> ignored);

// A snapshot, and then the log. What it has given always adds up to the part of the tables that the snapshot has
// covered, as it was at one place in the log, so a checkpoint may fall anywhere. A snapshot does not outlive a failure.
// The reader then takes a new one, gives the changes in between that fall in the covered part, and reads on from there.
class ChangeSource : public sdk::Source {
 public:
  void Verify() final;
  std::vector<sdk::Split> ListSplits(int parallelism) final;
  void Open(const sdk::Split& split, const sdk::Position& position) final;
  sdk::Progress Read(const sdk::Split& split, sdk::Position& position, sdk::Output& out) final;

 protected:
  // `schema_option` names the pattern for a table's schema.
  ChangeSource(sdk::Table& table, Product product, std::string_view schema_option);

  // Each of these may use connection(). The first two are for a submission.
  // Throws Error(kUser), with the statement that fixes it, unless the server can log these tables' changes.
  virtual void CheckServer(const std::vector<DbTable>& tables) = 0;
  // What the job stays tied to.
  virtual std::string Identify() = 0;
  // First, with what Identify gave.
  virtual void Attach(const std::string& identity, bool is_new) = 0;
  virtual std::vector<DbTable> ListTables() = 0;
  // Starts a transaction that sees all before the position it gives, and nothing after it.
  virtual LogPosition BeginSnapshot() = 0;
  // For a startup mode without a snapshot: where the job starts, asked once; and then where its reader can.
  virtual LogPosition FindStart() = 0;
  virtual LogPosition ConfirmStart(LogPosition found) { return found; }
  virtual std::unique_ptr<ChangeLog> OpenLog(LogPosition position) = 0;

  static LogPosition LogPositionOf(const sdk::Position& position);
  Connection& connection() { return *connection_; }
  bool MatchesSchema(std::string_view schema) { return schema_pattern_.Find(schema); }
  bool Matches(std::string_view schema, std::string_view name) {
    return MatchesSchema(schema) && name_pattern_.Find(name);
  }
  bool NeedsColumn(std::string_view name) const;
  bool takes_snapshot() const { return mode_ == "initial" || mode_ == "snapshot"; }
  bool follows_log() const { return mode_ != "snapshot"; }
  bool gives_upserts() const { return table_.options().String("changelog-mode") == "upsert"; }
  bool ignores_missing_rows() const { return table_.options().String("scan.unlogged-changes") == "ignore"; }

  const sdk::Table& table_;
  const std::string mode_;
  Address address_;

 private:
  // How to read the rows of one table, with the columns that it has at present.
  struct Shape {
    std::shared_ptr<const DbTable> layout;
    RowReader reader;
    std::vector<size_t> key;
  };

  std::vector<DbTable> ListSomeTables();
  Shape& ShapeOf(const std::shared_ptr<const DbTable>& layout);
  bool ReadSnapshot(sdk::Output& out);
  void ReadLog(sdk::Output& out);
  void GiveChange(const LogEvent& event, sdk::Output& out);
  void Give(Shape& shape, sdk::Change change, std::span<const Text> values, int64_t time_ms, sdk::Output& out);

  const std::string patterns_;
  Regex schema_pattern_;
  Regex name_pattern_;
  const std::vector<BoundColumn> columns_;
  const std::vector<std::string> key_;
  const sdk::Column<std::string_view> database_name_;
  const sdk::Column<std::string_view> schema_name_;
  const sdk::Column<std::string_view> table_name_;
  const sdk::Column<std::string_view> row_kind_;
  const sdk::Column<sdk::Timestamp> time_;
  const bool appends_;
  const bool gives_old_rows_;

  std::unique_ptr<Connection> connection_;
  std::optional<Snapshot> snapshot_;  // Until it has been read.
  LogPosition snapshot_position_ = 0;
  bool holds_row_ = false;  // The snapshot is at a row that is not yet given.
  std::unique_ptr<ChangeLog> log_;
  std::map<const DbTable*, Shape> shapes_;
  Shape* latest_shape_ = nullptr;

  LogPosition boundary_ = 0;
  int64_t changes_after_boundary_ = 0;
  int64_t changes_to_skip_ = 0;
  int64_t rows_given_ = 0;
  size_t batch_bytes_ = 0;
  bool was_drained_ = false;
};

}  // namespace millrace::databases
