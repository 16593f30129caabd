#pragma once

#include "connectors/sdk/plugin.h"

namespace millrace {

// The connectors that Millrace comes with. Each is written against the same interface as a plugin.
void RegisterBuiltInConnectors(sdk::Registry& registry);

}  // namespace millrace
