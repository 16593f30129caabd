#include "jobmanager/job_commands.h"

#include "common/columns/column_builder.h"

namespace millrace {
namespace {

StatementOutcome::Rows ToRows(const Schema& schema, ColumnBuilder& rows) {
  const ColumnPtr table = rows.Finish();
  return {schema, {.rows = table->size(), .columns = table->children()}};
}

StatementOutcome::Rows ShowJobs(ClusterApi& cluster) {
  const Schema schema = {{"job id", Type::String()},
                         {"job name", Type::String()},
                         {"status", Type::String()},
                         {"start time", Type::TimestampLtz(3)}};
  ColumnBuilder rows(Type::Row(schema));
  const proto::JobList list = cluster.ListJobs({});
  for (const proto::JobStatus& job : list.jobs()) {
    rows.child(0).AppendText(job.id());
    rows.child(1).AppendText(job.name());
    rows.child(2).AppendText(proto::JobState_Name(job.state()));
    rows.child(3).Append(MakeTimestamp(job.submitted_at_ms()));
    rows.CloseStruct();
  }
  return ToRows(schema, rows);
}

}  // namespace

std::optional<StatementOutcome::Rows> RunJobCommand(const StatementOutcome::JobCommand& command,
                                                    const std::string& savepoint_folder, ClusterApi& cluster) {
  if (command.kind == StatementOutcome::JobCommand::Kind::kShowJobs) return ShowJobs(cluster);
  if (!command.with_savepoint) {
    proto::JobRef job;
    job.set_job(command.job);
    cluster.Cancel(job);
    return std::nullopt;
  }
  proto::SavepointRequest request;
  request.set_job(command.job);
  request.set_folder(savepoint_folder);
  request.set_stop(true);
  request.set_drain(command.with_drain);
  const Schema schema = {{"savepoint path", Type::String()}};
  ColumnBuilder rows(Type::Row(schema));
  rows.child(0).AppendText(cluster.Savepoint(request).location());
  rows.CloseStruct();
  return ToRows(schema, rows);
}

}  // namespace millrace
