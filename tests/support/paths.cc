#include "tests/support/paths.h"

namespace millrace::testing {

std::string SourcePath(const std::string& relative) { return MILLRACE_SOURCE_DIR "/" + relative; }
std::string BuildPath(const std::string& relative) { return MILLRACE_BINARY_DIR "/" + relative; }

}  // namespace millrace::testing
