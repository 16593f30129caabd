#pragma once

#include "proto/cluster.pb.h"

namespace millrace {

// All that a client can ask of a JobManager, in this process or another. Thread-safe. Calls throw Error.
class ClusterApi {
 public:
  virtual ~ClusterApi() = default;

  virtual proto::SessionRef OpenSession(const proto::OpenSessionRequest& request) = 0;
  // Renews the session's lease.
  virtual proto::Nothing KeepSession(const proto::SessionRef& request) = 0;
  // Cancels its queries. Its INSERTs go on.
  virtual proto::Nothing CloseSession(const proto::SessionRef& request) = 0;
  // Stores and loads it for the session's later statements. The notices say what it offers.
  virtual proto::SessionRef AddPlugin(const proto::AddPluginRequest& request) = 0;
  // Returns once a job is submitted and stored.
  virtual proto::ExecuteReply Execute(const proto::ExecuteRequest& request) = 0;
  // Waits for a query's next rows, or for any job's end.
  virtual proto::FetchReply Fetch(const proto::FetchRequest& request) = 0;

  virtual proto::JobList ListJobs(const proto::Nothing& request) = 0;
  virtual proto::WorkerList ListWorkers(const proto::Nothing& request) = 0;
  virtual proto::JobStatus GetJob(const proto::JobRef& request) = 0;
  // Returns once the job has ended. It keeps its last checkpoint.
  virtual proto::JobStatus Cancel(const proto::JobRef& request) = 0;
  // Returns once the savepoint is whole and, with `stop`, the job has ended.
  virtual proto::SavepointReply Savepoint(const proto::SavepointRequest& request) = 0;
  virtual proto::Nothing Rescale(const proto::RescaleRequest& request) = 0;
};

// Each method with its request and reply, for the layers that only pass calls on.
#define MILLRACE_CLUSTER_METHODS(METHOD)              \
  METHOD(OpenSession, OpenSessionRequest, SessionRef) \
  METHOD(KeepSession, SessionRef, Nothing)            \
  METHOD(CloseSession, SessionRef, Nothing)           \
  METHOD(AddPlugin, AddPluginRequest, SessionRef)     \
  METHOD(Execute, ExecuteRequest, ExecuteReply)       \
  METHOD(Fetch, FetchRequest, FetchReply)             \
  METHOD(ListJobs, Nothing, JobList)                  \
  METHOD(ListWorkers, Nothing, WorkerList)            \
  METHOD(GetJob, JobRef, JobStatus)                   \
  METHOD(Cancel, JobRef, JobStatus)                   \
  METHOD(Savepoint, SavepointRequest, SavepointReply) \
  METHOD(Rescale, RescaleRequest, Nothing)

}  // namespace millrace
