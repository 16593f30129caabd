#include "connectors/executable/child_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "common/base/text.h"
#include "connectors/formats/format.h"
#include "connectors/sdk_files.h"

namespace millrace::executable {
namespace {

constexpr size_t kLongestLine = 256 << 20;
constexpr size_t kReadBytes = 256 << 10;

std::vector<std::string> Environment(const std::string& helper_folder) {
  std::vector<std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    if (!variable.starts_with("MILLRACE_") && !variable.starts_with("PYTHONPATH=")) variables.emplace_back(variable);
  }
  const char* python_path = std::getenv("PYTHONPATH");
  variables.push_back("PYTHONPATH=" + helper_folder + (python_path == nullptr ? "" : std::string(":") + python_path));
  return variables;
}

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Program ScriptProgram(const std::string& file, const std::string& path, std::string_view content) {
  if (content.starts_with("\xEF\xBB\xBF")) content.remove_prefix(3);
  if (!content.starts_with("#!")) {
    if (file.ends_with(".py")) return {file, {"python3", path}};
    Fail(Fault::kUser, "plugin {} is not a shared library, a program, or a script that starts with #!", file);
  }
  const std::string_view line = Trim(content.substr(2, content.find('\n') - 2));
  const size_t space = line.find_first_of(" \t");
  Program program{file, {std::string(line.substr(0, space))}};
  if (space != std::string_view::npos) program.command.emplace_back(Trim(line.substr(space)));
  program.command.push_back(path);
  return program;
}

ChildProcess::ChildProcess(const Program& program, Await await) : file_(program.file), await_(std::move(await)) {
  const EmbeddedFile& helper = *std::ranges::find(SdkFiles(), "millrace_plugin.py", &EmbeddedFile::path);
  WriteFile(helper_folder_.path() + '/' + std::string(helper.path), helper.content);
  // Its input is a socket, so that writing to a process that has ended raises no SIGPIPE.
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) FailSystemCall("start plugin", file_);
  input_ = Descriptor(ends[0]);
  const Descriptor its_input(ends[1]);
  if (pipe2(ends, O_CLOEXEC) != 0) FailSystemCall("start plugin", file_);
  output_ = Descriptor(ends[0]);
  fcntl(output_.get(), F_SETPIPE_SZ, kReadBytes);
  Spawn(program, its_input, Descriptor(ends[1]));
}

void ChildProcess::Spawn(const Program& program, const Descriptor& its_input, const Descriptor& its_output) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, its_input.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, its_output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::vector<std::string> command = program.command;
  std::vector<std::string> variables = Environment(helper_folder_.path());
  const int error =
      posix_spawnp(&id_, command[0].c_str(), &files, &attributes, Pointers(command).data(), Pointers(variables).data());
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) FailSystemCall("start plugin", file_ + " with " + command[0], error);
}

ChildProcess::~ChildProcess() { Stop(); }

// Closing its streams asks it to end. It is not reaped before the kill, so its group's number is still its own.
int ChildProcess::Stop() {
  constexpr int kGraceMillis = 200;
  if (id_ == 0) return 0;
  input_ = Descriptor();
  output_ = Descriptor();
  for (int waited = 0; waited < kGraceMillis; ++waited) {
    siginfo_t ended{};
    if (waitid(P_PID, id_, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid != 0) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  kill(-id_, SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(id_, &status, 0));
  id_ = 0;
  return status;
}

void ChildProcess::FailAsEnded() {
  const int status = Stop();
  Fail(Fault::kExternal,
       "plugin {} ended before it had answered, {}. Its standard error is that of the process that ran it", file_,
       WIFSIGNALED(status) ? fmt::format("by signal {}", WTERMSIG(status))
                           : fmt::format("with status {}", WEXITSTATUS(status)));
}

// A process that has ended is noticed by ReceiveLine, which first gives its last words.
void ChildProcess::SendLine(std::string line) {
  line += '\n';
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t size = send(input_.get(), rest.data(), rest.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (size >= 0) {
      rest.remove_prefix(size);
    } else if (errno != EAGAIN || !await_(-1)) {
      return;
    }
  }
}

std::string_view ChildProcess::ReceiveLine() {
  for (size_t searched = begin_;;) {
    const size_t newline = std::string_view(buffer_.data(), end_).find('\n', searched);
    if (newline != std::string_view::npos) {
      const size_t begin = std::exchange(begin_, newline + 1);
      return {buffer_.data() + begin, newline - begin};
    }
    if (begin_ > 0) std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    searched = end_ -= std::exchange(begin_, 0);
    if (end_ > kLongestLine) Fail(Fault::kData, "plugin {} sent a line longer than {} MiB", file_, kLongestLine >> 20);
    buffer_.resize(std::max(buffer_.size(), end_ + kReadBytes + formats::kChunkPadding));
    if (!await_(output_.get())) Fail(Fault::kExternal, "plugin {} did not answer", file_);
    const ssize_t size = TEMP_FAILURE_RETRY(read(output_.get(), buffer_.data() + end_, kReadBytes));
    if (size <= 0) FailAsEnded();
    end_ += size;
  }
}

}  // namespace millrace::executable
