#include "connectors/databases/capture/snapshot.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/numbers.h"
#include "connectors/sdk/roles.h"

namespace millrace::databases {

std::vector<DbColumn> SnapshotOrder(const DbTable& table, const sdk::Options& options) {
  constexpr char kOption[] = "scan.incremental.snapshot.chunk.key-column";
  if (table.CanOrderBy(table.primary_key)) return table.ColumnsNamed(table.primary_key);
  const std::string name = options.String(kOption);
  if (!name.empty()) {
    // Rows with one value must stay in one batch, so equal values must look alike, as they need not in a collation.
    const DbColumn& column = table[name];
    const bool is_plain = column.family == Family::kInteger || column.type == "uuid" ||
                          (column.family >= Family::kDate && column.family <= Family::kInstant);
    if (is_plain && !column.nullable && !column.is_generated) return {column};
  }
  Fail(Fault::kUser,
       "the snapshot of {} could not go on after a failure, as the table has no primary key of numbers, times or short "
       "text. Set '{}' to an integer, time or UUID that is NOT NULL and has many different values",
       table.title(), kOption);
}

Snapshot::Snapshot(Connection& connection, const sdk::Options& options, std::span<const BoundColumn> columns,
                   std::vector<DbTable> tables, const std::string& progress)
    : connection_(connection), options_(options), columns_(columns), tables_(std::move(tables)) {
  std::ranges::sort(tables_, std::ranges::greater(), &DbTable::title);
  if (progress.empty()) return;
  const std::vector<std::string> parts = sdk::Unpack(progress);
  title_ = parts.at(0);
  while (!tables_.empty() && tables_.back().title() < title_) tables_.pop_back();
  if (tables_.empty() || tables_.back().title() != title_) return;
  Enter(tables_.back());
  if (OrderNames() != parts.at(1))
    Fail(Fault::kUser, "the key of {} has changed in the middle of its snapshot. Run the job anew", title_);
  last_key_ = sdk::Unpack(parts.at(2));
}

void Snapshot::Enter(const DbTable& table) {
  DbTable layout{table.schema, table.name};
  for (const DbColumn& column : MatchColumns(columns_, table, Direction::kRead)) layout.Include(column);
  title_ = table.title();
  order_ = SnapshotOrder(table, options_);
  order_indexes_.clear();
  for (const DbColumn& column : order_) order_indexes_.push_back(layout.Include(column));
  last_key_.clear();
  layout_ = std::make_shared<const DbTable>(std::move(layout));
}

bool Snapshot::Next() {
  for (; !tables_.empty(); tables_.pop_back(), is_reading_ = false) {
    if (!std::exchange(is_reading_, true)) {
      const DbTable& table = tables_.back();
      if (table.title() != title_) Enter(table);
      Statement(connection_)
          .Add(fmt::format("SELECT {} FROM {} WHERE 1 = 1", connection_.QuoteAll(layout_->columns), table.quoted))
          .InOrderAfter(order_, last_key_)
          .Start(Connection::Fetch::kStream);
    }
    if (connection_.Next()) return true;
  }
  return false;
}

bool Snapshot::StartsKey() const { return last_key_.size() != 1 || row()[order_indexes_[0]] != last_key_[0]; }

void Snapshot::Advance() {
  last_key_.resize(order_.size());
  for (size_t i = 0; i < order_.size(); ++i) last_key_[i] = row()[order_indexes_[i]];
}

std::string Snapshot::progress() const { return sdk::Pack({title_, OrderNames(), sdk::Pack(last_key_)}); }

bool Snapshot::OrdersBy(std::string_view column) const {
  return std::ranges::count(order_, column, &DbColumn::name) > 0;
}

bool Snapshot::Covers(const DbTable& layout, std::span<const Text> row) {
  if (const std::string title = layout.title(); title != title_) return title < title_;
  if (order_.empty()) return true;  // The table has been dropped since.
  if (last_key_.empty()) return false;
  const auto value = [&](size_t i) { return row[layout.IndexOf(order_[i].name)]; };
  for (size_t i = 0; i < order_.size(); ++i) {
    if (value(i) == last_key_[i]) continue;
    int64_t number = 0;
    int64_t last = 0;
    if (order_[i].family == Family::kInteger && ParseInteger(value(i), number) && ParseInteger(last_key_[i], last))
      return number < last;
    // Only the database knows its collations.
    Statement compare(connection_);
    compare.Add("SELECT CASE WHEN (0");
    for (size_t j = i; j < order_.size(); ++j) compare.Add(", ").BindComparable(order_[j], std::string(value(j)));
    compare.Add(") <= (0");
    for (size_t j = i; j < order_.size(); ++j) compare.Add(", ").BindComparable(order_[j], last_key_[j]);
    compare.Add(") THEN 1 ELSE 0 END").Start(Connection::Fetch::kWhole);
    const bool covers = connection_.Next() && connection_.row()[0] == "1";
    connection_.SkipRest();
    return covers;
  }
  return true;
}

}  // namespace millrace::databases
