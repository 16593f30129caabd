#include "common/columns/column_builder.h"
#include "taskmanager/operators/joins/join_operators.h"
#include "taskmanager/operators/joins/matcher.h"

// The operators that turn one row into several by what it holds.
namespace millrace::joins {
namespace {

// The elements of a list column, as a source of rows for the Matcher.
struct ElementRows {
  struct Ref {
    RowIndex element;
    int32_t position;
  };
  static constexpr Ref kNone{kNullRow, 0};

  void Read(const KeptColumns& kept, std::span<const Assembly::Pick> picks, std::span<const Ref> refs,
            std::vector<ColumnPtr>& columns) const {
    std::vector<RowIndex> elements(refs.size());
    std::ranges::transform(refs, elements.begin(), &Ref::element);
    for (const Assembly::Pick& pick : picks) {
      const size_t field = kept.positions()[pick.field];
      if (field < fields.size()) {
        const Batch batch{.rows = fields[field]->size(),
                          .columns = std::vector<ColumnPtr>(pick.field + 1, fields[field])};
        BatchRows{&batch}.Read(kept, {&pick, 1}, elements, columns);
        continue;
      }
      ColumnBuilder positions(Type::Int(), refs.size());
      for (const Ref ref : refs) ref.position == 0 ? positions.AppendNull() : positions.Append<int64_t>(ref.position);
      columns[pick.position] = positions.Finish();
    }
  }

  std::vector<ColumnPtr> fields;  // All of the right columns but the position.
};

// What UNNEST gives for each element, apart from the position: a MAP's entry is a ROW too.
Type ElementType(const Type& collection) {
  return collection.id() == TypeId::kMultiset ? collection.key() : collection.element();
}

std::vector<Type> UnnestedTypes(const Type& collection) {
  const Type element = ElementType(collection);
  std::vector<Type> types = element.id() == TypeId::kRow ? TypesOf(element.fields()) : std::vector{element};
  types.push_back(Type::Int());
  return types;
}

class Unnest final : public Operator {
 public:
  Unnest(const proto::Unnest& unnest, OperatorContext& context)
      : collection_(unnest.collection()),
        type_(context.input_schema(0)[collection_].type),
        plan_(ShapeOf(unnest.spec(), context, UnnestedTypes(type_)), context.eval(), OutputOf(context)),
        matcher_(plan_) {}

  void Process(int /*port*/, const Batch& batch) override {
    const Column& lists = *batch.columns[collection_];
    const bool counted = type_.id() == TypeId::kMultiset;
    const ColumnPtr& elements = counted ? lists.child(0).children()[0] : lists.children()[0];
    const int64_t* counts = counted ? lists.child(0).child(1).values<int64_t>() : nullptr;
    const Batch left = plan_.kept(kLeft).Of(batch);
    const bool has_fields = elements->layout() == Layout::kStruct;
    matcher_.Begin(kLeft, left, {has_fields ? elements->children() : std::vector{elements}});
    matcher_.JoinFinally([&](RowIndex row, auto&& offer) {
      if (lists.IsNull(row)) return;
      const ListRef list = lists.values<ListRef>()[row];
      int32_t position = 0;
      for (RowIndex element = list.offset; element < list.offset + list.size; ++element) {
        for (int64_t copies = counted ? counts[element] : 1; copies > 0; --copies) {
          ++position;
          if (!has_fields || !elements->IsNull(element)) offer({element, position});  // Flink skips a NULL ROW.
        }
      }
    });
    matcher_.End();
  }

 private:
  int collection_;
  Type type_;
  JoinPlan plan_;
  Matcher<ElementRows> matcher_;
};

class ReplicateRows final : public Operator {
 public:
  ReplicateRows(const proto::ReplicateRows& replicate, OperatorContext& context)
      : context_(context), count_(replicate.count()), output_(FromProto(replicate.output())) {}

  void Process(int /*port*/, const Batch& batch) override {
    const Column& counts = *batch.columns[count_];
    const Batch output{batch.rows, PickColumns(batch, output_), batch.changes};
    std::vector<RowIndex> rows;
    for (RowIndex row = 0; row < batch.rows; ++row) {
      for (int64_t copies = counts.IsNull(row) ? 0 : counts.values<int64_t>()[row]; copies > 0; --copies) {
        rows.push_back(row);
        if (rows.size() < kBatchRows) continue;
        context_.Emit(Gather(output, rows));
        rows.clear();
      }
    }
    context_.Emit(Gather(output, rows));
  }

 private:
  OperatorContext& context_;
  int count_;
  std::vector<int> output_;
};

}  // namespace

std::unique_ptr<Operator> MakeUnnest(const proto::Unnest& unnest, OperatorContext& context) {
  return std::make_unique<Unnest>(unnest, context);
}

std::unique_ptr<Operator> MakeReplicateRows(const proto::ReplicateRows& replicate, OperatorContext& context) {
  return std::make_unique<ReplicateRows>(replicate, context);
}

}  // namespace millrace::joins
