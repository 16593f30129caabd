#include "connectors/host/plugin_folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <mutex>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/secrets.h"
#include "common/base/text.h"
#include "connectors/host/plugins.h"
#include "proto/control.pb.h"

namespace millrace {

std::string PluginFolder::PathOf(const proto::PluginRef& plugin) const {
  for (const std::string& part : {plugin.sha256(), plugin.file_name()}) {
    if (part.empty() || part == "." || part == ".." || part.find('/') != std::string::npos) {
      Fail(Fault::kUser, "'{}' is not the name of a plugin's file", Excerpt(part));
    }
  }
  return folder_ + '/' + plugin.sha256() + '/' + plugin.file_name();
}

proto::PluginRef PluginFolder::Store(const std::string& file_name, const std::string& content) const {
  proto::PluginRef plugin;
  plugin.set_file_name(file_name);
  plugin.set_sha256(Sha256Hex(content));
  static std::mutex one_writer;
  const std::lock_guard lock(one_writer);
  if (Has(plugin)) return plugin;
  const std::string draft = PathOf(plugin) + ".new";
  WriteFile(draft, content);
  chmod(draft.c_str(), S_IRWXU);
  MoveDurably(draft, PathOf(plugin));
  return plugin;
}

bool PluginFolder::Has(const proto::PluginRef& plugin) const { return access(PathOf(plugin).c_str(), F_OK) == 0; }

std::string PluginFolder::Read(const proto::PluginRef& plugin) const { return ReadFile(PathOf(plugin)); }

std::vector<std::string> PluginFolder::Load(const proto::PluginRef& plugin) const {
  return LoadPlugin(PathOf(plugin), plugin.file_name());
}

}  // namespace millrace
