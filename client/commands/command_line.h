#pragma once

namespace millrace {

// Gives the exit status: 0, 1 for a refused statement or a failed job, 2 for wrong usage.
int RunCommandLine(int argc, char** argv);

}  // namespace millrace
