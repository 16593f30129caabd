#include "client/shell/shell.h"

#include <termios.h>
#include <unistd.h>

#include <csignal>

#include "client/commands/console.h"
#include "client/shell/line_editor.h"
#include "client/shell/sql_entry.h"
#include "client/sql_client.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "jobmanager/sql/session.h"

namespace millrace {
namespace {

constexpr char kHelp[] = R"(A statement ends with a semicolon. Until then Enter starts another line.

  SHOW TABLES;   DESCRIBE t;   EXPLAIN SELECT ...;   SET 'key' = 'value';   SHOW JOBS;
  CREATE TABLE t (n INT) WITH ('connector' = 'datagen');   SELECT COUNT(*) FROM t;

  Tab          Completes keywords, functions, tables, columns, connectors and their options
  Up, Down     Move between lines, then through the history; Ctrl-R searches it
  Alt-Enter    Starts another line in a finished statement
  Ctrl-C       Cancels the query, or drops what is typed
  Ctrl-D       Leaves, as QUIT and EXIT do
  CLEAR        Clears the screen)";

enum class Command { kNone, kHelp, kClear, kQuit };

Command CommandOf(std::string_view text) {
  const std::string word = AsciiUpper(Trim(text));
  if (word == "HELP") return Command::kHelp;
  if (word == "CLEAR") return Command::kClear;
  return word == "QUIT" || word == "EXIT" ? Command::kQuit : Command::kNone;
}

std::string HistoryFile() {
  if (const char* state = getenv("XDG_STATE_HOME"); state != nullptr && *state != '\0') {
    return std::string(state) + "/millrace/history";
  }
  return getenv("HOME") != nullptr ? std::string(getenv("HOME")) + "/.local/state/millrace/history" : "";
}

// Keys that are pressed while a statement runs wait for the prompt unseen, since an echo would move the live area.
class WithoutEcho {
 public:
  WithoutEcho() {
    tcgetattr(STDIN_FILENO, &usual_);
    termios quiet = usual_;
    quiet.c_lflag &= ~static_cast<tcflag_t>(ECHO);
    quiet.c_lflag |= NOFLSH;  // Or else Ctrl-C could drop half of a frame.
    tcsetattr(STDIN_FILENO, TCSANOW, &quiet);
  }
  ~WithoutEcho() { tcsetattr(STDIN_FILENO, TCSANOW, &usual_); }

 private:
  termios usual_{};
};

// Stops at the first statement that fails. False once the user leaves.
bool RunEntry(const std::string& entry, SqlClient& client) {
  const WithoutEcho quiet;
  try {
    for (const StatementText& statement : SplitScript(entry)) {
      if (StopSignal() != 0) throw Interrupted();
      const Command command = CommandOf(statement.sql);
      if (command == Command::kQuit) return false;
      if (command == Command::kHelp) WriteMessage(kHelp);
      if (command == Command::kClear) std::fputs("\033[H\033[2J", stderr);
      if (command == Command::kNone && !client.Run(statement)) WriteMessage("done");
    }
  } catch (const Error& error) {
    WriteMessage(fmt::format("error: {}", error.what()));
  } catch (const Interrupted&) {
    if (StopSignal() != SIGINT) throw;
    tcflush(STDIN_FILENO, TCIFLUSH);
    WriteMessage("cancelled");
  }
  if (StopSignal() == SIGINT) ClearStopSignal();
  return true;
}

}  // namespace

void RunShell(SqlClient& client) {
  SurviveInterrupts();
  const NameLister list = [&](const std::string& statement) -> std::vector<std::string> {
    try {
      return client.FirstColumnOf(statement);
    } catch (const Error&) {
      return {};
    }
  };
  LineEditor editor(
      {.prompt = "millrace> ",
       .history_file = HistoryFile(),
       .is_complete = [](const std::string& text) { return CommandOf(text) != Command::kNone || EndsStatement(text); },
       .complete = [&](const std::string& text, size_t cursor) { return CompleteSql(text, cursor, list); }});
  WriteMessage("End a statement with a semicolon. HELP lists the keys, and Ctrl-D leaves.");
  while (const std::optional<std::string> entry = editor.Read()) {
    if (entry->empty()) continue;
    editor.Remember(*entry, !HoldsSecret(*entry));
    if (!RunEntry(*entry, client)) return;
  }
  WriteMessage("");
  if (StopSignal() != 0) throw Interrupted();
}

}  // namespace millrace
