#include "taskmanager/server/exchange_server.h"

#include "common/base/blocking_queue.h"
#include "common/columns/batch_wire.h"
#include "common/rpc/rpc.h"
#include "proto/services.grpc.pb.h"
#include "taskmanager/task/execution.h"
#include "taskmanager/task_manager.h"

namespace millrace {
namespace {

// A backlog of small messages goes out in frames of about this size.
constexpr size_t kFrameBytes = 256 << 10;
constexpr int64_t kDeploymentSkewMs = 10'000;

std::atomic<int64_t> sent_bytes = 0;

class RpcOutbox final : public Outbox {
 public:
  RpcOutbox(const RpcSecurity& security, const proto::Slot& peer, proto::Attempt attempt,
            std::function<void(const Error&)> on_failure)
      : peer_("the worker " + peer.address()),
        attempt_(std::move(attempt)),
        on_failure_(std::move(on_failure)),
        stub_(proto::Exchange::NewStub(security.Connect(peer.address(), peer.in_clear()))),
        call_(security.NewCall()),
        writer_([this] { Run(); }) {}

  ~RpcOutbox() override {
    closing_ = true;
    queue_.Close();
    call_->TryCancel();
  }

  void Send(uint64_t channel, Message message) override { queue_.Push({channel, std::move(message)}); }

 private:
  void Run() {
    NameThisThread("exchange");
    proto::Nothing reply;
    const auto stream = stub_->Send(call_.get(), &reply);
    try {
      WriteUntilBroken(*stream);
      queue_.Close();
      CheckCall(stream->Finish(), peer_);
      Fail(Fault::kExternal, "{} has closed the exchange", peer_);
    } catch (...) {
      if (!closing_) on_failure_(CurrentError());
    }
  }

  void WriteUntilBroken(grpc::ClientWriter<proto::ExchangeFrame>& stream) {
    proto::ExchangeFrame frame;
    *frame.mutable_attempt() = attempt_;
    for (std::vector<std::pair<uint64_t, Message>> due; !(due = queue_.TakeAll()).empty(); due.clear()) {
      size_t bytes = 0;
      for (auto& [channel, message] : due) {
        proto::ExchangeFrame::Entry& entry = *frame.add_entries();
        entry.set_channel(channel);
        entry.set_kind(static_cast<int>(message.kind));
        entry.set_value(message.value);
        if (message.kind == Message::Kind::kBatch)
          EncodeBatch(std::exchange(message.batch, {}), *entry.mutable_batch());
        bytes += entry.batch().size();
        if (bytes < kFrameBytes && &message != &due.back().second) continue;
        if (!stream.Write(frame)) return;
        sent_bytes += static_cast<int64_t>(bytes);
        frame.clear_entries();
        bytes = 0;
      }
    }
  }

  const std::string peer_;
  const proto::Attempt attempt_;
  const std::function<void(const Error&)> on_failure_;
  const std::unique_ptr<proto::Exchange::Stub> stub_;
  const std::unique_ptr<grpc::ClientContext> call_;
  BlockingQueue<std::pair<uint64_t, Message>> queue_;
  std::atomic<bool> closing_ = false;
  std::jthread writer_;
};

class RpcNetwork final : public Network {
 public:
  explicit RpcNetwork(const RpcSecurity& security) : security_(security) {}

  std::unique_ptr<Outbox> Connect(const proto::Slot& peer, const proto::Attempt& attempt,
                                  std::function<void(const Error&)> on_failure) override {
    return std::make_unique<RpcOutbox>(security_, peer, attempt, std::move(on_failure));
  }

 private:
  const RpcSecurity& security_;
};

void Deliver(proto::ExchangeFrame& frame, Execution& execution) {
  for (proto::ExchangeFrame::Entry& entry : *frame.mutable_entries()) {
    Message message{static_cast<Message::Kind>(entry.kind()), entry.value()};
    if (message.kind == Message::Kind::kBatch) {
      message.batch = DecodeBatch(std::make_shared<std::string>(std::move(*entry.mutable_batch())));
    }
    execution.Receive(entry.channel(), std::move(message));
  }
}

}  // namespace

std::unique_ptr<Network> MakeRpcNetwork(const RpcSecurity& security) { return std::make_unique<RpcNetwork>(security); }

int64_t ExchangeSentBytes() { return sent_bytes; }

class ExchangeServer::Service final : public proto::Exchange::Service {
 public:
  Service(TaskManager& task_manager, const RpcSecurity& security) : task_manager_(task_manager), security_(security) {}

  grpc::Status Send(grpc::ServerContext* call, grpc::ServerReader<proto::ExchangeFrame>* stream,
                    proto::Nothing* /*reply*/) override {
    return security_.Answer(*call, [&] {
      proto::ExchangeFrame frame;
      if (!stream->Read(&frame)) return;
      const std::shared_ptr<Execution> execution = task_manager_.AwaitExecution(frame.attempt(), kDeploymentSkewMs);
      if (!execution) Fail(Fault::kExternal, "a worker does not run the attempt that it was sent rows for");
      try {
        do {
          Deliver(frame, *execution);
        } while (stream->Read(&frame));
        // The stream ends only when the attempt is released, and then the JobManager ignores this.
        Fail(Fault::kExternal, "the exchange with another worker has broken");
      } catch (...) {
        ReportFailure(execution->environment(), CurrentError());
      }
    });
  }

  int port = 0;
  std::unique_ptr<grpc::Server> server;

 private:
  TaskManager& task_manager_;
  const RpcSecurity& security_;
};

ExchangeServer::ExchangeServer(TaskManager& task_manager, const RpcSecurity& security, const std::string& host,
                               int port, bool in_clear)
    : service_(std::make_unique<Service>(task_manager, security)) {
  service_->port = port;
  service_->server = security.Listen(host, service_->port, in_clear, {service_.get()});
}

ExchangeServer::~ExchangeServer() { service_->server->Shutdown(std::chrono::system_clock::now()); }

int ExchangeServer::port() const { return service_->port; }

}  // namespace millrace
