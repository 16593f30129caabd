#include "connectors/host/secret_options.h"

#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/text.h"

namespace millrace {
namespace {

constexpr std::string_view kMask = "******";
constexpr std::string_view kReference = "${secret:";
constexpr const char* kFolderVariable = "MILLRACE_SECRETS_DIR";
constexpr size_t kNowhere = std::string::npos;

bool SoundsSecret(std::string_view name) {
  const std::string lower = AsciiLower(name);
  constexpr std::string_view kWords[] = {"password",   "passwd", "secret",    "apikey",  "api-key",
                                         "api_key",    "jaas",   "user-info", "key.pem", "authorization",
                                         "access-key", "cookie", "user.info"};
  return lower.ends_with("token") || lower == "pwd" ||
         std::ranges::any_of(kWords, [&](std::string_view word) { return lower.find(word) != kNowhere; });
}

// In a query, shorter names are usual.
bool SoundsSecretInUrl(std::string_view name) {
  const std::string lower = AsciiLower(name);
  constexpr std::string_view kEndings[] = {"key", "sig", "signature", "auth", "credential", "appid", "pass", "jwt"};
  return SoundsSecret(name) ||
         std::ranges::any_of(kEndings, [&](std::string_view end) { return lower.ends_with(end); });
}

bool IsSecret(const std::vector<sdk::Option>& declared, const std::string& key) {
  for (const sdk::Option& option : declared) {
    const bool matches = option.name == key || std::ranges::count(option.aliases, key) > 0 ||
                         (option.name.ends_with('*') && key.starts_with(option.name.substr(0, option.name.size() - 1)));
    if (matches) return true;
  }
  return SoundsSecret(key);
}

// The parts of a value that are secret, in order: all of it, or the passwords of a URL.
std::vector<std::string_view> SecretParts(const std::vector<sdk::Option>& declared, const std::string& key,
                                          std::string_view value) {
  if (IsSecret(declared, key)) return {value};
  std::vector<std::string_view> parts;
  size_t next = value.find("://");
  if (next == kNowhere) return parts;
  next += 3;
  const std::string_view before_query = value.substr(0, value.find('?'));
  const size_t at = before_query.rfind('@');
  const size_t colon = before_query.find(':', next);
  if (at != kNowhere && colon < at && colon < before_query.find('/', next)) {
    parts.push_back(value.substr(colon + 1, at - colon - 1));
    next = at;
  } else if (const std::string scheme = AsciiLower(Trim(value.substr(0, next)));
             at < before_query.find('/', next) && (scheme.starts_with("http") || scheme.starts_with("ws"))) {
    // On the web, a user with no password is a token.
    parts.push_back(value.substr(next, at - next));
    next = at;
  }
  for (next = value.find_first_of("?&;", next); next != kNowhere;) {
    const size_t end = value.find_first_of("&;", next + 1);
    const std::string_view parameter = value.substr(next + 1, end - next - 1);
    const size_t equals = parameter.find('=');
    if (equals != kNowhere && SoundsSecretInUrl(parameter.substr(0, equals)))
      parts.push_back(parameter.substr(equals + 1));
    next = end;
  }
  return parts;
}

std::string ReadSecret(const std::string& key, const std::string& name) {
  const auto fits = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_' || letter == '-'; };
  if (name.empty() || !std::ranges::all_of(name, fits)) {
    Fail(Fault::kUser, "option '{}': a secret's name has letters, digits, '_' and '-', unlike '{}'", key,
         Excerpt(name));
  }
  std::string variable = "MILLRACE_SECRET_" + AsciiUpper(name);
  std::ranges::replace(variable, '-', '_');
  if (const char* value = std::getenv(variable.c_str())) return value;
  const char* folder = std::getenv(kFolderVariable);
  const std::string path = folder == nullptr ? "" : std::string(folder) + '/' + name;
  if (access(path.c_str(), F_OK) != 0) {
    Fail(Fault::kUser,
         "option '{}': there is no secret '{}'. Give each Millrace process the variable {}, or a file of that name in "
         "the folder MILLRACE_SECRETS_DIR",
         key, name, variable);
  }
  std::string value = ReadFile(path);
  value.erase(value.find_last_not_of("\r\n") + 1);
  return value;
}

}  // namespace

// A secret is for options, and no table may read the folder of them.
SecretOptions::SecretOptions() {
  static std::once_flag once;
  std::call_once(once, [] {
    if (const char* folder = std::getenv(kFolderVariable); folder != nullptr && *folder != '\0') ForbidToSql(folder);
  });
}

void SecretOptions::Remember(std::string secret) {
  if (secret.empty()) return;
  const auto shorter =
      std::ranges::find_if(secrets_, [&](const std::string& other) { return other.size() < secret.size(); });
  secrets_.insert(shorter, std::move(secret));
}

std::string SecretOptions::Resolve(const std::vector<sdk::Option>& declared, const std::string& key,
                                   std::string value) {
  for (size_t begin = value.find(kReference); begin != kNowhere; begin = value.find(kReference, begin)) {
    const size_t name = begin + kReference.size();
    const size_t end = value.find('}', name);
    if (end == kNowhere) Fail(Fault::kUser, "option '{}' has '{}' with no closing brace", key, kReference);
    const std::string secret = ReadSecret(key, value.substr(name, end - name));
    value.replace(begin, end + 1 - begin, secret);
    begin += secret.size();
    Remember(secret);
  }
  for (const std::string_view part : SecretParts(declared, key, value)) {
    // Any header may be secret, but masking one such as '2' would only garble messages.
    constexpr size_t kShortestKey = 6;
    if (key.starts_with("headers.") && part.size() < kShortestKey && !SoundsSecret(key)) continue;
    Remember(std::string(part));
    if (key.starts_with("headers.") && part.starts_with("Bearer "))
      Remember(std::string(part.substr(part.find(' ') + 1)));
  }
  return value;
}

std::string SecretOptions::Scrub(std::string text) const {
  for (const std::string& secret : secrets_) {
    for (size_t at = text.find(secret); at != kNowhere; at = text.find(secret, at + kMask.size())) {
      text.replace(at, secret.size(), kMask);
    }
  }
  return text;
}

std::string RedactOption(const std::vector<sdk::Option>& declared, const std::string& key, std::string value) {
  std::string shown;
  const char* copied = value.data();
  for (const std::string_view part : SecretParts(declared, key, value)) {
    if (part.starts_with(kReference) && part.find('}') == part.size() - 1) continue;
    shown.append(copied, part.data()).append(kMask);
    copied = part.data() + part.size();
  }
  return shown.append(value, copied - value.data());
}

}  // namespace millrace
