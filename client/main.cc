#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "client/commands/command_line.h"
#include "common/rpc/token.h"

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  millrace::TakeTokenFromEnvironment();
  const int status = millrace::RunCommandLine(argc, argv);
  std::fflush(nullptr);
  // Threads may still be freeing a job's state, so static objects must not be destroyed under them.
  std::_Exit(status);
}
