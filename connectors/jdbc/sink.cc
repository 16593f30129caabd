#include "connectors/jdbc/sink.h"

#include <snappy.h>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "connectors/databases/copy_text.h"

namespace millrace::jdbc {
namespace {

using databases::Family;
using databases::Statement;

constexpr size_t kPieceBytes = 4 << 20;
constexpr char kStagingColumns[] =
    "writer VARCHAR(80) NOT NULL, attempt INTEGER NOT NULL, subtask INTEGER NOT NULL, piece BIGINT NOT NULL, "
    "PRIMARY KEY (writer, attempt, subtask, piece)";
// A piece is its deletes, this line, and its other rows. No row is written like it.
constexpr std::string_view kEndOfDeletes = "\\.\n";

DbColumn TextColumn(std::string name) { return {.name = std::move(name), .type = "text", .family = Family::kText}; }
DbColumn NumberColumn(std::string name) { return {.name = std::move(name), .family = Family::kInteger}; }

// Narrows it to one row of the staging table, whose key is the first three of `name`, and `piece`.
Statement& OnPiece(Statement&& statement, std::string_view start, const std::vector<std::string>& name, int64_t piece) {
  statement.Add(start).Add(" WHERE ").Compare(TextColumn("writer"), "=", name.at(0));
  statement.Add(" AND ").Compare(NumberColumn("attempt"), "=", name.at(1));
  statement.Add(" AND ").Compare(NumberColumn("subtask"), "=", name.at(2));
  return statement.Add(" AND ").Compare(NumberColumn("piece"), "=", std::to_string(piece));
}

// A key that the database rounds could merge with another, and no delete would find it.
void CheckKeyIsKept(std::string_view value, const DbColumn& column) {
  if (column.family != Family::kDecimal && (column.family < Family::kTime || column.family > Family::kInstant)) return;
  const size_t point = value.find('.');
  if (point == std::string_view::npos || value.find_last_not_of('0') - point <= static_cast<size_t>(column.scale))
    return;
  Fail(Fault::kData, "the key '{}' is {}, but the database keeps only {} digits after its point", column.name, value,
       column.scale);
}

}  // namespace

Sink::Sink(sdk::Table& table)
    : table_(table),
      database_(table),
      columns_(databases::BindColumns(table)),
      stages_(table.options().String("sink.delivery-guarantee") == "exactly-once"),
      zone_(database_.zone()) {
  const std::vector<std::string> key = table.primary_key();
  for (size_t i = 0; i < columns_.size(); ++i) {
    all_columns_.push_back(i);
    if (std::ranges::count(key, columns_[i].field().name()) > 0) key_columns_.push_back(i);
  }
  table.traits().changes = sdk::Changes::kUpserts;
  if (stages_) table.traits().guarantee = sdk::Guarantee::kExactlyOnce;
  if (database_.product() == databases::Product::kSqlite) table.traits().max_parallelism = 1;
}

databases::TableName Sink::StagingName(const DbTable& target) const {
  databases::TableName name = databases::TableName::Parse(table_.options().String("sink.staging-table"));
  if (name.schema.empty()) name.schema = target.schema;
  return name;
}

DbTable Sink::Describe(Connection& connection) {
  DbTable table = connection.Describe(database_.table_name());
  databases::Target target{table.quoted, MatchColumns(columns_, table, databases::Direction::kWrite)};
  std::vector<std::string> key;
  for (const size_t index : key_columns_) key.push_back(target.key.emplace_back(target.columns[index]).name);
  const auto is_the_key = [&](const auto& unique) { return std::ranges::is_permutation(unique, key); };
  if (!key.empty() && !table.is_view && std::ranges::none_of(table.unique_keys, is_the_key)) {
    Fail(Fault::kUser,
         "rows are replaced by the PRIMARY KEY ({}), but the database's table has no such key. Run: CREATE UNIQUE "
         "INDEX {} ON {} ({});",
         Join(key, ", "), connection.Quote(table.name + "_upsert_key"), table.quoted, connection.QuoteAll(target.key));
  }
  const databases::TableName staging = StagingName(table);
  staging_table_ = connection.Quote(staging.schema) + '.' + connection.Quote(staging.name);
  target_ = std::move(target);
  return table;
}

void Sink::Verify() {
  const std::unique_ptr<Connection> connection = database_.ConnectOnce();
  const DbTable target = Describe(*connection);
  if (!stages_) return;
  target.RequireTransactions("writing exactly once");
  const std::string create = connection->CreateWithContent(staging_table_, kStagingColumns);
  try {
    if (!connection->FindTable(StagingName(target))) connection->Run(create);
  } catch (const Error& error) {
    if (database_.ConnectOnce()->FindTable(StagingName(target))) return;  // Another job was quicker.
    Fail(error.fault(),
         "writing exactly once needs a staging table, which could not be made ({}). Set 'sink.delivery-guarantee' = "
         "'at-least-once', or run this and grant SELECT, INSERT, UPDATE and DELETE on it: {};",
         error.what(), create);
  }
}

void Sink::WithRetries(const std::function<void(Connection&)>& work) {
  const int64_t most = table_.options().Integer("sink.max-retries");
  databases::Retry(
      table_, [&](int failures) { return failures <= most; },
      [&] {
        database_.Borrow([&](Connection& connection) {
          if (!target_) Describe(connection);
          work(connection);
        });
      });
}

std::string Sink::WriterName() const { return fmt::format("{}-{}", table_.subtask().job_id, table_.subtask().node); }

void Sink::Recover(const std::vector<std::string>& staged) {
  sdk::Sink::Recover(staged);
  if (!stages_) return;
  WithRetries([&](Connection& connection) {
    Statement statement(connection);
    statement.Add("DELETE FROM " + staging_table_ + " WHERE ").Compare(TextColumn("writer"), "=", WriterName());
    statement.Add(" AND ").Compare(NumberColumn("attempt"), "<", std::to_string(table_.subtask().attempt)).Run();
  });
}

void Sink::AppendLine(const sdk::Input& rows, size_t row, std::span<const size_t> columns, std::string& text) {
  for (const size_t index : columns) {
    const sdk::Value value = rows.Get(columns_[index], row);
    const size_t begin = text.size();
    if (value.is_null()) {
      text += databases::kCopyNull;
    } else {
      AppendValue(value, target_->columns[index], zone_, text);
      if (columns.data() == key_columns_.data())
        CheckKeyIsKept(std::string_view(text).substr(begin), target_->columns[index]);
      if (const sdk::Kind kind = value.field().kind(); kind == sdk::Kind::kString || kind == sdk::Kind::kAny) {
        if (database_.product() == databases::Product::kPostgres && text.find('\0', begin) != std::string::npos) {
          Fail(Fault::kData, "column '{}' has the character U+0000, which PostgreSQL cannot store in text: '{}'",
               value.field().name(), Excerpt(text.substr(begin)));
        }
        databases::EscapeForCopy(text, begin);
      }
    }
    text += '\t';
  }
  text.back() = '\n';
}

void Sink::Write(const sdk::Input& rows) {
  if (!target_) WithRetries([](Connection& /*connection*/) {});
  const int64_t most_rows = stages_ ? 0 : table_.options().Integer("sink.buffer-flush.max-rows");
  std::string key;
  for (size_t row = 0; row < rows.size(); ++row) {
    if (rows_++ == 0) began_at_ms_ = SteadyMillis();
    if (key_columns_.empty()) {
      AppendLine(rows, row, all_columns_, lines_);
    } else {
      key.clear();
      AppendLine(rows, row, key_columns_, key);
      const auto [entry, is_new] = changes_.try_emplace(key);
      LastChange& change = entry->second;
      changed_bytes_ -= change.line.size();
      change.line.clear();
      change.deletes = rows.change(row) == sdk::Change::kDelete;
      if (!change.deletes) AppendLine(rows, row, all_columns_, change.line);
      changed_bytes_ += change.line.size() + (is_new ? key.size() : 0);
    }
    if (lines_.size() + changed_bytes_ >= kPieceBytes || rows_ == most_rows) SendPiece(std::launch::async);
  }
  const int64_t interval = table_.options().Integer("sink.buffer-flush.interval");
  if (interval > 0 && SteadyMillis() - began_at_ms_ >= interval) Flush();
}

// Keys are sorted, so that two writers of a table take their locks in the same order.
std::string Sink::TakePiece() {
  std::vector<const std::pair<const std::string, LastChange>*> sorted;
  for (const auto& entry : changes_) sorted.push_back(&entry);
  std::ranges::sort(sorted, [](const auto* a, const auto* b) {
    return a->first.size() != b->first.size() ? a->first.size() < b->first.size() : a->first < b->first;
  });
  std::string piece;
  for (const auto* entry : sorted) {
    if (entry->second.deletes) piece += entry->first;
    lines_ += entry->second.line;
  }
  piece.append(kEndOfDeletes).append(lines_);
  lines_.clear();
  changes_.clear();
  changed_bytes_ = 0;
  rows_ = 0;
  return piece;
}

// Deletes come first: to the database, a deleted key may equal a live one that differs in letter case.
void Sink::Apply(Connection& connection, std::string_view piece) const {
  const size_t end = piece.starts_with(kEndOfDeletes) ? 0 : piece.find('\n' + std::string(kEndOfDeletes)) + 1;
  const std::string_view lines = piece.substr(end + kEndOfDeletes.size());
  if (key_columns_.empty()) return connection.Append(*target_, lines);
  connection.Delete(*target_, databases::CopyValues(piece.substr(0, end), key_columns_.size()).values());
  connection.Upsert(*target_, databases::CopyValues(lines, columns_.size()).values());
}

void Sink::SendPiece(std::launch when) {
  if (rows_ == 0) return;
  table_.Count("records_written", key_columns_.empty() ? rows_ : std::ssize(changes_));
  std::string piece = TakePiece();
  if (sending_.valid()) sending_.get();
  sending_ = std::async(when, [this, piece = std::move(piece), number = stages_ ? next_piece_++ : 0] {
    if (stages_) return StorePiece(piece, number);
    WithRetries([&](Connection& connection) {
      connection.BeginWriting();
      Apply(connection, piece);
      connection.Run("COMMIT");
    });
  });
}

void Sink::SendAll() {
  SendPiece(std::launch::deferred);
  if (sending_.valid()) sending_.get();
}

void Sink::StorePiece(const std::string& piece, int64_t number) {
  const sdk::Subtask subtask = table_.subtask();
  const std::vector<std::string> name = {WriterName(), std::to_string(subtask.attempt), std::to_string(subtask.index)};
  std::string packed;
  snappy::Compress(piece.data(), piece.size(), &packed);
  bool is_repeated = false;
  WithRetries([&](Connection& connection) {
    if (std::exchange(is_repeated, true))  // The try that failed may have committed.
      OnPiece(Statement(connection), "DELETE FROM " + staging_table_, name, number).Run();
    Statement insert(connection);
    insert.Add("INSERT INTO " + staging_table_ + " (writer, attempt, subtask, piece, content) VALUES (");
    insert.Bind(TextColumn(""), name[0]);
    for (const std::string& part : {name[1], name[2], std::to_string(number)})
      insert.Add(", ").Bind(NumberColumn(""), part);
    insert.Add(", ").Bind({.type = "bytea", .family = Family::kBytes}, packed).Add(")").Run();
  });
}

void Sink::Flush() {
  if (!stages_) SendAll();
}

std::string Sink::Stage(int64_t /*checkpoint*/, int64_t /*watermark*/) {
  SendAll();
  if (first_unstaged_ == next_piece_) return {};
  const sdk::Subtask subtask = table_.subtask();
  return sdk::Pack({WriterName(), std::to_string(subtask.attempt), std::to_string(subtask.index),
                    std::to_string(std::exchange(first_unstaged_, next_piece_)), std::to_string(next_piece_)});
}

void Sink::Publish(const std::string& staged) {
  const std::vector<std::string> name = sdk::Unpack(staged);
  const int64_t first = std::stoll(name.at(3));
  const int64_t end = std::stoll(name.at(4));
  std::string piece;
  WithRetries([&](Connection& connection) {
    connection.BeginWriting();
    for (int64_t number = first; number < end; ++number) {
      OnPiece(Statement(connection), "SELECT content FROM " + staging_table_, name, number)
          .Add(connection.ForUpdate())
          .Start(Connection::Fetch::kRaw);
      if (!connection.Next()) {
        if (number == first) break;  // They have been published.
        Fail(Fault::kData, "rows that were staged in {} have been deleted from it", staging_table_);
      }
      if (!snappy::Uncompress(connection.row()[0].data(), connection.row()[0].size(), &piece))
        Fail(Fault::kData, "rows that were staged in {} are damaged", staging_table_);
      connection.SkipRest();
      Apply(connection, piece);
      OnPiece(Statement(connection), "DELETE FROM " + staging_table_, name, number).Run();
    }
    connection.Run("COMMIT");
  });
}

}  // namespace millrace::jdbc
