#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::fuzz {

using Inputs = std::vector<std::string>;

// A reader of bytes that come from outside.
struct Target {
  std::string name;
  // It may refuse the input with an Error that is not kBug. Any other exception is a finding, as is a crash.
  std::function<void(std::string_view)> read;
  // Good inputs for the fuzzer to start from.
  std::function<Inputs()> seeds;
};

const std::vector<Target>& Targets();
// Whether the input was accepted. Throws if it is a finding.
bool Accepts(const std::function<void()>& read);

// Removes the first byte, and gives a number below `choices` for it.
size_t TakeChoice(std::string_view& input, size_t choices);
std::string WithChoice(size_t choice, std::string_view input);
// Removes the bytes up to the next separator, and gives them.
inline constexpr std::string_view kSeparator = "<|>";
std::string_view TakePart(std::string_view& input);

Target SqlTarget();
std::vector<Target> FormatTargets();
Target PluginProtocolTarget();
Target PgOutputTarget();
Target BinlogTarget();
Target ExchangeTarget();
Target StateTarget();
Target CatalogTarget();

}  // namespace millrace::fuzz
