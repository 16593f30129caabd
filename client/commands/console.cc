#include "client/commands/console.h"

#include <semaphore.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "client/output/text_grid.h"
#include "client/sql_client.h"
#include "common/base/error.h"

namespace millrace {
namespace {

std::atomic<int> stop_signal = 0;
sem_t signalled;

void OnStopSignal(int signal) {
  if (stop_signal.exchange(signal) == 0) {
    sem_post(&signalled);
    return;
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void WriteOutput(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  if (errno == EPIPE) throw Interrupted();
  Fail(Fault::kExternal, "cannot write to standard output: {}", std::strerror(errno));
}

void WriteMessage(std::string_view text) { std::fputs((ForTerminal(text, true) + '\n').c_str(), stderr); }

void CatchStopSignals() {
  sem_init(&signalled, 0, 0);
  std::signal(SIGINT, OnStopSignal);
  std::signal(SIGTERM, OnStopSignal);
}

int StopSignal() { return stop_signal; }
void ClearStopSignal() { stop_signal = 0; }

void AwaitStopSignal() {
  while (stop_signal == 0) sem_wait(&signalled);
}

}  // namespace millrace
