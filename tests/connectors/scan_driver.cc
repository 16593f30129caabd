#include "tests/connectors/scan_driver.h"

#include "common/expressions/expr_proto.h"
#include "common/values/value_text.h"
#include "connectors/host/type_text.h"
#include "tests/support/process.h"

namespace millrace::testing {

proto::Table TableOf(const std::string& columns, const std::map<std::string, std::string>& options) {
  proto::Table table;
  table.set_name("t");
  table.mutable_options()->insert(options.begin(), options.end());
  *table.mutable_columns() = ToProto(ParseTypeText("ROW<" + columns + '>').fields());
  return table;
}

void RecordingContext::Count(std::string_view name, int64_t amount) {
  const std::lock_guard lock(mutex_);
  totals_[std::string(name)] += amount;
}

int64_t RecordingContext::total(const std::string& name) {
  const std::lock_guard lock(mutex_);
  return totals_[name];
}

ScanDriver::ScanDriver(const proto::Table& table, int parallelism) {
  *scan_.mutable_table() = table;
  *scan_.mutable_columns() = table.columns();
  source_ = MakeTableSource(scan_, context_);
  splits_ = source_->ListSplits(parallelism);
  for (const proto::Split& split : splits_) readers_.push_back(source_->Open(split, ""));
}

ScanDriver::~ScanDriver() {
  readers_.clear();
  CloseListeners(context_.info().job_id);
}

std::vector<std::string> ScanDriver::Read(size_t rows) {
  const Schema columns = FromProto(scan_.columns());
  ValuePrinter printer;
  std::vector<std::string> lines;
  WaitUntil("rows have come", [&] {
    bool all_ended = true;
    for (const auto& reader : readers_) {
      auto progress = SplitReader::Progress::kRows;
      for (Batch batch; lines.size() < rows && (progress = reader->Read(batch)) == SplitReader::Progress::kRows;) {
        for (size_t row = 0; row < batch.rows; ++row) {
          std::string& line = lines.emplace_back();
          for (size_t i = 0; i < columns.size(); ++i)
            printer.Append(columns[i].type, *batch.columns[i], row, line += i == 0 ? "" : "|");
        }
      }
      all_ended &= progress == SplitReader::Progress::kEnd;
    }
    return all_ended || lines.size() >= rows;
  });
  return lines;
}

void ScanDriver::Resume(const std::function<void()>& meanwhile) {
  std::vector<std::string> positions;
  for (auto& reader : readers_) positions.push_back(std::exchange(reader, nullptr)->Position());
  if (meanwhile) meanwhile();
  for (size_t i = 0; i < splits_.size(); ++i) readers_[i] = source_->Open(splits_[i], positions[i]);
}

void ScanDriver::Commit() {
  for (const auto& reader : readers_) reader->Commit(reader->Position());
}

}  // namespace millrace::testing
