#include "jobmanager/job/plugin_guard.h"

#include <cstdio>

#include "common/base/files.h"

namespace millrace {

std::shared_ptr<void> PluginGuard::Enter(const std::string& job_id,
                                         const google::protobuf::RepeatedPtrField<proto::PluginRef>& plugins) const {
  if (plugins.empty()) return nullptr;
  WriteFile(marks_folder_ + '/' + job_id, "");
  std::shared_ptr<void> inside(nullptr, [this, job_id](void* /*nothing*/) { TakeMark(job_id); });
  for (const proto::PluginRef& plugin : plugins) folder_.Load(plugin);
  return inside;
}

bool PluginGuard::TakeMark(const std::string& job_id) const {
  return std::remove((marks_folder_ + '/' + job_id).c_str()) == 0;
}

}  // namespace millrace
