#include <mutex>
#include <random>

#include "common/base/error.h"
#include "common/base/text.h"
#include "connectors/databases/capture/change_source.h"
#include "connectors/postgres_cdc/prerequisites.h"
#include "connectors/postgres_cdc/slot_log.h"
#include "connectors/sdk/plugin.h"

namespace millrace {
namespace postgres_cdc {
namespace {

using databases::Connection;
using databases::DbTable;
using databases::LogPosition;
using databases::PostgresConnection;

// By their object ids, which a renaming keeps.
using CapturedTables = std::map<uint32_t, databases::TableName>;

std::string TemporarySlotName() {
  std::random_device random;
  return fmt::format("millrace_temporary_{:08x}{:08x}", random(), random());
}

// A name goes into replication commands, which take no parameters.
std::string CheckedName(std::string_view option, std::string name) {
  constexpr size_t kLongest = 63;
  if (name.empty() || name.size() > kLongest ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    Fail(Fault::kUser, "option '{}' must be up to {} lower-case letters, digits and underscores, not '{}'", option,
         kLongest, Excerpt(name));
  }
  return name;
}

class Source final : public databases::ChangeSource {
 public:
  explicit Source(sdk::Table& table)
      : ChangeSource(table, databases::Product::kPostgres, "schema-name"),
        slot_(CheckedName("slot.name", table.options().String("slot.name"))),
        publication_(table.options().Has("publication.name")
                         ? CheckedName("publication.name", table.options().String("publication.name"))
                         : ("millrace_" + slot_).substr(0, 63)),
        reader_name_(fmt::format("millrace {} {} ", table.subtask().job_id, table.subtask().node)) {
    address_.application = fmt::format("{}{:09}", reader_name_, table.subtask().attempt);
  }

  void Commit(const sdk::Split& /*split*/, const sdk::Position& position) override {
    const std::lock_guard lock(mutex_);
    checkpointed_.push_back(LogPositionOf(position));
    if (std::ssize(checkpointed_) <= table_.options().Integer("scan.lsn-commit.checkpoints-num-delay")) return;
    committed_ = checkpointed_.front();
    checkpointed_.pop_front();
  }

 private:
  // A partitioned table stands for its partitions.
  CapturedTables FindMatching() {
    CapturedTables found;
    std::map<uint32_t, std::vector<std::string>> ancestors;
    for (const auto& row : connection().Ask(R"(
        SELECT c.oid, nspname, relname, (SELECT string_agg(relid::oid::text, ' ') FROM pg_partition_ancestors(c.oid)
                                         WHERE relid <> c.oid)
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE relkind IN ('r', 'p') AND relpersistence = 'p' AND nspname NOT IN ('pg_catalog', 'information_schema'))")) {
      if (!Matches(row[1], row[2])) continue;
      found[std::stoul(row[0])] = {row[1], row[2]};
      if (!row[3].empty()) ancestors[std::stoul(row[0])] = Split(row[3], ' ');
    }
    for (const auto& [id, above] : ancestors) {
      if (std::ranges::any_of(above, [&](const std::string& one) { return found.contains(std::stoul(one)); }))
        found.erase(id);
    }
    return found;
  }

  std::vector<DbTable> ListTables() override {
    const bool is_reader = !tables_.empty();
    std::vector<DbTable> tables;
    for (const auto& [id, name] : is_reader ? tables_ : FindMatching()) {
      DbTable& table = tables.emplace_back(connection().Describe(name));
      // The log has the rows of a table that inherits from this one under that table's own name.
      if (is_reader && connection().Ask("SELECT relkind FROM pg_class WHERE oid = $1", {std::to_string(id)}) ==
                           Connection::Answer{{"r"}})
        table.quoted = "ONLY " + table.quoted;
    }
    return tables;
  }

  void CheckServer(const std::vector<DbTable>& tables) override {
    CheckReplication(connection(), slot_);
    for (const DbTable& table : tables)
      CheckIdentity(connection(), table, gives_upserts() ? table_.primary_key() : std::vector<std::string>());
    Publish(connection(), publication_, tables, mode_ != "committed-offset");
  }

  // Its partitions that hold rows, or else itself.
  std::vector<std::string> LeavesOf(uint32_t id) {
    std::vector<std::string> leaves;
    for (const auto& row : connection().Ask("SELECT relid::oid FROM pg_partition_tree($1::oid::regclass) WHERE isleaf "
                                            "UNION SELECT oid FROM pg_class WHERE oid = $1::oid AND relkind = 'r'",
                                            {std::to_string(id)})) {
      leaves.push_back(row[0]);
    }
    return leaves;
  }
  void FindNewLeaves() {
    for (const auto& [id, name] : tables_) {
      for (const std::string& leaf : LeavesOf(id)) table_of_leaf_.emplace(std::stoul(leaf), id);
    }
  }
  const databases::TableName* FindCaptured(uint32_t id) {
    if (!table_of_leaf_.contains(id)) FindNewLeaves();
    return table_of_leaf_.contains(id) ? &tables_.at(table_of_leaf_.at(id)) : nullptr;
  }

  std::string Identify() override {
    std::vector<std::string> parts;
    for (const auto& [id, name] : FindMatching())
      parts.insert(parts.end(), {std::to_string(id), name.schema, name.name, sdk::Pack(LeavesOf(id))});
    return sdk::Pack(parts);
  }

  void Attach(const std::string& identity, bool is_new) override {
    const std::vector<std::string> parts = sdk::Unpack(identity);
    for (size_t i = 0; i < parts.size(); i += 4) {
      tables_[std::stoul(parts[i])] = {parts.at(i + 1), parts.at(i + 2)};
      for (const std::string& leaf : sdk::Unpack(parts.at(i + 3)))
        table_of_leaf_[std::stoul(leaf)] = std::stoul(parts[i]);
    }
    // A policy would hide rows from the snapshot that the log has. This makes it an error.
    connection().Run("SET row_security = off");
    if (!follows_log()) return;
    CheckStillPublished();
    if (!table_.takes_checkpoints() && mode_ != "committed-offset") {
      slot_ = TemporarySlotName();
      stream_ = Replicate();
      stream_->Run(fmt::format("CREATE_REPLICATION_SLOT {} TEMPORARY LOGICAL pgoutput NOEXPORT_SNAPSHOT", slot_));
      return;
    }
    if (is_new && mode_ != "committed-offset" &&
        connection().Ask("SELECT 1 FROM pg_replication_slots WHERE slot_name = $1", {slot_}).empty()) {
      Replicate()->Run(fmt::format("CREATE_REPLICATION_SLOT \"{}\" LOGICAL pgoutput NOEXPORT_SNAPSHOT", slot_));
    }
    SlotPosition();
    AwaitFreeSlot();
    table_.Note("slot",
                fmt::format("'{0}' keeps the server's log until it is dropped. Once the job has ended for good, "
                            "run: SELECT pg_drop_replication_slot('{0}');",
                            slot_));
  }

  // A job under backpressure says nothing for as long as that lasts. TCP's keepalives tell that from a lost worker.
  std::shared_ptr<PostgresConnection> Replicate() {
    auto replication = std::make_shared<PostgresConnection>(address_, &table_, true);
    replication->Run(
        "SET wal_sender_timeout = 0; SET idle_in_transaction_session_timeout = 0; SET statement_timeout = 0");
    return replication;
  }

  LogPosition SlotPosition() {
    const Connection::Answer slot = connection().Ask(
        "SELECT confirmed_flush_lsn, wal_status, plugin = 'pgoutput' AND database = current_database() "
        "FROM pg_replication_slots WHERE slot_name = $1",
        {slot_});
    if (slot.empty())
      Fail(Fault::kUser, "there is no replication slot '{}', so the changes that it kept are gone. Run the job anew",
           slot_);
    if (slot[0][2] != "t")
      Fail(Fault::kUser, "the replication slot '{}' is another database's or plugin's. Choose another 'slot.name'",
           slot_);
    if (slot[0][1] == "lost") {
      Fail(Fault::kUser,
           "the server has removed the log that the slot '{0}' needs. Run the job anew after: SELECT "
           "pg_drop_replication_slot('{0}');",
           slot_);
    }
    if (slot[0][0].empty()) Fail(Fault::kExternal, "the replication slot '{}' is still being made", slot_);
    return ParseLsn(slot[0][0]);
  }

  // An earlier attempt of this job may still hold the slot, from a worker that hangs.
  void AwaitFreeSlot() {
    constexpr int kTries = 100;
    for (int tries = 1;; ++tries) {
      const Connection::Answer holder = connection().Ask(
          "SELECT active_pid, application_name FROM pg_replication_slots, pg_stat_get_activity(active_pid) "
          "WHERE slot_name = $1 AND active",
          {slot_});
      if (holder.empty()) return;
      const bool is_ours = holder[0][1].starts_with(reader_name_);
      if (is_ours && holder[0][1] <= address_.application)
        connection().Ask("SELECT pg_terminate_backend($1)", {holder[0][0]});
      if (tries == kTries || !table_.Sleep(std::chrono::milliseconds(50))) {
        Fail(is_ours ? Fault::kExternal : Fault::kUser,
             "the replication slot '{}' is in use by '{}', in the server's process {}. Give each table of each job "
             "its own 'slot.name'",
             slot_, Excerpt(holder[0][1]), holder[0][0]);
      }
    }
  }

  // The log says nothing when a table or a partition is dropped.
  void CheckStillPublished() {
    FindNewLeaves();
    std::map<uint32_t, uint32_t> missing = table_of_leaf_;
    for (const auto& row :
         connection().Ask("SELECT relid FROM pg_publication, pg_get_publication_tables(pubname::text) "
                          "WHERE pubname = $1",
                          {publication_})) {
      missing.erase(std::stoul(row[0]));
    }
    if (missing.empty() || ignores_missing_rows()) return;
    const databases::TableName& name = tables_.at(missing.begin()->second);
    Fail(
        Fault::kData,
        "{}.{} or a partition of it has been dropped, or taken out of the publication '{}'. Run the job anew, or go on "
        "from its checkpoint with 'scan.unlogged-changes' = 'ignore'",
        name.schema, name.name, publication_);
  }

  // Only a new slot gives a snapshot whose place in the log is known.
  LogPosition BeginSnapshot() override {
    const std::shared_ptr<PostgresConnection> exporter = Replicate();
    const std::vector<std::string> slot =
        exporter
            ->Ask(fmt::format("CREATE_REPLICATION_SLOT {} TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT",
                              TemporarySlotName()))
            .at(0);
    connection().Run(
        fmt::format("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT '{}'; "
                    "SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL statement_timeout = 0",
                    slot.at(2)));
    // A table that is truncated or rewritten looks empty to an older snapshot. The lock prevents that from now on.
    for (const auto& [id, name] : tables_) {
      connection().Run(fmt::format("LOCK {}.{} IN ACCESS SHARE MODE", connection().Quote(name.schema),
                                   connection().Quote(name.name)));
      if (!connection()
               .Ask("SELECT 1 FROM pg_class WHERE relfilenode <> pg_relation_filenode(oid) AND (oid = $1::oid OR "
                    "oid IN (SELECT relid FROM pg_partition_tree($1::oid::regclass)))",
                    {std::to_string(id)})
               .empty()) {
        Fail(Fault::kExternal, "{}.{} was rewritten as its snapshot began", name.schema, name.name);
      }
    }
    return ParseLsn(slot.at(1));
  }

  LogPosition FindStart() override {
    return mode_ == "committed-offset" ? 0 : ParseLsn(connection().Ask("SELECT pg_current_wal_lsn()").at(0).at(0));
  }
  LogPosition ConfirmStart(LogPosition found) override { return std::max(found, SlotPosition()); }

  std::unique_ptr<databases::ChangeLog> OpenLog(LogPosition position) override {
    if (!stream_) AwaitFreeSlot();
    const std::shared_ptr<PostgresConnection> stream = stream_ ? stream_ : Replicate();
    stream->StartCopy(
        fmt::format("START_REPLICATION SLOT \"{}\" LOGICAL {} (proto_version '1', publication_names '{}')", slot_,
                    FormatLsn(position), publication_));
    // The server would silently start at its own position.
    if (const LogPosition confirmed = SlotPosition(); confirmed > position) {
      Fail(Fault::kUser,
           "the job is at {} in the log, but the replication slot '{}' has moved on to {}, so the changes in between "
           "are gone. Go on from a later checkpoint, or run the job anew",
           FormatLsn(position), slot_, FormatLsn(confirmed));
    }
    return std::make_unique<SlotLog>(
        SlotLog::Setup{.stream = stream,
                       .catalog = static_cast<PostgresConnection&>(connection()),
                       .find_captured = [this](uint32_t id) { return FindCaptured(id); },
                       .needs_old_rows = !gives_upserts(),
                       .needs_column = [this](std::string_view column) { return NeedsColumn(column); },
                       .committed = stream_ ? nullptr : &committed_,
                       .check_interval_ms = table_.options().Integer("heartbeat.interval.ms"),
                       .check = [this] { CheckStillPublished(); }});
  }

  std::string slot_;
  const std::string publication_;
  const std::string reader_name_;  // With the attempt after it, how this job's sessions are named.
  CapturedTables tables_;
  std::map<uint32_t, uint32_t> table_of_leaf_;
  // A job without checkpoints could never move a lasting slot on. It has one that ends with this connection.
  std::shared_ptr<PostgresConnection> stream_;

  std::mutex mutex_;
  std::deque<LogPosition> checkpointed_;
  std::atomic<LogPosition> committed_ = 0;
};

}  // namespace
}  // namespace postgres_cdc

void RegisterPostgresCdc(sdk::Registry& registry) {
  using sdk::Option;
  registry.AddConnector<postgres_cdc::Source>(
      "postgres-cdc", "Reads a snapshot of PostgreSQL tables, and then their changes.",
      databases::CaptureOptions(
          {Option::Integer("port", "The server's port.").Default("5432").Range(1, UINT16_MAX),
           Option::String("database-name", "The database.").Required(),
           Option::String("schema-name", "A regular expression for the whole names of the schemas.").Required(),
           Option::String("slot.name", "The replication slot, which no other table or job may use.")
               .Required()
               .Alias("debezium.slot.name"),
           Option::String("publication.name",
                          "It is made or extended if need be. Without it, 'millrace_' and the slot's name.")
               .Alias("debezium.publication.name"),
           Option::Enum(
               "scan.startup.mode", {"initial", "snapshot", "latest-offset", "committed-offset"},
               "A snapshot and then the log; a snapshot alone; the log from now on; or from where the slot is.")
               .Default("initial"),
           Option::Enum("changelog-mode", {"all", "upsert"}, "'upsert' does without REPLICA IDENTITY FULL.")
               .Default("all"),
           Option::Integer("scan.lsn-commit.checkpoints-num-delay",
                           "How many earlier checkpoints the slot keeps the log for.")
               .Default("3")
               .Range(0),
           Option::Duration("heartbeat.interval.ms", "How often to check that the tables still exist.")
               .Default("30s")
               .Range(1),
           Option::String("decoding.plugin.name", "Accepted for Flink's scripts. The plugin is always pgoutput.")},
          {"scan.include-partitioned-tables.enabled", "connect.pool.size", "connection.pool.size"}));
}

}  // namespace millrace
