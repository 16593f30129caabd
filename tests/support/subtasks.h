#pragma once

#include <google/protobuf/any.pb.h>

#include <map>
#include <optional>

#include "common/base/files.h"
#include "taskmanager/operators/operator.h"
#include "taskmanager/state/state_backend.h"

namespace millrace::subtasks_test {

// A timestamp is its milliseconds, a double its hundredths, and a string is a long text that ends in this number.
using Value = std::optional<int64_t>;
using Row = std::vector<Value>;
using Table = std::map<Row, int64_t>;  // With the number of copies.

struct RowChange {
  Row row;
  Change change = Change::kInsert;
};

struct NodeSetup {
  google::protobuf::Any operation;
  Schema input;  // Of every port.
  std::vector<int> routed_by;
  std::array<bool, 2> updates{};
  std::array<int64_t, 2> ttl_ms{};
  bool batch_mode = false;
  Schema output;  // For the operators that ask.
  size_t memory_budget = size_t{4} << 30;
};

// The subtasks of one node, driven by hand so that a test decides how inputs, watermarks and failures interleave.
// It throws if the output retracts a row that is not there.
class Subtasks {
 public:
  Subtasks(NodeSetup setup, int parallelism);
  ~Subtasks();

  void Send(int port, const std::vector<RowChange>& changes);
  void AdvanceWatermark(int64_t watermark);
  void EndPort(int port);
  void Finish();
  void Flush();
  void Checkpoint();
  // Takes a checkpoint, and goes on from it with new operators.
  void Restart(int parallelism);

  const Table& table() const { return table_; }
  int64_t retractions() const { return retractions_; }
  int64_t late_rows() const { return late_rows_; }
  int64_t output_watermark() const;

 private:
  class Subtask;
  void Start(int parallelism);
  void Apply(const Batch& batch);

  NodeSetup setup_;
  TemporaryFolder folder_;
  StateBackend backend_;
  std::vector<std::unique_ptr<Subtask>> subtasks_;
  EvalContext eval_;
  std::vector<int> ended_ports_;
  int files_ = 0;
  Table table_;
  int64_t retractions_ = 0;
  int64_t late_rows_ = 0;
};

}  // namespace millrace::subtasks_test
