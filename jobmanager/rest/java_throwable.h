#pragma once

#include <string>

namespace millrace::rest {

// An org.apache.flink.util.SerializedThrowable in Java's serialization format. Flink's client reads why a savepoint has
// failed from that alone, and waits for ever on a reply without one.
std::string SerializedThrowable(const std::string& name, const std::string& message);

}  // namespace millrace::rest
