#pragma once

#include <cstdint>
#include <string>

namespace millrace {

class ClusterApi;

// What the console does while the client waits for a job: it shows its progress, and notices when to give up.
class JobWatcher {
 public:
  JobWatcher(ClusterApi& cluster, bool is_embedded) : cluster_(cluster), is_embedded_(is_embedded) {}

  // As SqlClient::Options::poll.
  bool Poll(const std::string& job_id);

 private:
  ClusterApi& cluster_;
  const bool is_embedded_;
  std::string job_id_;
  int64_t next_status_at_ = 0;
};

}  // namespace millrace
