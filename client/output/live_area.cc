#include "client/output/live_area.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "common/values/terminal_text.h"

namespace millrace {
namespace {

std::vector<std::string> table_lines;
std::vector<std::string> status_lines;
size_t drawn_lines = 0;  // The cursor is on the line below them.

// The last column stays empty, since terminals differ on where the cursor is after it.
size_t UsableColumns() { return std::max<size_t>(SizeOfTerminal().columns, 4) - 1; }

void Draw() {
  std::vector<std::string> lines = table_lines;
  lines.insert(lines.end(), status_lines.begin(), status_lines.end());
  // The cursor cannot go back to lines that have scrolled away.
  lines.resize(std::min(lines.size(), SizeOfTerminal().rows - 1));
  if (lines.empty() && drawn_lines == 0) return;

  std::string frame = drawn_lines > 0 ? fmt::format("\r\033[{}A", drawn_lines) : "\r";
  const size_t columns = UsableColumns();
  for (const std::string& line : lines) {
    frame += DisplayWidth(line) <= columns ? line : std::string(FitToWidth(line, columns - 1)) + '>';
    frame += "\033[K\n";
  }
  // Line by line, since tmux keeps in its history what is cleared from the top of the screen.
  for (size_t stale = lines.size(); stale < drawn_lines; ++stale) frame += "\033[K\n";
  if (drawn_lines > lines.size()) frame += fmt::format("\033[{}A", drawn_lines - lines.size());
  frame += "\033[K";
  drawn_lines = lines.size();
  std::fputs(frame.c_str(), stderr);
}

void AppendWrapped(std::string_view text, std::vector<std::string>& lines) {
  const size_t columns = UsableColumns();
  while (!text.empty() && lines.size() < kLiveStatusLines) {
    std::string_view line = FitToWidth(text, columns);
    const size_t space = line.rfind(' ');
    if (line.size() < text.size() && space != std::string_view::npos) line = line.substr(0, space + 1);
    lines.emplace_back(line);
    text.remove_prefix(line.size());
  }
}

}  // namespace

TerminalSize SizeOfTerminal() {
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0) return {};
  return {size.ws_col, size.ws_row};
}

bool HasLiveArea() {
  const char* kind = getenv("TERM");
  struct stat output {};
  // What reads a pipe, such as a pager, shares the terminal; so does whatever runs in front of this process.
  return kind != nullptr && std::string_view(kind) != "dumb" && tcgetpgrp(STDERR_FILENO) == getpgrp() &&
         fstat(STDOUT_FILENO, &output) == 0 && !S_ISFIFO(output.st_mode);
}

void ShowLiveTable(std::vector<std::string> lines) {
  table_lines = std::move(lines);
  Draw();
}

void ShowLiveStatus(const std::vector<std::string>& paragraphs) {
  status_lines.clear();
  for (const std::string& paragraph : paragraphs) AppendWrapped(ForTerminal(paragraph), status_lines);
  Draw();
}

void ClearLiveArea() {
  table_lines.clear();
  status_lines.clear();
  if (drawn_lines > 0) Draw();
}

}  // namespace millrace
