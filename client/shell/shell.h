#pragma once

namespace millrace {

class SqlClient;

// Reads statements from the terminal and runs them, until the user leaves. Throws Interrupted after a stop signal
// other than Ctrl-C, or once nobody reads standard output.
void RunShell(SqlClient& client);

}  // namespace millrace
