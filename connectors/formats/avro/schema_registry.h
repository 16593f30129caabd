#pragma once

#include <optional>
#include <string>
#include <vector>

#include "connectors/sdk/options.h"

namespace millrace::formats {

// A client of Confluent's Schema Registry. A call throws Error(kExternal) if trying again may help, else Error(kUser).
class SchemaRegistry {
 public:
  static std::vector<sdk::Option> Options();
  // Makes no connection.
  SchemaRegistry(const sdk::Options& options, const std::string& option_prefix);

  // Nothing if the registry has no such schema.
  std::optional<std::string> Fetch(uint32_t id) const;
  uint32_t Register(const std::string& subject, const std::string& schema) const;

 private:
  // Posts `body`, or gets if there is none, and returns one member of the answer; nothing for status 404.
  std::optional<std::string> Ask(const std::string& path, const std::string& body, std::string_view member) const;

  sdk::Options options_;
  std::string origin_;  // Without a user or a password.
  std::string base_path_;
  std::string user_info_;
};

}  // namespace millrace::formats
