#pragma once

#include <string_view>

// The process's standard streams and signals.
namespace millrace {

// Throws Interrupted once nobody reads standard output any more, and Error if it cannot be written.
void WriteOutput(std::string_view text);
// A line on standard error, which users' text in it cannot turn into commands for the terminal.
void WriteMessage(std::string_view text);

// From now on the first SIGINT or SIGTERM is only noted. A second one ends the process.
void CatchStopSignals();
// The signal that was noted, or 0.
int StopSignal();
void ClearStopSignal();
// Returns at once if there has been one.
void AwaitStopSignal();

}  // namespace millrace
