#pragma once

#include <grpcpp/grpcpp.h>

#include "common/rpc/certificates.h"

// What every gRPC client and server of a cluster has in common. Only their .cc files include this.
namespace millrace {

// The next piece of a file that is being sent; false if it is the last. Throws Error(kExternal).
bool ReadFileChunk(std::istream& file, std::string& chunk);

// The token, and the TLS that follows from it or from ChosenRpcTls. Thread-safe.
class RpcSecurity {
 public:
  explicit RpcSecurity(std::string token);

  // A connection of its own. `in_clear` is only for a server that listens on loopback alone.
  std::shared_ptr<grpc::Channel> Connect(const std::string& address, bool in_clear = false) const;
  // A timeout of 0 is none.
  std::unique_ptr<grpc::ClientContext> NewCall(int64_t timeout_ms = 0) const;

  // Sets `port` if it is 0. Throws Error(kUser) if it cannot listen.
  std::unique_ptr<grpc::Server> Listen(const std::string& host, int& port, bool in_clear,
                                       const std::vector<grpc::Service*>& services) const;
  // Runs a handler if the call carries the token, and turns its exception into the call's status.
  grpc::Status Answer(const grpc::ServerContext& call, const std::function<void()>& handler) const;

 private:
  const std::string token_;
  const Certificate certificate_;
  const std::string authority_;
};

// Throws the Error that the server's handler threw, or Error(kExternal) naming `peer`.
void CheckCall(const grpc::Status& status, const std::string& peer);

}  // namespace millrace
