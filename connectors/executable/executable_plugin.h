#pragma once

#include "connectors/executable/child_process.h"
#include "connectors/sdk/plugin.h"

namespace millrace::executable {

// Asks the program for its connectors, and adds each as one that runs the program. Throws Error(kUser).
void Register(const Program& program, sdk::Registry& registry);

}  // namespace millrace::executable
