#include <fmt/core.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "common/base/text.h"
#include "tests/connectors/scan_driver.h"
#include "tests/streams/job_watch.h"
#include "tests/streams/stream_support.h"
#include "tests/support/sql.h"

namespace millrace::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::UnorderedElementsAre;
namespace fs = std::filesystem;

class TailTest : public ::testing::Test {
 protected:
  std::string Path(const std::string& name) const { return folder_.path() + '/' + name; }
  void Append(const std::string& name, const std::string& text) const {
    std::ofstream(Path(name), std::ios::app) << text;
  }
  void Rename(const std::string& from, const std::string& to) const { fs::rename(Path(from), Path(to)); }
  void Copy(const std::string& from, const std::string& to) const { fs::copy_file(Path(from), Path(to)); }
  void Truncate(const std::string& name) const { fs::resize_file(Path(name), 0); }

  void Follow(const std::string& name, std::map<std::string, std::string> options = {}) {
    options.insert({{"connector", "tail"}, {"path", Path(name)}, {"poll-interval", "1 ms"}});
    driver_.emplace(TableOf("line STRING", options));
  }
  Lines Read(size_t lines) { return driver_->Read(lines); }
  void WhileStopped(const std::function<void()>& work) { driver_->Resume(work); }

  TemporaryFolder folder_;
  std::optional<ScanDriver> driver_;
};

TEST_F(TailTest, AHalfWrittenLineWaitsUntilItIsWholeOrItsFileIsFinished) {
  Append("a.log", "\uFEFFone\r\ntw");
  Follow("a.log", {{"rotation-wait", "20 ms"}});
  EXPECT_THAT(Read(1), ElementsAre("one"));
  WhileStopped([&] { Append("a.log", "o\nthree"); });
  EXPECT_THAT(Read(1), ElementsAre("two"));
  WaitUntil("the wait is reported", [&] { return driver_->context().total("unfinished line") > 0; });
  Rename("a.log", "a.old");
  EXPECT_THAT(Read(1), ElementsAre("three"));
}

TEST_F(TailTest, ARenamedOrRemovedFileIsStillFollowed) {
  std::ofstream writer(Path("a.log"));
  writer << "one" << std::endl;
  Follow("a.log");
  EXPECT_THAT(Read(1), ElementsAre("one"));
  Rename("a.log", "a.log.1");
  Append("a.log", "new\n");
  EXPECT_THAT(Read(1), ElementsAre("new"));
  fs::remove(Path("a.log.1"));
  writer << "late" << std::endl;
  EXPECT_THAT(Read(1), ElementsAre("late"));
}

TEST_F(TailTest, RotationsWhileItWasStoppedAreReadInOrder) {
  Append("a.log.9", "before the job\n");
  Append("a.log", "one\n");
  Follow("a.log");
  EXPECT_THAT(Read(1), ElementsAre("one"));
  WhileStopped([&] {
    Append("a.log", "two\n");
    Rename("a.log", "a.log.2");
    Append("a.log.1", "three\n");
    Append("a.log.3.gz", "compressed\n");
    Append("other.log", "other\n");
    Append("a.log", "four\n");
  });
  EXPECT_THAT(Read(3), ElementsAre("two", "three", "four"));
  EXPECT_EQ(driver_->context().total("tail_files_lost"), 0);
}

TEST_F(TailTest, AFileThatIsGoneIsReportedAndItsInodeMayServeAnother) {
  const std::string header(300, 'h');
  Append("a.log", header + "\nold\n");
  Follow("");
  EXPECT_THAT(Read(2), ElementsAre(header, "old"));
  WhileStopped([&] {
    Truncate("a.log");
    Rename("a.log", "b.log");
    Append("b.log", header + "\nnew\nand longer\n");
  });
  EXPECT_THAT(Read(3), ElementsAre(header, "new", "and longer"));
  EXPECT_EQ(driver_->context().total("tail_files_lost"), 1);
}

TEST_F(TailTest, FilesWithEqualContentAreBothRead) {
  Append("a.log", "started\n");
  Append("b.log", "started\n");
  Follow("*.log");
  EXPECT_THAT(Read(2), ElementsAre("started", "started"));
}

TEST_F(TailTest, ATruncatedFileStartsAgainAlsoIfItsWriterDoesNot) {
  std::ofstream writer(Path("a.log"));
  writer << "a long first line" << std::endl;
  Follow("a.log");
  EXPECT_THAT(Read(1), ElementsAre("a long first line"));
  Truncate("a.log");
  writer << "after a hole" << std::endl;
  EXPECT_THAT(Read(1), ElementsAre("after a hole"));
  Truncate("a.log");
  Append("a.log", "short\n");
  EXPECT_THAT(Read(1), ElementsAre("short"));
}

TEST_F(TailTest, ACopyIsFinishedAndNotReadAgain) {
  Append("a.log", "one\n");
  Follow("");
  EXPECT_THAT(Read(1), ElementsAre("one"));
  WhileStopped([&] {
    Append("a.log", "two\n");
    Copy("a.log", "a.log.1");
    Truncate("a.log");
    Append("a.log", "three\n");
  });
  EXPECT_THAT(Read(2), ElementsAre("two", "three"));
  Copy("a.log", "a.log.2");
  Append("a.log", "between the steps\n");
  EXPECT_THAT(Read(1), ElementsAre("between the steps"));
  Truncate("a.log");
  Append("a.log", "four\n");
  EXPECT_THAT(Read(1), ElementsAre("four"));
}

TEST_F(TailTest, ACopyThatNoTruncationFollowsIsNotRead) {
  const std::string line(300, 'x');
  Append("a.log", line + '\n');
  Follow("a.log", {{"rotation-wait", "20 ms"}});
  EXPECT_THAT(Read(1), ElementsAre(line));
  Copy("a.log", "a.log.1");
  WaitUntil("the copy has a bookmark", [&] {
    EXPECT_EQ(driver_->TakeReady(), 0);
    return driver_->position().find("a.log.1") != std::string::npos;
  });
  Append("a.log", "next\n");
  EXPECT_THAT(Read(1), ElementsAre("next"));
}

TEST_F(TailTest, AnotherLogThatGetsTheInodeOfAnUnreadFileIsNotFollowed) {
  Append("a.log.9", "");
  Append("a.log", "one\n");
  Follow("a.log");
  EXPECT_THAT(Read(1), ElementsAre("one"));
  WhileStopped([&] {
    Rename("a.log.9", "error.log");
    Append("error.log", "other\n");
    Append("a.log", "two\n");
  });
  EXPECT_THAT(Read(1), ElementsAre("two"));
}

TEST_F(TailTest, AFolderMayAppearLaterAndMustNotBeMissingAtARestore) {
  Follow("logs");
  const std::string unread = driver_->position();
  WaitUntil("it has looked", [&] { return driver_->TakeReady() == 0 && driver_->position() != unread; });
  WriteFile(Path("logs/a.log"), "one\n");
  EXPECT_THAT(Read(1), ElementsAre("one"));
  WhileStopped([&] { Rename("logs", "away"); });
  EXPECT_ANY_THROW(Read(1));
  WhileStopped([&] {
    Rename("away", "logs");
    Append("logs/a.log", "two\n");
  });
  EXPECT_THAT(Read(1), ElementsAre("two"));
}

TEST_F(TailTest, ALineThatIsTooLongIsLeftOutAndCounted) {
  Append("a.log", std::string(1'000'000, 'x'));
  Follow("a.log", {{"max-line-size", "500kb"}});
  WaitUntil("it is counted", [&] { return driver_->context().total("tail_lines_too_long") == 1; });
  Append("a.log", "xx\n" + std::string(400'000, 'y') + '\n');
  EXPECT_TRUE(Read(1) == Lines{std::string(400'000, 'y')});
}

TEST_F(TailTest, LatestStartsAtTheLineThatIsBeingWritten) {
  Append("a.log", "old\nhal");
  Follow("", {{"scan.startup.mode", "latest"}});
  Append("a.log", "f\n");
  Append("b.log", "new\n");
  EXPECT_THAT(Read(2), UnorderedElementsAre("half", "new"));
}

TEST_F(TailTest, RandomRotationsAndRestoresLoseAndRepeatNothing) {
  for (int seed = 0; seed < 8; ++seed) {
    std::mt19937 random(seed);
    const std::string name = fmt::format("{}/a.log", seed);
    WriteFile(Path(name), "");
    Follow(seed % 2 == 0 ? name : std::to_string(seed));
    int written = 0;
    Lines read;
    const auto step = [&](int number) {
      for (int lines = random() % 40 + 1; lines > 0; --lines) Append(name, fmt::format("{}\n", written++));
      const std::string rotated = fmt::format("{}.{}", name, number);
      if (const auto choice = random() % 4; choice == 0) {
        Rename(name, rotated);
      } else if (choice == 1) {
        Copy(name, rotated);
        Truncate(name);
      }
    };
    for (int number = 0; number < 60; ++number) {
      random() % 4 == 0 ? WhileStopped([&] { step(number); }) : step(number);
      if (random() % 3 > 0 && number < 59) continue;
      for (std::string& line : Read(written - read.size())) read.push_back(std::move(line));
      ASSERT_EQ(Sorted(read), Sorted(Numbers(0, written))) << "seed " << seed;
    }
  }
}

TEST_F(TailTest, IsExactAcrossKillsOfItsWorkerWhileTheLogRotates) {
  TestCluster cluster(1);
  const Finished run =
      cluster.Run({"sql", "-e",
                   fmt::format("{} {} CREATE TABLE log (n BIGINT, file STRING METADATA FROM 'file.path') WITH "
                               "('connector' = 'tail', 'path' = '{}', 'format' = 'json');"
                               "INSERT INTO files SELECT n FROM log WHERE file LIKE '%/a.log%'",
                               kFastCheckpoints, FilesTable(cluster.folder()), Path("a.log"))});
  ASSERT_THAT(run.errors, HasSubstr("its delivery is exactly once"));
  int written = 0;
  const auto write = [&] {
    std::string text;
    for (int i = 0; i < 5000; ++i) text += fmt::format("{{\"n\":{}}}\n", written++);
    Append("a.log", text);
  };
  for (size_t worker = 0; worker < 2; ++worker) {
    write();
    AwaitLines(cluster.folder(), written);
    write();
    cluster.KillWorker(worker);
    write();
    worker == 0 ? Rename("a.log", "a.log.1") : (Copy("a.log", "a.log.2"), Truncate("a.log"));
    write();
    cluster.AddWorker();
  }
  AwaitLines(cluster.folder(), written);
  ASSERT_EQ(cluster.Run({"stop", LinesOf(run.output).back()}).status, 0);
  EXPECT_TRUE(LinesIn(cluster.folder()) == Sorted(Numbers(0, written)));
}

TEST_F(TailTest, RefusesAMissingFolderAndACharsetWithOtherLineBreaks) {
  const auto error = [&](const std::string& options) {
    return SqlSession().ErrorOf("CREATE TABLE t (v STRING) WITH ('connector' = 'tail', " + options +
                                "); SELECT * FROM t");
  };
  EXPECT_THAT(error("'path' = '" + Path("absent/a.log") + "'"), HasSubstr("No such file or directory"));
  EXPECT_THAT(error("'path' = '" + Path("") + "', 'charset' = 'UTF-16'"), HasSubstr("must end lines as ASCII does"));
}

}  // namespace
}  // namespace millrace::testing
