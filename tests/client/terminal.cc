#include "tests/client/terminal.h"

#include <regex>

#include "common/base/text.h"
#include "tests/support/paths.h"

namespace millrace::testing {
namespace {

Process::Environment WithHome(Process::Environment environment, const std::string& home) {
  environment.insert({{"XDG_STATE_HOME", home}, {"TMPDIR", home}, {"TMUX", ""}, {"LC_ALL", "C.UTF-8"}});
  return environment;
}

}  // namespace

Terminal::Terminal(const std::string& home, const std::vector<std::string>& arguments, Process::Environment environment)
    : server_({"tmux", "-D", "-f", "/dev/null", "-S", folder_.path() + "/socket"},
              WithHome(std::move(environment), home)) {
  WaitUntil("tmux listens", [&] {
    return RunToEnd({"tmux", "-N", "-S", folder_.path() + "/socket", "show-options", "-s"}).status == 0;
  });
  std::vector<std::string> command = {"new-session", "-d", "-x", "130", "-y", "30", "-c", home, "bash", "-c"};
  command.emplace_back(R"(trap : INT; LC_ALL=C "$@"; echo "exit status $?"; exec cat)");
  command.insert(command.end(), {"bash", BuildPath("bin/millrace")});
  command.insert(command.end(), arguments.begin(), arguments.end());
  Tmux(command);
}

Terminal::~Terminal() { RunToEnd({"tmux", "-N", "-S", folder_.path() + "/socket", "kill-server"}); }

std::string Terminal::Tmux(std::vector<std::string> arguments) const {
  // tmux would take it for the end of a command.
  for (std::string& argument : arguments) {
    if (argument.ends_with(';')) argument.insert(argument.size() - 1, "\\");
  }
  arguments.insert(arguments.begin(), {"tmux", "-N", "-u", "-S", folder_.path() + "/socket"});
  const Finished run = RunToEnd(arguments);
  if (run.status != 0) throw std::runtime_error("tmux: " + run.errors);
  return run.output;
}

void Terminal::Type(const std::string& text) { Tmux({"send-keys", "-l", "--", text}); }

void Terminal::Press(const std::vector<std::string>& keys) {
  for (const std::string& key : keys) Tmux({"send-keys", key});
}

void Terminal::Paste(const std::string& text) {
  WriteFile(folder_.path() + "/clipboard", text);
  Tmux({"load-buffer", folder_.path() + "/clipboard"});
  Tmux({"paste-buffer", "-p"});
}

void Terminal::Enter(const std::string& entry) {
  AwaitPrompt();
  Type("clear\r");
  WaitUntil("the screen is clear", [&] { return Trim(Tmux({"capture-pane", "-p"})) == "millrace>"; });
  Tmux({"clear-history"});
  Type(entry + '\r');
}

std::string Terminal::Screen() const { return std::string(Trim(Tmux({"capture-pane", "-p", "-S", "-"}))); }

std::string Terminal::Await(const std::string& pattern) const {
  const std::regex wanted(pattern);
  std::string screen;
  try {
    WaitUntil("the screen shows " + pattern, [&] { return std::regex_search(screen = Screen(), wanted); });
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(error.what() + ("\n" + screen));
  }
  return screen;
}

}  // namespace millrace::testing
