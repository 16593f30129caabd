#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "common/base/text.h"
#include "tests/connectors/scan_driver.h"
#include "tests/streams/brokers.h"
#include "tests/support/cluster.h"
#include "tests/support/sql.h"

namespace millrace::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::UnorderedElementsAre;
using enum Brokers::Kind;

const std::string kWhole = ", 'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset'";

std::string Table(const std::string& columns, const std::string& options) {
  return fmt::format("CREATE TEMPORARY TABLE t ({}) WITH ({});", columns, options);
}
Lines Select(const std::string& columns, const std::string& options) {
  return SqlSession().Run(Table(columns, options) + "SELECT * FROM t").Lines();
}
std::string Refusal(const std::string& columns, const std::string& options) {
  return SqlSession().ErrorOf(Table(columns, options) + "SELECT * FROM t");
}
void Insert(const std::string& columns, const std::string& options, const std::string& query) {
  SqlSession().Run(Table(columns, options) + "INSERT INTO t " + query);
}
proto::Table RawTable(const Brokers& brokers, const std::string& topic, std::map<std::string, std::string> options) {
  options.insert({{"connector", "kafka"},
                  {"topic", topic},
                  {"format", "raw"},
                  {"scan.startup.mode", "earliest-offset"},
                  {"properties.bootstrap.servers", brokers.address()}});
  return TableOf("v STRING", options);
}

TEST(KafkaTest, ReadsKeysHeadersAndMetadata) {
  Brokers brokers(kMock);
  const std::string topic = brokers.CreateTopic(2);
  brokers.Produce(topic, 1, {R"({"id":1}|{"name":"one"})", R"({"id":2}|)", R"({"id":3}|{"name":"three"})"},
                  {"-K|", "-Z", "-H", "a=first", "-H", "a=last", "-H", "b"});
  const std::string table = Table(
      "k_id INT, name STRING, topic STRING METADATA VIRTUAL, `partition` BIGINT METADATA VIRTUAL, `offset` BIGINT "
      "METADATA VIRTUAL, headers MAP<STRING, BYTES> METADATA, list ARRAY<ROW<k STRING, v BYTES>> METADATA FROM "
      "'header-list', at_time TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', kind STRING METADATA FROM 'timestamp-type' "
      "VIRTUAL",
      brokers.Options(topic) + kWhole +
          ", 'value.format' = 'json', 'key.format' = 'json', 'key.fields' = 'k_id', 'key.fields-prefix' = 'k_', "
          "'value.fields-include' = 'EXCEPT_KEY'");
  EXPECT_THAT(SqlSession()
                  .Run(table + "SELECT k_id, name, topic, `partition`, `offset`, DECODE(headers['a'], 'UTF-8'), "
                               "headers['b'], CARDINALITY(list), YEAR(at_time) > 2020, kind FROM t")
                  .Lines(),
              ElementsAre("1|one|" + topic + "|1|0|last|NULL|3|TRUE|CreateTime",
                          "3|three|" + topic + "|1|2|last|NULL|3|TRUE|CreateTime"));
}

// Batches of JSON messages take a fast path, which must leave each row with its own offset.
TEST(KafkaTest, OddMessagesAmongPlainOnesMeanWhatTheyMeanAlone) {
  Brokers brokers(kMock);
  const std::string topic = brokers.CreateTopic(1);
  const std::pair<std::string, int> odd[] = {{R"([{"n":@},{"n":@}])", 2},
                                             {"{\n\"n\":@}", 1},
                                             {"{\"n\":@}\n{\"n\":@}", 2},
                                             {"{\"n\":@}\n", 1},
                                             {"", 0},
                                             {R"({"n":@)", 0},
                                             {"\uFEFF{\"n\":@}", 1},
                                             {"{\"s\":\"\xFF\",\"n\":@}", 0},
                                             {R"({"s":"\n","n":"@"})", 1}};
  std::mt19937 random(7);
  std::string messages;
  Lines expected;
  for (int offset = 0; offset < 20'000; ++offset) {
    const bool is_odd = random() % (offset < 10'000 ? 400 : 8) == 0;
    const auto& [form, rows] =
        is_odd ? odd[random() % std::size(odd)] : std::pair<std::string, int>(R"({"s":"plain text","n":@})", 1);
    messages += "key|" + absl::StrReplaceAll(form, {{"@", std::to_string(offset)}}) + ';';
    expected.insert(expected.end(), rows, fmt::format("{0}|{0}", offset));
  }
  brokers.Produce(topic, 0, {messages + "key|"}, {"-D;", "-K|", "-Z"});
  EXPECT_TRUE(Sorted(Select("n INT, `offset` BIGINT METADATA VIRTUAL",
                            brokers.Options(topic) + kWhole +
                                ", 'format' = 'json', 'json.ignore-parse-errors' = 'true'")) == Sorted(expected));
}

TEST(KafkaTest, EveryStartupAndBoundedModeGivesItsRange) {
  Brokers brokers(kFake);
  const std::string topic = brokers.CreateTopic(2);
  const std::string table = brokers.Options(topic) + ", 'format' = 'csv', 'properties.group.id' = '" + topic + "', ";
  Insert("n INT, at_time TIMESTAMP_LTZ(3) METADATA FROM 'timestamp'", table + "'sink.partitioner' = 'fixed'",
         "SELECT n, TO_TIMESTAMP_LTZ(1000 + n, 3) FROM (VALUES 0, 1, 2, 3, 4) v (n)");
  brokers.Produce(topic, 1, {"9"});
  const auto read = [&](const std::string& start, const std::string& stop, const std::string& more = "") {
    return Join(Select("n INT", fmt::format("{}'scan.startup.mode' = '{}', 'scan.bounded.mode' = '{}'{}", table, start,
                                            stop, more)),
                "");
  };
  EXPECT_THAT(Refusal("n INT", table + "'scan.bounded.mode' = 'latest-offset'"),
              HasSubstr("Set 'properties.auto.offset.reset'"));
  EXPECT_EQ(
      read("group-offsets", "specific-offsets",
           ", 'properties.auto.offset.reset' = 'earliest', 'scan.bounded.specific-offsets' = 'partition:0,offset:2'"),
      "01");
  EXPECT_EQ(brokers.Committed(topic, topic), 2);
  EXPECT_EQ(read("earliest-offset", "group-offsets"), "01");
  EXPECT_EQ(read("group-offsets", "latest-offset"), "2349");
  EXPECT_EQ(read("group-offsets", "latest-offset"), "");
  EXPECT_EQ(read("latest-offset", "latest-offset"), "");
  EXPECT_EQ(read("specific-offsets", "latest-offset", ", 'scan.startup.specific-offsets' = 'partition:0,offset:4'"),
            "49");
  EXPECT_EQ(read("timestamp", "timestamp",
                 ", 'scan.startup.timestamp-millis' = '1001', 'scan.bounded.timestamp-millis' = '1003'"),
            "12");
  EXPECT_EQ(read("timestamp", "latest-offset", ", 'scan.startup.timestamp-millis' = '5000'"), "9");
}

TEST(KafkaTest, WatermarksAreKeptForEachPartition) {
  Brokers brokers(kMock);
  const std::string topic = brokers.CreateTopic(3);
  for (int partition = 0; partition < 3; ++partition) brokers.Produce(topic, partition, Numbers(0, 9000));
  EXPECT_THAT(SqlSession()
                  .Run(Table("n INT, ts AS TO_TIMESTAMP_LTZ(n, 0), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND",
                             brokers.Options(topic) + kWhole + ", 'format' = 'csv'") +
                       "SELECT COUNT(*) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' HOUR) "
                       "GROUP BY window_start, window_end")
                  .Lines(),
              ElementsAre("10800", "10800", "5400"));
}

TEST(KafkaTest, KeysGoToThePartitionsThatJavaChooses) {
  Brokers brokers(kMock);
  const std::string topic = brokers.CreateTopic(12);
  Insert("k STRING, v STRING, headers MAP<STRING, BYTES> METADATA, at_time TIMESTAMP_LTZ(3) METADATA FROM 'timestamp'",
         brokers.Options(topic) +
             ", 'format' = 'raw', 'key.format' = 'raw', 'key.fields' = 'k', 'value.fields-include' = 'EXCEPT_KEY'",
         R"(SELECT k, v, MAP['h', x'31'], TO_TIMESTAMP_LTZ(7000, 3) FROM (VALUES ('a', 'x'), ('kafka', ''),
            ('{"id":1}', CAST(NULL AS STRING)), ('', 'y'), (CAST(NULL AS STRING), 'keyless')) v (k, v))");
  EXPECT_THAT(brokers.Consume(topic, "%p %K %S %h %T"),
              UnorderedElementsAre("4 1 1 h=1 7000", "4 5 0 h=1 7000", "0 8 -1 h=1 7000", "9 0 1 h=1 7000",
                                   HasSubstr(" -1 7 h=1 7000")));
}

TEST(KafkaTest, ReadsAndWritesCompressedBatches) {
  Brokers brokers(kMock);
  for (const std::string codec : {"gzip", "snappy", "lz4", "zstd"}) {
    const std::string topic = brokers.CreateTopic(1);
    const std::string options =
        brokers.Options(topic) + kWhole + ", 'format' = 'raw', 'properties.compression.type' = '" + codec + "'";
    const Lines values = {std::string(900, 'a'), std::string(900, 'b')};
    brokers.Produce(topic, 0, {values[0]}, {"-X", "compression.codec=" + codec});
    Insert("v STRING", options, "VALUES '" + values[1] + "'");
    EXPECT_EQ(Select("v STRING", options), values);
    EXPECT_EQ(brokers.Consume(topic), values);
  }
}

TEST(KafkaTest, RoundRobinAndSeveralTopics) {
  Brokers brokers(kMock);
  const std::string first = brokers.CreateTopic(3);
  const std::string second = brokers.CreateTopic(1);
  const std::string table =
      Table("n INT, topic STRING METADATA",
            brokers.Options(first + ';' + second) + kWhole + ", 'format' = 'csv', 'sink.partitioner' = 'round-robin'");
  SqlSession session;
  session.Run(table + fmt::format("INSERT INTO t VALUES (1, '{0}'), (2, '{0}'), (3, '{0}')", first));
  session.Run("INSERT INTO t VALUES (4, '" + second + "')");
  EXPECT_THAT(brokers.Consume(first, "%p"), UnorderedElementsAre("0", "1", "2"));
  EXPECT_THAT(session.Run("SELECT n FROM t WHERE topic = '" + second + "'").Lines(), ElementsAre("4"));
  EXPECT_THAT(session.ErrorOf("INSERT INTO t VALUES (5, 'other')"), HasSubstr("not one of the table's topics"));
}

TEST(KafkaTest, AnUpsertTopicHasTombstonesAndReadsBackAsATable) {
  Brokers brokers(kMock);
  const std::string changes = brokers.CreateTopic(1);
  brokers.Produce(
      changes, 0,
      {R"({"op":"c","after":{"k":"a","n":1}})", R"({"op":"c","after":{"k":"b","n":1}})",
       R"({"op":"u","before":{"k":"b","n":1},"after":{"k":"b","n":2}})", R"({"op":"d","before":{"k":"a","n":1}})"});
  for (const std::string buffer : {"", ", 'sink.buffer-flush.max-rows' = '99', 'sink.buffer-flush.interval' = '1 h'"}) {
    const std::string topic = brokers.CreateTopic(1);
    const std::string columns = "k STRING, n BIGINT, PRIMARY KEY (k) NOT ENFORCED";
    const std::string options =
        brokers.Options(topic, "upsert-kafka") +
        ", 'key.format' = 'json', 'value.format' = 'json', 'scan.bounded.mode' = 'latest-offset'";
    SqlSession({}, Disturbance::kRowByRow)
        .Run(Table(columns, options + buffer) + "CREATE TABLE changes (" + columns + ") WITH (" +
             brokers.Options(changes) + kWhole + ", 'format' = 'debezium-json'); INSERT INTO t SELECT * FROM changes");
    const Lines records = brokers.Consume(topic, "%k %s");
    EXPECT_THAT(records, AllOf(Contains(R"({"k":"a"} NULL)"), Contains(R"({"k":"b"} {"k":"b","n":2})")));
    EXPECT_EQ(records.size() == 2, !buffer.empty());
    EXPECT_THAT(Select(columns, options), ElementsAre("b|2"));
  }
}

TEST(KafkaTest, CarriesAChangelogFormatBothWays) {
  Brokers brokers(kMock);
  const std::string options = brokers.Options(brokers.CreateTopic(1)) + kWhole + ", 'format' = 'debezium-json'";
  SqlSession({}, Disturbance::kRowByRow)
      .Run(Table("k STRING, n BIGINT", options) +
           "INSERT INTO t SELECT k, COUNT(*) FROM (VALUES 'a', 'b', 'a') v (k) GROUP BY k");
  EXPECT_THAT(Select("k STRING, n BIGINT, PRIMARY KEY (k) NOT ENFORCED", options), ElementsAre("a|2", "b|1"));
}

TEST(KafkaTest, ABoundedReadEndsAtATransactionMarker) {
  Brokers brokers(kFake);
  const std::string topic = brokers.CreateTopic(1);
  const std::string options =
      brokers.Options(topic) + kWhole + ", 'format' = 'csv', 'sink.delivery-guarantee' = 'exactly-once'";
  Insert("n INT", options, "VALUES 1, 2");
  Insert("n INT", options, "VALUES 3");
  EXPECT_THAT(Select("n INT, `offset` BIGINT METADATA VIRTUAL", options), ElementsAre("1|0", "2|1", "3|3"));
}

TEST(KafkaTest, TheLatestOffsetIsFixedWhenItIsListed) {
  Brokers brokers(kMock);
  const std::string topic = brokers.CreateTopic(1);
  brokers.Produce(topic, 0, {"old"});
  ScanDriver driver(RawTable(brokers, topic, {{"scan.startup.mode", "latest-offset"}}));
  brokers.Produce(topic, 0, {"new"});
  driver.Resume();
  EXPECT_THAT(driver.Read(1), ElementsAre("new"));
}

TEST(KafkaTest, AnExpiredOffsetIsAnErrorUnlessItIsAllowed) {
  Brokers brokers(kFake);
  const std::string topic = brokers.CreateTopic(1);
  brokers.Produce(topic, 0, Numbers(0, 5));
  brokers.DeleteRecords(topic, 3);
  const std::string options = brokers.Options(topic) +
                              ", 'format' = 'csv', 'scan.bounded.mode' = 'latest-offset', 'scan.startup.mode' = "
                              "'specific-offsets', 'scan.startup.specific-offsets' = 'partition:0,offset:1', "
                              "'properties.auto.offset.reset' = 'latest'";
  EXPECT_THAT(Refusal("n INT", options), HasSubstr("from offset 1, but now holds only the offsets from 3 to 5"));
  EXPECT_THAT(Select("n INT", options + ", 'scan.ignore-lost-offsets' = 'true'"), ElementsAre("3", "4"));
}

TEST(KafkaTest, RecordsThatExpireInAPartitionThatWasEmptyAreMissedToo) {
  Brokers brokers(kFake);
  const std::string topic = brokers.CreateTopic(1);
  ScanDriver driver(RawTable(brokers, topic, {{"scan.ignore-lost-offsets", "true"}}));
  const std::string unread = driver.position();
  WaitUntil("it has found the end", [&] { return driver.TakeReady() == 0 && driver.position() != unread; });
  driver.Resume([&] {
    brokers.Produce(topic, 0, Numbers(0, 3));
    brokers.DeleteRecords(topic, 2);
  });
  EXPECT_THAT(driver.Read(1), ElementsAre("2"));
  EXPECT_EQ(driver.context().total("kafka_offsets_lost"), 2);
}

TEST(KafkaTest, ARecordThatIsNotDeliveredFailsTheJob) {
  Brokers brokers(kOnlyFake);
  const std::string topic = brokers.CreateTopic(1);
  SqlSession session(std::map<std::string, std::string>{{"restart-strategy.type", "none"}});
  session.Run(Table("v STRING", brokers.Options(topic) + ", 'format' = 'raw'"));
  EXPECT_THAT(session.ErrorOf("INSERT INTO t VALUES REPEAT('x', 2000000)"), HasSubstr("'properties.max.request.size'"));
  brokers.Steer("reject-records");
  EXPECT_THAT(session.ErrorOf("INSERT INTO t VALUES 'x'"), HasSubstr("cannot write to topic '" + topic));
}

TEST(KafkaTest, RetriesNeitherReorderNorRepeat) {
  Brokers brokers(kOnlyFake);
  const std::string topic = brokers.CreateTopic(1);
  brokers.Steer("stumble");
  SqlSession().Run(
      NumbersTable(600, 1'000'000) +
      Table("n BIGINT", brokers.Options(topic) + ", 'format' = 'csv', 'properties.batch.num.messages' = '10'") +
      "INSERT INTO t SELECT * FROM numbers");
  EXPECT_EQ(brokers.Consume(topic), Numbers(0, 600));
}

TEST(KafkaTest, OnlyACheckpointCommitsOffsets) {
  Brokers brokers(kMock);
  const std::string topic = brokers.CreateTopic(1);
  brokers.Produce(topic, 0, Numbers(0, 3));
  ScanDriver driver(
      RawTable(brokers, topic, {{"properties.group.id", topic}, {"properties.enable.auto.commit", "true"}}));
  driver.Read(3);
  driver.Resume([&] { EXPECT_LT(brokers.Committed(topic, topic), 0); });
  WaitUntil("the offset is committed", [&] {
    driver.Commit();
    return brokers.Committed(topic, topic) == 3;
  });
}

TEST(KafkaTest, AFullQueueIsBackpressure) {
  Brokers brokers(kMock);
  const std::string topic = brokers.CreateTopic(1);
  SqlSession().Run(
      NumbersTable(2000, 1'000'000) +
      Table("n BIGINT", brokers.Options(topic) + ", 'format' = 'csv', 'properties.buffer.memory' = '1024'") +
      "INSERT INTO t SELECT * FROM numbers");
  EXPECT_EQ(brokers.Consume(topic), Numbers(0, 2000));
}

TEST(KafkaTest, RefusesWhatCannotWork) {
  Brokers brokers(kFake);
  const std::string topic = brokers.CreateTopic(1);
  const std::pair<std::string, std::string> cases[] = {
      {"'topic-pattern' = 'a.*'", "one of the options 'topic' and 'topic-pattern'"},
      {"'key.format' = 'json'", "'key.format' and 'key.fields' go together"},
      {"'key.format' = 'json', 'key.fields' = 'm'", "needs a column 'm'"},
      {"'properties.isolation.levle' = 'x'", "No such configuration property"},
      {"'properties.security.protocol' = 'TLS'", "option 'properties.security.protocol': Invalid value"},
      {"'properties.plugin.library.paths' = 'x'", "cannot be set"},
      {"'properties.sasl.jaas.config' = 'com.sun.security.auth.module.Krb5LoginModule required;'", "PlainLoginModule"},
      {"'scan.startup.specific-offsets' = '0:1'", "must be like 'partition:0,offset:42"}};
  for (const auto& [option, reason] : cases)
    EXPECT_THAT(Refusal("n INT", brokers.Options(topic) + kWhole + ", 'format' = 'json', " + option),
                HasSubstr(reason));
  const std::string json = ", 'format' = 'json'";
  EXPECT_THAT(Refusal("n INT", brokers.Options(topic) + json), HasSubstr("needs the option 'properties.group.id'"));
  EXPECT_THAT(Refusal("n INT PRIMARY KEY NOT ENFORCED", brokers.Options(topic) + kWhole + json),
              HasSubstr("'upsert-kafka'"));
  EXPECT_THAT(Refusal("n INT", brokers.Options(topic + 'x') + kWhole + json), HasSubstr("Did you mean '" + topic));
}

TEST(KafkaTest, LogsInOverTlsWithJavasPropertiesAndShowsNoSecret) {
  const Certificate certificate;
  const std::string trusted = certificate.folder.path() + "/trusted.p12";
  const std::string own = certificate.folder.path() + "/own.p12";
  RunToEnd({"openssl", "pkcs12", "-export", "-nokeys", "-in", certificate.alone, "-passout", "pass:sesame-1", "-out",
            trusted});
  RunToEnd({"openssl", "pkcs12", "-export", "-in", certificate.with_key, "-passout", "pass:sesame-2", "-out", own});
  Brokers brokers(kOnlyFake,
                  {"--login", "me:open \"sesame", "--tls", certificate.with_key, "--clients", certificate.alone});
  const auto run = [&](const std::string& password, const std::string& stores) {
    const Finished finished = RunMillrace(
        {"sql", "-e",
         Table("n INT", brokers.Options("absent") + kWhole + stores +
                            ", 'format' = 'json', 'properties.security.protocol' = 'SASL_SSL', "
                            "'properties.sasl.mechanism' = 'PLAIN', 'properties.max.poll.records' = '9', "
                            "'properties.sasl.jaas.config' = 'org.apache.flink.kafka.shaded.org.apache.kafka.common."
                            "security.plain.PlainLoginModule required username=\"me\" password=\"" +
                            password + "\";'") +
             "SHOW CREATE TABLE t; EXPLAIN SELECT * FROM t; SELECT * FROM t"});
    EXPECT_THAT(finished.output + finished.errors, AllOf(Not(HasSubstr("sesame")), Not(HasSubstr("PRIVATE KEY"))));
    return finished.errors;
  };
  const std::string stores = fmt::format(
      ", 'properties.ssl.truststore.location' = '{}', 'properties.ssl.truststore.password' = 'sesame-1', "
      "'properties.ssl.keystore.location' = '{}', 'properties.ssl.keystore.password' = 'sesame-2'",
      trusted, own);
  const std::string key =
      fmt::format(", 'properties.ssl.keystore.key' = '{}', 'properties.ssl.keystore.certificate.chain' = '{}'",
                  ReadFile(certificate.folder.path() + "/key.pem"), ReadFile(certificate.alone));
  // Only a client that has logged in learns that there is no such topic.
  const std::string password = "open \\\"sesame";
  EXPECT_THAT(run(password, stores), HasSubstr("there is no topic 'absent'"));
  EXPECT_THAT(run(password, key + ", 'properties.ssl.truststore.location' = '" + certificate.alone + "'"),
              HasSubstr("there is no topic 'absent'"));
  EXPECT_THAT(run("wrong-sesame", stores), HasSubstr("Authentication failed"));
  EXPECT_THAT(run(password, key), HasSubstr("certificate verify failed"));
}

TEST(KafkaTest, SubmittingTellsTheGuarantee) {
  Brokers brokers(kFake);
  const std::string table = brokers.Options(brokers.CreateTopic(1)) + ", 'format' = 'csv'";
  const std::pair<std::string, std::string> cases[] = {{"", "at least once"},
                                                       {", 'sink.delivery-guarantee' = 'exactly-once'", "exactly once"},
                                                       {", 'properties.acks' = '1'", "at most once"}};
  TestCluster cluster(0);
  for (const auto& [option, guarantee] : cases) {
    EXPECT_THAT(cluster.Run({"sql", "-e", Table("n INT", table + option) + "INSERT INTO t VALUES 1"}).errors,
                HasSubstr("its delivery is " + guarantee));
  }
}

}  // namespace
}  // namespace millrace::testing
