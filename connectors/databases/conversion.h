// Between a database's text and a job's values.
#pragma once

#include <span>

#include "common/values/time_zone.h"
#include "connectors/databases/catalog.h"
#include "connectors/sdk/rows.h"
#include "connectors/sdk/table.h"

namespace millrace::databases {

using BoundColumn = sdk::Column<sdk::Any>;

// Binds every column of the table, but for the keys of a lookup, and gives those that the statement uses.
std::vector<BoundColumn> BindColumns(sdk::Table& table);

enum class Direction { kRead, kWrite };
// The database's column for a declared one. Throws Error(kUser) if there is none, or if their types do not fit.
DbColumn MatchColumn(const BoundColumn& column, const DbTable& table, Direction direction);
std::vector<DbColumn> MatchColumns(std::span<const BoundColumn> columns, const DbTable& table, Direction direction);

// The zone of that name, or else the job's.
TimeZone ZoneOf(const sdk::Table& table, const std::string& name);

// A batch of long rows ends at this size.
inline constexpr size_t kBatchBytes = 4 << 20;

// Fills a job's rows from rows that have the columns of `layout`.
class RowReader {
 public:
  RowReader(std::span<const BoundColumn> columns, const DbTable& layout, TimeZone zone);

  // Gives how many bytes it has read. Throws Error(kData) for a value that its column cannot hold.
  size_t Read(std::span<const Text> values, const sdk::Row& row);

 private:
  struct Step {
    BoundColumn column;
    size_t index;
    Family family;
    Family element;
  };

  bool ReadScalar(Text text, Family family, sdk::Field field, const sdk::Cell& cell);
  bool ReadTimestamp(Text text, Family family, sdk::Field field, const sdk::Cell& cell);
  bool ReadArray(Text& text, Family element, sdk::Field field, const sdk::Cell& cell);

  std::string title_;
  TimeZone zone_;
  std::vector<Step> steps_;
  std::string bytes_;
  std::string unescaped_;
};

// Appends a value that is not NULL, as the column takes it.
void AppendValue(const sdk::Value& value, const DbColumn& column, TimeZone& zone, std::string& text);

}  // namespace millrace::databases
