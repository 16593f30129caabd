#include <numeric>

#include "connectors/host/plugin_functions.h"
#include "connectors/host/table_lookup.h"
#include "taskmanager/operators/joins/join_operators.h"
#include "taskmanager/operators/joins/matcher.h"
#include "taskmanager/operators/joins/remembered_matches.h"
#include "taskmanager/operators/joins/runs.h"
#include "taskmanager/operators/joins/timeline.h"

// The joins that ask something outside the engine for each row's matches: a table, or a plugin's function.
namespace millrace::joins {
namespace {

// Walks the matches of a LookupResult, for ascending rows of the request.
class FoundRows {
 public:
  explicit FoundRows(const LookupResult& result) : result_(result) {}

  RowIndices Of(RowIndex row) {
    const size_t first = next_;
    while (next_ < result_.key_rows.size() && result_.key_rows[next_] == row) ++next_;
    return RowIndices(result_.table_rows).subspan(first, next_ - first);
  }

 private:
  const LookupResult& result_;
  size_t next_ = 0;
};

// Makes each row of `result.rows` a match, in order.
void MatchEveryRow(LookupResult& result) {
  result.table_rows.resize(result.key_rows.size());
  std::iota(result.table_rows.begin(), result.table_rows.end(), 0);
}

Batch KeptRight(const JoinPlan& plan, const Batch& rows) {
  return rows.rows == 0 ? Batch() : plan.kept(kRight).Of(rows);
}

void JoinFound(const JoinPlan& plan, Matcher<BatchRows>& matcher, const Batch& batch, const LookupResult& result) {
  const Batch left = plan.kept(kLeft).Of(batch);
  const Batch right = KeptRight(plan, result.rows);
  FoundRows found(result);
  matcher.Begin(kLeft, left, {&right});
  matcher.JoinFinally([&](RowIndex row, auto&& offer) {
    for (const RowIndex match : found.Of(row)) offer(match);
  });
  matcher.End();
}

JoinShape LookupShape(const proto::LookupJoin& join, const OperatorContext& context) {
  std::vector<Type> right;
  for (const proto::Expr& column : join.right_columns()) right.push_back(FromProto(column)->type);
  if (right.empty()) {
    right = TypesOf(FromProto(join.scan().columns()));
    for (const proto::Field& field : join.scan().metadata()) right.push_back(FromProto(field.type()));
  }
  JoinShape shape = ShapeOf(join.spec(), context, std::move(right));
  // The right keys are positions in the scan. The left ones tell apart the rows that are remembered.
  shape.keys[kRight].clear();
  if (join.remember()) AddMissing(shape.also_kept[kLeft], shape.keys[kLeft]);
  return shape;
}

class LookupJoin : public Operator {
 public:
  LookupJoin(const proto::LookupJoin& join, OperatorContext& context)
      : plan_(LookupShape(join, context), context.eval(), OutputOf(context)),
        table_(MakeTableLookup(join.scan(), FromProto(join.spec().right_keys()),
                               {join.max_attempts(), join.retry_delay_ms()}, context)),
        matcher_(plan_) {
    if (!join.right_columns().empty()) right_columns_.emplace(FromProto(join.right_columns()), context.eval());
  }

  void Process(int /*port*/, const Batch& batch) override { JoinFound(plan_, matcher_, batch, LookUp(batch)); }

 protected:
  const LookupResult& LookUp(const Batch& batch) {
    table_->Find({.rows = batch.rows, .columns = PickColumns(batch, plan_.shape().keys[kLeft])}, result_);
    if (!right_columns_ || result_.table_rows.empty()) return right_columns_ ? computed_ = {} : result_;
    const Batch scanned = Gather(result_.rows, result_.table_rows);
    computed_.rows = {.rows = scanned.rows, .columns = right_columns_->Evaluate(scanned)};
    computed_.key_rows = result_.key_rows;
    MatchEveryRow(computed_);
    return computed_;
  }

  JoinPlan plan_;

 private:
  std::unique_ptr<TableLookup> table_;
  Matcher<BatchRows> matcher_;
  std::optional<Evaluator> right_columns_;
  LookupResult result_;
  LookupResult computed_;
};

// Joins a retraction with what its insertion found. One whose insertion is unknown, or has expired, is looked up.
class RememberingLookupJoin final : public LookupJoin {
 public:
  RememberingLookupJoin(const proto::LookupJoin& join, OperatorContext& context)
      : LookupJoin(join, context),
        routing_(plan_.shape().types[kLeft], FromProto(join.routed_by())),
        key_encoder_(routing_.codec().types()),
        remembered_(DeclareRememberedMatches(context)),
        stored_matcher_(plan_) {}

  void Process(int /*port*/, const Batch& batch) override {
    const Batch left = plan_.kept(kLeft).Of(batch);
    plan_.kept(kLeft).Encode(left, left_rows_);
    key_encoder_.Encode(routing_.Of(batch).columns, batch.rows, keys_);
    const LookupResult& result = LookUp(batch);
    if (!result.table_rows.empty()) {
      plan_.kept(kRight).Encode(Gather(KeptRight(plan_, result.rows), result.table_rows), right_rows_);
    }
    matches_.key_rows = result.key_rows;
    MatchEveryRow(matches_);

    remembered_.FindOrInsert(keys_, entries_);
    FoundRows found(matches_);
    stored_matcher_.Begin(kLeft, left, {});
    stored_matcher_.JoinFinally([&](RowIndex row, auto&& offer) {
      const RowIndices matches = found.Of(row);
      PrefetchItems(entries_, row);
      Entry* entry = entries_[row];
      if (!IsRetraction(batch.change(row))) {
        item_key_.Clear().Add(left_rows_[row]).Add(NextSerial(remembered_, entry));
        WriteRun(right_rows_, matches, remembered_.Put(entry, item_key_.view(), RunSize(right_rows_, matches)));
      } else if (const StoredRow* run = TakeRemembered(remembered_, entry, left_rows_[row])) {
        VisitRun(plan_.kept(kRight).codec(), run->data(), offer);
        return;
      }
      for (const RowIndex match : matches) offer(right_rows_[match].data());
    });
    stored_matcher_.End();
  }

 private:
  KeptColumns routing_;
  KeyEncoder key_encoder_;
  MapState& remembered_;
  Matcher<StoredRows> stored_matcher_;

  Keys keys_;
  EncodedRows left_rows_;
  EncodedRows right_rows_;
  LookupResult matches_;  // Its table rows are positions in right_rows_.
  std::vector<Entry*> entries_;
  ItemKey item_key_;
};

class TableFunction final : public Operator {
 public:
  TableFunction(const proto::TableFunction& function, OperatorContext& context)
      : plan_(ShapeOf(function.spec(), context, TypesOf(FromProto(function.columns()))), context.eval(),
              OutputOf(context)),
        matcher_(plan_),
        args_(FromProto(function.args()), context.eval()),
        kernel_(MakePluginTableFunction(function.id())) {}

  void Process(int /*port*/, const Batch& batch) override {
    LookupResult result;
    result.rows = kernel_(args_.Evaluate(batch), batch.rows, result.key_rows);
    MatchEveryRow(result);
    JoinFound(plan_, matcher_, batch, result);
  }

 private:
  JoinPlan plan_;
  Matcher<BatchRows> matcher_;
  Evaluator args_;
  TableFunctionKernel kernel_;
};

}  // namespace

std::unique_ptr<Operator> MakeLookupJoin(const proto::LookupJoin& join, OperatorContext& context) {
  if (join.remember()) return std::make_unique<RememberingLookupJoin>(join, context);
  return std::make_unique<LookupJoin>(join, context);
}

std::unique_ptr<Operator> MakeTableFunction(const proto::TableFunction& function, OperatorContext& context) {
  return std::make_unique<TableFunction>(function, context);
}

}  // namespace millrace::joins
