#pragma once

#include <string>
#include <vector>

namespace millrace {

// Loads a shared library or an executable plugin into this process for good, and returns what it offers, such as
// "connector 'ticker'". Loading the same content again does nothing. From any thread. Throws Error(kUser).
// `shown_as` names the file in messages where `path` is a stored copy. An executable's file must stay at `path`.
std::vector<std::string> LoadPlugin(const std::string& path, const std::string& shown_as = "");

}  // namespace millrace
