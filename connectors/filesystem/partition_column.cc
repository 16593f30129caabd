#include "connectors/filesystem/partition_column.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/temporal.h"
#include "common/values/time_zone.h"

namespace millrace::filesystem {
namespace {

sdk::Field FieldNamed(const sdk::Table& table, const std::string& name) {
  size_t index = 0;
  while (table.columns()[index].name() != name) ++index;
  if (table.columns()[index].kind() == sdk::Kind::kAny)
    Fail(Fault::kUser, "partition column '{}' cannot have a nested type", name);
  return table.columns()[index];
}

// As Java's LocalDateTime prints it.
std::string SpellTimestamp(Int128 time) {
  char buffer[kMaxTemporalText];
  std::string_view text(buffer, FormatTimestamp(time, 9, buffer, 'T'));
  while (text.ends_with("000")) text.remove_suffix(3);
  if (text.ends_with('.')) text.remove_suffix(text.ends_with(":00.") ? 4 : 1);
  return std::string(text);
}

}  // namespace

PartitionColumn::PartitionColumn(sdk::Table& table, const std::string& name)
    : field_(FieldNamed(table, name)), time_zone_(table.subtask().time_zone), text_(table.Bind<sdk::AsText>(name)) {
  if (field_.kind() == sdk::Kind::kTimestamp) time_ = table.Bind<sdk::Timestamp>(name);
}

size_t PartitionColumn::EndOfRun(const sdk::Input& rows, size_t begin, size_t end) const {
  const std::string_view text = rows.Get(text_, begin);
  size_t row = begin + 1;
  // Where clocks go back, two instants have one text.
  while (row < end && rows.Get(text_, row) == text &&
         (!time_ || rows.Get(*time_, row).millis == rows.Get(*time_, begin).millis))
    ++row;
  return row;
}

std::string PartitionColumn::Text(const sdk::Input& rows, size_t row) const {
  if (!time_ || rows.IsNull(*time_, row)) return Respell(rows.Get(text_, row));
  const sdk::Timestamp time = rows.Get(*time_, row);
  return SpellTimestamp(MakeTimestamp(time.millis, time.nanos));
}

std::string PartitionColumn::Respell(std::string_view text) const {
  if (field_.kind() == sdk::Kind::kBoolean) return AsciiLower(text);
  ParsedTimestamp time{};
  if (!time_ || !ParseTimestamp(text, time)) return std::string(text);
  const bool is_instant = field_.type() == sdk::TypeId::kTimestampLtz;
  return SpellTimestamp(is_instant ? TimeZone::Named(time_zone_).TimestampToInstant(time.wall_clock) : time.wall_clock);
}

}  // namespace millrace::filesystem
