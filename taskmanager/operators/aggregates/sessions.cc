#include <algorithm>

#include "taskmanager/operators/aggregates/grouping.h"
#include "taskmanager/operators/aggregates/session_operator.h"

namespace millrace::aggregates {
namespace {

// For accumulators that are only bytes and take rows in any order: they are the session's payload.
class RunningSessionAggregate final : public SessionOperator {
 public:
  RunningSessionAggregate(const WindowPlan& window, Grouping grouping, OperatorContext& context)
      : SessionOperator(window, grouping.aggregator().size(), context), grouping_(std::move(grouping)) {}

  void Process(int /*port*/, const Batch& batch) override {
    const RowIndices rows = Admit(batch, grouping_.Load(batch));
    steps_.resize(rows.size());
    for (size_t i = 0; i < rows.size(); ++i) steps_[i] = grouping_.StepFor(rows[i], {PayloadFor(rows[i]), nullptr});
    grouping_.Apply(steps_, nullptr);
  }

 private:
  void MergePayloads(char* into, char* from) override {
    const Merger merger{{into, nullptr}, {from, nullptr}};
    grouping_.aggregator().Merge({&merger, 1}, nullptr);
  }

  void EmitSessions(std::span<const ClosedSession> sessions) override {
    std::vector<const char*> keys;
    std::vector<Group> groups;
    for (const auto& [key, session] : sessions) {
      if (Aggregator::RowsIn(session->payload()) <= 0) continue;
      keys.push_back(key.bytes.data());
      groups.push_back({session->payload(), nullptr});
      AppendWindow(*session);
    }
    if (groups.empty()) return;
    Batch batch = grouping_.Read(keys, groups);
    window_columns_.FinishInto(batch);
    context_.Emit(batch);
  }

  Grouping grouping_;
  std::vector<Step> steps_;
};

// Keeps the rows until their session closes, so that joining two sessions moves nothing.
class BufferedSessions : public SessionOperator {
 public:
  void Process(int /*port*/, const Batch& batch) final {
    encoder_.Encode(PickColumns(batch, key_columns_), batch.rows, keys_);
    codec_.Encode(batch.columns, batch.rows, encoded_);
    const RowIndices admitted = Admit(batch, keys_);
    std::vector<Key> keys;
    for (const RowIndex row : admitted) keys.push_back(keys_[row]);
    rows_.FindOrInsert(keys, entries_);
    for (size_t i = 0; i < admitted.size(); ++i) {
      const RowIndex row = admitted[i];
      const auto serial = Load<int64_t>(entries_[i]->data());
      Store(rows_.Edit(entries_[i]), serial + 1);
      const uint64_t place[] = {ToSortable(TimeOf(row)), ToSortable(serial)};
      char* item =
          rows_.Put(entries_[i], {reinterpret_cast<const char*>(place), sizeof place}, 1 + encoded_[row].size());
      Store(item, batch.change(row));
      encoded_[row].copy(item + 1, encoded_[row].size());
    }
  }

 protected:
  BufferedSessions(const WindowPlan& window, const std::vector<int>& keys, OperatorContext& context)
      : SessionOperator(window, 0, context),
        key_columns_(keys),
        encoder_(TypesAt(context.input_schema(0), keys)),
        codec_(TypesOf(context.input_schema(0))),
        rows_(context.state().Declare<MapState>("rows", {.value_size = sizeof(int64_t)})) {}

  // Removes a session's rows, and gives them in the order of their arrival.
  std::vector<const StoredRow*> TakeRows(const ClosedSession& closed) {
    Entry* entry = rows_.Find(closed.key);
    std::vector<const StoredRow*> rows;
    for (MapCursor at = MapState::First(entry); at && Part(at.row(), 0) < closed.session->end; at.Next()) {
      rows.push_back(at.row());
    }
    if (rows.size() == MapState::Size(entry)) {
      rows_.Erase(entry);
    } else {
      for (const StoredRow* row : rows) rows_.Remove(entry, row->key());
    }
    std::ranges::sort(rows, {}, [](const StoredRow* row) { return Part(row, 1); });
    return rows;
  }

  // A row is added to the batch that TakeBatch gives.
  size_t Collect(const StoredRow* row) {
    collected_.push_back(row->data() + 1);
    changes_.push_back(Load<Change>(row->data()));
    return collected_.size();
  }
  Batch TakeBatch() {
    Batch batch{collected_.size(), codec_.Decode(collected_),
                context_.input_updates(0) ? ChangeColumn(changes_) : nullptr};
    collected_.clear();
    changes_.clear();
    return batch;
  }

 private:
  // A row's key is its time, then its serial.
  static int64_t Part(const StoredRow* row, size_t index) {
    return FromSortable(Load<uint64_t>(&row->key()[8 * index]));
  }

  std::vector<int> key_columns_;
  KeyEncoder encoder_;
  RowCodec codec_;
  MapState& rows_;

  Keys keys_;
  EncodedRows encoded_;
  std::vector<Entry*> entries_;
  std::vector<const char*> collected_;
  std::vector<Change> changes_;
};

class SessionTable final : public BufferedSessions {
 public:
  SessionTable(const WindowPlan& window, const std::vector<int>& keys, OperatorContext& context)
      : BufferedSessions(window, keys, context) {}

 private:
  void EmitSessions(std::span<const ClosedSession> sessions) override {
    for (const ClosedSession& closed : sessions) {
      for (const StoredRow* row : TakeRows(closed)) {
        AppendWindow(*closed.session);
        if (Collect(row) == kBatchRows) Emit();
      }
    }
    Emit();
  }

  void Emit() {
    Batch batch = TakeBatch();
    window_columns_.FinishInto(batch);
    context_.Emit(batch);
  }
};

class BufferedSessionAggregate final : public BufferedSessions {
 public:
  BufferedSessionAggregate(const AggregatePlan& plan, Grouping grouping, OperatorContext& context)
      : BufferedSessions(*plan.window, plan.keys, context),
        grouping_(std::move(grouping)),
        scratch_(grouping_.aggregator(), context, "closing") {}

 private:
  void EmitSessions(std::span<const ClosedSession> sessions) override {
    const std::span<const Group> groups = scratch_.Make(sessions.size());
    std::vector<Group> group_of_row;
    for (size_t i = 0; i < sessions.size(); ++i) {
      for (const StoredRow* row : TakeRows(sessions[i])) {
        group_of_row.push_back(groups[i]);
        if (Collect(row) == kBatchRows) Accumulate(group_of_row);
      }
    }
    Accumulate(group_of_row);

    std::vector<const char*> keys;
    std::vector<Group> filled;
    for (size_t i = 0; i < sessions.size(); ++i) {
      if (Aggregator::RowsIn(groups[i].bytes) <= 0) continue;
      keys.push_back(sessions[i].key.bytes.data());
      filled.push_back(groups[i]);
      AppendWindow(*sessions[i].session);
    }
    Batch batch = filled.empty() ? Batch() : grouping_.Read(keys, filled);
    window_columns_.FinishInto(batch);
    scratch_.Release();
    context_.Emit(batch);
  }

  void Accumulate(std::vector<Group>& group_of_row) {
    if (group_of_row.empty()) return;
    const Batch batch = TakeBatch();
    grouping_.Load(batch);
    std::vector<Step> steps(batch.rows);
    for (RowIndex row = 0; row < batch.rows; ++row) steps[row] = grouping_.StepFor(row, group_of_row[row]);
    grouping_.Apply(steps, scratch_.state());
    group_of_row.clear();
  }

  Grouping grouping_;
  ScratchGroups scratch_;
};

}  // namespace

std::unique_ptr<Operator> MakeSessionAggregate(const AggregatePlan& plan, OperatorContext& context) {
  Grouping grouping(plan, context);
  if (grouping.aggregator().has_items() || DependsOnOrder(plan.calls)) {
    return std::make_unique<BufferedSessionAggregate>(plan, std::move(grouping), context);
  }
  return std::make_unique<RunningSessionAggregate>(*plan.window, std::move(grouping), context);
}

std::unique_ptr<Operator> MakeSessionTable(const WindowPlan& window, const std::vector<int>& keys,
                                           OperatorContext& context) {
  return std::make_unique<SessionTable>(window, keys, context);
}

}  // namespace millrace::aggregates
