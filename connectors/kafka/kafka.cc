#include "connectors/kafka/kafka_sink.h"
#include "connectors/kafka/kafka_source.h"
#include "connectors/sdk/plugin.h"

namespace millrace {
namespace {

using sdk::Option;

std::vector<Option> WithSharedOptions(std::vector<Option> own) {
  std::vector<Option> options = {
      Option::List("topic", "One topic, or several."),
      Option::String("topic-pattern", "In place of 'topic': a regular expression for whole names."),
      Option::String("properties.bootstrap.servers", "Brokers, separated by commas.").Required(),
      Option::String("properties.group.id", "The group to which offsets are committed after each checkpoint."),
      Option::Secret("properties.ssl.keystore.key", "The client's private key, as PEM."),
      Option::Secret("properties.sasl.oauthbearer.config", "librdkafka's settings for OAUTHBEARER."),
      Option::String("properties.*", "Other settings of the client, by Java's names or librdkafka's."),
      Option::String("format", "The format of values.").Required().Alias("value.format"),
      Option::String("key.fields-prefix", "Left off the names of the key's columns, for the 'key.format'."),
      Option::Enum("value.fields-include", {"ALL", "EXCEPT_KEY"}, "Whether the key's columns are in the value too.")
          .Default("ALL"),
      Option::Enum("scan.bounded.mode",
                   {"unbounded", "latest-offset", "group-offsets", "timestamp", "specific-offsets"},
                   "Where the table ends.")
          .Default("unbounded"),
      Option::List("scan.bounded.specific-offsets", "The first offsets not to read. Other partitions are not read."),
      Option::Integer("scan.bounded.timestamp-millis", "The first time not to read.").Range(0),
      Option::Duration("scan.topic-partition-discovery.interval",
                       "How often to look for new partitions and topics; 0 for never.")
          .Default("5min")
          .Range(0),
      Option::Boolean("scan.ignore-lost-offsets",
                      "Whether to go on from the earliest offset when the next one has expired.")
          .Default("false"),
      Option::Enum("sink.delivery-guarantee", {"at-least-once", "exactly-once", "none"},
                   "'exactly-once' publishes after each checkpoint. 'none' is at least once too.")
          .Default("at-least-once")
          .Alias("sink.semantic"),
      Option::String("sink.transactional-id-prefix",
                     "Starts the ids of transactions and of marker groups. Without it, 'millrace-' and the job's id."),
      Option::Enum("sink.missing-marker", {"fail", "skip", "publish"},
                   "What to do with a restored checkpoint's records when Kafka no longer knows if they went out.")
          .Default("fail"),
      Option::String("sink.transaction-naming-strategy", "Accepted for Flink's scripts.")};
  options.insert(options.end(), own.begin(), own.end());
  return options;
}

}  // namespace

void RegisterKafka(sdk::Registry& registry) {
  registry.AddConnector<kafka::KafkaSource, kafka::KafkaSink>(
      "kafka", "Reads and writes the records of Kafka topics.",
      WithSharedOptions(
          {Option::String("key.format", "The format of keys."),
           Option::List("key.fields", "The columns of the key, in order."),
           Option::Enum("scan.startup.mode",
                        {"group-offsets", "earliest-offset", "latest-offset", "timestamp", "specific-offsets"},
                        "Where a job with no checkpoint starts.")
               .Default("group-offsets"),
           Option::List("scan.startup.specific-offsets",
                        "Such as 'partition:0,offset:42;partition:1,offset:300'. Other partitions are read whole."),
           Option::Integer("scan.startup.timestamp-millis", "The first time to read.").Range(0),
           Option::Enum("sink.partitioner", {"default", "fixed", "round-robin"},
                        "Keys are hashed as by Java's client, except with 'fixed': one partition for each subtask.")
               .Default("default")}),
      kafka::Flavour::kPlain);
  registry.AddConnector<kafka::KafkaSource, kafka::KafkaSink>(
      "upsert-kafka", "A Kafka topic as a table by primary key, in which a record with no value deletes its key's row.",
      WithSharedOptions(
          {Option::String("key.format", "The format of keys.").Required(),
           Option::Integer("sink.buffer-flush.max-rows",
                           "Holds back this many keys, and sends only each one's last change.")
               .Range(0),
           Option::Duration("sink.buffer-flush.interval", "The longest time for which they are held back.").Range(0)}),
      kafka::Flavour::kUpsert);
}

}  // namespace millrace
