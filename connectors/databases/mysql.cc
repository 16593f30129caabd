#include "connectors/databases/mysql.h"

// clang-format off
#include <mysql.h>
#include <mariadb_rpl.h>  // It needs the one above.
// clang-format on
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <map>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/numbers.h"

namespace millrace::databases {
namespace {

// A reader under backpressure takes nothing for as long as that lasts, and the server must bear with it.
constexpr char kSettings[] =
    "SET time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO', "
    "autocommit = 1, max_sort_length = 8192, "
    "net_write_timeout = 31536000";

// The library's callback for waiting has no argument for this.
thread_local const sdk::Table* waiting_table = nullptr;

int AwaitIo(my_socket socket, my_bool to_read, int timeout_ms) {
  return AwaitSocket(waiting_table, socket, to_read != 0, timeout_ms > 0 ? timeout_ms : -1) ? 1 : 0;
}

Fault FaultOf(unsigned number, std::string_view state) {
  constexpr unsigned kTooManyConnections = 1203;
  constexpr unsigned kUserLimitReached = 1226;
  constexpr unsigned kCannotReadBinlog = 1236;
  constexpr unsigned kNotInCharset = 1267;
  constexpr unsigned kNoDefault = 1364;
  constexpr unsigned kWrongValue = 1366;
  const std::string_view group = state.substr(0, 2);
  if (number == kTooManyConnections || number == kUserLimitReached) return Fault::kExternal;
  if (group == "01" || group == "22" || group == "23" || number == kNoDefault || number == kWrongValue ||
      number == kNotInCharset)
    return Fault::kData;
  return group == "28" || group == "3D" || group == "42" || number == kCannotReadBinlog ? Fault::kUser
                                                                                        : Fault::kExternal;
}

Family FamilyOf(std::string_view type) {
  static const std::map<std::string_view, Family> kFamilies = {
      {"year", Family::kInteger},      {"decimal", Family::kDecimal}, {"float", Family::kFloat},
      {"double", Family::kFloat},      {"bit", Family::kBits},        {"set", Family::kSet},
      {"date", Family::kDate},         {"time", Family::kTime},       {"datetime", Family::kTimestamp},
      {"timestamp", Family::kInstant}, {"enum", Family::kOther},      {"json", Family::kOther},
      {"uuid", Family::kOther},        {"inet4", Family::kOther},     {"inet6", Family::kOther}};
  if (const auto found = kFamilies.find(type); found != kFamilies.end()) return found->second;
  if (type.ends_with("int") && !type.ends_with("point")) return Family::kInteger;
  return type.ends_with("char") || type.ends_with("text") ? Family::kText : Family::kBytes;
}

// A statement with room for a row of its result.
class Prepared {
 public:
  explicit Prepared(MYSQL* mysql) : statement_(mysql_stmt_init(mysql), mysql_stmt_close) {
    if (!statement_) throw std::bad_alloc();
  }
  MYSQL_STMT* get() const { return statement_.get(); }

  bool Execute(std::span<const Parameter> parameters) {
    Check(parameters.size() == mysql_stmt_param_count(get()), "a statement gets all of its parameters");
    std::vector<MYSQL_BIND> binds(parameters.size());
    std::vector<Number> numbers(parameters.size());
    for (size_t i = 0; i < binds.size(); ++i) BindParameter(parameters[i], binds[i], numbers[i]);
    if ((!binds.empty() && mysql_stmt_bind_param(get(), binds.data()) != 0) || mysql_stmt_execute(get()) != 0)
      return false;
    cells_.resize(mysql_stmt_field_count(get()));
    binds_.assign(cells_.size(), {});
    const MYSQL_FIELD* fields = mariadb_stmt_fetch_fields(get());
    for (size_t i = 0; i < cells_.size(); ++i) {
      // The library would print a FLOAT with six digits.
      const bool is_float = fields[i].type == MYSQL_TYPE_FLOAT || fields[i].type == MYSQL_TYPE_DOUBLE;
      binds_[i].buffer_type = is_float ? MYSQL_TYPE_DOUBLE : MYSQL_TYPE_STRING;
      BindCell(i);
    }
    return cells_.empty() || mysql_stmt_bind_result(get(), binds_.data()) == 0;
  }

  // Gives 0, MYSQL_NO_DATA, or 1 for a failure.
  int Fetch(std::vector<Text>& row) {
    if (cells_.empty()) return MYSQL_NO_DATA;
    if (const int status = mysql_stmt_fetch(get()); status != 0 && status != MYSQL_DATA_TRUNCATED) return status;
    row.resize(cells_.size());
    for (size_t i = 0; i < cells_.size(); ++i) {
      Cell& cell = cells_[i];
      if (cell.is_null == 0 && binds_[i].buffer_type == MYSQL_TYPE_DOUBLE) {
        cell.size = FormatDouble(cell.number, cell.bytes.data()) - cell.bytes.data();
      } else if (cell.is_null == 0 && cell.size > cell.bytes.size()) {
        cell.bytes.resize(cell.size + cell.size / 2);
        BindCell(i);
        if (mysql_stmt_fetch_column(get(), &binds_[i], i, 0) != 0 || mysql_stmt_bind_result(get(), binds_.data()) != 0)
          return 1;
      }
      row[i] = cell.is_null != 0 ? Text() : Text(cell.bytes.data(), cell.size);
    }
    return 0;
  }

 private:
  union Number {
    int64_t whole;
    double real;
  };
  struct Cell {
    std::string bytes = std::string(256, '\0');
    double number = 0;
    unsigned long size = 0;
    my_bool is_null = 0;
  };

  // Numbers go as numbers, since the server compares a number with a string as two doubles.
  static void BindParameter(const Parameter& parameter, MYSQL_BIND& bind, Number& number) {
    const auto [text, family] = parameter;
    bind.buffer = &number;
    if (IsNull(text)) {
      bind.buffer_type = MYSQL_TYPE_NULL;
    } else if (family == Family::kInteger && ParseInteger(text, number.whole)) {
      bind.buffer_type = MYSQL_TYPE_LONGLONG;
    } else if (family == Family::kFloat && ParseDouble(text, number.real)) {
      bind.buffer_type = MYSQL_TYPE_DOUBLE;
    } else {
      bind.buffer_type = family == Family::kInteger || family == Family::kDecimal ? MYSQL_TYPE_NEWDECIMAL
                         : family == Family::kBytes                               ? MYSQL_TYPE_LONG_BLOB
                                                                                  : MYSQL_TYPE_STRING;
      bind.buffer = const_cast<char*>(text.data());
      bind.buffer_length = text.size();
    }
  }

  void BindCell(size_t index) {
    Cell& cell = cells_[index];
    MYSQL_BIND& bind = binds_[index];
    bind.buffer = bind.buffer_type == MYSQL_TYPE_DOUBLE ? static_cast<void*>(&cell.number) : cell.bytes.data();
    bind.buffer_length = cell.bytes.size();
    bind.length = &cell.size;
    bind.is_null = &cell.is_null;
  }

  std::unique_ptr<MYSQL_STMT, my_bool (*)(MYSQL_STMT*)> statement_;
  std::vector<Cell> cells_;
  std::vector<MYSQL_BIND> binds_;
};

void SetOptions(MYSQL* mysql, const Address& address) {
  const auto set = [&](mysql_option option, auto value) { mysql_optionsv(mysql, option, &value); };
  const auto set_file = [&](mysql_option option, const std::string& path) {
    if (!path.empty() && address.tls_mode != "disable") mysql_optionsv(mysql, option, path.c_str());
  };
  // Over a Unix socket the server would trust the daemon's own user, and LOCAL INFILE lets it read the daemon's files.
  set(MYSQL_OPT_PROTOCOL, unsigned{MYSQL_PROTOCOL_TCP});
  set(MYSQL_OPT_LOCAL_INFILE, 0U);
  set(MYSQL_OPT_CONNECT_TIMEOUT, static_cast<unsigned>((address.connect_timeout_ms + 999) / 1000));
  set(MYSQL_OPT_MAX_ALLOWED_PACKET, size_t{1} << 30);
  set(MYSQL_OPT_SSL_ENFORCE, static_cast<my_bool>(address.tls_mode != "disable"));
  set(MYSQL_OPT_SSL_VERIFY_SERVER_CERT, static_cast<my_bool>(address.tls_mode.starts_with("verify")));
  set_file(MYSQL_OPT_SSL_CA, address.tls_authority_file);
  set_file(MYSQL_OPT_SSL_CERT, address.tls_certificate_file);
  set_file(MYSQL_OPT_SSL_KEY, address.tls_key_file);
  mysql_optionsv(mysql, MYSQL_SET_CHARSET_NAME, "utf8mb4");
  mysql_optionsv(mysql, MARIADB_OPT_IO_WAIT, AwaitIo);
}

}  // namespace

struct MysqlConnection::Session {
  [[noreturn]] void FailWith(unsigned number, const char* state, const char* message) const {
    Fail(FaultOf(number, state), "MySQL at {}: {}", place, Excerpt(message, 400));
  }
  [[noreturn]] void FailConnection() const {
    FailWith(mysql_errno(mysql.get()), mysql_sqlstate(mysql.get()), mysql_error(mysql.get()));
  }
  [[noreturn]] void FailStatement() const {
    MYSQL_STMT* statement = running->get();
    FailWith(mysql_stmt_errno(statement), mysql_stmt_sqlstate(statement), mysql_stmt_error(statement));
  }

  std::string place;
  // Destroyed after `mysql`, since closing a statement of a live connection reads the rest of its result.
  std::map<std::string, Prepared> statements;
  Prepared* running = nullptr;
  std::unique_ptr<MYSQL, void (*)(MYSQL*)> mysql{nullptr, mysql_close};
  std::unique_ptr<MYSQL_RES, void (*)(MYSQL_RES*)> text_result{nullptr, mysql_free_result};
  bool is_streaming = false;
};

MysqlConnection::MysqlConnection(const Address& address, const sdk::Table* table)
    : session_(std::make_unique<Session>()) {
  [[maybe_unused]] static const int initialised = mysql_library_init(0, nullptr, nullptr);
  WorkFor(waiting_table = table);
  session_->place = address.ToString();
  session_->mysql.reset(mysql_init(nullptr));
  MYSQL* mysql = session_->mysql.get();
  if (mysql == nullptr) throw std::bad_alloc();
  SetOptions(mysql, address);
  if (mysql_real_connect(mysql, address.host.c_str(), address.user.c_str(), address.password.c_str(),
                         address.database.empty() ? nullptr : address.database.c_str(), address.port, nullptr,
                         0) == nullptr) {
    session_->FailConnection();
  }
  if (address.tls_mode == "require" && mysql_get_ssl_cipher(mysql) == nullptr)
    Fail(Fault::kUser, "MySQL at {} does not offer TLS, which the connection's properties ask for", session_->place);
  for (const auto& [option, value] : {std::pair{TCP_KEEPIDLE, 30}, {TCP_KEEPINTVL, 10}, {TCP_KEEPCNT, 3}})
    setsockopt(mysql_get_socket(mysql), IPPROTO_TCP, option, &value, sizeof value);
  Run(kSettings);
}

MysqlConnection::~MysqlConnection() {
  waiting_table = nullptr;
  if (session_->is_streaming) mariadb_cancel(session_->mysql.get());
}

void MysqlConnection::Start(const std::string& sql, std::span<const Parameter> parameters, Fetch fetch) {
  constexpr size_t kMostStatements = 64;
  waiting_table = table();
  Session& session = *session_;
  MYSQL* mysql = session.mysql.get();
  session.running = nullptr;
  session.is_streaming = true;
  if (parameters.empty() && fetch != Fetch::kStream) {
    if (mysql_real_query(mysql, sql.data(), sql.size()) != 0) session.FailConnection();
    session.text_result.reset(mysql_store_result(mysql));
    if (mysql_errno(mysql) != 0) session.FailConnection();
    return;
  }
  if (session.statements.size() == kMostStatements) session.statements.clear();
  const auto [entry, is_new] = session.statements.try_emplace(sql, mysql);
  session.running = &entry->second;
  if (is_new && mysql_stmt_prepare(session.running->get(), sql.data(), sql.size()) != 0) session.FailStatement();
  if (!session.running->Execute(parameters)) session.FailStatement();
}

bool MysqlConnection::Next() {
  waiting_table = table();
  Session& session = *session_;
  if (session.running != nullptr) {
    const int status = session.running->Fetch(row_);
    if (status != 0 && status != MYSQL_NO_DATA) session.FailStatement();
    return session.is_streaming = status == 0;
  }
  MYSQL_RES* result = session.text_result.get();
  MYSQL_ROW values = result == nullptr ? nullptr : mysql_fetch_row(result);
  if (values == nullptr) return session.is_streaming = false;
  const unsigned long* sizes = mysql_fetch_lengths(result);
  row_.resize(mysql_num_fields(result));
  for (size_t i = 0; i < row_.size(); ++i) row_[i] = values[i] == nullptr ? Text() : Text(values[i], sizes[i]);
  return true;
}

std::optional<DbTable> MysqlConnection::FindTable(const TableName& name) {
  constexpr int kLongestSortedText = 1024;
  const std::string schema = name.schema.empty() ? Ask("SELECT DATABASE()")[0][0] : name.schema;
  if (schema.empty()) Fail(Fault::kUser, "neither 'url' nor 'table-name' names a database");
  const auto ask = [&](std::string_view columns, std::string_view view, std::string_view rest) {
    return Ask(fmt::format("SELECT {} FROM information_schema.{} WHERE table_schema = ? AND table_name = ? {}", columns,
                           view, rest),
               {schema, name.name});
  };
  const Answer kind = ask(
      "table_type, (SELECT transactions FROM information_schema.engines e WHERE e.engine = t.engine)", "tables t", "");
  if (kind.empty()) return std::nullopt;
  DbTable table{schema, name.name, Quote(schema) + '.' + Quote(name.name), kind[0][0].ends_with("VIEW")};
  table.has_transactions = kind[0][1] != "NO";
  for (const auto& row : ask("column_name, data_type, is_nullable, COALESCE(numeric_scale, datetime_precision, 0), "
                             "COALESCE(character_maximum_length, 0), extra, character_set_name, collation_name",
                             "columns", "ORDER BY ordinal_position")) {
    const std::string& type = row[1];
    DbColumn column{.name = row[0],
                    .type = type,
                    .family = FamilyOf(type),
                    .scale = std::stoi(row[3]),
                    .nullable = row[2] == "YES",
                    .is_generated = row[5].starts_with("VIRTUAL")};
    const bool is_short = row[4] != "0" && std::stoll(row[4]) <= kLongestSortedText;
    if (column.family == Family::kText) {
      column.is_ordered = is_short;
      column.lacks_letters = row[6] != "utf8mb4";
      column.comparable = fmt::format("CONVERT(CONVERT(? USING utf8mb4) USING {}) COLLATE {}", row[6], row[7]);
    } else if (type == "time" || type == "uuid" || type.starts_with("inet")) {
      column.is_ordered = true;
      column.comparable = fmt::format("CAST(? AS {})", type == "time" ? "time(6)" : type);
    } else {
      column.is_ordered = column.family == Family::kInteger || column.family == Family::kDecimal ||
                          (column.family >= Family::kDate && column.family <= Family::kInstant) ||
                          (column.family == Family::kBytes && is_short);
    }
    table.columns.push_back(std::move(column));
  }
  table.AddKeys(ask("index_name, index_name = 'PRIMARY', column_name", "statistics",
                    "AND non_unique = 0 ORDER BY index_name, seq_in_index"));
  return table;
}

// The timeouts free the locks of a worker that hangs.
void MysqlConnection::BeginWriting() {
  Run("SET wait_timeout = 60, net_write_timeout = 60");
  Run("BEGIN");
}

// The clause fires on any unique key, and would overwrite another row. An overflow is the one way to fail from there.
std::string MysqlConnection::OnConflict(const Target& target) const {
  std::vector<std::string> differences;
  for (const DbColumn& column : target.key)
    differences.push_back(fmt::format("{0} <> VALUES({0})", Quote(column.name)));
  std::string clause = fmt::format(" ON DUPLICATE KEY UPDATE {0} = IF(~0 + ({1}) > 0, {0}, {0})",
                                   Quote(target.key[0].name), Join(differences, " OR "));
  for (const DbColumn& column : target.columns) clause += fmt::format(", {0} = VALUES({0})", Quote(column.name));
  return clause;
}

void MysqlConnection::Upsert(const Target& target, std::span<const Text> rows) {
  try {
    Connection::Upsert(target, rows);
  } catch (const Error& error) {
    if (std::string_view(error.what()).find("BIGINT UNSIGNED value is out of range") == std::string_view::npos) throw;
    Fail(Fault::kData, "a row has the same unique value as a row of {} with another key", target.table);
  }
}

bool MysqlConnection::is_mariadb() const { return mariadb_connection(session_->mysql.get()) != 0; }

// The library only sends the request. Its own decoder refuses events that it does not know, and misreads some values.
bool MysqlConnection::StartBinlog(const std::string& file, uint64_t offset, uint32_t server_id) {
  Run("SET @master_binlog_checksum = @@global.binlog_checksum, @source_binlog_checksum = @@global.binlog_checksum, "
      "@master_heartbeat_period = 1000000000, @source_heartbeat_period = 1000000000, @mariadb_slave_capability = 4");
  const bool has_checksums = Ask("SELECT @master_binlog_checksum").at(0).at(0) != "NONE";
  const std::unique_ptr<MARIADB_RPL, void (*)(MARIADB_RPL*)> request(mariadb_rpl_init(session_->mysql.get()),
                                                                     mariadb_rpl_close);
  if (!request) session_->FailConnection();
  mariadb_rpl_optionsv(request.get(), MARIADB_RPL_FILENAME, file.c_str(), file.size());
  mariadb_rpl_optionsv(request.get(), MARIADB_RPL_START, static_cast<unsigned long>(offset));
  mariadb_rpl_optionsv(request.get(), MARIADB_RPL_SERVER_ID, static_cast<unsigned>(server_id));
  session_->is_streaming = true;
  if (mariadb_rpl_open(request.get()) != 0) session_->FailConnection();
  return has_checksums;
}

bool MysqlConnection::HasInput() const {
  pollfd wanted{mysql_get_socket(session_->mysql.get()), POLLIN, 0};
  return poll(&wanted, 1, 0) > 0;
}

std::string_view MysqlConnection::ReceiveEvent() {
  waiting_table = table();
  MYSQL* mysql = session_->mysql.get();
  const unsigned long size = mysql_net_read_packet(mysql);
  if (size == 0 || mysql_errno(mysql) != 0) session_->FailConnection();
  if (mysql->net.read_pos[0] != 0) Fail(Fault::kExternal, "MySQL at {} ended the stream", session_->place);
  return {reinterpret_cast<const char*>(mysql->net.read_pos) + 1, size - 1};
}

}  // namespace millrace::databases
