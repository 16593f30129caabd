#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "common/base/descriptor.h"
#include "common/base/files.h"

namespace millrace::executable {

struct Program {
  std::string file;  // For messages.
  std::vector<std::string> command;
};

// A script is run by the interpreter that its first line names, or by python3 if its name ends in .py.
Program ScriptProgram(const std::string& file, const std::string& path, std::string_view content);

// A running plugin, which sees none of Millrace's variables. It is killed with its descendants on destruction.
class ChildProcess {
 public:
  // Waits until a descriptor is readable, or for a moment if it is -1. It returns false to give up.
  using Await = std::function<bool(int fd)>;

  ChildProcess(const Program& program, Await await);
  ChildProcess(const ChildProcess&) = delete;
  ~ChildProcess();

  void SendLine(std::string line);
  // Valid until the next call, and padded for simdjson. Throws Error(kExternal) if the process ends first.
  std::string_view ReceiveLine();
  const std::string& file() const { return file_; }

 private:
  void Spawn(const Program& program, const Descriptor& its_input, const Descriptor& its_output);
  // Returns its status, as waitpid gives it.
  int Stop();
  [[noreturn]] void FailAsEnded();

  const std::string file_;
  const Await await_;
  const TemporaryFolder helper_folder_;
  Descriptor input_;
  Descriptor output_;
  pid_t id_ = 0;
  std::string buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
};

}  // namespace millrace::executable
