#pragma once

#include <string>

namespace millrace::testing {

// The absolute path of a file of the checkout.
std::string SourcePath(const std::string& relative);
// The absolute path of a file of the build folder, such as "bin/millrace".
std::string BuildPath(const std::string& relative);

}  // namespace millrace::testing
