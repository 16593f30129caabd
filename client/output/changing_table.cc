#include "client/output/changing_table.h"

#include <utility>

#include "client/output/printers.h"

namespace millrace {

void ChangingTable::Apply(const Batch& batch) {
  codec_.Encode(batch.columns, batch.rows, encoded_);
  for (size_t row = 0; row < batch.rows; ++row) {
    const Change change = batch.change(row);
    if (!IsRetraction(change)) {
      const Place place = rows_.emplace(std::exchange(next_place_, rows_.end()), encoded_[row]);
      places_[*place].push_back(place);
      continue;
    }
    // A source's changelog may start in the middle, and take away a row that it never gave.
    const auto equal = places_.find(encoded_[row]);
    if (equal == places_.end()) continue;
    const Place place = equal->second.back();
    equal->second.pop_back();
    if (equal->second.empty()) places_.erase(equal);
    const Place following = rows_.erase(place);
    next_place_ = change == Change::kUpdateBefore ? following : rows_.end();
  }
}

std::vector<Batch> ChangingTable::Rows(size_t limit) const {
  std::vector<Batch> batches;
  auto next = rows_.begin();
  for (size_t left = std::min(limit, rows_.size()); left > 0;) {
    std::vector<const char*> rows(std::min(left, kBatchRows));
    for (const char*& row : rows) row = (next++)->data();
    batches.push_back({.rows = rows.size(), .columns = codec_.Decode(rows)});
    left -= rows.size();
  }
  return batches;
}

std::unique_ptr<ResultPrinter> MakeFinalTablePrinter(const Schema& columns, std::unique_ptr<ResultPrinter> next) {
  class FinalTablePrinter final : public ResultPrinter {
   public:
    FinalTablePrinter(const Schema& columns, std::unique_ptr<ResultPrinter> next)
        : table_(columns), next_(std::move(next)) {}

    void Print(const Batch& batch) override { table_.Apply(batch); }
    void Finish(bool is_whole) override {
      for (const Batch& batch : table_.Rows(is_whole ? SIZE_MAX : 0)) next_->Print(batch);
      next_->Finish(is_whole);
    }

   private:
    ChangingTable table_;
    const std::unique_ptr<ResultPrinter> next_;
  };
  return std::make_unique<FinalTablePrinter>(columns, std::move(next));
}

}  // namespace millrace
