#pragma once

#include <string>

namespace millrace::testing {

// The bin folder of a conda-forge package, which is installed into the user's cache on first use.
// Empty where there is no micromamba; the test then says that it was skipped.
std::string CondaPrograms(const std::string& package);

}  // namespace millrace::testing
