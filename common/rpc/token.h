#pragma once

#include <string>
#include <string_view>

// The cluster's shared secret: MILLRACE_TOKEN, or else the content of a file that only this user can read. That file is
// MILLRACE_TOKEN_FILE, or millrace/token in the user's state folder.
namespace millrace {

// Before there are threads. Removes the variable, so that no child process inherits it.
void TakeTokenFromEnvironment();
bool IsTokenFromEnvironment();
std::string TokenFile();
// Empty if there is none yet.
std::string FindToken();
// For a JobManager, which makes the file if there is no token.
std::string FindOrMakeToken();

// Whether the value of an "authorization" header carries the token.
bool IsAuthorized(std::string_view header, const std::string& token);

}  // namespace millrace
