#include <gmock/gmock.h>

#include "tests/connectors/plugin_kit.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace millrace::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

std::unique_ptr<Process> StartTest(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {BuildPath("bin/millrace"), "connector", "test"});
  return std::make_unique<Process>(arguments);
}

// The trials mostly wait, so they run side by side.
TEST(ConnectorCommandTest, PassesSoundSourcesAndCatchesBrokenOnes) {
  const TemporaryFolder folder;
  std::string lines;
  for (int i = 0; i < 20'000; ++i) lines += std::to_string(i) + ",some text that takes up room\n";
  for (const char* name : {"/a.csv", "/b.csv"}) WriteFile(folder.path() + name, lines);
  const auto probe = [probes = ProbesPlugin()](const char* name) { return StartTest({probes, "--connector", name}); };

  const std::pair<std::unique_ptr<Process>, std::string> trials[] = {
      {probe("ignores-split"), "FAIL  parallelism 4: 120 rows repeated"},
      {probe("ignores-position"), "FAIL  crash: "},
      {probe("hangs-on-cancel"), "FAIL  cancel: a read hangs"},
      {probe("leaks-threads"), "FAIL  threads: "},
      {probe("blocks"), ""},
      {StartTest({"datagen"}), ""},
      {StartTest({"mock-source", "-D", "interval=5ms"}), ""},
      {StartTest({"custom", "-D", "topic=t", "-D", "records-per-second=500", "-D", "format=json"}), ""},
      {StartTest({"faker", "--columns", "name STRING", "-D", "fields.name.expression=#{Name.name}"}), ""},
      {StartTest(
           {"filesystem", "--columns", "id INT, label STRING", "-D", "format=csv", "-D", "path=" + folder.path()}),
       ""},
      {StartTest({ExamplePlugin("counter.so")}), ""},
      {StartTest({ExamplePlugin("squares.py")}), ""}};
  for (const auto& [process, failure] : trials) {
    EXPECT_EQ(process->Wait(), failure.empty() ? 0 : 1) << process->output() << process->errors();
    EXPECT_THAT(process->output(), HasSubstr(failure.empty() ? "ok    rescale" : failure));
  }
}

TEST(ConnectorCommandTest, ANewProjectPassesItsOwnTest) {
  const TemporaryFolder folder;
  const std::string script = R"(cd "$0" && "$MILLRACE" connector new "my-$1" --language "$1" && "my-$1/test.sh")";
  for (const char* language : {"cpp", "python"}) {
    const auto start = [&] {
      return RunToEnd({"sh", "-c", script, folder.path(), language}, {{"MILLRACE", BuildPath("bin/millrace")}});
    };
    const Finished finished = start();
    EXPECT_EQ(finished.status, 0) << finished.errors;
    EXPECT_THAT(finished.output, AllOf(HasSubstr("ok    crash"), HasSubstr("row 2")));
    EXPECT_THAT(start().errors, HasSubstr("exists already"));
  }
  EXPECT_EQ(RunMillrace({"connector", "new"}).status, 2);
}

TEST(ConnectorCommandTest, ListsOptionsAsTheReferenceDoes) {
  EXPECT_THAT(RunMillrace({"connector", "list", "squares", "-j", ExamplePlugin("squares.py")}).output,
              AllOf(HasSubstr("'rows' (integer; default '10000')"), Not(HasSubstr("datagen"))));
  EXPECT_TRUE(RunMillrace({"connector", "list", "--markdown"}).output ==
              ReadFile(SourcePath("docs/connectors-reference.md")))
      << "Run: millrace connector list --markdown > docs/connectors-reference.md";
}

TEST(ConnectorCommandTest, TheExampleSourcesAreShort) {
  EXPECT_LE(std::ranges::count(ReadFile(SourcePath("examples/plugins/counter.cc")), '\n'), 40);
  EXPECT_LE(std::ranges::count(ReadFile(SourcePath("examples/plugins/squares.py")), '\n'), 20);
}

}  // namespace
}  // namespace millrace::testing
