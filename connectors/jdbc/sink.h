#pragma once

#include <future>
#include <unordered_map>

#include "connectors/jdbc/database.h"

namespace millrace::jdbc {

// Gathers rows into pieces of a few megabytes. For exactly once, each piece is stored whole in a staging table, and
// when its checkpoint is complete one transaction applies it and deletes it. So it is applied once, whoever tries.
class Sink final : public sdk::Sink {
 public:
  explicit Sink(sdk::Table& table);

  void Verify() override;
  void Recover(const std::vector<std::string>& staged) override;
  void Write(const sdk::Input& rows) override;
  void Flush() override;
  std::string Stage(int64_t checkpoint, int64_t watermark) override;
  void Publish(const std::string& staged) override;

 private:
  struct LastChange {
    bool deletes = false;
    std::string line;
  };

  DbTable Describe(Connection& connection);
  databases::TableName StagingName(const DbTable& target) const;
  void WithRetries(const std::function<void(Connection&)>& work);
  void AppendLine(const sdk::Input& rows, size_t row, std::span<const size_t> columns, std::string& text);
  std::string TakePiece();
  void SendPiece(std::launch when);
  void SendAll();
  void StorePiece(const std::string& piece, int64_t number);
  void Apply(Connection& connection, std::string_view piece) const;
  std::string WriterName() const;

  const sdk::Table& table_;
  Database database_;
  const std::vector<databases::BoundColumn> columns_;
  const bool stages_;
  std::vector<size_t> all_columns_;
  std::vector<size_t> key_columns_;
  TimeZone zone_;
  std::optional<databases::Target> target_;
  std::string staging_table_;

  // The piece being gathered: lines to append, or the last change for each key.
  std::string lines_;
  std::unordered_map<std::string, LastChange> changes_;
  size_t changed_bytes_ = 0;
  int64_t rows_ = 0;
  int64_t began_at_ms_ = 0;

  int64_t first_unstaged_ = 0;
  int64_t next_piece_ = 0;
  std::future<void> sending_;  // One piece is sent while the next is gathered.
};

}  // namespace millrace::jdbc
