#include "connectors/jdbc/scan.h"
#include "connectors/jdbc/sink.h"
#include "connectors/sdk/plugin.h"

namespace millrace {
namespace jdbc {
namespace {

class Lookup final : public sdk::Lookup {
 public:
  explicit Lookup(sdk::Table& table)
      : table_(table), database_(table), columns_(databases::BindColumns(table)), zone_(database_.zone()) {
    constexpr int64_t kMostAtOnce = 4;
    for (const std::string& name : table.lookup_keys()) keys_.push_back(table.BindKey<sdk::Any>(name));
    if (database_.product() != databases::Product::kPostgres) table.traits().keys_per_lookup = Connection::kKeysInUnion;
    table.traits().concurrent_lookups =
        static_cast<int>(std::min(table.options().Integer("connection.pool.size"), kMostAtOnce));
  }

  void Verify() override { Describe(*database_.ConnectOnce()); }

  void Find(const sdk::Input& keys, sdk::Matches& out) override {
    int64_t found = 0;
    database_.Borrow([&](Connection& connection) {
      if (!reader_) Describe(connection);
      connection.StartLookup(target_, TextsOf(keys));
      for (; connection.Next(); ++found) reader_->Read(connection.row(), out.AddRow(connection.KeyOfRow()));
    });
    table_.Count("records_read", found);
  }

 private:
  void Describe(Connection& connection) {
    DbTable table = connection.Describe(database_.table_name());
    target_ = {table.quoted, MatchColumns(columns_, table, databases::Direction::kRead),
               MatchColumns(keys_, table, databases::Direction::kRead)};
    table.columns = target_.columns;
    reader_.emplace(columns_, table, zone_);
  }

  std::vector<Text> TextsOf(const sdk::Input& keys) {
    std::vector<size_t> ends = {0};
    text_.clear();
    for (size_t row = 0; row < keys.size(); ++row) {
      for (size_t i = 0; i < keys_.size(); ++i) {
        AppendValue(keys.Get(keys_[i], row), target_.key[i], zone_, text_);
        ends.push_back(text_.size());
      }
    }
    std::vector<Text> texts;
    for (size_t i = 1; i < ends.size(); ++i) texts.emplace_back(text_.data() + ends[i - 1], ends[i] - ends[i - 1]);
    return texts;
  }

  const sdk::Table& table_;
  Database database_;
  const std::vector<databases::BoundColumn> columns_;
  std::vector<databases::BoundColumn> keys_;
  TimeZone zone_;
  databases::Target target_;
  std::optional<databases::RowReader> reader_;
  std::string text_;
};

}  // namespace
}  // namespace jdbc

void RegisterJdbc(sdk::Registry& registry) {
  using sdk::Option;
  constexpr int64_t kMostSplits = 100'000;
  const std::string ignored = "Accepted for Flink's sake, and ignored.";
  registry.AddConnector<jdbc::Scan, jdbc::Lookup, jdbc::Sink>(
      "jdbc", "Reads, looks up and writes a table of PostgreSQL, MySQL, MariaDB or SQLite.",
      {Option::String("url", "Such as 'jdbc:postgresql://host:5432/shop' or 'jdbc:sqlite:/data/shop.db'.").Required(),
       Option::String("table-name", "A table or view, as 'name' or 'schema.name'.").Required(),
       Option::String("username", "Who logs in."),
       Option::Secret("password", "That user's password."),
       Option::Duration("connection.max-retry-timeout", "How long a running job keeps trying to connect.")
           .Default("60s")
           .Range(1000),
       Option::Integer("connection.pool.size", "The most connections that a worker has for lookups and writes.")
           .Default("8")
           .Range(1, 1000),
       Option::Duration("connection.max.idle.time", "After this long unused, a connection of the pool is closed.")
           .Default("10min"),
       Option::String("validation.query", "Tests a connection of the pool that has been idle.").Default("SELECT 1"),
       Option::String("scan.partition.column", "A number by whose ranges the table is read in parallel."),
       Option::Integer("scan.partition.num", "How many ranges.").Range(1, kMostSplits),
       Option::Integer("scan.partition.lower-bound", "The least value that is read."),
       Option::Integer("scan.partition.upper-bound", "The greatest value that is read."),
       Option::String("scan.shard.column", "A column by whose remainder or hash the table is read in parallel."),
       Option::Integer("scan.shard.num", "How many shards; the job's first parallelism if not given.")
           .Range(1, kMostSplits),
       Option::String("scan.cursor.column", "A column that only grows. The table is then polled for ever."),
       Option::Duration("scan.cursor.interval", "The time between two polls.").Default("1s").Range(1),
       Option::Duration("scan.cursor.allowance", "How long after it got its cursor a row may commit and be read.")
           .Default("5min"),
       Option::Enum("filter.handling.policy", {"always", "never"}, "Whether the database applies a query's conditions.")
           .Default("always"),
       Option::Enum("sink.delivery-guarantee", {"exactly-once", "at-least-once"},
                    "Exactly once shows rows at each checkpoint, and at least once shows them at once.")
           .Default("exactly-once"),
       Option::String("sink.staging-table", "For exactly once, where rows wait for their checkpoint.")
           .Default("millrace_staged_rows"),
       Option::Integer("sink.buffer-flush.max-rows", "For at least once, the most rows in a transaction.").Range(0),
       Option::Duration("sink.buffer-flush.interval", "For at least once, the longest that a busy sink holds a row.")
           .Default("1s"),
       Option::Integer("sink.max-retries", "How often a transaction is tried again before the job restarts.")
           .Default("3")
           .Range(0),
       Option::String("driver", ignored),
       Option::String("compatible-mode", ignored),
       Option::Integer("scan.fetch-size", ignored),
       Option::Boolean("scan.auto-commit", ignored)});
}

}  // namespace millrace
