#pragma once

#include <memory>
#include <string>

#include "common/base/machine.h"
#include "taskmanager/source_wrapper.h"

namespace millrace {

class ClusterApi;

// A JobManager and one TaskManager in this process. It opens no port.
class EmbeddedCluster {
 public:
  struct Options {
    std::string data_dir;  // If empty, nothing outlasts the cluster.
    std::string plugin_dir;
    int slots = UsableCores();
    size_t memory_bytes = DefaultMemoryBytes();
    SourceWrapper wrap_source;
  };

  explicit EmbeddedCluster(const Options& options);
  ~EmbeddedCluster();

  ClusterApi& api();
  // For a process that is about to exit, and need not wait while threads end and memory is freed.
  void RemoveTemporaryFiles();

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace millrace
