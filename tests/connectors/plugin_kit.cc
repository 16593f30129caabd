#include "tests/connectors/plugin_kit.h"

#include <sstream>

#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace millrace::testing {
namespace {

std::string Succeed(const std::vector<std::string>& command, const Process::Environment& environment = {}) {
  const Finished finished = RunToEnd(command, environment);
  if (finished.status != 0) throw std::runtime_error(command[0] + " failed: " + finished.output + finished.errors);
  return finished.output;
}

std::string InstalledSdk() {
  static const std::string prefix = [] {
    const std::string folder = BuildPath("plugins/prefix");
    Succeed({"cmake", "--install", BuildPath(""), "--component", "sdk", "--prefix", folder});
    return folder;
  }();
  return prefix;
}

}  // namespace

std::string ExamplePlugin(const std::string& file_name) {
  if (file_name.ends_with(".py")) return SourcePath("examples/plugins/" + file_name);
  const std::string folder = BuildPath("plugins/examples");
  [[maybe_unused]] static const std::string configured =
      Succeed({"cmake", "-G", "Ninja", "-S", SourcePath("examples/plugins"), "-B", folder,
               "-DCMAKE_PREFIX_PATH=" + InstalledSdk()});
  Succeed({"cmake", "--build", folder, "--target", file_name});
  return folder + '/' + file_name;
}

std::string CompilePlugin(const std::string& compiler, const std::string& source, const std::string& output) {
  std::vector<std::string> command = {compiler,  "-shared", "-fPIC", "-Wall", "-Wextra",
                                      "-Werror", source,    "-o",    output};
  std::istringstream flags(
      Succeed({"pkg-config", "--cflags", "millrace-sdk"}, {{"PKG_CONFIG_PATH", InstalledSdk() + "/share/pkgconfig"}}));
  for (std::string flag; flags >> flag;) command.push_back(flag);
  Succeed(command);
  return output;
}

std::string ProbesPlugin() {
  static const std::string path =
      CompilePlugin("clang++", SourcePath("tests/connectors/fixtures/probes.cc"), BuildPath("plugins/probes.so"));
  return path;
}

}  // namespace millrace::testing
