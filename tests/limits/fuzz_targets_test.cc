#include <gtest/gtest.h>

#include <filesystem>

#include "common/base/files.h"
#include "tests/support/paths.h"
#include "tools/fuzz/target.h"

namespace millrace::fuzz {
namespace {

// A fuzzer whose seeds are refused would test only the refusal.
TEST(FuzzTargets, AcceptMostOfTheirSeeds) {
  constexpr size_t kMostTried = 200;
  for (const Target& target : Targets()) {
    const Inputs seeds = target.seeds();
    size_t tried = 0;
    size_t accepted = 0;
    for (size_t i = 0; i < seeds.size(); i += seeds.size() / kMostTried + 1, ++tried) {
      accepted += Accepts([&] { target.read(seeds[i]); });
    }
    EXPECT_GT(accepted, tried / 2) << target.name;
  }
}

TEST(FuzzTargets, SurviveWhatTheyOnceFound) {
  for (const Target& target : Targets()) {
    const std::string folder = testing::SourcePath("tests/limits/findings/" + target.name);
    if (!std::filesystem::exists(folder)) continue;
    for (const auto& file : std::filesystem::directory_iterator(folder)) {
      EXPECT_NO_THROW(Accepts([&] { target.read(ReadFile(file.path())); })) << file.path();
    }
  }
}

}  // namespace
}  // namespace millrace::fuzz
