#include "client/commands/console.h"

#include <poll.h>
#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "client/output/live_area.h"
#include "client/sql_client.h"
#include "common/base/error.h"
#include "common/values/terminal_text.h"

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
  static const bool kIsTerminal = isatty(STDOUT_FILENO) != 0;
  std::string shown;
  if (kIsTerminal) {
    ClearLiveArea();
    text = shown = ForTerminal(text, true);
  }
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  if (errno == EPIPE) throw Interrupted();
  Fail(Fault::kExternal, "cannot write to standard output: {}", std::strerror(errno));
}

bool IsOutputClosed() {
  pollfd output{.fd = STDOUT_FILENO};
  return poll(&output, 1, 0) > 0 && (output.revents & POLLERR) != 0;
}

void WriteMessage(std::string_view text) {
  ClearLiveArea();
  std::fputs((ForTerminal(text, true) + '\n').c_str(), stderr);
}

void CatchStopSignals() {
  sem_init(&signalled, 0, 0);
  std::signal(SIGINT, OnStopSignal);
  std::signal(SIGTERM, OnStopSignal);
}

void SurviveInterrupts() {
  std::signal(SIGINT, [](int signal) {
    int none = 0;
    stop_signal.compare_exchange_strong(none, signal);
  });
  std::signal(SIGHUP, [](int signal) { stop_signal = signal; });
}

int StopSignal() { return stop_signal; }
void ClearStopSignal() { stop_signal = 0; }

void AwaitStopSignal() {
  while (stop_signal == 0) sem_wait(&signalled);
}

}  // namespace millrace
