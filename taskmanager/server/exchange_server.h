#pragma once

#include <memory>
#include <string>

#include "taskmanager/exchange/network.h"

namespace millrace {

class RpcSecurity;
class TaskManager;

// The sending side of the exchange between workers. `security` outlives it.
std::unique_ptr<Network> MakeRpcNetwork(const RpcSecurity& security);
// Of the batches that this process has sent to other workers.
int64_t ExchangeSentBytes();

// The receiving side: a worker's gRPC port.
class ExchangeServer {
 public:
  ExchangeServer(TaskManager& task_manager, const RpcSecurity& security, const std::string& host, int port,
                 bool in_clear);
  ~ExchangeServer();
  int port() const;

 private:
  class Service;
  std::unique_ptr<Service> service_;
};

}  // namespace millrace
