#include "tests/support/process.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "common/base/clock.h"
#include "tests/support/paths.h"

namespace millrace::testing {
namespace {

std::vector<char*> Pointers(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Process::Process(const std::vector<std::string>& command, const Environment& environment, const std::string& input) {
  std::vector<std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string variable = *entry;
    if (!environment.contains(variable.substr(0, variable.find('=')))) variables.push_back(variable);
  }
  for (const auto& [name, value] : environment) {
    if (!value.empty()) variables.push_back(name + '=' + value);
  }
  const std::string streams[] = {folder_.path() + "/in", folder_.path() + "/out", folder_.path() + "/err"};
  for (const std::string& stream : streams) WriteFile(stream, &stream == streams ? input : "");
  const std::vector<char*> argv = Pointers(command);
  const std::vector<char*> envp = Pointers(variables);

  id_ = fork();
  if (id_ != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (int stream = 0; stream < 3; ++stream)
    dup2(open(streams[stream].c_str(), (stream == 0 ? O_RDONLY : O_WRONLY | O_APPEND) | O_CLOEXEC), stream);
  execvpe(argv[0], argv.data(), envp.data());
  _exit(127);
}

Process::~Process() {
  Signal(SIGKILL);
  if (status_ < 0) waitpid(id_, nullptr, 0);
}

void Process::Signal(int signal) const {
  if (status_ < 0) kill(id_, signal);
}

bool Process::is_running() {
  if (int raw = 0; status_ < 0 && waitpid(id_, &raw, WNOHANG) == id_)
    status_ = WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw);
  return status_ < 0;
}

int Process::Wait() {
  WaitUntil("a process ends", [&] { return !is_running(); });
  return status_;
}

Finished RunToEnd(const std::vector<std::string>& command, const Process::Environment& environment,
                  const std::string& input) {
  Process process(command, environment, input);
  const int status = process.Wait();
  return {status, process.output(), process.errors()};
}

Finished RunMillrace(std::vector<std::string> arguments, const Process::Environment& environment,
                     const std::string& input) {
  arguments.insert(arguments.begin(), BuildPath("bin/millrace"));
  return RunToEnd(arguments, environment, input);
}

void WaitUntil(const std::string& what, const std::function<bool()>& holds) {
  constexpr int64_t kHangMs = 90'000;
  const int64_t start = SteadyMillis();
  while (!holds()) {
    const int64_t waited = SteadyMillis() - start;
    if (waited > kHangMs) throw std::runtime_error("gave up waiting until " + what);
    usleep(1000 * std::clamp<int64_t>(waited / 10, 1, 50));
  }
}

int FreePort() {
  constexpr int kFirst = 20'000;
  constexpr int kCount = 12'000;
  static int next = getpid() * 53;
  while (true) {
    const int port = kFirst + next++ % kCount;
    const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const bool is_free = bind(probe, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
    close(probe);
    if (is_free) return port;
  }
}

std::vector<std::string> LinesIn(const std::string& folder) {
  std::vector<std::string> lines;
  if (!std::filesystem::exists(folder)) return lines;
  for (auto entry = std::filesystem::recursive_directory_iterator(folder); entry != end(entry); ++entry) {
    const std::string name = entry->path().filename();
    if (name.starts_with('.') || name.starts_with('_')) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file()) {
      std::ifstream file(entry->path());
      for (std::string line; std::getline(file, line);) lines.push_back(line);
    }
  }
  std::ranges::sort(lines);
  return lines;
}

}  // namespace millrace::testing
