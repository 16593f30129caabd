#pragma once

#include "connectors/filesystem/partition_column.h"
#include "connectors/filesystem/partition_commit.h"
#include "connectors/filesystem/staged_parts.h"
#include "connectors/sdk/roles.h"

namespace millrace::filesystem {

// Writes one part at a time for each partition. It keeps no file open, so any number of partitions can be written.
class FileSink final : public sdk::Sink {
 public:
  explicit FileSink(sdk::Table& table);
  ~FileSink() override;

  void Verify() override;
  void Recover(const std::vector<std::string>& staged) override;
  void Write(const sdk::Input& rows) override;
  std::string Stage(int64_t checkpoint, int64_t watermark) override;
  void Publish(const std::string& staged) override;

 private:
  struct Part {
    PartFile file;  // Its size counts the buffer too.
    std::string buffer;
    bool exists = false;
    int64_t staged_size = 0;
    int64_t opened_at = 0;
    int64_t written_at = 0;
  };
  using Parts = std::map<std::string, Part, std::less<>>;

  void AppendFolder(size_t key, std::string_view value, std::string& folder) const;
  void WriteRun(const std::string& folder, const sdk::Input& rows, size_t begin, size_t end);
  Parts::iterator OpenPart(const std::string& folder);
  void Append(Part& part, std::string_view bytes);
  void Drain(Part& part, std::string_view more = {});
  void Close(Parts::iterator part);
  bool MustRoll(const Part& part) const;
  std::vector<std::string> OverwrittenFolders(const StagedParts& staged) const;

  const sdk::Table& table_;
  const sdk::Options rolling_;
  const std::string root_;
  const std::string default_name_;
  const std::vector<std::string> partition_keys_;
  std::vector<PartitionColumn> partition_columns_;
  PartitionCommit commit_;
  const Publisher publisher_;
  int64_t part_size_;

  Parts open_;  // By folder.
  std::vector<Part> closed_;
  size_t buffered_ = 0;
  int64_t parts_made_ = 0;
  int64_t now_ = 0;
};

}  // namespace millrace::filesystem
