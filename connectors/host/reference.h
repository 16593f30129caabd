#pragma once

#include <string>
#include <vector>

namespace millrace {

enum class ReferenceForm { kText, kMarkdown };

// The connectors with their options, and what the plugins offer besides. With a `name`, that one alone.
std::string DescribeExtensions(const std::vector<std::string>& plugins, const std::string& name, ReferenceForm form);

}  // namespace millrace
