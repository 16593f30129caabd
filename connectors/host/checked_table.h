#pragma once

#include <memory>
#include <optional>

#include "connectors/formats/format.h"
#include "connectors/host/registry.h"
#include "connectors/host/secret_options.h"

namespace millrace {
namespace proto {
class Table;
}

struct TableFormat {
  formats::Format format;
  sdk::Options options;
  std::string prefix;  // Of its options in the WITH clause.
};

// A table whose options have been checked, and shared out among its connector, its formats and the engine.
struct CheckedTable {
  std::string name;
  Schema columns;
  std::vector<std::string> primary_key;
  std::vector<std::string> partition_keys;
  const Extension* connector = nullptr;
  sdk::Options options;
  sdk::Options engine_options;
  std::optional<TableFormat> format;
  std::optional<TableFormat> key_format;
  SecretOptions secrets;

  // Or else a lookup join reads it whole.
  bool IsLookedUpByKey() const {
    return connector->Offers(MR_LOOKUP) && engine_options.String("lookup.cache") != "FULL";
  }
};

// Throws Error(kUser) with all of the options' problems at once.
std::shared_ptr<const CheckedTable> CheckTable(const proto::Table& table);

// The options that every table has.
const std::vector<sdk::Option>& EngineOptions();

}  // namespace millrace
