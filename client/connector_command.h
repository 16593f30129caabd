#pragma once

#include <string>
#include <vector>

namespace millrace {

// `millrace connector ...`, given the words after it. Gives the exit status.
int RunConnectorCommand(const std::vector<std::string>& arguments);

}  // namespace millrace
