#pragma once

#include <string>

#include "common/columns/batch.h"

namespace millrace {

// A batch as bytes, for the network and for literals in stored plans.
void EncodeBatch(const Batch& batch, std::string& out);
// Strings point into `bytes`. Throws Error(kExternal) if they are no batch.
Batch DecodeBatch(const std::shared_ptr<const std::string>& bytes);

}  // namespace millrace
