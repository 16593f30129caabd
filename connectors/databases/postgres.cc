#include "connectors/databases/postgres.h"

#include <libpq-fe.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/numbers.h"
#include "connectors/databases/array_text.h"
#include "connectors/databases/copy_binary.h"
#include "connectors/sdk/table.h"

namespace millrace::databases {
namespace {

// The first four fix how values are printed. The next two make a table's rows come in the same order each time.
// Keepalives free the locks and the slot of a worker that has vanished.
constexpr char kSettings[] = R"(
  SET DateStyle = 'ISO, YMD'; SET TimeZone = 'UTC'; SET bytea_output = 'hex'; SET extra_float_digits = 3;
  SET synchronize_seqscans = off; SET max_parallel_workers_per_gather = 0; SET jit = off;
  SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3;
  SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off')";

Fault FaultOf(std::string_view state) {
  const std::string_view group = state.substr(0, 2);
  if (group == "21" || group == "22" || group == "23" || group == "54" || group == "P0") return Fault::kData;
  const bool is_users = group == "0A" || group == "28" || group == "3D" || group == "3F" || group == "42";
  return is_users || state == "55000" ? Fault::kUser : Fault::kExternal;
}

Family FamilyOf(std::string_view type) {
  static const std::map<std::string_view, Family> kFamilies = {
      {"bool", Family::kBoolean},       {"int2", Family::kInteger}, {"int4", Family::kInteger},
      {"int8", Family::kInteger},       {"float4", Family::kFloat}, {"float8", Family::kFloat},
      {"numeric", Family::kDecimal},    {"text", Family::kText},    {"varchar", Family::kText},
      {"bpchar", Family::kText},        {"citext", Family::kText},  {"bytea", Family::kHexBytes},
      {"date", Family::kDate},          {"time", Family::kTime},    {"timestamp", Family::kTimestamp},
      {"timestamptz", Family::kInstant}};
  const auto found = kFamilies.find(type);
  return found == kFamilies.end() ? Family::kOther : found->second;
}

std::string ConnectionString(const Address& address, bool for_replication) {
  // An empty password and no password file keep libpq from offering the daemon's own.
  std::vector<std::pair<const char*, std::string>> settings = {{"host", address.host},
                                                               {"port", std::to_string(address.port)},
                                                               {"dbname", address.database},
                                                               {"user", address.user},
                                                               {"password", address.password},
                                                               {"passfile", "/nonexistent"},
                                                               {"sslmode", address.tls_mode},
                                                               {"sslrootcert", address.tls_authority_file},
                                                               {"sslcert", address.tls_certificate_file},
                                                               {"sslkey", address.tls_key_file},
                                                               {"gssencmode", "disable"},
                                                               {"application_name", address.application},
                                                               {"client_encoding", "UTF8"},
                                                               {"keepalives_idle", "30"},
                                                               {"keepalives_interval", "10"},
                                                               {"keepalives_count", "3"},
                                                               {"tcp_user_timeout", "120000"}};
  if (for_replication) settings.emplace_back("replication", "database");
  std::string text;
  for (const auto& [name, value] : settings) {
    text.append(name).append("='");
    for (const char letter : value) text.append(letter == '\'' || letter == '\\' ? "\\" : "") += letter;
    text += "' ";
  }
  return text;
}

// `unnest($1::text[], ...) v(c0, ..., n)`, a row for each element of the arrays.
std::string Unnest(size_t width) {
  std::vector<std::string> arrays;
  std::string names;
  for (size_t i = 0; i < width; ++i) {
    arrays.push_back(fmt::format("${}::text[]", i + 1));
    names += fmt::format("c{}, ", i);
  }
  return fmt::format("unnest({}) WITH ORDINALITY v({}n)", Join(arrays, ", "), names);
}

// A key may lie outside the range of a narrower integer column.
std::string ComparedType(const DbColumn& column) {
  if (column.family != Family::kInteger) return column.type;
  return column.sent_as == Family::kDecimal || column.sent_as == Family::kFloat ? "numeric" : "bigint";
}

bool IsUuid(Text text) {
  return text.size() == 36 && std::ranges::count(text, '-') == 4 && text[8] == '-' && text[13] == '-' &&
         text[18] == '-' && text[23] == '-' && text.find_first_not_of("0123456789abcdefABCDEF-") == Text::npos;
}

}  // namespace

PostgresConnection::PostgresConnection(const Address& address, const sdk::Table* table, bool for_replication)
    : place_(address.ToString()),
      connection_(nullptr, PQfinish),
      result_(nullptr, PQclear),
      message_(nullptr, PQfreemem) {
  WorkFor(table);
  Open(address, for_replication);
  PQsetNoticeProcessor(
      connection_.get(), [](void* /*context*/, const char* /*notice*/) {}, nullptr);
  if (PQsetnonblocking(connection_.get(), 1) != 0) FailConnection();
  Run(kSettings);
  if (!address.schemas.empty() && !for_replication)
    Ask("SELECT set_config('search_path', $1, false)", {address.schemas});
}

void PostgresConnection::Open(const Address& address, bool for_replication) {
  // These would name a Unix socket, over which the server trusts the daemon's own user.
  if (address.host.empty() || address.host.find_first_of("/@,") != std::string::npos)
    Fail(Fault::kUser, "'{}' is no host's name", Excerpt(address.host));
  connection_.reset(PQconnectStart(ConnectionString(address, for_replication).c_str()));
  PGconn* connection = connection_.get();
  PQsetErrorVerbosity(connection, PQERRORS_VERBOSE);  // The only way to a failed login's SQLSTATE.
  const int64_t deadline = SteadyMillis() + address.connect_timeout_ms;
  for (auto step = PGRES_POLLING_WRITING; PQstatus(connection) != CONNECTION_BAD && step != PGRES_POLLING_OK;
       step = PQconnectPoll(connection)) {
    if (!AwaitSocket(table(), PQsocket(connection), step == PGRES_POLLING_READING,
                     std::max<int64_t>(deadline - SteadyMillis(), 0))) {
      Fail(Fault::kExternal, "PostgreSQL at {} does not answer", place_);
    }
  }
  PQsetErrorVerbosity(connection, PQERRORS_DEFAULT);
  if (PQstatus(connection) == CONNECTION_OK) return;
  const std::string message = Split(PQerrorMessage(connection), '\n').at(0);
  const size_t state = message.find(":  ");
  const Fault fault = PQconnectionNeedsPassword(connection) != 0 ? Fault::kUser
                      : state == std::string::npos               ? Fault::kExternal
                                                                 : FaultOf(message.substr(state + 3, 5));
  Fail(fault, "cannot connect to PostgreSQL at {}: {}", place_, message);
}

void PostgresConnection::FailConnection() const {
  const std::string_view message = PQerrorMessage(connection_.get());
  Fail(Fault::kExternal, "lost the connection to PostgreSQL at {}: {}", place_, message.substr(0, message.find('\n')));
}

void PostgresConnection::Start(const std::string& sql, std::span<const Parameter> parameters, Fetch fetch) {
  std::deque<std::string> terminated;
  std::vector<const char*> values;
  std::vector<int> sizes;
  std::vector<int> formats;
  for (const auto& [text, family] : parameters) {
    const bool is_raw = family == Family::kBytes;
    values.push_back(is_raw || IsNull(text) ? text.data() : terminated.emplace_back(text).c_str());
    sizes.push_back(static_cast<int>(text.size()));
    formats.push_back(is_raw ? 1 : 0);
  }
  const int sent = parameters.empty() && fetch != Fetch::kRaw
                       ? PQsendQuery(connection_.get(), sql.c_str())
                       : PQsendQueryParams(connection_.get(), sql.c_str(), static_cast<int>(values.size()), nullptr,
                                           values.data(), sizes.data(), formats.data(), fetch == Fetch::kRaw ? 1 : 0);
  if (sent == 0) FailConnection();
  if (fetch == Fetch::kStream) PQsetSingleRowMode(connection_.get());
  next_row_ = row_count_ = 0;
}

// Each try also takes in what the server has sent, so that neither waits for the other.
void PostgresConnection::Flush() {
  constexpr int64_t kPatienceMs = 50;
  for (int status = 0; (status = PQflush(connection_.get())) != 0;) {
    if (status < 0) FailConnection();
    if (table() != nullptr && table()->cancelled()) Fail(Fault::kExternal, "the statement was cancelled");
    AwaitSocket(table(), PQsocket(connection_.get()), false, kPatienceMs);
  }
}

bool PostgresConnection::NextResult() {
  PGconn* connection = connection_.get();
  Flush();
  while (PQisBusy(connection) != 0) {
    if (!AwaitSocket(table(), PQsocket(connection), true, -1)) Fail(Fault::kExternal, "the statement was cancelled");
    if (PQconsumeInput(connection) == 0) FailConnection();
  }
  result_.reset(PQgetResult(connection));
  if (!result_) return false;
  if (PQresultStatus(result_.get()) != PGRES_FATAL_ERROR) return true;
  const char* state = PQresultErrorField(result_.get(), PG_DIAG_SQLSTATE);
  if (state == nullptr) FailConnection();
  std::vector<std::string> parts;
  for (const int field : {PG_DIAG_MESSAGE_PRIMARY, PG_DIAG_MESSAGE_DETAIL, PG_DIAG_CONTEXT}) {
    if (const char* part = PQresultErrorField(result_.get(), field)) parts.push_back(Excerpt(part, 400));
  }
  Fail(FaultOf(state), "PostgreSQL at {}: {}", place_, Join(parts, "; "));
}

bool PostgresConnection::Next() {
  while (next_row_ == row_count_) {
    if (!NextResult()) return false;
    next_row_ = 0;
    row_count_ = PQntuples(result_.get());
    row_.resize(PQnfields(result_.get()));
  }
  const PGresult* result = result_.get();
  for (int i = 0; i < std::ssize(row_); ++i) {
    const int size = PQgetlength(result, next_row_, i);
    const bool is_null = size == 0 && PQgetisnull(result, next_row_, i) != 0;
    row_[i] = is_null ? Text() : Text(PQgetvalue(result, next_row_, i), size);
  }
  ++next_row_;
  return true;
}

DbColumn PostgresConnection::ColumnOfType(uint32_t oid, int modifier) {
  if (!types_.contains(oid)) {
    DbColumn column{.type = "text"};
    for (const auto& type : Ask("SELECT typname, format_type(oid, -1), typbasetype, typcategory, typelem "
                                "FROM pg_type WHERE oid = $1",
                                {std::to_string(oid)})) {
      column = {.type = type[1], .family = type[3] == "A" ? Family::kArray : FamilyOf(type[0])};
      if (type[2] != "0") {
        column = ColumnOfType(std::stoul(type[2]), -1);
      } else if (type[3] == "A") {
        column.element = ColumnOfType(std::stoul(type[4]), -1).family;
      }
    }
    types_.emplace(oid, std::move(column));
  }
  DbColumn column = types_.at(oid);
  column.is_ordered = true;
  if (column.family >= Family::kTime && column.family <= Family::kInstant) column.scale = modifier < 0 ? 6 : modifier;
  if (column.family == Family::kDecimal && modifier >= 4) column.scale = (modifier - 4) & 0x7FF;
  return column;
}

std::optional<DbTable> PostgresConnection::FindTable(const TableName& name) {
  const auto spelt = [&](const std::string& schema, const std::string& table) {
    return (schema.empty() ? "" : Quote(schema) + '.') + Quote(table);
  };
  const Answer found =
      Ask("SELECT nspname, relname, relkind, c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace "
          "WHERE c.oid = coalesce(to_regclass($1), to_regclass($2))",
          {spelt(name.schema, name.name), spelt(AsciiLower(name.schema), AsciiLower(name.name))});
  if (found.empty()) return std::nullopt;
  const std::vector<std::string>& relation = found[0];
  DbTable table{relation[0], relation[1], spelt(relation[0], relation[1]), relation[2] != "r" && relation[2] != "p"};
  for (const auto& row :
       Ask("SELECT attname, atttypid, atttypmod, attnotnull, attgenerated, attcollation::regcollation "
           "FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
           {relation[3]})) {
    DbColumn& column = table.columns.emplace_back(ColumnOfType(std::stoul(row[1]), std::stoi(row[2])));
    column.name = row[0];
    column.nullable = row[3] == "f";
    column.is_generated = !row[4].empty();
    if (row[5] != "-") column.comparable = "? COLLATE " + row[5];
  }
  table.AddKeys(Ask(R"(
      SELECT indexrelid, indisprimary::int, attname
      FROM pg_index, unnest(indkey) WITH ORDINALITY k(number, place), pg_attribute
      WHERE indrelid = $1 AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
        AND place <= indnkeyatts AND attrelid = indrelid AND attnum = number
      ORDER BY indexrelid, place)",
                    {relation[3]}));
  return table;
}

std::string PostgresConnection::Placeholder(size_t number, const DbColumn& column) const {
  return fmt::format("${}::{}", number, ComparedType(column));
}

// The content is compressed already.
std::string PostgresConnection::CreateWithContent(const std::string& table, const std::string& columns) const {
  return fmt::format(
      "CREATE TABLE IF NOT EXISTS {0} (content bytea, {1}); ALTER TABLE {0} ALTER content SET STORAGE EXTERNAL", table,
      columns);
}

void PostgresConnection::StartCopy(const std::string& sql) {
  Start(sql, {}, Fetch::kWhole);
  if (!NextResult()) FailConnection();
}

void PostgresConnection::SendCopyData(std::string_view bytes) {
  if (PQputCopyData(connection_.get(), bytes.data(), static_cast<int>(bytes.size())) != 1) FailConnection();
  Flush();
}

std::string_view PostgresConnection::ReceiveCopyData(int64_t timeout_ms) {
  PGconn* connection = connection_.get();
  constexpr int kWorthReading = 8 << 10;
  // The server sends each row by itself. While acknowledgements are late, its kernel merges them at half the cost.
  const auto acknowledge_at_once = [&](int on) {
    setsockopt(PQsocket(connection), IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on);
  };
  for (bool has_read = false;; has_read = true) {
    char* bytes = nullptr;
    const int size = PQgetCopyData(connection, &bytes, 1);
    message_.reset(bytes);
    if (size > 0) return {bytes, static_cast<size_t>(size)};
    if (size == -1) {
      NextResult();
      Fail(Fault::kExternal, "PostgreSQL at {} ended the stream", place_);
    }
    if (size < 0) FailConnection();
    if (int waiting = 0;
        timeout_ms == 0 && (ioctl(PQsocket(connection), FIONREAD, &waiting) != 0 || waiting < kWorthReading))
      return {};
    if (has_read && timeout_ms != 0) {
      acknowledge_at_once(1);
      if (!AwaitSocket(table(), PQsocket(connection), true, timeout_ms)) return {};
    }
    acknowledge_at_once(0);
    if (PQconsumeInput(connection) == 0) FailConnection();
  }
}

// Preparing a query needs no right to read, and keeps the table as it is until the transaction ends.
std::vector<uint32_t> PostgresConnection::LockTypes(const Target& target) {
  const std::string query = fmt::format("SELECT {} FROM {}", QuoteAll(target.columns), target.table);
  if (PQsendPrepare(connection_.get(), "", query.c_str(), 0, nullptr) == 0) FailConnection();
  SkipRest();
  if (PQsendDescribePrepared(connection_.get(), "") == 0 || !NextResult()) FailConnection();
  std::vector<uint32_t> types;
  for (int i = 0; i < PQnfields(result_.get()); ++i) types.push_back(PQftype(result_.get(), i));
  SkipRest();
  return types;
}

void PostgresConnection::Append(const Target& target, std::string_view copy_text) {
  constexpr size_t kChunkBytes = 32 << 10;
  const std::string copy = fmt::format("COPY {} ({}) FROM STDIN", target.table, QuoteAll(target.columns));
  const auto end_copy = [&] {
    if (PQputCopyEnd(connection_.get(), nullptr) != 1) FailConnection();
    SkipRest();
  };
  if (copy_text.size() > kChunkBytes) {
    const std::vector<uint32_t> types = LockTypes(target);
    StartCopy(copy + " BINARY");
    std::string chunk(kBinaryCopyHeader);
    for (bool fits = true; fits && !copy_text.empty(); chunk.clear()) {
      fits = MoveToBinary(copy_text, types, kChunkBytes, chunk);
      SendCopyData(chunk);
    }
    end_copy();
  }
  if (copy_text.empty()) return;
  StartCopy(copy);
  SendCopyData(copy_text);
  end_copy();
}

void PostgresConnection::StartWithArrays(const std::string& sql, size_t width, std::span<const Text> values) {
  std::vector<std::string> arrays(width, "{");
  for (size_t i = 0; i < values.size(); ++i) {
    std::string& array = arrays[i % width];
    if (i >= width) array += ',';
    AppendArrayElement(values[i], array);
  }
  std::vector<Parameter> parameters;
  for (std::string& array : arrays) parameters.push_back({array += '}'});
  Start(sql, parameters, Fetch::kWhole);
}

void PostgresConnection::Upsert(const Target& target, std::span<const Text> rows) {
  if (rows.empty()) return;
  std::vector<std::string> values;
  for (const DbColumn& column : target.columns) values.push_back(fmt::format("c{}::{}", values.size(), column.type));
  StartWithArrays(fmt::format("INSERT INTO {} ({}) OVERRIDING SYSTEM VALUE SELECT {} FROM {}{}", target.table,
                              QuoteAll(target.columns), Join(values, ", "), Unnest(values.size()), OnConflict(target)),
                  values.size(), rows);
  SkipRest();
}

void PostgresConnection::Delete(const Target& target, std::span<const Text> keys) {
  if (keys.empty()) return;
  std::vector<std::string> equal;
  for (const DbColumn& key : target.key)
    equal.push_back(fmt::format("t.{} = v.c{}::{}", Quote(key.name), equal.size(), ComparedType(key)));
  StartWithArrays(
      fmt::format("DELETE FROM {} t USING {} WHERE {}", target.table, Unnest(equal.size()), Join(equal, " AND ")),
      equal.size(), keys);
  SkipRest();
}

// One index scan costs the server less than a join.
void PostgresConnection::StartIntegerLookup(const Target& target, std::span<const Text> keys) {
  const DbColumn& key = target.key[0];
  const TypeId type =
      key.type == "smallint" ? TypeId::kSmallInt : (key.type == "integer" ? TypeId::kInt : TypeId::kBigInt);
  for (size_t i = 0; i < keys.size(); ++i) {
    if (int64_t number = 0; ParseInteger(keys[i], number) && FitsInteger(number, type))
      integer_keys_.emplace_back(number, i);
  }
  std::ranges::sort(integer_keys_);
  std::vector<Text> sorted;
  for (const auto& [number, position] : integer_keys_) sorted.push_back(keys[position]);
  StartWithArrays(fmt::format("SELECT {0}{1}{2} FROM {3} WHERE {2} = ANY ($1::{4}[])", QuoteAll(target.columns),
                              target.columns.empty() ? "" : ", ", Quote(key.name), target.table, key.type),
                  1, sorted);
}

size_t PostgresConnection::KeyOfRow() const {
  if (integer_keys_.empty()) return LastInteger();
  const auto found = std::ranges::lower_bound(integer_keys_, std::pair(LastInteger(), size_t{0}));
  Check(found != integer_keys_.end(), "a lookup finds only its keys");
  return found->second;
}

// A key that the column's type cannot hold must find nothing, rather than fail in a cast.
void PostgresConnection::StartLookup(const Target& target, std::span<const Text> keys) {
  integer_keys_.clear();
  if (target.key.size() == 1 && target.key[0].family == Family::kInteger && target.key[0].sent_as == Family::kInteger)
    return StartIntegerLookup(target, keys);
  std::vector<std::string> equal;
  for (const DbColumn& key : target.key) {
    const bool as_text = key.family == Family::kOther && key.type != "uuid";
    equal.push_back(fmt::format("t.{}{} = v.c{}::{}", Quote(key.name), as_text ? "::text" : "", equal.size(),
                                as_text ? "text" : ComparedType(key)));
  }
  std::vector<Text> possible(keys.begin(), keys.end());
  for (size_t i = 0; i < possible.size(); ++i) {
    if (keys[i].find('\0') != Text::npos || (target.key[i % equal.size()].type == "uuid" && !IsUuid(keys[i])))
      possible[i] = {};
  }
  StartWithArrays(
      fmt::format("SELECT {}{}v.n - 1 FROM {} JOIN {} t ON {}", QuoteAll(target.columns, "t."),
                  target.columns.empty() ? "" : ", ", Unnest(equal.size()), target.table, Join(equal, " AND ")),
      equal.size(), possible);
}

}  // namespace millrace::databases
