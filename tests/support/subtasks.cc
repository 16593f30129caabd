#include "tests/support/subtasks.h"

#include <cmath>

#include "common/columns/column_builder.h"
#include "taskmanager/operators/operator_factory.h"

namespace millrace::subtasks_test {
namespace {

constexpr std::string_view kTextPrefix = "too long to sit inline ";

Batch ToBatch(const Schema& schema, const std::vector<RowChange>& rows) {
  Batch batch{.rows = rows.size()};
  for (size_t field = 0; field < schema.size(); ++field) {
    ColumnBuilder column(schema[field].type);
    for (const RowChange& row : rows) {
      const Value value = row.row[field];
      if (!value) {
        column.AppendNull();
      } else if (schema[field].type.IsText()) {
        column.AppendText(std::string(kTextPrefix) + std::to_string(*value));
      } else if (schema[field].type.IsFloating()) {
        column.Append(static_cast<double>(*value) / 100);
      } else {
        schema[field].type.IsTimestamp() ? column.Append(MakeTimestamp(*value)) : column.Append(*value);
      }
    }
    batch.columns.push_back(column.Finish());
  }
  std::vector<Change> changes;
  for (const RowChange& row : rows) changes.push_back(row.change);
  batch.changes = ChangeColumn(changes);
  return batch;
}

Value ValueAt(const Column& column, size_t row) {
  if (column.IsNull(row)) return std::nullopt;
  if (column.layout() == Layout::kString) return std::stoll(std::string(column.text(row).substr(kTextPrefix.size())));
  if (column.layout() == Layout::kDouble) return std::llround(column.values<double>()[row] * 100);
  if (column.layout() == Layout::kInt128) return MillisOf(column.values<Int128>()[row]);
  return column.layout() == Layout::kByte ? column.values<uint8_t>()[row] : column.values<int64_t>()[row];
}

}  // namespace

class Subtasks::Subtask final : public OperatorContext {
 public:
  Subtask(Subtasks& node, int index, int parallelism)
      : node(node),
        about{.subtask = index, .parallelism = parallelism},
        stored(node.backend_, KeyGroupRange::Of(index, parallelism)),
        running(MakeJoinOperator(node.setup_.operation, *this)) {
    if (!running) running = MakeAggregateOperator(node.setup_.operation, *this);
    if (!running) running = MakeOrderingOperator(node.setup_.operation, *this);
  }

  const SubtaskInfo& info() const override { return about; }
  const Schema& input_schema(int) const override { return node.setup_.input; }
  bool input_updates(int port) const override { return node.setup_.updates[port]; }
  const Schema& output_schema() const override { return node.setup_.output; }
  bool needs_update_before() const override { return true; }
  bool batch_mode() const override { return node.setup_.batch_mode; }
  const EvalContext& eval() const override { return node.eval_; }
  StateSpace& state() override { return stored.space(); }
  int64_t state_ttl_ms(int port) const override { return node.setup_.ttl_ms[port]; }
  void Emit(const Batch& batch) override { node.Apply(batch); }
  void DropLate(int, const Batch&, RowIndices rows) override { node.late_rows_ += std::ssize(rows); }
  void WakeAt(int64_t) override {}

  void Maintain() { stored.Maintain(WallMillis()); }

  Subtasks& node;
  SubtaskInfo about;
  OperatorState stored;
  std::unique_ptr<Operator> running;
  std::vector<std::string> files;
  bool needs_full_snapshot = true;
};

Subtasks::Subtasks(NodeSetup setup, int parallelism)
    : setup_(std::move(setup)), backend_(folder_.path() + "/spill", setup_.memory_budget) {
  Start(parallelism);
}

Subtasks::~Subtasks() = default;

void Subtasks::Start(int parallelism) {
  for (int index = 0; index < parallelism; ++index) {
    subtasks_.push_back(std::make_unique<Subtask>(*this, index, parallelism));
  }
}

void Subtasks::Send(int port, const std::vector<RowChange>& changes) {
  const Batch batch = ToBatch(setup_.input, changes);
  std::vector<uint64_t> hashes;
  HashRows(PickColumns(batch, setup_.routed_by), batch.rows, hashes);
  std::vector<std::vector<RowIndex>> shares(subtasks_.size());
  for (RowIndex row = 0; row < batch.rows; ++row) {
    shares[SubtaskOf(KeyGroupOf(hashes[row]), static_cast<int>(shares.size()))].push_back(row);
  }
  for (size_t index = 0; index < shares.size(); ++index) {
    if (!shares[index].empty()) subtasks_[index]->running->Process(port, Gather(batch, shares[index]));
    subtasks_[index]->Maintain();
  }
}

void Subtasks::AdvanceWatermark(int64_t watermark) {
  if (watermark <= eval_.watermark) return;
  eval_.watermark = watermark;
  for (const auto& subtask : subtasks_) {
    subtask->running->OnWatermark(watermark);
    subtask->Maintain();
  }
}

int64_t Subtasks::output_watermark() const { return eval_.watermark - subtasks_[0]->running->watermark_delay(); }

void Subtasks::EndPort(int port) {
  ended_ports_.push_back(port);
  for (const auto& subtask : subtasks_) {
    subtask->running->OnInputEnd(port);
    subtask->Maintain();
  }
}

void Subtasks::Finish() {
  AdvanceWatermark(kEndOfTime);
  for (const auto& subtask : subtasks_) subtask->running->Finish();
}

void Subtasks::Flush() {
  for (const auto& subtask : subtasks_) {
    subtask->running->Flush();
    subtask->Maintain();
  }
}

void Subtasks::Checkpoint() {
  Flush();
  for (const auto& subtask : subtasks_) {
    const auto snapshot = subtask->stored.Snapshot(std::exchange(subtask->needs_full_snapshot, false));
    if (snapshot->is_full()) subtask->files.clear();
    if (snapshot->empty()) continue;
    subtask->files.push_back(folder_.path() + "/" + std::to_string(files_++) + ".sst");
    snapshot->WriteTo(subtask->files.back(), std::atomic<bool>(false));
  }
}

void Subtasks::Restart(int parallelism) {
  Checkpoint();
  const auto old = std::exchange(subtasks_, {});
  Start(parallelism);
  for (const auto& subtask : subtasks_) {
    for (const auto& source : old) {
      for (const std::string& file : source->files) subtask->stored.Restore(file);
    }
  }
  for (const int port : std::exchange(ended_ports_, {})) EndPort(port);
}

void Subtasks::Apply(const Batch& batch) {
  for (size_t index = 0; index < batch.rows; ++index) {
    Row row;
    for (const ColumnPtr& column : batch.columns) row.push_back(ValueAt(*column, index));
    const bool retracts = IsRetraction(batch.change(index));
    retractions_ += retracts;
    const int64_t copies = table_[row] += retracts ? -1 : 1;
    Check(copies >= 0, "a row that is not there was retracted");
    if (copies == 0) table_.erase(row);
  }
}

}  // namespace millrace::subtasks_test
