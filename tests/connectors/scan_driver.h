#pragma once

#include <map>
#include <mutex>

#include "connectors/host/table_source.h"
#include "proto/table.pb.h"

namespace millrace::testing {

// `columns` are such as "id INT, name STRING".
proto::Table TableOf(const std::string& columns, const std::map<std::string, std::string>& options);

// Stands in for a task, and keeps what a connector reports.
class RecordingContext : public HostContext {
 public:
  explicit RecordingContext(SubtaskInfo info = {"job", 1}) : info_(std::move(info)) {}
  const SubtaskInfo& info() const override { return info_; }
  void Count(std::string_view name, int64_t amount) override;
  void SetNote(std::string_view name, std::string_view /*text*/) override { Count(name, 1); }
  // Of a counter, or of the notes with a name.
  int64_t total(const std::string& name);

 private:
  const SubtaskInfo info_;
  std::mutex mutex_;
  std::map<std::string, int64_t> totals_;
};

// Reads every split of a table side by side, with no job around it.
class ScanDriver {
 public:
  explicit ScanDriver(const proto::Table& table, int parallelism = 1);
  ~ScanDriver();

  // Until it has this many more rows, or the table ends. Each is such as "1|text".
  std::vector<std::string> Read(size_t rows = SIZE_MAX);
  // Closes the readers, and opens them again at their positions.
  void Resume(const std::function<void()>& meanwhile = {});
  void Commit();
  // Of the first split: passes over one batch, if one is ready, and gives its number of rows.
  size_t TakeReady() {
    Batch batch;
    readers_[0]->Read(batch);
    return batch.rows;
  }
  std::string position() const { return readers_[0]->Position(); }
  size_t splits() const { return splits_.size(); }
  RecordingContext& context() { return context_; }

 private:
  RecordingContext context_;
  proto::Scan scan_;
  std::unique_ptr<TableSource> source_;
  std::vector<proto::Split> splits_;
  std::vector<std::unique_ptr<SplitReader>> readers_;
};

}  // namespace millrace::testing
