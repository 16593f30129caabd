#pragma once

#include <map>
#include <string>
#include <vector>

#include "connectors/sdk/options.h"

namespace millrace::kafka {

// By librdkafka's names.
using Settings = std::map<std::string, std::string>;

// A table's 'properties.*', which have the Java client's names or librdkafka's.
struct Properties {
  // Throws Error(kUser) for one that is unknown, or that cannot be honoured. Reads no file.
  explicit Properties(const sdk::Options& options);

  // With the trust store read, and `defaults` for what the table does not set.
  Settings Resolve(Settings defaults = {}) const;
  std::string Get(const std::string& name, const std::string& otherwise = "") const;

  Settings settings;
  std::vector<std::string> ignored;  // Those that only tune the Java client.
  int timeout_ms = 30'000;           // For a question to the brokers.

 private:
  void Add(const std::string& name, const std::string& value);
  void AddJaas(const std::string& text);

  Settings stores_;  // The Java client's ssl.truststore.* and ssl.keystore.*.
};

}  // namespace millrace::kafka
