#pragma once

#include <string>

namespace millrace {
namespace proto {
class JobGraph;
class Node;
}  // namespace proto

// Whether the node holds rows until its watermark passes them.
bool WaitsForWatermark(const proto::Node& node);
// The table that it reads or writes, or "".
std::string TableOf(const proto::Node& node);
// "table orders (node 0)", "Join (node 3)".
std::string NodeTitle(const proto::JobGraph& graph, int node);

}  // namespace millrace
