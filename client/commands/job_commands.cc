#include <google/protobuf/util/json_util.h>

#include "client/commands/arguments.h"
#include "client/commands/console.h"
#include "client/remote_cluster.h"
#include "client/status_report.h"
#include "common/base/error.h"

namespace millrace {
namespace {

proto::JobRef JobOf(const JobArguments& arguments) {
  proto::JobRef job;
  job.set_job(arguments.job);
  return job;
}

std::string ToJson(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.always_print_primitive_fields = options.preserve_proto_field_names = options.add_whitespace = true;
  std::string json;
  Check(google::protobuf::util::MessageToJsonString(message, &json, options).ok(), "a status can be written as JSON");
  return json;
}

int TakeSavepoint(const JobArguments& arguments, bool stop) {
  proto::SavepointRequest request;
  request.set_job(arguments.job);
  request.set_folder(arguments.folder);
  request.set_stop(stop);
  request.set_drain(arguments.drain);
  WriteOutput(ConnectToCluster(arguments.cluster)->Savepoint(request).location() + '\n');
  return 0;
}

}  // namespace

int RunList(const JobArguments& arguments) {
  const proto::JobList jobs = ConnectToCluster(arguments.cluster)->ListJobs({});
  WriteOutput(arguments.as_json ? ToJson(jobs) : JobTable(jobs));
  return 0;
}

int RunStatus(const JobArguments& arguments) {
  const proto::JobStatus job = ConnectToCluster(arguments.cluster)->GetJob(JobOf(arguments));
  WriteOutput(arguments.as_json ? ToJson(job) : StatusReport(job));
  return 0;
}

int RunCancel(const JobArguments& arguments) {
  const proto::JobStatus job = ConnectToCluster(arguments.cluster)->Cancel(JobOf(arguments));
  WriteMessage(fmt::format("job {} is {}", job.id(), proto::JobState_Name(job.state())));
  if (job.state() != proto::FINISHED && !job.is_query() &&
      job.completed_checkpoints() + job.restored_checkpoint() > 0) {
    WriteMessage("its last checkpoint is in " + job.checkpoint_location());
  }
  return 0;
}

int RunStop(const JobArguments& arguments) { return TakeSavepoint(arguments, true); }
int RunSavepoint(const JobArguments& arguments) { return TakeSavepoint(arguments, false); }

int RunRescale(const JobArguments& arguments) {
  proto::RescaleRequest request;
  request.set_job(arguments.job);
  request.set_parallelism(arguments.parallelism);
  ConnectToCluster(arguments.cluster)->Rescale(request);
  return 0;
}

}  // namespace millrace
