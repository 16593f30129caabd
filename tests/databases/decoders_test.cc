#include <gmock/gmock.h>

#include <random>

#include "common/base/text.h"
#include "connectors/jdbc/id_runs.h"
#include "connectors/mysql_cdc/binlog_decoder.h"
#include "connectors/mysql_cdc/logged_statement.h"
#include "connectors/postgres_cdc/pgoutput.h"

namespace millrace::testing {
namespace {

using ::testing::ElementsAre;
using std::string_literals::operator""s;

// Each damaged copy must be decoded or refused as bad data. Gives how many were refused.
int CountRefusals(const std::string& bytes, const std::function<void(const std::string&)>& decode) {
  std::mt19937 random(1);
  int refusals = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string damaged = bytes;
    for (int left = 1 + round % 3; left > 0; --left) damaged[random() % damaged.size()] = static_cast<char>(random());
    if (round % 4 == 0) damaged.resize(random() % damaged.size());
    try {
      decode(damaged);
    } catch (const Error& error) {
      EXPECT_EQ(error.fault(), Fault::kData);
      ++refusals;
    }
  }
  return refusals;
}

TEST(PgOutputTest, AnUpdateIsDecodedAndDamageIsRefused) {
  const std::string update = 'w' + std::string(24, '\0') + "U\0\0\0\7O\0\2t\0\0\0\2abnN\0\2ut\0\0\0\0"s;
  postgres_cdc::Message message;
  Decode(update, message);
  EXPECT_EQ(message.table, 7);
  EXPECT_FALSE(message.before_is_key);
  ASSERT_THAT(message.before, ElementsAre("ab", ""));
  EXPECT_TRUE(databases::IsNull(message.before[1]));
  EXPECT_TRUE(postgres_cdc::IsUnchanged(message.after.at(0)));
  EXPECT_FALSE(databases::IsNull(message.after.at(1)) || postgres_cdc::IsUnchanged(message.after[1]));
  EXPECT_GT(CountRefusals(update, [&](const std::string& bytes) { Decode(bytes, message); }), 0);
}

class Everything final : public mysql_cdc::Selection {
  bool Captures(const databases::TableName& /*table*/) override { return true; }
  bool Reads(std::string_view /*column*/) override { return true; }
  bool IsUtf8(uint64_t /*collation*/) override { return true; }
  void AppendAsUtf8(uint64_t /*collation*/, std::string_view bytes, std::string& text) override { text += bytes; }
  std::string TypeOf(const databases::TableName& /*table*/, const std::string& /*column*/) override { return ""; }
};

std::string Event(char type, uint32_t end, const std::string& body) {
  return "\0\0\0\0"s + type + std::string(8, '\0') + std::string(reinterpret_cast<const char*>(&end), 4) + "\0\0"s +
         body;
}

// Each change as its values, and each boundary as "file:offset".
std::vector<std::string> DecodeBinlog(const std::vector<std::string>& events, bool has_checksums = false) {
  Everything everything;
  mysql_cdc::BinlogDecoder decoder(everything, has_checksums);
  std::vector<std::string> found;
  for (const std::string& bytes : events) {
    decoder.Feed(bytes);
    while (const databases::LogEvent* event = decoder.Next()) {
      found.push_back(event->kind == databases::LogEvent::Kind::kBoundary
                          ? fmt::format("{}:{}", event->position >> 32, event->position & UINT32_MAX)
                          : Join({event->after.begin(), event->after.end()}, "|"));
    }
  }
  return found;
}

// A table d.t (a INT, b DECIMAL(4, 2), c JSON), and a row of it.
const std::string kTableMap = "\1\0\0\0\0\0\0\0\1d\0\1t\0\3\3\xf6\xf5\3\4\2\1\0\1\1\0\4\6\1a\1b\1c"s;
const std::string kInsert = "\1\0\0\0\0\0\0\0\3\7\0\xff\xff\xff\xff\x7e\xcd\x08\2\1\0\7\0\4\1\0"s;

TEST(BinlogDecoderTest, ATransactionIsDecodedAndDamageIsRefused) {
  const std::string rotate = Event(4, 0, "\4\0\0\0\0\0\0\0binlog.000007"s);
  EXPECT_THAT(DecodeBinlog({rotate, Event(19, 60, kTableMap), Event(23, 90, kInsert), Event(16, 120, "")}),
              ElementsAre("7:4", "-1|-1.50|[true]", "7:120"));
  EXPECT_THROW(DecodeBinlog({rotate}, true), Error);
  EXPECT_THROW(DecodeBinlog({rotate, Event(23, 90, kInsert)}), Error);
  EXPECT_GT(CountRefusals(Event(19, 60, kTableMap),
                          [](const std::string& bytes) {
                            DecodeBinlog({bytes, Event(23, 90, kInsert)});
                          }),
            0);
  EXPECT_GT(CountRefusals(Event(23, 90, kInsert),
                          [](const std::string& bytes) {
                            DecodeBinlog({Event(19, 60, kTableMap), bytes});
                          }),
            0);
}

TEST(BinlogDecoderTest, NoPlacePastFourGibibytesIsABoundary) {
  EXPECT_THAT(DecodeBinlog({Event(4, 0, "\0\0\0\xff\0\0\0\0binlog.000007"s), Event(19, 60, kTableMap),
                            Event(16, 120, ""), Event(4, 150, "\4\0\0\0\0\0\0\0binlog.000008"s)}),
              ElementsAre("7:4278190080", "8:4"));
}

TEST(BinlogDecoderTest, JsonThatRefersToItselfIsRefused) {
  std::string text;
  EXPECT_THROW(mysql_cdc::AppendJson("\2\2\0\x0a\0\2\0\0\2\0\0"s, text), Error);
}

TEST(LoggedStatementTest, TheTablesWhoseRowsChangeAreFound) {
  const std::pair<const char*, const char*> cases[] = {
      {"truncate table `a``b`", "d.a`b"},
      {"/* x */ TRUNCATE e . t", "e.t"},
      {"DROP TABLE IF EXISTS `a`,`e`.`table` /* generated by server */", "d.a e.table"},
      {"DROP /*!40005 TEMPORARY */ TABLE IF EXISTS t", ""},
      {"DROP DATABASE IF EXISTS e", "e."},
      {"CREATE OR REPLACE TABLE t LIKE u", "d.t"},
      {"CREATE TABLE t (a int)", ""},
      {"ALTER TABLE t DROP COLUMN a COMMENT 'DROP PARTITION'", ""},
      {"ALTER TABLE t EXCHANGE PARTITION p WITH TABLE u", "d.t d.u"},
      {"RENAME TABLE a TO b, e.c TO a", "d.a d.b e.c d.a"},
      {"ALTER TABLE t RENAME COLUMN a TO b", ""},
      {"ALTER TABLE t ADD c int, RENAME TO u", "d.t d.u"},
      {"ALTER TABLE t CONVERT PARTITION p TO TABLE u", "d.t d.u"},
      {"ALTER TABLE t CONVERT TO CHARACTER SET utf8", ""},
      {"RENAME USER a TO b", ""},
      {"INSERT LOW_PRIORITY INTO t SELECT * FROM u", "d.t"},
      {"SET STATEMENT max_statement_time = 1 FOR DELETE FROM t WHERE a = 1", "d.t"},
      {"LOAD DATA INFILE 'table' INTO TABLE t", "d.t"},
      {"GRANT DELETE ON t TO u", ""},
      {"DELETE FROM `", "d."}};
  for (const auto& [sql, expected] : cases) {
    std::vector<std::string> names;
    for (const auto& table : mysql_cdc::ParseLoggedStatement(sql, "d").changes)
      names.push_back(table.schema + '.' + table.name);
    EXPECT_EQ(Join(names, " "), expected) << sql;
  }
}

TEST(IdRunsTest, ConsecutiveIdsShareARunAndSurviveSaving) {
  jdbc::IdRuns ids;
  for (const int64_t id : std::initializer_list<int64_t>{INT64_MIN, 1, 2, 3, 5, INT64_MAX})
    ids.Add(id, id == 5 ? 2 : 1);
  EXPECT_EQ(ids.runs(), 4);
  jdbc::IdRuns restored(ids.Save());
  EXPECT_FALSE(restored.RemoveThrough(4));
  EXPECT_TRUE(restored.RemoveThrough(2));
  EXPECT_TRUE(restored.Contains(3) && restored.Contains(INT64_MIN) && !restored.Contains(1) && !restored.Contains(2));
  ids.RemoveOlderThan(2);
  EXPECT_TRUE(ids.runs() == 1 && ids.Contains(5));
}

}  // namespace
}  // namespace millrace::testing
