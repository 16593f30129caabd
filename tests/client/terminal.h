#pragma once

#include "tests/support/process.h"

namespace millrace::testing {

// A real terminal, the test's own tmux, in which bash has started `millrace ARGUMENTS`. When that ends, the screen
// shows "exit status N". Its working folder is `home`, which holds the history too.
class Terminal {
 public:
  Terminal(const std::string& home, const std::vector<std::string>& arguments, Process::Environment environment = {});
  ~Terminal();

  void Type(const std::string& text);
  // By tmux's names: "Enter", "Up", "C-c".
  void Press(const std::vector<std::string>& keys);
  void Paste(const std::string& text);
  // Clears the screen, types the entry and presses Enter.
  void Enter(const std::string& entry);

  // With what has scrolled away, and without blanks at the end.
  std::string Screen() const;
  // Gives the screen once it has a match of this ECMAScript pattern.
  std::string Await(const std::string& pattern) const;
  std::string AwaitPrompt() const { return Await("millrace>$"); }
  std::string Tmux(std::vector<std::string> arguments) const;

 private:
  TemporaryFolder folder_;
  Process server_;
};

}  // namespace millrace::testing
