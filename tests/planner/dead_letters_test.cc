#include <gtest/gtest.h>

#include "common/base/error.h"
#include "common/base/files.h"
#include "tests/support/sql.h"

namespace millrace::testing {
namespace {

TEST(DeadLetters, TakeMalformedFailedAndLateRows) {
  const TemporaryFolder folder;
  WriteFile(folder.path() + "/in.csv",
            "1,2024-01-01 10:00:00\n"
            "2,yesterday\n"
            "x,2024-01-01 10:00:10\n"
            "4,2024-01-01 10:05:00\n"
            "8,2024-01-01 10:00:20\n");
  SqlSession session;
  session.Run(fmt::format(R"(
    CREATE TABLE readings (v STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
      WITH ('connector' = 'filesystem', 'path' = '{0}/in.csv', 'format' = 'csv');
    CREATE TABLE rejects (Record STRING, kind STRING)
      WITH ('connector' = 'filesystem', 'path' = '{0}/rejects', 'format' = 'json');
    SET 'millrace.dead-letter.table' = 'rejects')",
                          folder.path()));
  const QueryResult sums =
      session.Run("SELECT SUM(CAST(v AS INT)) FROM readings GROUP BY TUMBLE(ts, INTERVAL '1' MINUTE)");
  EXPECT_EQ(sums.Lines(), (std::vector<std::string>{"1", "4"}));
  const QueryResult rejects =
      session.Run("RESET 'millrace.dead-letter.table'; SELECT kind, Record LIKE '%yesterday%' FROM rejects");
  EXPECT_EQ(rejects.Lines(), (std::vector<std::string>{"failed|FALSE", "late|FALSE", "malformed|TRUE"}));
}

}  // namespace
}  // namespace millrace::testing
