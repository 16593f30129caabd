#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>

#include "common/base/text.h"
#include "tests/sql/slt_file.h"
#include "tests/support/paths.h"

namespace millrace::testing {
namespace {

class SltTest : public ::testing::Test {
 public:
  SltTest(std::string path, Disturbance disturbance) : path_(std::move(path)), disturbance_(disturbance) {}

  void TestBody() override {
    const std::vector<SltRecord> records = ReadSltFile(path_);
    ASSERT_TRUE(std::ranges::any_of(records, &SltRecord::is_case));
    const auto is_batch_mode = [](const SltRecord& record) { return record.Has("batch"); };
    if (disturbance_ == Disturbance::kFailover && std::ranges::any_of(records, is_batch_mode)) {
      GTEST_SKIP() << "a batch job takes no checkpoint to fail over to";
    }
    const bool reorders = disturbance_ == Disturbance::kParallel || disturbance_ == Disturbance::kFailover;
    for (size_t index = 0; index < records.size(); ++index) {
      const SltRecord& record = records[index];
      if (!record.is_case() || (disturbance_ != Disturbance::kNone && record.Has("error"))) continue;
      if (reorders && record.comments.find("# order matters") != std::string::npos) continue;
      const std::string fault = CheckCase(records, index, disturbance_);
      if (!fault.empty()) ADD_FAILURE_AT(path_.c_str(), record.line) << fault;
    }
  }

 private:
  const std::string path_;
  const Disturbance disturbance_;
};

bool TestsOperators(const std::string& name) {
  const std::vector<std::string> folders = Split(name, '/');
  const std::string& area = folders[0] == "conformance" ? folders[1] : folders[0];
  return area != "expressions" && area != "statements" && area != "formats" && area != "files" && area != "connectors";
}

// A test for each file, and for those of operators one more under each disturbance.
bool RegisterFiles() {
  constexpr std::pair<const char*, Disturbance> kSuites[] = {{"Sql", Disturbance::kNone},
                                                             {"SqlRowByRow", Disturbance::kRowByRow},
                                                             {"SqlParallel", Disturbance::kParallel},
                                                             {"SqlFailover", Disturbance::kFailover}};
  const std::string root = SourcePath("tests/sql/");
  std::vector<std::string> paths;
  for (const auto& file : std::filesystem::recursive_directory_iterator(root)) {
    if (file.path().extension() == ".slt") paths.push_back(file.path());
  }
  std::ranges::sort(paths);
  for (const auto& suite : kSuites) {
    for (const std::string& path : paths) {
      const std::string name = path.substr(root.size(), path.rfind('.') - root.size());
      if (suite.second != Disturbance::kNone && !TestsOperators(name)) continue;
      ::testing::RegisterTest(suite.first, name.c_str(), nullptr, nullptr, path.c_str(), 1,
                              [path, how = suite.second]() -> SltTest* { return new SltTest(path, how); });
    }
  }
  return true;
}

const bool kRegistered = RegisterFiles();

}  // namespace
}  // namespace millrace::testing
