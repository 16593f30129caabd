#pragma once

#include <memory>

#include "connectors/host/plugin_folder.h"
#include "proto/control.pb.h"

namespace millrace {

// The JobManager's plugins. It notes on disk which jobs' plugin code is running, so that the next JobManager can tell
// which job ended this one, and is not ended by it again and again. Thread-safe.
class PluginGuard {
 public:
  explicit PluginGuard(const std::string& folder) : folder_(folder), marks_folder_(folder + "/running") {}

  const PluginFolder& folder() const { return folder_; }
  // Loads the plugins. The job counts as inside them for as long as the result lives.
  std::shared_ptr<void> Enter(const std::string& job_id,
                              const google::protobuf::RepeatedPtrField<proto::PluginRef>& plugins) const;
  // Whether the last JobManager ended while the job was inside. True only once.
  bool TakeMark(const std::string& job_id) const;

 private:
  const PluginFolder folder_;
  const std::string marks_folder_;
};

}  // namespace millrace
