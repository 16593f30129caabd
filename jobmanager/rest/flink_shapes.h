#pragma once

#include "jobmanager/rest/json.h"
#include "proto/status.pb.h"

// A job's status as Flink's REST API would give it.
namespace millrace::rest {

const char* FlinkState(const proto::JobStatus& job);
Json JobSummary(const proto::JobStatus& job);
Json JobDetails(const proto::JobStatus& job);
Json JobPlan(const proto::JobStatus& job);
Json JobExceptions(const proto::JobStatus& job);
Json JobCheckpoints(const proto::JobStatus& job);
// By the vertices' ids.
std::map<std::string, int> VertexParallelism(const proto::JobStatus& job);
// The "failure-cause" of an operation.
Json FailureCause(const Error& error);

}  // namespace millrace::rest
