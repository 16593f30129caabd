#pragma once

#include <string>
#include <vector>

#include "connectors/sdk/options.h"

namespace millrace {

struct ReferenceSection {
  std::string name;
  std::string kind;
  std::string description;
  std::vector<sdk::Option> options;
};

// The connectors with their options, and what the plugins offer besides. With a `name`, that one alone.
std::vector<ReferenceSection> ReferenceSections(const std::vector<std::string>& plugins, const std::string& name);
std::string OptionTypeText(const sdk::Option& option);
std::string OptionMeaning(const sdk::Option& option);

enum class ReferenceForm { kText, kMarkdown };

// Those sections as one text.
std::string DescribeExtensions(const std::vector<std::string>& plugins, const std::string& name, ReferenceForm form);

}  // namespace millrace
