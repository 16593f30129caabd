#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "common/base/files.h"

namespace millrace::testing {

// A child process whose output goes to files. It is killed when this is destroyed, or when the test binary dies.
class Process {
 public:
  using Environment = std::map<std::string, std::string>;

  // The program is looked for on PATH. The variables are added to this process's; an empty value removes one.
  explicit Process(const std::vector<std::string>& command, const Environment& environment = {},
                   const std::string& input = "");
  ~Process();

  int id() const { return id_; }
  void Signal(int signal) const;
  bool is_running();
  // Its exit status, or 128 and its signal. Throws if it does not end.
  int Wait();
  // So far.
  std::string output() const { return ReadFile(folder_.path() + "/out"); }
  std::string errors() const { return ReadFile(folder_.path() + "/err"); }

 private:
  TemporaryFolder folder_;
  int id_ = 0;
  int status_ = -1;
};

struct Finished {
  int status;
  std::string output;
  std::string errors;
};
Finished RunToEnd(const std::vector<std::string>& command, const Process::Environment& environment = {},
                  const std::string& input = "");
// The same for the built `millrace`.
Finished RunMillrace(std::vector<std::string> arguments, const Process::Environment& environment = {},
                     const std::string& input = "");

// Polls, and throws std::runtime_error with `what` if it does not come true. The limit is for hangs, not for speed.
void WaitUntil(const std::string& what, const std::function<bool()>& holds);
// A TCP port of loopback that is free now, and that the system does not hand out by itself.
int FreePort();
// The lines of every visible file below the folder, sorted.
std::vector<std::string> LinesIn(const std::string& folder);

}  // namespace millrace::testing
