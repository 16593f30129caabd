#include "jobmanager/server/rpc_server.h"

#include <filesystem>
#include <fstream>
#include <thread>

#include "common/base/blocking_queue.h"
#include "common/base/error.h"
#include "common/base/secrets.h"
#include "common/rpc/rpc.h"
#include "jobmanager/job_manager.h"
#include "jobmanager/scheduler/workers.h"
#include "proto/services.grpc.pb.h"

namespace millrace {
namespace {

using grpc::ServerContext;
using grpc::Status;

class ClusterService final : public proto::Cluster::Service {
 public:
  ClusterService(ClusterApi& api, const RpcSecurity& security) : api_(api), security_(security) {}

#define MILLRACE_SERVE(Method, Request, Reply)                                                      \
  Status Method(ServerContext* call, const proto::Request* request, proto::Reply* reply) override { \
    return security_.Answer(*call, [&] { *reply = api_.Method(*request); });                        \
  }
  MILLRACE_CLUSTER_METHODS(MILLRACE_SERVE)
#undef MILLRACE_SERVE

 private:
  ClusterApi& api_;
  const RpcSecurity& security_;
};

// A file on its way between a worker and the checkpoint storage.
class ScratchFile {
 public:
  explicit ScratchFile(const std::string& folder) : path_(folder + '/' + RandomHex(8)) {
    std::filesystem::create_directories(folder);
  }
  ScratchFile(const ScratchFile&) = delete;
  ~ScratchFile() { std::remove(path_.c_str()); }
  const std::string& path() const { return path_; }

 private:
  const std::string path_;
};

class CoordinationService final : public proto::Coordination::Service {
 public:
  CoordinationService(JobManager& job_manager, const RpcSecurity& security)
      : job_manager_(job_manager), security_(security) {}

  Status Attend(ServerContext* call,
                grpc::ServerReaderWriter<proto::WorkerCommand, proto::WorkerEvent>* stream) override {
    return security_.Answer(*call, [&] {
      proto::WorkerEvent event;
      if (!stream->Read(&event) || event.registration().slots() < 1) Fail(Fault::kUser, "a worker must register first");
      BlockingQueue<proto::WorkerCommand> commands;
      const int64_t worker = job_manager_.AddWorker(
          event.registration(),
          {[&](proto::WorkerCommand command) { commands.Push(std::move(command)); }, [call] { call->TryCancel(); }});
      const std::jthread writer([&] {
        for (std::vector<proto::WorkerCommand> due; !(due = commands.TakeAll()).empty();) {
          for (const proto::WorkerCommand& command : due) stream->Write(command);
        }
      });
      while (stream->Read(&event)) job_manager_.OnWorkerEvent(worker, std::move(event));
      job_manager_.RemoveWorker(worker, "its connection has closed");
      commands.Close();
      call->TryCancel();
    });
  }

  Status Heartbeat(ServerContext* call, const proto::WorkerInfo* worker, proto::Nothing* /*reply*/) override {
    return security_.Answer(*call, [&] {
      if (!job_manager_.Heartbeat(worker->id())) Fail(Fault::kUser, "the JobManager has given up on this worker");
    });
  }

  Status Upload(ServerContext* call, grpc::ServerReader<proto::FileChunk>* stream, proto::Nothing* /*reply*/) override {
    return security_.Answer(*call, [&] {
      const ScratchFile scratch(job_manager_.scratch_folder());
      std::ofstream file(scratch.path(), std::ios::binary);
      proto::FileChunk chunk;
      while (!chunk.is_last()) {
        if (!stream->Read(&chunk)) Fail(Fault::kExternal, "the upload broke off");
        file << chunk.content();
      }
      file.close();
      if (!file) Fail(Fault::kExternal, "the JobManager cannot write {}: {}", scratch.path(), std::strerror(errno));
      job_manager_.OpenStorage(chunk.job_id())->Upload(scratch.path(), chunk.name());
    });
  }

  Status Download(ServerContext* call, const proto::FileChunk* request,
                  grpc::ServerWriter<proto::FileChunk>* stream) override {
    return security_.Answer(*call, [&] {
      const ScratchFile scratch(job_manager_.scratch_folder());
      job_manager_.OpenStorage(request->job_id())->Download(request->name(), scratch.path());
      std::ifstream file(scratch.path(), std::ios::binary);
      proto::FileChunk chunk;
      do {
        chunk.set_is_last(!ReadFileChunk(file, *chunk.mutable_content()));
      } while (stream->Write(chunk) && !chunk.is_last());
    });
  }

  Status ListFiles(ServerContext* call, const proto::FileChunk* request, proto::FileNames* reply) override {
    return security_.Answer(*call, [&] {
      for (std::string& name : job_manager_.OpenStorage(request->job_id())->List()) reply->add_names(std::move(name));
    });
  }

  Status RemoveFile(ServerContext* call, const proto::FileChunk* request, proto::Nothing* /*reply*/) override {
    return security_.Answer(*call, [&] { job_manager_.OpenStorage(request->job_id())->Remove(request->name()); });
  }

  Status FetchPlugin(ServerContext* call, const proto::PluginRef* plugin, proto::FileChunk* reply) override {
    return security_.Answer(*call, [&] { reply->set_content(job_manager_.ReadPlugin(*plugin)); });
  }

 private:
  JobManager& job_manager_;
  const RpcSecurity& security_;
};

}  // namespace

struct JobManagerRpcServer::Parts {
  Parts(JobManager& job_manager, const std::string& token, const std::string& host, int wanted_port)
      : security(token),
        cluster(job_manager, security),
        coordination(job_manager, security),
        port(wanted_port),
        server(security.Listen(host, port, false, {&cluster, &coordination})) {}

  RpcSecurity security;
  ClusterService cluster;
  CoordinationService coordination;
  int port;
  std::unique_ptr<grpc::Server> server;
};

JobManagerRpcServer::JobManagerRpcServer(JobManager& job_manager, const std::string& token, const std::string& host,
                                         int port)
    : parts_(std::make_unique<Parts>(job_manager, token, host, port)) {}

JobManagerRpcServer::~JobManagerRpcServer() { parts_->server->Shutdown(std::chrono::system_clock::now()); }

int JobManagerRpcServer::port() const { return parts_->port; }

}  // namespace millrace
