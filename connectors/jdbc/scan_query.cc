#include "connectors/jdbc/scan_query.h"

#include "common/base/error.h"
#include "common/values/numbers.h"
#include "common/values/temporal.h"
#include "common/values/utf8.h"

namespace millrace::jdbc {
namespace {

using databases::Family;
using databases::Statement;

// Whether the database keeps every row that the engine's own comparison keeps.
bool CanPush(const sdk::Filter& filter, sdk::Field field, const DbColumn& column) {
  if (filter.comparison == "IS NOT NULL") return true;
  // MySQL's zero date is read as NULL.
  if (filter.comparison == "IS NULL") return field.kind() != sdk::Kind::kDate && field.kind() != sdk::Kind::kTimestamp;
  int64_t whole = 0;
  ParsedTimestamp time{};
  const bool is_common_era = !filter.value.starts_with("0000");
  switch (column.family) {
    case Family::kBoolean:
      return true;
    case Family::kInteger:
      return field.kind() == sdk::Kind::kInteger && ParseInteger(filter.value, whole);
    case Family::kDecimal:
      return field.kind() == sdk::Kind::kDecimal && field.scale() >= column.scale &&
             filter.value.find_first_not_of("-.0123456789") == std::string::npos;
    case Family::kText:  // Collations order text in their own ways, and not every character set has every letter.
      return field.kind() == sdk::Kind::kString && filter.comparison == "=" && IsAscii(filter.value) &&
             filter.value.find('\0') == std::string::npos;
    case Family::kDate:
      return field.kind() == sdk::Kind::kDate && is_common_era && ParseDate(filter.value, whole);
    case Family::kTimestamp:
      return field.type() == sdk::TypeId::kTimestamp && is_common_era && ParseTimestamp(filter.value, time) &&
             NanosOfMilli(time.wall_clock) % 1000 == 0 &&
             (field.precision() >= column.scale || filter.comparison.starts_with('>'));
    default:
      return false;
  }
}

std::vector<sdk::Split> Ranges(const sdk::Options& options) {
  const int64_t lowest = options.Integer("scan.partition.lower-bound");
  const int64_t highest = options.Integer("scan.partition.upper-bound");
  if (lowest > highest) Fail(Fault::kUser, "'scan.partition.lower-bound' is above 'scan.partition.upper-bound'");
  const Int128 width = Int128{highest} - lowest + 1;
  const auto count = static_cast<int64_t>(std::min<Int128>(options.Integer("scan.partition.num"), width));
  const auto bound = [&](int64_t i) { return std::to_string(static_cast<int64_t>(lowest + width * i / count)); };
  std::vector<sdk::Split> splits;
  for (int64_t i = 0; i < count; ++i) {
    const bool is_last = i + 1 == count;
    splits.push_back({"from " + bound(i),
                      sdk::Pack({bound(i), is_last ? "<=" : "<", is_last ? std::to_string(highest) : bound(i + 1)})});
  }
  return splits;
}

}  // namespace

std::vector<sdk::Split> ListScanSplits(const sdk::Options& options, int parallelism) {
  const size_t range_options = options.WithPrefix("scan.partition.").values().size();
  const bool has_shards = options.Has("scan.shard.column");
  if (range_options != 0 && range_options != 4) {
    Fail(Fault::kUser, "give all of 'scan.partition.column', '.num', '.lower-bound' and '.upper-bound', or none");
  }
  if (range_options != 0 && has_shards) Fail(Fault::kUser, "give 'scan.partition.*' or 'scan.shard.*', but not both");
  if (options.Has("scan.shard.num") && !has_shards) Fail(Fault::kUser, "'scan.shard.num' needs 'scan.shard.column'");
  if (range_options != 0) return Ranges(options);
  if (!has_shards) return sdk::Split::Numbered(1);
  return sdk::Split::Numbered(options.Has("scan.shard.num") ? options.Integer("scan.shard.num") : parallelism);
}

ScanQuery::ScanQuery(const sdk::Table& table, std::span<const databases::BoundColumn> columns, Connection& connection,
                     DbTable source, sdk::Split split)
    : table_(table), source_(std::move(source)), split_(std::move(split)), layout_{source_.schema, source_.name} {
  for (const DbColumn& column : MatchColumns(columns, source_, databases::Direction::kRead)) layout_.Include(column);
  ChooseOrder();
  Statement trial(connection);
  AddSplit(connection, trial);
}

void ScanQuery::ChooseOrder() {
  const std::string cursor = table_.options().String("scan.cursor.column");
  std::vector<std::string> names = source_.primary_key;
  if (names.empty() && !cursor.empty()) names = table_.primary_key();
  const bool has_key = source_.CanOrderBy(names);
  if (cursor.empty() && !has_key) return;
  if (!cursor.empty()) {
    if (!has_key) {
      Fail(Fault::kUser, "reading {} by a cursor needs a PRIMARY KEY of numbers, times or short text, there or here",
           source_.title());
    }
    const DbColumn& column = source_[cursor];
    if (!column.is_ordered) Fail(Fault::kUser, "the cursor '{}' must be a number, a time or short text", cursor);
    if (column.nullable && !source_.is_view) {
      Fail(Fault::kUser, "the cursor '{}' may be NULL in {}, and such rows would never be read. Make it NOT NULL",
           cursor, source_.title());
    }
    order_.push_back(layout_.Include(column));
    if (std::ranges::count(source_.unique_keys, std::vector{column.name}) > 0) return;
  }
  for (const std::string& name : names) {
    if (const size_t index = layout_.Include(source_[name]); std::ranges::count(order_, index) == 0)
      order_.push_back(index);
  }
}

void ScanQuery::AddSplit(Connection& connection, Statement& statement) const {
  const sdk::Options& options = table_.options();
  if (options.Has("scan.partition.column")) {
    const DbColumn& column = source_[options.String("scan.partition.column")];
    if (column.family != Family::kInteger && column.family != Family::kDecimal && column.family != Family::kFloat)
      Fail(Fault::kUser, "'scan.partition.column' must be a number, but '{}' is {}", column.name, column.type);
    const std::vector<std::string> range = sdk::Unpack(split_.description);
    statement.Add(" AND ").Compare(column, ">=", range.at(0)).Add(" AND ").Compare(column, range.at(1), range.at(2));
  } else if (options.Has("scan.shard.column")) {
    const DbColumn& column = source_[options.String("scan.shard.column")];
    const std::string name = connection.Quote(column.name);
    const std::string number = column.family == Family::kInteger ? name : connection.Hash(name);
    if (number.empty()) Fail(Fault::kUser, "'scan.shard.column' must be an integer in this database");
    // The remainder of a negative number is negative, and that of NULL is NULL.
    statement.Add(
        fmt::format(" AND COALESCE(({0} % {1} + {1}) % {1}, 0) = {2}", number, split_.count(), split_.number()));
  }
}

void ScanQuery::AddFilters(Connection& connection, Statement& statement) const {
  const sdk::Field fields = table_.columns();
  for (const sdk::Filter& filter : table_.filters()) {
    for (size_t i = 0; i < fields.size(); ++i) {
      if (fields[i].name() != filter.column) continue;
      const DbColumn& column = source_[filter.column];
      if (!CanPush(filter, fields[i], column)) continue;
      if (filter.comparison.starts_with("IS")) {
        statement.Add(fmt::format(" AND {} {}", connection.Quote(column.name), filter.comparison));
      } else {
        statement.Add(" AND ").Compare(column, filter.comparison, filter.value);
      }
    }
  }
}

void ScanQuery::Start(Connection& connection, const std::vector<std::string>& after, int64_t limit,
                      const std::optional<std::string>& settled) const {
  std::vector<DbColumn> order;
  for (const size_t index : order_) order.push_back(layout_.columns[index]);

  Statement statement(connection);
  statement.Add("SELECT ").Add(layout_.columns.empty() ? "1" : connection.QuoteAll(layout_.columns));
  if (settled)
    statement.Add(", CASE WHEN ").Compare(order[0], order.size() == 1 ? "<=" : "<", *settled).Add(" THEN 1 ELSE 0 END");
  statement.Add(" FROM ").Add(source_.quoted).Add(" WHERE 1 = 1");
  AddSplit(connection, statement);
  AddFilters(connection, statement);
  statement.InOrderAfter(order, after);
  if (limit >= 0) statement.Add(fmt::format(" LIMIT {}", limit));
  statement.Start(Connection::Fetch::kStream);
}

std::optional<std::string> ScanQuery::Head(Connection& connection, const std::optional<std::string>& at_most) const {
  const DbColumn& cursor = layout_.columns[order_[0]];
  Statement statement(connection);
  statement.Add(
      fmt::format("SELECT {0} FROM {1} WHERE {0} IS NOT NULL", connection.Quote(cursor.name), source_.quoted));
  if (at_most) statement.Add(" AND ").Compare(cursor, "<=", *at_most);
  statement.Add(" ORDER BY 1 DESC LIMIT 1").Start(Connection::Fetch::kWhole);
  std::optional<std::string> head;
  while (connection.Next()) head = connection.row()[0];
  return head;
}

}  // namespace millrace::jdbc
