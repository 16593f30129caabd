#pragma once

#include <string>

// Plugins for tests, built as a user builds them: outside the project, against the installed SDK. Each gives a path.
namespace millrace::testing {

// One of examples/plugins, such as "counter.so" or "squares.py".
std::string ExamplePlugin(const std::string& file_name);
// fixtures/probes.cc, built with clang.
std::string ProbesPlugin();
// With one compiler command and pkg-config's flags.
std::string CompilePlugin(const std::string& compiler, const std::string& source, const std::string& output);

}  // namespace millrace::testing
