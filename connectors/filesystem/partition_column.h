#pragma once

#include <optional>

#include "connectors/sdk/roles.h"

namespace millrace::filesystem {

// A column whose values name a sink's folders. They are spelt so that Flink can read them.
class PartitionColumn {
 public:
  PartitionColumn(sdk::Table& table, const std::string& name);

  // The first row after `begin` that has another value, or `end`.
  size_t EndOfRun(const sdk::Input& rows, size_t begin, size_t end) const;
  // Empty for NULL.
  std::string Text(const sdk::Input& rows, size_t row) const;
  // The same for a value as CAST spells it.
  std::string Respell(std::string_view text) const;

 private:
  sdk::Field field_;
  std::string time_zone_;
  sdk::Column<sdk::AsText> text_;
  std::optional<sdk::Column<sdk::Timestamp>> time_;
};

}  // namespace millrace::filesystem
