#pragma once

#include <string>
#include <vector>

namespace millrace {
namespace proto {
class PluginRef;
}

// A daemon's copies of plugins, filed by the hash of their content. Thread-safe.
class PluginFolder {
 public:
  explicit PluginFolder(std::string folder) : folder_(std::move(folder)) {}

  proto::PluginRef Store(const std::string& file_name, const std::string& content) const;
  bool Has(const proto::PluginRef& plugin) const;
  std::string Read(const proto::PluginRef& plugin) const;
  // As LoadPlugin.
  std::vector<std::string> Load(const proto::PluginRef& plugin) const;

 private:
  std::string PathOf(const proto::PluginRef& plugin) const;

  const std::string folder_;
};

}  // namespace millrace
