// Operators that turn one kind of changelog into another.
#include <algorithm>

#include "taskmanager/operators/ordering/plans.h"
#include "taskmanager/operators/ordering/rows.h"
#include "taskmanager/state/state_space.h"

namespace millrace::ordering {
namespace {

// `keys`, and then every other column of the input that is not `left_out`.
KeyReader WholeRowReader(const OperatorContext& context, std::vector<int> keys, const std::vector<int>& left_out = {}) {
  const size_t shuffled = keys.size();
  for (int column = 0; column < std::ssize(context.input_schema(0)); ++column) {
    if (std::ranges::count(keys, column) + std::ranges::count(left_out, column) == 0) keys.push_back(column);
  }
  return {context, std::move(keys), shuffled};
}

class Normalize final : public Operator {
 public:
  Normalize(std::vector<int> keys, bool every_version, OperatorContext& context)
      : every_version_(every_version),
        emit_update_before_(context.needs_update_before()),
        has_ttl_(context.state_ttl_ms(0) != 0),
        keys_(context, std::move(keys)),
        latest_(context.state().Declare<RowState>("latest", {.ttl_ms = context.state_ttl_ms(0)})),
        output_(context, false) {}

  void Process(int, const Batch& batch) override {
    latest_.FindOrInsert(keys_.Read(batch), entries_);
    for (RowIndex row = 0; row < batch.rows; ++row) {
      entries_[row]->mark() = row;
      __builtin_prefetch(RowState::Get(entries_[row]));
    }
    const EncodedRows& rows = output_.Encode(batch);
    for (RowIndex row = 0; row < batch.rows; ++row) {
      Entry* entry = entries_[row];
      if (entry->mark() != row && !every_version_) continue;
      entry->mark() = 0;
      const StoredRow* old = RowState::Get(entry);
      if (IsRetraction(batch.change(row))) {
        if (old != nullptr) output_.Add(Change::kDelete, old->data());
        latest_.Erase(entry);
      } else if (old == nullptr || has_ttl_ || old->value() != rows[row]) {
        // With a time to live an unchanged row is passed on too, so that later operators keep it.
        if (old != nullptr && emit_update_before_) output_.Add(Change::kUpdateBefore, old->data());
        output_.Add(old == nullptr ? Change::kInsert : Change::kUpdateAfter, latest_.Set(entry, rows[row])->data());
      }
    }
    output_.Emit(latest_.PinRows());
  }

 private:
  bool every_version_;
  bool emit_update_before_;
  bool has_ttl_;
  KeyReader keys_;
  RowState& latest_;
  RowWriter output_;
  std::vector<Entry*> entries_;
};

class NetChanges final : public Operator {
 public:
  NetChanges(std::vector<int> keys, OperatorContext& context)
      : context_(context),
        rows_(WholeRowReader(context, std::move(keys))),
        counts_(context.state().Declare<ValueState>("counts", {sizeof(int64_t)})) {}

  void Process(int, const Batch& batch) override {
    counts_.FindOrInsert(rows_.Read(batch), entries_);
    for (size_t row = 0; row < batch.rows; ++row) {
      Entry* entry = entries_[row];
      const int64_t count = Load<int64_t>(entry->data()) + (IsRetraction(batch.change(row)) ? -1 : 1);
      count == 0 ? counts_.Erase(entry) : Store(counts_.Edit(entry), count);
    }
  }

  void Finish() override {
    std::vector<const char*> rows;
    counts_.Scan([&](std::span<Entry* const> entries) {
      for (const Entry* entry : entries) {
        for (auto count = Load<int64_t>(entry->data()); count > 0; --count) {
          rows.push_back(entry->key().bytes.data());
          if (rows.size() == kBatchRows) Emit(rows);
        }
      }
      Emit(rows);
    });
  }

 private:
  void Emit(std::vector<const char*>& rows) {
    Batch batch{rows.size(), std::vector<ColumnPtr>(context_.input_schema(0).size())};
    for (size_t field = 0; field < rows_.columns().size(); ++field) {
      batch.columns[rows_.columns()[field]] = rows_.codec().DecodeField(rows, field);
    }
    rows.clear();
    context_.Emit(batch);
  }

  OperatorContext& context_;
  KeyReader rows_;
  ValueState& counts_;
  std::vector<Entry*> entries_;
};

class RememberColumns final : public Operator {
 public:
  RememberColumns(std::vector<int> keys, std::vector<int> remembered, OperatorContext& context)
      : context_(context),
        remembered_(std::move(remembered)),
        others_(WholeRowReader(context, std::move(keys), remembered_)),
        codec_(InputTypes(context, remembered_)),
        values_(context.state().Declare<ListState>("values", {.ttl_ms = context.state_ttl_ms(0)})) {}

  void Process(int, const Batch& batch) override {
    values_.FindOrInsert(others_.Read(batch), entries_);
    codec_.Encode(PickColumns(batch, remembered_), batch.rows, encoded_);
    rows_.clear();
    for (size_t row = 0; row < batch.rows; ++row) {
      Entry* entry = entries_[row];
      rows_.push_back(encoded_[row].data());
      if (!IsRetraction(batch.change(row))) {
        values_.Append(entry, encoded_[row]);
        continue;
      }
      const auto known = ListState::Rows(entry);
      if (!known.empty()) rows_.back() = known[0]->data();
      known.size() > 1 ? values_.DropFront(entry, 1) : values_.Erase(entry);
    }
    Batch output = batch;
    for (size_t field = 0; field < remembered_.size(); ++field) {
      output.columns[remembered_[field]] = codec_.DecodeField(rows_, field);
    }
    context_.Emit(output);
  }

 private:
  OperatorContext& context_;
  std::vector<int> remembered_;
  KeyReader others_;
  RowCodec codec_;
  ListState& values_;
  std::vector<Entry*> entries_;
  EncodedRows encoded_;
  std::vector<const char*> rows_;
};

}  // namespace

std::unique_ptr<Operator> MakeNormalize(std::vector<int> keys, bool every_version, OperatorContext& context) {
  return std::make_unique<Normalize>(std::move(keys), every_version, context);
}

std::unique_ptr<Operator> MakeNetChanges(std::vector<int> keys, OperatorContext& context) {
  return std::make_unique<NetChanges>(std::move(keys), context);
}

std::unique_ptr<Operator> MakeRememberColumns(std::vector<int> keys, std::vector<int> remembered,
                                              OperatorContext& context) {
  return std::make_unique<RememberColumns>(std::move(keys), std::move(remembered), context);
}

}  // namespace millrace::ordering
