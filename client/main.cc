#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "client/commands/command_line.h"
#include "common/rpc/token.h"

namespace {

// The limits on nesting count on it. A thread's stack otherwise follows `ulimit -s`, and is 2 MiB if that is unlimited.
void GiveThreadsTheUsualStack() {
  pthread_attr_t attributes;
  size_t bytes = 0;
  pthread_getattr_default_np(&attributes);
  pthread_attr_getstacksize(&attributes, &bytes);
  pthread_attr_setstacksize(&attributes, std::max<size_t>(bytes, 8 << 20));
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

}  // namespace

int main(int argc, char** argv) {
  GiveThreadsTheUsualStack();
  std::signal(SIGPIPE, SIG_IGN);
  millrace::TakeTokenFromEnvironment();
  const int status = millrace::RunCommandLine(argc, argv);
  std::fflush(nullptr);
  // Threads may still be freeing a job's state, so static objects must not be destroyed under them.
  std::_Exit(status);
}
