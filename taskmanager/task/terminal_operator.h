#pragma once

#include "taskmanager/exchange/mailbox.h"
#include "taskmanager/operators/operator.h"
#include "taskmanager/task/task_environment.h"

namespace millrace {

// A sink or a query's result: where rows leave the job, which alone must know about checkpoints.
class TerminalOperator : public Operator {
 public:
  // At a barrier.
  virtual void Stage(int64_t checkpoint, proto::SubtaskCheckpoint& into) = 0;
  // The checkpoint has completed, which covers all earlier ones too.
  virtual void Publish(int64_t /*checkpoint*/) {}
};

// A result node waits for credits on this output of its task's mailbox.
inline constexpr size_t kResultOutput = 0;

std::unique_ptr<TerminalOperator> MakeTerminalOperator(const TaskEnvironment& environment, OperatorContext& context,
                                                       Mailbox& mailbox);

}  // namespace millrace
