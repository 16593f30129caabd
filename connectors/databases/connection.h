#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "connectors/databases/address.h"
#include "connectors/databases/catalog.h"

namespace millrace::sdk {
class Table;
}

namespace millrace::databases {

struct Parameter {
  Text text;
  Family family = Family::kText;
};

// Some columns of a table, to write or to look up.
struct Target {
  std::string table;  // Quoted.
  std::vector<DbColumn> columns;
  std::vector<DbColumn> key;
};

// A session with a database, in its dialect. For one thread at a time. Failures are Errors whose fault tells whether
// to try again, and after one the connection is of no more use.
class Connection {
 public:
  enum class Fetch {
    kWhole,
    kStream,  // Row by row, in constant memory.
    kRaw,     // Whole, and every column holds bytes, which come as they are.
  };
  using Answer = std::vector<std::vector<std::string>>;

  virtual ~Connection() = default;
  // Waits end when this table's task is cancelled. It may be null.
  void WorkFor(const sdk::Table* table) { table_ = table; }

  // The result must be read to its end before the next statement.
  virtual void Start(const std::string& sql, std::span<const Parameter> parameters, Fetch fetch) = 0;
  virtual bool Next() = 0;
  // Valid until the next call of Next.
  std::span<const Text> row() const { return row_; }
  void SkipRest() {
    while (Next()) continue;
  }
  // Drops the rest of a result, if that is needed to let writers in, and says whether it did.
  virtual bool ReleaseLocks() { return false; }

  void Run(const std::string& sql, std::span<const Parameter> parameters = {});
  // For small results. NULL reads as "".
  Answer Ask(const std::string& sql, const std::vector<std::string>& parameters = {});

  virtual std::optional<DbTable> FindTable(const TableName& name) = 0;
  // Throws Error(kUser) where FindTable finds none.
  DbTable Describe(const TableName& name);

  // Pieces of statements.
  virtual std::string Quote(std::string_view identifier) const { return Enclose(identifier, '"'); }
  std::string QuoteAll(std::span<const DbColumn> columns, std::string_view prefix = "") const;
  virtual std::string Placeholder(size_t /*number*/, const DbColumn& /*column*/) const { return "?"; }
  virtual std::string ForUpdate() const { return " FOR UPDATE"; }
  // An integer for a value of any type; empty if the database has no such function.
  virtual std::string Hash(const std::string& /*expression*/) const { return ""; }
  // Creates a table from `columns`, which lack one named `content` for bytes of any length.
  virtual std::string CreateWithContent(const std::string& table, const std::string& columns) const = 0;

  // Starts a transaction.
  virtual void BeginWriting() = 0;
  // In bulk. `rows` has a value for each of the target's columns, row after row; `keys` for each of its key's.
  virtual void Append(const Target& target, std::string_view copy_text);
  virtual void Upsert(const Target& target, std::span<const Text> rows);
  virtual void Delete(const Target& target, std::span<const Text> keys);
  // Starts a query for the rows of at most kKeysInUnion keys: the target's columns, and one more.
  virtual void StartLookup(const Target& target, std::span<const Text> keys);
  // The position of the key that has found the present row.
  virtual size_t KeyOfRow() const { return LastInteger(); }
  static constexpr int kKeysInUnion = 128;

 protected:
  static std::string Enclose(std::string_view text, char quote);
  // What follows an INSERT to make it an upsert.
  virtual std::string OnConflict(const Target& target) const;
  int64_t LastInteger() const;
  const sdk::Table* table() const { return table_; }

  std::vector<Text> row_;

 private:
  void Insert(const Target& target, std::span<const Text> rows, const std::string& ending);
  void RunInChunks(std::span<const DbColumn> columns, std::span<const Text> values,
                   const std::function<std::string(size_t rows)>& statement);
  std::string KeyCondition(const Target& target) const;

  const sdk::Table* table_ = nullptr;
};

// SQL with its bound values.
class Statement {
 public:
  explicit Statement(Connection& connection) : connection_(connection) {}

  Statement& Add(std::string_view sql) {
    sql_ += sql;
    return *this;
  }
  // A value to compare with the column.
  Statement& Bind(const DbColumn& column, std::string value);
  // Such as `"id" < ?`.
  Statement& Compare(const DbColumn& column, std::string_view comparison, std::string value);
  // A value to compare with another that is bound so.
  Statement& BindComparable(const DbColumn& column, std::string value);
  // Adds to a WHERE clause: the rows in that order, after the one that has `values` if there are any.
  Statement& InOrderAfter(std::span<const DbColumn> order, const std::vector<std::string>& values);
  void Start(Connection::Fetch fetch) { connection_.Start(sql_, parameters_, fetch); }
  void Run() { connection_.Run(sql_, parameters_); }

 private:
  Connection& connection_;
  std::string sql_;
  std::deque<std::string> values_;
  std::vector<Parameter> parameters_;
};

std::unique_ptr<Connection> Connect(const Address& address, const sdk::Table* table);

// Repeats `work`, with growing pauses, while it fails for an outside reason and `may_retry(failures)`.
void Retry(const sdk::Table& table, const std::function<bool(int failures)>& may_retry,
           const std::function<void()>& work);
void RetryFor(const sdk::Table& table, int64_t patience_ms, const std::function<void()>& work);

// False after `timeout_ms`, unless that is negative, and once the table's task is cancelled. `table` may be null.
bool AwaitSocket(const sdk::Table* table, int socket, bool to_read, int64_t timeout_ms);

}  // namespace millrace::databases
