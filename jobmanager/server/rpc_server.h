#pragma once

#include <memory>
#include <string>

namespace millrace {

class JobManager;

// The JobManager's gRPC port, for clients and for workers.
class JobManagerRpcServer {
 public:
  JobManagerRpcServer(JobManager& job_manager, const std::string& token, const std::string& host, int port);
  ~JobManagerRpcServer();
  int port() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace millrace
