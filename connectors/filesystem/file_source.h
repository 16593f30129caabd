#pragma once

#include "common/base/descriptor.h"
#include "common/values/regex.h"
#include "connectors/sdk/roles.h"

namespace millrace::filesystem {

// One split for each file below the table's path. Its description is the file's modification time.
class FileSource final : public sdk::FileSource {
 public:
  explicit FileSource(sdk::Table& table);

  void Verify() override;
  std::vector<sdk::Split> ListSplits(int parallelism) override;
  void Describe(const sdk::Split& file, const sdk::Row& row) override;
  void Open(const sdk::Split& file, const sdk::Position& position) override;
  size_t ReadAt(int64_t offset, std::span<char> into) override;

 private:
  void AddFiles(const std::string& path, std::vector<std::pair<uint64_t, uint64_t>>& ancestors,
                std::vector<sdk::Split>& files);
  bool IsPartitionFolder(std::string_view name) const;

  const sdk::Table& table_;
  const std::string root_;
  const std::vector<std::string> partition_keys_;
  std::vector<sdk::Column<sdk::Any>> partition_columns_;
  const sdk::Column<std::string_view> path_column_;
  const sdk::Column<std::string_view> name_column_;
  const sdk::Column<int64_t> size_column_;
  const sdk::Column<sdk::Timestamp> time_column_;
  std::optional<Regex> wanted_;
  std::string path_;
  Descriptor file_;
};

}  // namespace millrace::filesystem
