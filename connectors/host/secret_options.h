#pragma once

#include <string>
#include <vector>

#include "connectors/sdk/options.h"

namespace millrace {

// The secret values in one table's options, so that messages can be cleared of them. An option is secret if it is one
// of `declared`, or if its name sounds so; so are the passwords in a URL.
class SecretOptions {
 public:
  SecretOptions();

  // Replaces each ${secret:NAME} by the variable MILLRACE_SECRET_NAME, or else by the file NAME in the folder
  // MILLRACE_SECRETS_DIR. Throws Error(kUser) if there is neither.
  std::string Resolve(const std::vector<sdk::Option>& declared, const std::string& key, std::string value);
  std::string Scrub(std::string text) const;

 private:
  void Remember(std::string secret);

  std::vector<std::string> secrets_;  // Longest first.
};

// The value of an option as it may be shown.
std::string RedactOption(const std::vector<sdk::Option>& declared, const std::string& key, std::string value);

}  // namespace millrace
