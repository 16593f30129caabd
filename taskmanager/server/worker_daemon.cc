#include "taskmanager/server/worker_daemon.h"

#include <fstream>
#include <sstream>

#include "common/base/blocking_queue.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/rpc/addresses.h"
#include "common/rpc/rpc.h"
#include "proto/services.grpc.pb.h"
#include "taskmanager/server/exchange_server.h"
#include "taskmanager/task_manager.h"

namespace millrace {
namespace {

constexpr int64_t kHeartbeatMs = 1000;
constexpr int64_t kHeartbeatTimeoutMs = 2000;
constexpr int kMostMissedHeartbeats = 4;
constexpr auto kReconnectPause = std::chrono::milliseconds(200);

using Stub = proto::Coordination::Stub;

// A job's files in the JobManager's own folder.
class RemoteStorage final : public CheckpointStorage {
 public:
  using StubSource = std::function<std::shared_ptr<Stub>()>;

  RemoteStorage(const RpcSecurity& security, StubSource stub, std::string job_id)
      : security_(security), stub_(std::move(stub)), job_id_(std::move(job_id)) {}

  void Upload(const std::string& local_path, const std::string& name) override {
    std::ifstream file(local_path, std::ios::binary);
    Send(file, name);
    std::remove(local_path.c_str());
  }
  void Download(const std::string& name, const std::string& local_path) override {
    std::ofstream file(local_path, std::ios::binary);
    Receive(name, file);
    file.close();
    if (!file) Fail(Fault::kExternal, "cannot write {}: {}", local_path, std::strerror(errno));
  }
  void Put(const std::string& name, const std::string& content) override {
    std::istringstream in(content);
    Send(in, name);
  }
  std::string Get(const std::string& name) override {
    std::ostringstream out;
    Receive(name, out);
    return std::move(out).str();
  }
  std::vector<std::string> List() override {
    proto::FileNames reply;
    Checked(stub_()->ListFiles(security_.NewCall().get(), About(""), &reply));
    return {reply.names().begin(), reply.names().end()};
  }
  void Remove(const std::string& name) override {
    proto::Nothing reply;
    Checked(stub_()->RemoveFile(security_.NewCall().get(), About(name), &reply));
  }
  void RemoveAll() override { Check(false, "only the JobManager removes a job's folder"); }

 private:
  static void Checked(const grpc::Status& status) { CheckCall(status, "the JobManager"); }

  proto::FileChunk About(const std::string& name) const {
    proto::FileChunk chunk;
    chunk.set_job_id(job_id_);
    chunk.set_name(name);
    return chunk;
  }

  void Send(std::istream& in, const std::string& name) {
    const auto stub = stub_();
    const auto call = security_.NewCall();
    proto::Nothing reply;
    const auto stream = stub->Upload(call.get(), &reply);
    proto::FileChunk chunk = About(name);
    do {
      chunk.set_is_last(!ReadFileChunk(in, *chunk.mutable_content()));
    } while (stream->Write(chunk) && !chunk.is_last());
    stream->WritesDone();
    Checked(stream->Finish());
  }

  void Receive(const std::string& name, std::ostream& out) {
    const auto stub = stub_();
    const auto call = security_.NewCall();
    const auto stream = stub->Download(call.get(), About(name));
    for (proto::FileChunk chunk; stream->Read(&chunk);) out << chunk.content();
    Checked(stream->Finish());
  }

  const RpcSecurity& security_;
  const StubSource stub_;
  const std::string job_id_;
};

// One registration with the JobManager. Commands, heartbeats and files do not wait behind each other.
struct Connection {
  Connection(const RpcSecurity& security, const std::string& address)
      : control(proto::Coordination::NewStub(security.Connect(address))),
        heartbeats(proto::Coordination::NewStub(security.Connect(address))),
        files(proto::Coordination::NewStub(security.Connect(address))),
        call(security.NewCall()) {}

  const std::unique_ptr<Stub> control;
  const std::unique_ptr<Stub> heartbeats;
  const std::shared_ptr<Stub> files;
  const std::unique_ptr<grpc::ClientContext> call;
  BlockingQueue<proto::WorkerEvent> events;
  std::atomic<int64_t> worker_id = 0;
  int missed_heartbeats = 0;
};

}  // namespace

class WorkerDaemon::Impl final : private JobManagerLink {
 public:
  explicit Impl(Options options)
      : options_(std::move(options)),
        security_(options_.token),
        network_(MakeRpcNetwork(security_)),
        task_manager_(options_.data_dir, options_.memory_bytes, *this, network_.get()),
        exchange_(task_manager_, security_, options_.bind, options_.rpc_port, IsLoopback(options_.bind)),
        connection_(std::make_shared<Connection>(security_, options_.job_manager)) {}

  void Register(int http_port) {
    proto::WorkerInfo& info = *registration_.mutable_registration();
    info.set_address(HostAndPort(options_.advertised_host, exchange_.port()));
    info.set_http_address(HostAndPort(options_.advertised_host, http_port));
    info.set_in_clear(IsLoopback(options_.bind));
    info.set_slots(options_.slots);
    info.set_memory_bytes(static_cast<int64_t>(options_.memory_bytes));
    LogInfo("the TaskManager listens on {} for RPC and on {} for HTTP", info.address(), info.http_address());
    std::thread([this] { StayRegistered(); }).detach();
    heart_.Post([this] { Beat(); });
  }

  void Drain(int64_t timeout_ms) {
    proto::WorkerEvent event;
    event.set_wants_to_leave(true);
    leaving_ = true;
    Send(std::move(event));
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, std::chrono::milliseconds(timeout_ms),
                      [&] { return drained_ || connection_->worker_id == 0; });
  }

  bool is_registered() const { return connection()->worker_id != 0; }
  const TaskManager& task_manager() const { return task_manager_; }

 private:
  std::shared_ptr<Connection> connection() const {
    const std::lock_guard lock(mutex_);
    return connection_;
  }

  void Send(proto::WorkerEvent event) override { connection()->events.Push(std::move(event)); }

  std::unique_ptr<CheckpointStorage> OpenStorage(const std::string& job_id) override {
    return std::make_unique<RemoteStorage>(
        security_, [this] { return connection()->files; }, job_id);
  }

  std::string FetchPlugin(const proto::PluginRef& plugin) override {
    proto::FileChunk reply;
    CheckCall(connection()->files->FetchPlugin(security_.NewCall().get(), plugin, &reply), "the JobManager");
    return reply.content();
  }

  void StayRegistered() {
    NameThisThread("commands");
    for (std::string last_cause; !leaving_; std::this_thread::sleep_for(kReconnectPause)) {
      const std::shared_ptr<Connection> current = connection();
      try {
        Attend(*current);
      } catch (const Error& error) {
        if (std::exchange(last_cause, error.what()) != error.what() || current->worker_id != 0) {
          LogWarning("{}; trying again", error.what());
        }
      }
      task_manager_.ReleaseAll();
      const std::lock_guard lock(mutex_);
      connection_ = std::make_shared<Connection>(security_, options_.job_manager);
      changed_.notify_all();
    }
  }

  void Attend(Connection& connection) {
    const auto stream = connection.control->Attend(connection.call.get());
    stream->Write(registration_);
    std::jthread writer([&] {
      for (std::vector<proto::WorkerEvent> due; !(due = connection.events.TakeAll()).empty();) {
        for (const proto::WorkerEvent& event : due) stream->Write(event);
      }
    });
    for (proto::WorkerCommand command; stream->Read(&command);) {
      if (command.has_registered_as()) {
        connection.worker_id = command.registered_as();
        LogInfo("registered with the JobManager at {}", options_.job_manager);
      } else if (command.has_drained()) {
        const std::lock_guard lock(mutex_);
        drained_ = true;
        changed_.notify_all();
      } else {
        task_manager_.Handle(std::move(command));
      }
    }
    connection.events.Close();
    writer.join();
    // After a command that could not be read the stream is still open, and Finish would wait for ever.
    stream->WritesDone();
    CheckCall(stream->Finish(), "the JobManager at " + options_.job_manager);
  }

  // A worker that is cut off ends its tasks, as the JobManager will have moved them.
  void Beat() {
    const std::shared_ptr<Connection> current = connection();
    if (current->worker_id != 0) {
      proto::WorkerInfo request;
      request.set_id(current->worker_id);
      proto::Nothing reply;
      const grpc::Status status =
          current->heartbeats->Heartbeat(security_.NewCall(kHeartbeatTimeoutMs).get(), request, &reply);
      current->missed_heartbeats = status.ok() ? 0 : current->missed_heartbeats + 1;
      if (current->missed_heartbeats >= kMostMissedHeartbeats || status.error_code() == grpc::INVALID_ARGUMENT)
        current->call->TryCancel();
    }
    heart_.PostAfter(kHeartbeatMs, [this] { Beat(); });
  }

  const Options options_;
  const RpcSecurity security_;
  const std::unique_ptr<Network> network_;
  TaskManager task_manager_;
  ExchangeServer exchange_;
  proto::WorkerEvent registration_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<Connection> connection_;
  bool drained_ = false;
  std::atomic<bool> leaving_ = false;
  EventLoop heart_{"heartbeat"};
};

WorkerDaemon::WorkerDaemon(const Options& options) : impl_(new Impl(options)) {}
void WorkerDaemon::Register(int http_port) { impl_->Register(http_port); }
void WorkerDaemon::Drain(int64_t timeout_ms) { impl_->Drain(timeout_ms); }
bool WorkerDaemon::is_registered() const { return impl_->is_registered(); }
const TaskManager& WorkerDaemon::task_manager() const { return impl_->task_manager(); }

}  // namespace millrace
