#pragma once

#include "connectors/host/checked_table.h"

namespace millrace {

// A plugin's format around `inner`, as a format like any other.
formats::Format WrapFormat(const Extension& wrapper, const TableFormat& inner, const SecretOptions& secrets);

}  // namespace millrace
