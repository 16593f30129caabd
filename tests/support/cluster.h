#pragma once

#include <memory>

#include "common/rpc/cluster_api.h"
#include "tests/support/process.h"

namespace millrace::testing {

// A JobManager and TaskManagers as real processes on loopback, each with a folder of its own. If the test has failed,
// their logs are printed at the end.
class TestCluster {
 public:
  struct Daemon {
    std::unique_ptr<Process> process;
    std::string data_dir;
    int http_port;
  };

  // Returns once the workers are registered.
  explicit TestCluster(int workers = 2, int slots_each = 1, const std::string& host = "127.0.0.1");
  ~TestCluster();

  // Also after a kill, on the same folder and ports.
  void StartJobManager();
  void KillJobManager();
  // Gives its index, once it is registered.
  size_t AddWorker(int slots = 1, const std::vector<std::string>& more_flags = {});
  // The daemons that start from now on run under this command, such as `env NAME=VALUE` or `nsenter`.
  void WrapDaemons(std::vector<std::string> command) { wrapper_ = std::move(command); }
  // With SIGKILL.
  void KillWorker(size_t index);

  Daemon& job_manager() { return job_manager_; }
  Daemon& worker(size_t index) { return workers_.at(index); }
  const std::string& address() const { return address_; }
  const std::string& token() const { return token_; }
  // For the test's own files.
  std::string folder() const { return folder_.path() + "/files"; }
  ClusterApi& api() { return *api_; }

  // `millrace ARGUMENTS --cluster ...`.
  Finished Run(std::vector<std::string> arguments);
  // Runs a script that ends with an INSERT, and gives the job's id. Throws if it is refused.
  std::string Submit(const std::string& script, const std::vector<std::string>& plugins = {});
  proto::JobStatus Status(const std::string& job);
  // Throws if the job ends first.
  proto::JobStatus Await(const std::string& job, const std::string& what,
                         const std::function<bool(const proto::JobStatus&)>& holds);
  // Until one that starts after this call has completed.
  proto::JobStatus AwaitCheckpoint(const std::string& job);
  proto::JobStatus AwaitEnd(const std::string& job);

 private:
  std::unique_ptr<Process> Spawn(const char* role, const Daemon& daemon, const std::vector<std::string>& flags) const;

  TemporaryFolder folder_;
  const std::string token_;
  const std::string host_;
  std::vector<std::string> wrapper_;
  const int rpc_port_;
  const std::string address_;
  Daemon job_manager_;
  std::vector<Daemon> workers_;
  std::unique_ptr<ClusterApi> api_;
  std::string earlier_logs_;
};

// The body of a GET on loopback, or "" unless the status is 200.
std::string HttpGet(int port, const std::string& path);

}  // namespace millrace::testing
