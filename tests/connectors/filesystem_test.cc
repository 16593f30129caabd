#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <deque>
#include <filesystem>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/columns/column_builder.h"
#include "connectors/host/table_sink.h"
#include "tests/connectors/scan_driver.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace millrace::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Lines = std::vector<std::string>;
using Options = std::map<std::string, std::string>;

class FilesystemTest : public ::testing::Test {
 protected:
  std::string Path(const std::string& name = "") const { return folder_.path() + '/' + name; }

  proto::Table Table(const std::string& columns, Options options = {}) const {
    options.insert({{"connector", "filesystem"}, {"path", Path()}, {"format", "csv"}});
    return TableOf(columns, options);
  }

  // Of a table (v, day) that is partitioned by day.
  std::unique_ptr<TableSink> Sink(int attempt, const Options& options, const Lines& restored = {}) {
    proto::Write write;
    *write.mutable_table() = Table("v STRING, day STRING", options);
    write.mutable_table()->add_partition_keys("day");
    auto sink = MakeTableSink(write, contexts_.emplace_back(SubtaskInfo{"job", attempt}));
    sink->Recover(restored);
    return sink;
  }

  static void Write(TableSink& sink, const Lines& values, const std::string& day = "2024-01-01") {
    ColumnBuilder first(Type::String());
    ColumnBuilder second(Type::String());
    for (const std::string& value : values) {
      first.AppendText(value);
      second.AppendText(day);
    }
    sink.Write({values.size(), {first.Finish(), second.Finish()}});
  }

  int CountFiles() const {
    return static_cast<int>(std::ranges::count_if(fs::recursive_directory_iterator(Path()),
                                                  [](const auto& entry) { return entry.is_regular_file(); }));
  }

 private:
  TemporaryFolder folder_;
  std::deque<RecordingContext> contexts_;
};

std::string NumberedLines(int count, Lines* rows = nullptr) {
  std::string text;
  for (int i = 0; i < count; ++i) {
    // One is longer than a block.
    const std::string label(i == 1000 ? 700'000 : 90, 'x');
    text += fmt::format("{},{}\n", i, label);
    if (rows != nullptr) rows->push_back(fmt::format("{}|{}", i, label));
  }
  return text;
}

TEST_F(FilesystemTest, AFileResumesAfterAnyBatchWhetherCutOrCompressed) {
  Lines expected;
  WriteFile(Path("a.csv"), "id,label\n" + NumberedLines(100'000, &expected));
  ASSERT_EQ(
      RunToEnd(
          {"sh", "-c",
           R"(cd "$0" && (head -c 999 a.csv | gzip -1; tail -c +1000 a.csv | gzip -1) > a.gz && zstd -1 a.csv -o a.zst)",
           Path()})
          .status,
      0);
  for (const std::string name : {"a.csv", "a.gz", "a.zst"}) {
    ScanDriver driver(Table("id INT, label STRING", {{"path", Path(name)}}), 2);
    EXPECT_EQ(driver.splits(), name == "a.csv" ? 2 : 1);
    Lines rows;
    for (Lines more; !(more = driver.Read(1 + rows.size() / 2)).empty(); driver.Resume())
      rows.insert(rows.end(), more.begin(), more.end());
    EXPECT_TRUE(rows == expected) << name;
    if (name == "a.csv") continue;
    fs::resize_file(Path(name), fs::file_size(Path(name)) - 5);
    EXPECT_THAT(
        [&] {
          ScanDriver(Table("id INT, label STRING", {{"path", Path(name)}})).Read();
        },
        ThrowsMessage<Error>(HasSubstr(name + " cannot be decompressed: it is cut short")));
  }
}

TEST_F(FilesystemTest, ABadRecordInALaterRangeHasItsLine) {
  WriteFile(Path("a.csv"), NumberedLines(100'000) + "oops,x\n");
  EXPECT_THAT([&] { ScanDriver(Table("id INT, label STRING"), 2).Read(); },
              ThrowsMessage<Error>(HasSubstr("a.csv:100001")));
}

TEST_F(FilesystemTest, LinksAreFollowedButNotInCirclesOrIntoClosedFolders) {
  WriteFile(Path("table/a.csv"), "1");
  WriteFile(Path("elsewhere/b.csv"), "2");
  fs::create_symlink(Path("table"), Path("table/again"));
  fs::create_symlink(Path("elsewhere"), Path("table/more"));
  const proto::Table table = Table("id INT", {{"path", Path("table")}});
  EXPECT_EQ(ScanDriver(table).Read(), (Lines{"1", "2"}));
  ForbidToSql(Path("elsewhere"));
  EXPECT_THAT([&] { ScanDriver{table}; }, ThrowsMessage<Error>(HasSubstr("closed to SQL")));
}

TEST_F(FilesystemTest, NewFilesAreReadOnce) {
  WriteFile(Path("a.csv"), "first\n");
  WriteFile(Path("b.csv"), "");
  Process client({BuildPath("bin/millrace"), "sql", "--output", "csv", "-e",
                  "CREATE TABLE t (v STRING) WITH ('connector' = 'filesystem', 'format' = 'csv', "
                  "'source.monitor-interval' = '10 ms', 'path' = '" +
                      Path() + "'); SELECT * FROM t"});
  WaitUntil("the first file is read", [&] { return client.output().ends_with("first\n"); });
  WriteFile(Path("b.csv"), "second\n");
  WaitUntil("the second file is read", [&] { return client.output().ends_with("second\n"); });
  client.Signal(SIGINT);
  client.Wait();
  EXPECT_EQ(client.output(), "v\nfirst\nsecond\n");
}

TEST_F(FilesystemTest, OnlyWhatACheckpointCoversIsEverShown) {
  const auto first = Sink(1, {});
  Write(*first, {"a"});
  const std::string published = first->Stage(1, 0);
  EXPECT_EQ(LinesIn(Path()), Lines{});
  first->Publish(published);
  Write(*first, {"b"});
  const std::string completed = first->Stage(2, 0);
  Write(*first, {"lost"});
  first->Stage(3, 0);
  EXPECT_EQ(LinesIn(Path()), Lines{"a"});

  for (const int attempt : {2, 3}) Sink(attempt, {}, {published, completed});
  EXPECT_EQ(LinesIn(Path()), (Lines{"a", "b"}));
  EXPECT_EQ(CountFiles(), 2);
}

TEST_F(FilesystemTest, APartThatStaysOpenIsCutBackToItsCheckpoint) {
  const Options options = {{"sink.rolling-policy.rollover-interval", "1 h"}, {"sink.rolling-policy.file-size", "6"}};
  const auto first = Sink(1, options);
  Write(*first, {"a", "b", "c", "d"});
  const std::string staged = first->Stage(1, 0);
  first->Publish(staged);
  EXPECT_EQ(LinesIn(Path()), (Lines{"a", "b", "c"}));
  Write(*first, {"x"});
  first->Stage(2, 0);

  for (const int attempt : {2, 3}) Sink(attempt, options, {staged});
  EXPECT_THROW(Write(*first, {"from a worker that was cut off"}), Error);
  EXPECT_EQ(LinesIn(Path()), (Lines{"a", "b", "c", "d"}));
  EXPECT_EQ(CountFiles(), 2);
}

TEST_F(FilesystemTest, APartitionIsCommittedWhenTheWatermarkPassesItAlsoAfterAFailure) {
  constexpr int64_t kFirstDayEnds = 1'704'124'800'000;  // 2024-01-02 in Shanghai.
  const Options options = {{"sink.partition-commit.policy.kind", "success-file"},
                           {"sink.partition-commit.trigger", "partition-time"},
                           {"sink.partition-commit.delay", "1 d"},
                           {"sink.partition-commit.watermark-time-zone", "Asia/Shanghai"},
                           {"partition.time-extractor.timestamp-formatter", "yyyyMMdd"},
                           {"sink.rolling-policy.rollover-interval", "1 h"}};
  const auto committed = [&](const std::string& day) { return fs::exists(Path("day=" + day + "/_SUCCESS")); };
  const auto first = Sink(1, options);
  Write(*first, {"a"}, "20240101");
  Write(*first, {"b"}, "20240102");
  first->Publish(first->Stage(1, kFirstDayEnds));
  EXPECT_FALSE(committed("20240101"));
  const std::string staged = first->Stage(2, kFirstDayEnds + 1);
  first->Publish(staged);
  EXPECT_TRUE(committed("20240101"));
  EXPECT_EQ(LinesIn(Path()), Lines{"a"});

  const auto second = Sink(2, options, {staged});
  EXPECT_FALSE(committed("20240102"));
  second->Publish(second->Stage(3, kEndOfTime));
  EXPECT_TRUE(committed("20240102"));
}

}  // namespace
}  // namespace millrace::testing
