#pragma once

#include "common/columns/batch.h"
#include "common/expressions/evaluator.h"
#include "connectors/host/host_context.h"

namespace millrace {

class StateSpace;

// An operator's view of its task. It outlives the operator.
class OperatorContext : public HostContext {
 public:
  virtual const Schema& input_schema(int port) const = 0;
  // Whether the port can carry anything but inserts.
  virtual bool input_updates(int port) const = 0;
  virtual const Schema& output_schema() const = 0;
  // False where every consumer upserts by key, so that -U rows may be left out.
  virtual bool needs_update_before() const = 0;
  virtual bool batch_mode() const = 0;
  virtual const EvalContext& eval() const = 0;

  // Declare all state in the operator's constructor; it is restored before the first call.
  virtual StateSpace& state() = 0;
  // 0 keeps state for ever.
  virtual int64_t state_ttl_ms(int port) const = 0;

  // The lowest watermark of the inputs. It is restored with the state, and never goes back.
  int64_t watermark() const { return eval().watermark; }
  // Runs the rest of the chain on the batch, and may wait for room downstream. An empty batch is ignored.
  virtual void Emit(const Batch& batch) = 0;
  // Reports the rows of an input batch that are dropped for being late.
  virtual void DropLate(int port, const Batch& batch, RowIndices rows) = 0;
  // Asks for one OnProcessingTime at or after this wall-clock time. Only the earliest request is kept, and none is
  // restored; but OnProcessingTime is also called once when the task starts.
  virtual void WakeAt(int64_t wall_millis) = 0;
};

// One subtask of one node of the job graph. All calls come from one thread, and none comes during another.
// Whatever must survive a failure is in the context's state whenever Flush has returned.
class Operator {
 public:
  virtual ~Operator() = default;

  // The batch has rows. The operator never refuses a port while it waits for another.
  virtual void Process(int port, const Batch& batch) = 0;
  // Emits or stores what it has only buffered. Comes before each barrier and Finish, and when no input is ready.
  virtual void Flush() {}
  // The context's watermark has risen to this; to kEndOfTime before Finish, in batch mode too.
  // An operator that buffers rows whose time matters downstream emits them here.
  virtual void OnWatermark(int64_t /*watermark*/) {}
  // How far the output's watermark stays behind the input's.
  virtual int64_t watermark_delay() const { return 0; }
  virtual void OnProcessingTime(int64_t /*wall_millis*/) {}
  // A hint that the port has ended for good. It comes again after a restore, and not when a job is stopped.
  virtual void OnInputEnd(int /*port*/) {}
  // Every input has ended. Its effect is seen exactly once, also across failures, and the state is dropped after it.
  virtual void Finish() {}
};

}  // namespace millrace
