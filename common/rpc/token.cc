#include "common/rpc/token.h"

#include <pwd.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/secrets.h"
#include "common/base/text.h"

namespace millrace {
namespace {

std::string given_token;

std::string Variable(const char* name) { return getenv(name) != nullptr ? getenv(name) : ""; }

}  // namespace

void TakeTokenFromEnvironment() {
  if (char* value = getenv("MILLRACE_TOKEN")) {
    given_token = Trim(value);
    // /proc shows the environment as it was at the start.
    std::memset(value, 0, std::strlen(value));
    unsetenv("MILLRACE_TOKEN");
  }
}

bool IsTokenFromEnvironment() { return !given_token.empty(); }

std::string TokenFile() {
  if (std::string file = Variable("MILLRACE_TOKEN_FILE"); !file.empty()) return file;
  if (const std::string state = Variable("XDG_STATE_HOME"); !state.empty()) return state + "/millrace/token";
  std::string home = Variable("HOME");
  if (const passwd* user = home.empty() ? getpwuid(geteuid()) : nullptr) home = user->pw_dir;
  return home + "/.local/state/millrace/token";
}

std::string FindToken() {
  if (!given_token.empty()) return given_token;
  return access(TokenFile().c_str(), F_OK) == 0 ? std::string(Trim(ReadFile(TokenFile()))) : "";
}

std::string FindOrMakeToken() {
  if (std::string token = FindToken(); !token.empty()) return token;
  const std::string file = std::filesystem::absolute(TokenFile());
  std::filesystem::create_directories(std::filesystem::path(file).parent_path());
  // Made private, then linked into place whole. Of two JobManagers that start at once, the first wins.
  std::string draft = file + ".XXXXXX";
  const int descriptor = mkstemp(draft.data());
  if (descriptor < 0) Fail(Fault::kExternal, "cannot make the token file {}: {}", file, std::strerror(errno));
  close(descriptor);
  WriteFile(draft, RandomHex(32) + '\n');
  SyncPath(draft);
  std::error_code exists_already;
  std::filesystem::create_hard_link(draft, file, exists_already);
  std::filesystem::remove(draft);
  std::string token = FindToken();
  if (token.empty()) Fail(Fault::kUser, "the token file {} is empty; remove it, or set MILLRACE_TOKEN", file);
  return token;
}

bool IsAuthorized(std::string_view header, const std::string& token) {
  constexpr std::string_view kScheme = "Bearer ";
  return !token.empty() && header.starts_with(kScheme) && SameSecret(header.substr(kScheme.size()), token);
}

}  // namespace millrace
