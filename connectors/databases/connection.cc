#include "connectors/databases/connection.h"

#include <poll.h>

#include <algorithm>
#include <bit>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/numbers.h"
#include "connectors/databases/copy_text.h"
#include "connectors/databases/mysql.h"
#include "connectors/databases/postgres.h"
#include "connectors/databases/sqlite.h"
#include "connectors/sdk/table.h"

namespace millrace::databases {
namespace {

std::string Repeated(const std::string& part, size_t count, std::string_view separator) {
  return Join(std::vector<std::string>(count, part), separator);
}

}  // namespace

void Connection::Run(const std::string& sql, std::span<const Parameter> parameters) {
  Start(sql, parameters, Fetch::kWhole);
  SkipRest();
}

Connection::Answer Connection::Ask(const std::string& sql, const std::vector<std::string>& parameters) {
  std::vector<Parameter> bound;
  for (const std::string& parameter : parameters) bound.push_back({parameter});
  Start(sql, bound, Fetch::kWhole);
  Answer answer;
  while (Next()) answer.emplace_back(row_.begin(), row_.end());
  return answer;
}

DbTable Connection::Describe(const TableName& name) {
  if (std::optional<DbTable> found = FindTable(name)) return *std::move(found);
  Fail(Fault::kUser, "the database has no table '{}{}{}' that this user may see", Excerpt(name.schema),
       name.schema.empty() ? "" : ".", Excerpt(name.name));
}

std::string Connection::Enclose(std::string_view text, char quote) {
  std::string quoted(1, quote);
  for (const char letter : text) quoted.append(letter == quote ? 2 : 1, letter);
  return quoted + quote;
}

std::string Connection::QuoteAll(std::span<const DbColumn> columns, std::string_view prefix) const {
  std::vector<std::string> names;
  for (const DbColumn& column : columns) names.push_back(std::string(prefix) + Quote(column.name));
  return Join(names, ", ");
}

std::string Connection::OnConflict(const Target& target) const {
  std::vector<std::string> assignments;
  for (const DbColumn& column : target.columns) {
    if (std::ranges::count(target.key, column.name, &DbColumn::name) == 0)
      assignments.push_back(fmt::format("{0} = excluded.{0}", Quote(column.name)));
  }
  return fmt::format(" ON CONFLICT ({}) DO {}", QuoteAll(target.key),
                     assignments.empty() ? "NOTHING" : "UPDATE SET " + Join(assignments, ", "));
}

std::string Connection::KeyCondition(const Target& target) const {
  std::vector<std::string> parts;
  for (const DbColumn& column : target.key) parts.push_back(Quote(column.name) + " = ?");
  return '(' + Join(parts, " AND ") + ')';
}

// Chunks have few sizes, so that their statements are prepared once.
void Connection::RunInChunks(std::span<const DbColumn> columns, std::span<const Text> values,
                             const std::function<std::string(size_t rows)>& statement) {
  constexpr size_t kMostRows = 256;
  constexpr size_t kMostParameters = 32'000;
  const size_t width = columns.size();
  std::vector<Parameter> parameters;
  std::string sql;
  while (values.size() >= width) {
    const size_t rows = std::bit_floor(std::min({values.size() / width, kMostRows, kMostParameters / width}));
    if (parameters.size() != rows * width) sql = statement(rows);
    parameters.resize(rows * width);
    for (size_t i = 0; i < parameters.size(); ++i) parameters[i] = {values[i], columns[i % width].sent_as};
    Run(sql, parameters);
    values = values.subspan(parameters.size());
  }
}

void Connection::Insert(const Target& target, std::span<const Text> rows, const std::string& ending) {
  RunInChunks(target.columns, rows, [&](size_t count) {
    return fmt::format("INSERT INTO {} ({}) VALUES {}{}", target.table, QuoteAll(target.columns),
                       Repeated('(' + Repeated("?", target.columns.size(), ",") + ')', count, ","), ending);
  });
}

void Connection::Append(const Target& target, std::string_view copy_text) {
  Insert(target, CopyValues(copy_text, target.columns.size()).values(), "");
}

void Connection::Upsert(const Target& target, std::span<const Text> rows) { Insert(target, rows, OnConflict(target)); }

void Connection::Delete(const Target& target, std::span<const Text> keys) {
  RunInChunks(target.key, keys, [&](size_t count) {
    return fmt::format("DELETE FROM {} WHERE {}", target.table, Repeated(KeyCondition(target), count, " OR "));
  });
}

// With a SELECT for each key it is the database that matches rows to keys, by the column's collation.
void Connection::StartLookup(const Target& target, std::span<const Text> keys) {
  const size_t width = target.key.size();
  const std::string columns = target.columns.empty() ? "" : QuoteAll(target.columns) + ", ";
  std::vector<std::string> equal;
  std::vector<size_t> bound;  // Which column of the key each parameter takes.
  for (size_t i = 0; i < width; ++i) {
    const DbColumn& key = target.key[i];
    equal.push_back(key.lacks_letters ? fmt::format("{0} = {1} AND CONVERT({1} USING utf8mb4) = CAST(? AS BINARY)",
                                                    Quote(key.name), key.comparable)
                                      : Quote(key.name) + " = ?");
    bound.insert(bound.end(), key.lacks_letters ? 3 : 1, i);
  }
  const std::string condition = Join(equal, " AND ");
  std::vector<std::string> selects(std::bit_ceil(keys.size() / width));
  std::vector<Parameter> parameters;
  for (size_t i = 0; i < selects.size(); ++i) {
    selects[i] = fmt::format("SELECT {}{} FROM {} WHERE {}", columns, i, target.table, condition);
    for (const size_t part : bound)
      parameters.push_back({i * width < keys.size() ? keys[i * width + part] : Text(), target.key[part].sent_as});
  }
  Start(Join(selects, " UNION ALL "), parameters, Fetch::kWhole);
}

int64_t Connection::LastInteger() const {
  int64_t number = 0;
  if (!ParseInteger(row_.back(), number)) Fail(Fault::kExternal, "a lookup's key has changed its type in the database");
  return number;
}

Statement& Statement::Bind(const DbColumn& column, std::string value) {
  parameters_.push_back({values_.emplace_back(std::move(value)), column.family});
  return Add(connection_.Placeholder(parameters_.size(), column));
}

Statement& Statement::Compare(const DbColumn& column, std::string_view comparison, std::string value) {
  return Add(connection_.Quote(column.name)).Add(" ").Add(comparison).Add(" ").Bind(column, std::move(value));
}

Statement& Statement::BindComparable(const DbColumn& column, std::string value) {
  const std::string_view pattern = column.comparable;
  const size_t mark = pattern.find('?');
  return Add(pattern.substr(0, mark)).Bind(column, std::move(value)).Add(pattern.substr(mark + 1));
}

// Not every database uses an index for (a, b) > (x, y).
Statement& Statement::InOrderAfter(std::span<const DbColumn> order, const std::vector<std::string>& values) {
  if (!values.empty()) {
    if (values.size() != order.size()) Fail(Fault::kUser, "the table's primary key has changed since the checkpoint");
    Add(" AND ");
    for (size_t i = 0; i + 1 < order.size(); ++i)
      Compare(order[i], ">=", values[i]).Add(" AND (").Compare(order[i], ">", values[i]).Add(" OR ");
    Compare(order.back(), ">", values.back()).Add(std::string(order.size() - 1, ')'));
  }
  return order.empty() ? *this : Add(" ORDER BY ").Add(connection_.QuoteAll(order));
}

std::unique_ptr<Connection> Connect(const Address& address, const sdk::Table* table) {
  if (address.product == Product::kPostgres) return std::make_unique<PostgresConnection>(address, table);
  if (address.product == Product::kMysql) return std::make_unique<MysqlConnection>(address, table);
  return OpenSqlite(address, table);
}

void Retry(const sdk::Table& table, const std::function<bool(int failures)>& may_retry,
           const std::function<void()>& work) {
  for (int failures = 1;; ++failures) {
    try {
      return work();
    } catch (const Error& error) {
      if (error.fault() != Fault::kExternal || !may_retry(failures)) throw;
      table.Count("database_retries", 1);
      table.Note("latest retry", error.what());
      if (!table.Sleep(std::chrono::milliseconds(50 << std::min(failures, 5)))) throw;
    }
  }
}

void RetryFor(const sdk::Table& table, int64_t patience_ms, const std::function<void()>& work) {
  const int64_t start = SteadyMillis();
  const auto is_patient = [&](int /*failures*/) { return SteadyMillis() - start < patience_ms; };
  Retry(table, is_patient, work);
}

bool AwaitSocket(const sdk::Table* table, int socket, bool to_read, int64_t timeout_ms) {
  if (table != nullptr && to_read) return table->WaitUntilReadable(socket, std::chrono::milliseconds(timeout_ms));
  constexpr int kSliceMs = 50;
  pollfd wanted{socket, static_cast<int16_t>(to_read ? POLLIN : POLLOUT), 0};
  for (const int64_t start = SteadyMillis(); poll(&wanted, 1, kSliceMs) <= 0;) {
    if ((table != nullptr && table->cancelled()) || (timeout_ms >= 0 && SteadyMillis() - start >= timeout_ms))
      return false;
  }
  return true;
}

}  // namespace millrace::databases
