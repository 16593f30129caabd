#include "tools/fuzz/target.h"

#include "common/base/error.h"

namespace millrace::fuzz {

const std::vector<Target>& Targets() {
  static const std::vector<Target> targets = [] {
    std::vector<Target> all = FormatTargets();
    all.insert(all.end(), {SqlTarget(), PgOutputTarget(), BinlogTarget(), PluginProtocolTarget(), ExchangeTarget(),
                           StateTarget(), CatalogTarget()});
    return all;
  }();
  return targets;
}

bool Accepts(const std::function<void()>& read) {
  try {
    read();
    return true;
  } catch (const Error& error) {
    if (error.fault() == Fault::kBug) throw;
    return false;
  }
}

size_t TakeChoice(std::string_view& input, size_t choices) {
  if (input.empty()) return 0;
  const auto byte = static_cast<uint8_t>(input.front());
  input.remove_prefix(1);
  return byte % choices;
}

std::string WithChoice(size_t choice, std::string_view input) { return static_cast<char>(choice) + std::string(input); }

std::string_view TakePart(std::string_view& input) {
  const std::string_view part = input.substr(0, input.find(kSeparator));
  input.remove_prefix(std::min(input.size(), part.size() + kSeparator.size()));
  return part;
}

}  // namespace millrace::fuzz
