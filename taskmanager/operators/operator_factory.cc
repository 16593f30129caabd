#include "taskmanager/operators/operator_factory.h"

#include "common/expressions/expr_proto.h"
#include "proto/operators/calc.pb.h"
#include "taskmanager/operators/calc.h"

namespace millrace {
namespace {

class CalcOperator final : public Operator {
 public:
  CalcOperator(const proto::Calc& spec, OperatorContext& context)
      : context_(context),
        calculator_(context.input_schema(0), spec.has_filter() ? FromProto(spec.filter()) : nullptr,
                    FromProto(spec.columns()), context) {}

  void Process(int /*port*/, const Batch& batch) override { context_.Emit(calculator_.Apply(batch)); }

 private:
  OperatorContext& context_;
  Calculator calculator_;
};

std::unique_ptr<Operator> MakeCalc(const proto::Calc& spec, OperatorContext& context) {
  return std::make_unique<CalcOperator>(spec, context);
}

}  // namespace

std::unique_ptr<Operator> MakeOperator(const google::protobuf::Any& operation, OperatorContext& context) {
  if (auto calc = MakeIf(operation, context, MakeCalc)) return calc;
  for (const auto make : {MakeAggregateOperator, MakeJoinOperator, MakeOrderingOperator}) {
    if (auto made = make(operation, context)) return made;
  }
  Fail(Fault::kUser, "this TaskManager does not know the operator {}; is it older than the JobManager?",
       operation.type_url());
}

}  // namespace millrace
