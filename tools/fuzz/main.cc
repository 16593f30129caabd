// libFuzzer's entry points. It leaves flags that start with two dashes to us: --list, --target=NAME,
// --seed-into=FOLDER.
#include <algorithm>
#include <iostream>

#include "common/base/files.h"
#include "tools/fuzz/target.h"

namespace {

using millrace::fuzz::Target;
using millrace::fuzz::Targets;

const Target* chosen = nullptr;

std::string FlagValue(const std::vector<std::string>& arguments, const std::string& flag) {
  const auto found = std::ranges::find_if(arguments, [&](const std::string& each) { return each.starts_with(flag); });
  return found == arguments.end() ? "" : found->substr(flag.size());
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  const std::vector<std::string> arguments(*argv, *argv + *argc);
  const auto found = std::ranges::find(Targets(), FlagValue(arguments, "--target="), &Target::name);
  if (found == Targets().end()) {
    const bool lists = std::ranges::count(arguments, "--list") > 0;
    if (!lists) std::cerr << "The targets are:\n";
    for (const Target& target : Targets()) std::cout << target.name << '\n';
    std::exit(lists ? 0 : 2);
  }
  chosen = &*found;
  if (const std::string folder = FlagValue(arguments, "--seed-into="); !folder.empty()) {
    int number = 0;
    for (const std::string& seed : chosen->seeds()) {
      millrace::WriteFile(folder + "/seed-" + std::to_string(number++), seed);
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  millrace::fuzz::Accepts([&] { chosen->read({reinterpret_cast<const char*>(bytes), size}); });
  return 0;
}
