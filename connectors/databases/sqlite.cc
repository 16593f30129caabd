#include "connectors/databases/sqlite.h"

#include <sqlite3.h>

#include <array>
#include <map>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "common/values/numbers.h"
#include "connectors/sdk/table.h"

namespace millrace::databases {
namespace {

// By SQLite's rules for a column's affinity.
Family FamilyOf(const std::string& declared) {
  constexpr std::pair<std::string_view, Family> kWords[] = {
      {"INT", Family::kInteger}, {"CHAR", Family::kText},  {"CLOB", Family::kText},  {"TEXT", Family::kText},
      {"BLOB", Family::kBytes},  {"REAL", Family::kFloat}, {"FLOA", Family::kFloat}, {"DOUB", Family::kFloat}};
  const std::string type = AsciiUpper(declared);
  for (const auto& [word, family] : kWords) {
    if (type.find(word) != std::string::npos) return family;
  }
  return Family::kDynamic;
}

class SqliteConnection final : public Connection {
 public:
  SqliteConnection(const Address& address, const sdk::Table* table) : path_(address.database) {
    WorkFor(table);
    CheckOpenToSql(path_);
    sqlite3* opened = nullptr;
    // With a folder in front, no name is taken for a URI.
    const int status = sqlite3_open_v2((path_.starts_with('/') ? path_ : "./" + path_).c_str(), &opened,
                                       SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
    database_.reset(opened);
    Require(status);
    sqlite3_busy_handler(opened, AwaitLock, this);
  }

  void Start(const std::string& sql, std::span<const Parameter> parameters, Fetch /*fetch*/) override {
    constexpr size_t kMostStatements = 64;
    if (statements_.size() == kMostStatements) statements_.clear();
    if (!statements_.contains(sql)) {
      Require(sqlite3_prepare_v2(database_.get(), sql.c_str(), -1, &running_, nullptr));
      statements_.emplace(sql, Prepared(running_, sqlite3_finalize));
    }
    running_ = statements_.at(sql).get();
    for (size_t i = 0; i < parameters.size(); ++i) Require(Bind(static_cast<int>(i) + 1, parameters[i]));
  }

  bool Next() override {
    const int status = sqlite3_step(running_);
    if (status != SQLITE_ROW) {
      Require(sqlite3_reset(running_));
      return false;
    }
    row_.resize(sqlite3_column_count(running_));
    numbers_.resize(row_.size());
    for (size_t i = 0; i < row_.size(); ++i) row_[i] = TextOf(static_cast<int>(i));
    return true;
  }

  // A reader keeps every writer of the file waiting, the job's own sink included.
  bool ReleaseLocks() override {
    sqlite3_reset(running_);
    return true;
  }

  std::optional<DbTable> FindTable(const TableName& name) override {
    const Answer found = Ask("SELECT name, type, wr FROM pragma_table_list(?) WHERE schema = ? COLLATE NOCASE",
                             {name.name, name.schema.empty() ? "main" : name.schema});
    if (found.empty()) return std::nullopt;
    DbTable table{"main", found[0][0], Quote(found[0][0]), found[0][1] == "view"};
    const Answer key = Ask("SELECT '', 1, name FROM pragma_table_info(?) WHERE pk > 0 ORDER BY pk", {table.name});
    for (const auto& row : Ask("SELECT name, type, \"notnull\", pk FROM pragma_table_xinfo(?)", {table.name})) {
      const Family family = FamilyOf(row[1]);
      const bool is_row_id = key.size() == 1 && row[3] == "1" && EqualsIgnoreCase(row[1], "INTEGER");
      table.columns.push_back({.name = row[0],
                               .type = row[1],
                               .family = family,
                               .nullable = row[2] == "0" && !is_row_id,
                               .is_loose = family == Family::kText || family == Family::kFloat,
                               .is_ordered = !row[1].empty()});
    }
    table.AddKeys(key);
    table.AddKeys(
        Ask("SELECT l.name, 0, i.name FROM pragma_index_list(?) l, pragma_index_info(l.name) i "
            "WHERE l.\"unique\" AND NOT l.partial ORDER BY l.name, i.seqno",
            {table.name}));
    // A declared key may be missing, or hold NULLs. The row's own number is neither.
    if (!table.is_view && found[0][2] == "0" && table.Find("_rowid_") < 0) {
      table.columns.push_back(
          {.name = "_rowid_", .type = "INTEGER", .family = Family::kInteger, .nullable = false, .is_ordered = true});
      table.primary_key = {"_rowid_"};
    }
    return table;
  }

  // A name in double quotes that matches no column would be taken for a string.
  std::string Quote(std::string_view identifier) const override { return Enclose(identifier, '`'); }
  void BeginWriting() override { Run("BEGIN IMMEDIATE"); }
  std::string ForUpdate() const override { return ""; }
  std::string CreateWithContent(const std::string& table, const std::string& columns) const override {
    return fmt::format("CREATE TABLE IF NOT EXISTS {} (content BLOB, {})", table, columns);
  }

 private:
  using Prepared = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  static int AwaitLock(void* self, int tries) {
    constexpr int kPauseMs = 5;
    constexpr int kPatienceMs = 30'000;
    const sdk::Table* table = static_cast<SqliteConnection*>(self)->table();
    sqlite3_sleep(kPauseMs);
    return tries * kPauseMs < kPatienceMs && (table == nullptr || !table->cancelled()) ? 1 : 0;
  }

  void Require(int status) const {
    if (status == SQLITE_OK) return;
    const bool is_data = status == SQLITE_CONSTRAINT || status == SQLITE_MISMATCH || status == SQLITE_TOOBIG;
    const bool is_users =
        status == SQLITE_ERROR || status == SQLITE_CANTOPEN || status == SQLITE_NOTADB || status == SQLITE_READONLY;
    Fail(is_data ? Fault::kData : (is_users ? Fault::kUser : Fault::kExternal), "SQLite file {}: {}", path_,
         sqlite3_errmsg(database_.get()));
  }

  int Bind(int number, const Parameter& parameter) {
    const auto [text, family] = parameter;
    if (IsNull(text)) return sqlite3_bind_null(running_, number);
    if (int64_t whole = 0; family == Family::kInteger && ParseInteger(text, whole))
      return sqlite3_bind_int64(running_, number, whole);
    if (double real = 0; family == Family::kFloat && ParseDouble(text, real))
      return sqlite3_bind_double(running_, number, real);
    if (family == Family::kBytes)
      return sqlite3_bind_blob64(running_, number, text.data(), text.size(), SQLITE_TRANSIENT);
    return sqlite3_bind_text64(running_, number, text.data(), text.size(), SQLITE_TRANSIENT, SQLITE_UTF8);
  }

  Text TextOf(int column) {
    char* number = numbers_[column].data();
    const int type = sqlite3_column_type(running_, column);
    if (type == SQLITE_NULL) return {};
    if (type == SQLITE_INTEGER) return {number, FormatInteger(sqlite3_column_int64(running_, column), number)};
    if (type == SQLITE_FLOAT) return {number, FormatDouble(sqlite3_column_double(running_, column), number)};
    const void* bytes =
        type == SQLITE_TEXT ? sqlite3_column_text(running_, column) : sqlite3_column_blob(running_, column);
    return bytes == nullptr ? Text("") : Text(static_cast<const char*>(bytes), sqlite3_column_bytes(running_, column));
  }

  const std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_{nullptr, sqlite3_close};
  std::map<std::string, Prepared> statements_;
  sqlite3_stmt* running_ = nullptr;
  std::vector<std::array<char, kMaxNumberText>> numbers_;
};

}  // namespace

std::unique_ptr<Connection> OpenSqlite(const Address& address, const sdk::Table* table) {
  return std::make_unique<SqliteConnection>(address, table);
}

}  // namespace millrace::databases
