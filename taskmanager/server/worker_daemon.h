#pragma once

#include <memory>
#include <string>

namespace millrace {

class TaskManager;

// A TaskManager in a cluster: it serves its exchange, and stays registered with the JobManager, or tries to be.
// It lasts until its process exits.
class WorkerDaemon {
 public:
  struct Options {
    std::string data_dir;
    std::string job_manager;
    std::string token;
    std::string bind;
    std::string advertised_host;
    int rpc_port;
    int slots;
    size_t memory_bytes;
  };

  explicit WorkerDaemon(const Options& options);
  ~WorkerDaemon() = delete;

  void Register(int http_port);
  // Has its jobs moved away through a checkpoint, and waits for that, but no longer than this.
  void Drain(int64_t timeout_ms);

  // From any thread.
  bool is_registered() const;
  const TaskManager& task_manager() const;

 private:
  class Impl;
  Impl* const impl_;
};

}  // namespace millrace
