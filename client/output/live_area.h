#pragma once

#include <string>
#include <vector>

// The last lines of the terminal on standard error, which are redrawn in place: a table, and a job's status below it.
// For the main thread.
namespace millrace {

struct TerminalSize {
  size_t columns = 80;
  size_t rows = 24;
  bool operator==(const TerminalSize&) const = default;
};
TerminalSize SizeOfTerminal();

// Whether there is such a terminal, and no other program is likely to write to it.
bool HasLiveArea();

inline constexpr size_t kLiveStatusLines = 7;
// Its lines are cut at the terminal's edge.
void ShowLiveTable(std::vector<std::string> lines);
// These are wrapped.
void ShowLiveStatus(const std::vector<std::string>& paragraphs);
// Comes before any other output.
void ClearLiveArea();

}  // namespace millrace
