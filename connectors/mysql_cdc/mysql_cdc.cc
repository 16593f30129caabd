#include <random>

#include "common/base/text.h"
#include "common/values/utf8.h"
#include "connectors/databases/capture/change_source.h"
#include "connectors/mysql_cdc/binlog_decoder.h"
#include "connectors/mysql_cdc/charsets.h"
#include "connectors/mysql_cdc/prerequisites.h"
#include "connectors/sdk/plugin.h"

namespace millrace {
namespace mysql_cdc {
namespace {

using databases::Connection;
using databases::DbTable;
using databases::MysqlConnection;
using databases::TableName;

// Readers that share an id evict each other, so a random one comes from far more than Flink's thousand.
uint32_t ServerId(const sdk::Options& options) {
  if (!options.Has("server-id")) return std::random_device()() | 1U << 30;
  const std::string range = options.String("server-id");
  const int64_t id = ParseWholeNumber(range.substr(0, range.find('-'))).value_or(0);
  if (id < 1 || id > UINT32_MAX) Fail(Fault::kUser, "option 'server-id' must be such as '5400' or '5400-5408'");
  return static_cast<uint32_t>(id);
}

class Binlog final : public databases::ChangeLog {
 public:
  Binlog(std::unique_ptr<MysqlConnection> stream, Selection& selection, bool has_checksums)
      : stream_(std::move(stream)), decoder_(selection, has_checksums) {}

  const databases::LogEvent* Next(bool may_wait) override {
    while (true) {
      if (const databases::LogEvent* event = decoder_.Next()) return event;
      if (!decoder_.is_in_transaction() && !std::exchange(may_wait, false) && !stream_->HasInput()) return nullptr;
      decoder_.Feed(stream_->ReceiveEvent());
    }
  }

 private:
  const std::unique_ptr<MysqlConnection> stream_;
  BinlogDecoder decoder_;
};

class Source final : public databases::ChangeSource, private Selection {
 public:
  explicit Source(sdk::Table& table)
      : ChangeSource(table, databases::Product::kMysql, "database-name"), server_id_(ServerId(table.options())) {
    const auto require = [&](std::string_view mode, std::string_view option) {
      if ((mode_ == mode) != table.options().Has(option))
        Fail(Fault::kUser, "option '{}' goes with 'scan.startup.mode' = '{}', and that needs it", option, mode);
    };
    require("specific-offset", "scan.startup.specific-offset.file");
    require("specific-offset", "scan.startup.specific-offset.pos");
    require("timestamp", "scan.startup.timestamp-millis");
  }

 private:
  MysqlConnection& server() { return static_cast<MysqlConnection&>(connection()); }

  bool IsWanted(const TableName& table) {
    constexpr std::string_view kOwn[] = {"mysql", "sys", "information_schema", "performance_schema"};
    if (std::ranges::count(kOwn, table.schema) > 0 || !IsValidUtf8(table.schema + table.name)) return false;
    return table.name.empty() ? MatchesSchema(table.schema) : Matches(table.schema, table.name);
  }
  // The log also has the tables that the snapshot could not see.
  bool Captures(const TableName& table) override {
    if (!IsWanted(table)) return false;
    if (table.name.empty() || !takes_snapshot() || server().FindTable(table)) return true;
    const std::string quoted = server().Quote(table.schema) + '.' + server().Quote(table.name);
    try {
      NeedPrivilege(server(), "SELECT ON " + quoted, [&] { server().Run("SELECT 1 FROM " + quoted + " LIMIT 0"); });
    } catch (const Error& error) {
      if (std::string_view(error.what()).find("doesn't exist") == std::string_view::npos &&
          std::string_view(error.what()).find("Unknown database") == std::string_view::npos)
        throw;
    }
    return true;
  }
  bool Reads(std::string_view column) override { return NeedsColumn(column); }
  bool IsUtf8(uint64_t collation) override { return charsets_->IsUtf8(collation); }
  void AppendAsUtf8(uint64_t collation, std::string_view bytes, std::string& text) override {
    charsets_->AppendAsUtf8(collation, bytes, text);
  }
  std::string TypeOf(const TableName& name, const std::string& column) override {
    const std::optional<DbTable> table = server().FindTable(name);
    return table && table->Find(column) >= 0 ? (*table)[column].type : "";
  }

  std::vector<DbTable> ListTables() override {
    std::vector<DbTable> tables;
    for (const auto& row : server().Ask("SELECT table_schema, table_name, table_type FROM information_schema.tables "
                                        "WHERE table_type NOT LIKE '%VIEW'")) {
      if (!IsWanted({row[0], row[1]})) continue;
      if (row[2] != "BASE TABLE")
        Fail(Fault::kUser, "{}.{} is of the kind {}, which cannot be captured", row[0], row[1], row[2]);
      tables.push_back(server().Describe({row[0], row[1]}));
    }
    return tables;
  }

  void CheckServer(const std::vector<DbTable>& tables) override {
    CheckSettings(server());
    CheckLogged(server(), tables);
    for (const DbTable& table : tables) {
      if (mode_ == "initial") table.RequireTransactions("a consistent snapshot");
      if (!ignores_missing_rows()) CheckNoCascades(server(), table);
    }
    const std::vector<std::string> status = LogStatus(server());
    NeedPrivilege(server(), "REPLICATION SLAVE ON *.*", [&] {
      MysqlConnection trial(address_, &table_);
      trial.StartBinlog(status[0], std::stoull(status[1]), ServerId({}));
      trial.ReceiveEvent();
    });
    if (mode_ == "initial" && !server().is_mariadb()) PauseWriters(tables);
  }

  // A position means nothing in another server's log.
  std::string Identify() override {
    if (!follows_log()) return "";
    const std::string file = LogStatus(server())[0];
    file_stem_ = file.substr(0, file.rfind('.'));
    return fmt::format("'{}' of the server with id {}", file_stem_, server().Ask("SELECT @@server_id")[0][0]);
  }

  void Attach(const std::string& identity, bool /*is_new*/) override {
    if (const std::string present = Identify(); present != identity)
      Fail(Fault::kUser, "the job has read the log {}, so it cannot go on with {}. Run it anew", identity, present);
    server().Run("SET wait_timeout = 2147483");  // It may lie idle for as long as the log is read.
    charsets_.emplace(server());
  }

  // Until the connection that it gives is closed.
  std::unique_ptr<MysqlConnection> PauseWriters(const std::vector<DbTable>& tables) {
    auto locker = std::make_unique<MysqlConnection>(address_, &table_);
    std::vector<std::string> locks;
    for (const DbTable& table : tables) locks.push_back(table.quoted + " READ");
    locker->Run("SET lock_wait_timeout = 10, wait_timeout = 30");  // Writers queue behind it.
    if (!locks.empty())
      NeedPrivilege(*locker, "LOCK TABLES ON " + locker->Quote(tables[0].schema) + ".*",
                    [&] { locker->Run("LOCK TABLES " + Join(locks, ", ")); });
    return locker;
  }

  // MariaDB knows a snapshot's place in the log. For MySQL, the tables must stand still for that moment.
  LogPosition BeginSnapshot() override {
    const std::unique_ptr<MysqlConnection> locker = server().is_mariadb() ? nullptr : PauseWriters(ListTables());
    server().Run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ");
    server().Run("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY");
    if (locker) {
      const LogPosition position = PresentPosition();
      locker->Run("UNLOCK TABLES");  // It fails if the locks have not lasted.
      return position;
    }
    const Connection::Answer status = server().Ask("SHOW STATUS LIKE 'binlog_snapshot_%'");
    return PositionIn(status.at(0).at(1), std::stoull(status.at(1).at(1)));
  }

  LogPosition PresentPosition() {
    const std::vector<std::string> status = LogStatus(server());
    return PositionIn(status[0], std::stoull(status[1]));
  }

  LogPosition FindStart() override {
    if (mode_ == "latest-offset") return PresentPosition();
    if (mode_ != "specific-offset") return PositionIn(server().Ask("SHOW BINARY LOGS").at(0).at(0), 4);
    return PositionIn(table_.options().String("scan.startup.specific-offset.file"),
                      table_.options().Integer("scan.startup.specific-offset.pos"));
  }

  std::unique_ptr<databases::ChangeLog> OpenLog(LogPosition position) override {
    const std::string file = fmt::format("{}.{:06}", file_stem_, position >> 32);
    const auto is_it = [&](const std::vector<std::string>& row) { return row[0] == file; };
    if (std::ranges::none_of(server().Ask("SHOW BINARY LOGS"), is_it))
      Fail(Fault::kUser,
           "the server no longer has '{}' of its binary log, so the changes in it are gone. Run the job anew", file);
    auto stream = std::make_unique<MysqlConnection>(address_, &table_);
    const bool has_checksums = stream->StartBinlog(file, position & UINT32_MAX, server_id_);
    return std::make_unique<Binlog>(std::move(stream), static_cast<Selection&>(*this), has_checksums);
  }

  const uint32_t server_id_;
  std::string file_stem_;
  std::optional<Charsets> charsets_;
};

}  // namespace
}  // namespace mysql_cdc

void RegisterMysqlCdc(sdk::Registry& registry) {
  using sdk::Option;
  registry.AddConnector<mysql_cdc::Source>(
      "mysql-cdc", "Reads a snapshot of MySQL or MariaDB tables, and then their changes.",
      databases::CaptureOptions(
          {Option::Integer("port", "The server's port.").Default("3306").Range(1, UINT16_MAX),
           Option::String("database-name", "A regular expression for the whole names of the databases.").Required(),
           Option::String("server-id", "Unique among the server's replicas and readers. Without it, a random one."),
           Option::String("server-time-zone", "In which a TIMESTAMP is a wall-clock time, if not the job's."),
           Option::Enum("scan.startup.mode",
                        {"initial", "snapshot", "latest-offset", "earliest-offset", "specific-offset", "timestamp"},
                        "A snapshot and then the log; a snapshot alone; or the log from some place on.")
               .Default("initial"),
           Option::String("scan.startup.specific-offset.file", "Such as 'binlog.000007'."),
           Option::Integer("scan.startup.specific-offset.pos", "Where in that file a transaction starts.")
               .Range(4, UINT32_MAX),
           Option::Integer("scan.startup.timestamp-millis", "The log is read from this second on.")},
          {"heartbeat.interval", "connection.pool.size"}));
}

}  // namespace millrace
