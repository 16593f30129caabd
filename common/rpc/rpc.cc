#include "common/rpc/rpc.h"

#include <istream>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/rpc/addresses.h"
#include "common/rpc/rpc_tls.h"
#include "common/rpc/token.h"

namespace millrace {
namespace {

constexpr int kLargestMessage = 1 << 30;
constexpr int kLargestMetadata = 1 << 20;
constexpr size_t kLongestErrorMessage = 64 << 10;
constexpr int kKeepAliveMs = 5000;
constexpr int kKeepAliveTimeoutMs = 15'000;
constexpr size_t kShortestTokenBeyondLoopback = 16;

// gRPC itself gives none of these codes, so they tell a handler's Error from a broken call.
constexpr std::pair<Fault, grpc::StatusCode> kCodes[] = {{Fault::kUser, grpc::INVALID_ARGUMENT},
                                                         {Fault::kData, grpc::DATA_LOSS},
                                                         {Fault::kExternal, grpc::ABORTED},
                                                         {Fault::kBug, grpc::FAILED_PRECONDITION}};

// Each failed handshake would be logged, though the call's status says the same. GRPC_VERBOSITY brings the log back.
void QuietenLog() {
  if (getenv("GRPC_VERBOSITY") == nullptr) gpr_set_log_function([](gpr_log_func_args* /*entry*/) {});
}

bool HasOwnCertificate() { return ChosenRpcTls().files != TlsFiles(); }

Certificate ReadOwnCertificate() {
  const TlsFiles& files = ChosenRpcTls().files;
  if (files.certificate.empty() || files.key.empty() || files.authority.empty() || !ChosenRpcTls().is_on) {
    Fail(Fault::kUser, "--rpc-cert, --rpc-key and --rpc-ca go together, and not with --rpc-tls off");
  }
  // gRPC does not say what is wrong with a file.
  MakeServerTls(files);
  ForbidToSql(files.key);
  return {ReadFile(files.certificate), ReadFile(files.key)};
}

}  // namespace

RpcTls& ChosenRpcTls() {
  static RpcTls chosen;
  return chosen;
}

RpcSecurity::RpcSecurity(std::string token)
    : token_(std::move(token)),
      certificate_(HasOwnCertificate() ? ReadOwnCertificate() : CertificateOfToken(token_)),
      authority_(HasOwnCertificate() ? ReadFile(ChosenRpcTls().files.authority) : certificate_.certificate) {}

bool ReadFileChunk(std::istream& file, std::string& chunk) {
  constexpr size_t kSmallest = 64 << 10;
  constexpr size_t kLargest = 1 << 20;
  chunk.resize(chunk.empty() ? kSmallest : kLargest);
  file.read(chunk.data(), std::ssize(chunk));
  if (!file && !file.eof()) Fail(Fault::kExternal, "cannot read a checkpoint file: {}", std::strerror(errno));
  chunk.resize(file.gcount());
  return !file.eof();
}

std::shared_ptr<grpc::Channel> RpcSecurity::Connect(const std::string& address, bool in_clear) const {
  CheckAddress(address);
  QuietenLog();
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kLargestMessage);
  arguments.SetInt(GRPC_ARG_MAX_METADATA_SIZE, kLargestMetadata);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepAliveMs);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepAliveTimeoutMs);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  if (in_clear || !ChosenRpcTls().is_on)
    return grpc::CreateCustomChannel("dns:///" + address, grpc::InsecureChannelCredentials(), arguments);
  if (!HasOwnCertificate()) arguments.SetSslTargetNameOverride(kClusterHostName);
  const grpc::SslCredentialsOptions mutual{authority_, certificate_.private_key, certificate_.certificate};
  return grpc::CreateCustomChannel("dns:///" + address, grpc::SslCredentials(mutual), arguments);
}

std::unique_ptr<grpc::ClientContext> RpcSecurity::NewCall(int64_t timeout_ms) const {
  auto call = std::make_unique<grpc::ClientContext>();
  call->AddMetadata("authorization", "Bearer " + token_);
  if (timeout_ms > 0) call->set_deadline(std::chrono::system_clock::now() + std::chrono::milliseconds(timeout_ms));
  return call;
}

std::unique_ptr<grpc::Server> RpcSecurity::Listen(const std::string& host, int& port, bool in_clear,
                                                  const std::vector<grpc::Service*>& services) const {
  if (!IsLoopback(host) && token_.size() < kShortestTokenBeyondLoopback) {
    Fail(Fault::kUser, "beyond loopback the token must have {} characters or more; try `openssl rand -hex 32`",
         kShortestTokenBeyondLoopback);
  }
  QuietenLog();
  grpc::SslServerCredentialsOptions mutual(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  mutual.pem_root_certs = authority_;
  mutual.pem_key_cert_pairs.push_back({certificate_.private_key, certificate_.certificate});

  const std::string address = HostAndPort(host, port);
  grpc::ServerBuilder builder;
  builder.AddListeningPort(
      address,
      in_clear || !ChosenRpcTls().is_on ? grpc::InsecureServerCredentials() : grpc::SslServerCredentials(mutual),
      &port);
  builder.SetMaxReceiveMessageSize(kLargestMessage);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepAliveMs);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepAliveTimeoutMs);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  for (grpc::Service* service : services) builder.RegisterService(service);
  std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (!server) Fail(Fault::kUser, "cannot listen on {}; if the port is taken, choose another with --rpc-port", address);
  return server;
}

grpc::Status RpcSecurity::Answer(const grpc::ServerContext& call, const std::function<void()>& handler) const {
  const auto header = call.client_metadata().find("authorization");
  if (header == call.client_metadata().end() || !IsAuthorized({header->second.data(), header->second.size()}, token_)) {
    return {grpc::UNAUTHENTICATED, "the call does not carry the cluster's token"};
  }
  try {
    handler();
    return grpc::Status::OK;
  } catch (...) {
    const Error error = CurrentError();
    return {std::ranges::find(kCodes, error.fault(), [](const auto& code) { return code.first; })->second,
            std::string(error.what()).substr(0, kLongestErrorMessage)};
  }
}

void CheckCall(const grpc::Status& status, const std::string& peer) {
  if (status.ok()) return;
  for (const auto& [fault, code] : kCodes) {
    if (status.error_code() == code) throw Error(fault, status.error_message());
  }
  const bool is_refused =
      status.error_code() == grpc::UNAUTHENTICATED || status.error_message().find("Ssl handshake") != std::string::npos;
  if (is_refused && HasOwnCertificate() && status.error_code() != grpc::UNAUTHENTICATED) {
    Fail(Fault::kExternal, "{} has no certificate from --rpc-ca, or takes none: {}", peer, status.error_message());
  }
  if (is_refused) {
    Fail(Fault::kExternal, "{} has another token, or that is not its RPC port; set MILLRACE_TOKEN to the cluster's",
         peer);
  }
  Fail(Fault::kExternal, "cannot reach {}: {}", peer, status.error_message());
}

}  // namespace millrace
