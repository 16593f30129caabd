#pragma once

#include <string_view>

// The process's standard streams and signals.
namespace millrace {

// On a terminal its control characters are spelt out.
// Throws Interrupted once nobody reads standard output any more, and Error if it cannot be written.
void WriteOutput(std::string_view text);
bool IsOutputClosed();
// A line on standard error, which users' text in it cannot turn into commands for the terminal.
void WriteMessage(std::string_view text);

// From now on the first SIGINT or SIGTERM is only noted. A second one ends the process.
void CatchStopSignals();
// From now on no SIGINT ends the process, and SIGHUP is a stop signal too.
void SurviveInterrupts();
// The signal that was noted, or 0.
int StopSignal();
void ClearStopSignal();
// Returns at once if there has been one.
void AwaitStopSignal();

}  // namespace millrace
