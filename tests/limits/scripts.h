#pragma once

#include <string>
#include <vector>

// Long scripts from short descriptions.
namespace millrace::testing {

// The table t (x INT, s STRING), with x from 1 to 1000.
extern const char kNumbers[];
// Whether this is the asan or the tsan build, which has no MemoryGuard and reserves terabytes.
bool IsSanitized();
// A command under which a program that passes these amounts ends, and so fails its test and not the machine.
std::vector<std::string> UnderCaps();

// The pattern with each number below `count` in place of #.
std::string Each(const std::string& pattern, int count, const std::string& separator = ", ");
// The pattern in its own @, `count` times, with `core` innermost.
std::string Nested(const std::string& pattern, int count, const std::string& core);
// WITH queries of which each reads the one before as @, from t on, and then `last` over the final one.
std::string Stacked(const std::string& query, int count, const std::string& last = "SELECT * FROM @");

}  // namespace millrace::testing
