#pragma once

#include <string>
#include <vector>

namespace millrace {

// Loads a shared library or an executable plugin into this process for good, and returns what it offers, such as
// "connector 'ticker'". Loading the same content again does nothing. From any thread. Throws Error(kUser).
// `shown_as` names the file in messages where `path` is a stored copy. An executable's file must stay at `path`.
std::vector<std::string> LoadPlugin(const std::string& path, const std::string& shown_as = "");

// Plugins are told apart by the SHA-256 of their file, in hexadecimal, and a session sees only its own. So a rebuilt
// plugin can be used while older jobs go on with theirs. Throws Error(kUser) if two of these loaded ones offer one
// name.
void CheckPluginsAgree(const std::vector<std::string>& plugins);

}  // namespace millrace
