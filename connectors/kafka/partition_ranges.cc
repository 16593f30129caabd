#include "connectors/kafka/partition_ranges.h"

#include "common/base/error.h"
#include "common/base/text.h"

namespace millrace::kafka {
namespace {

std::map<int32_t, int64_t> ParseOffsets(const std::string& option, const std::vector<std::string>& items) {
  Regex form(R"(partition\s*:\s*(\d{1,9})\s*,\s*offset\s*:\s*(\d{1,18}))", Regex::Extent::kWhole);
  std::map<int32_t, int64_t> offsets;
  for (const std::string& item : items) {
    if (!form.Find(item))
      Fail(Fault::kUser, "option '{}' must be like 'partition:0,offset:42;partition:1,offset:300'", option);
    offsets[static_cast<int32_t>(*ParseWholeNumber(*form.Group(1)))] = *ParseWholeNumber(*form.Group(2));
  }
  return offsets;
}

}  // namespace

PartitionRange PartitionRange::Of(const sdk::Split& split) {
  const std::vector<std::string> parts = sdk::Unpack(split.description);
  return {{parts.at(0), std::stoi(parts.at(1))},
          std::stoll(parts.at(2)),
          std::stoll(parts.at(3)),
          parts.at(4) == "earliest",
          std::stoll(parts.at(5))};
}

sdk::Split PartitionRange::ToSplit() const {
  return {partition.name(),
          sdk::Pack({partition.topic, std::to_string(partition.number), std::to_string(start), std::to_string(stop),
                     from_earliest ? "earliest" : "", std::to_string(table_partitions)})};
}

RangeLister::Bound::Bound(const KafkaTable& table, const std::string& prefix, const std::string& usual_mode) {
  const sdk::Options options = table.table.options().WithPrefix(prefix);
  mode = options.Has("mode") ? options.String("mode") : usual_mode;
  millis = options.Integer("timestamp-millis");
  specific = ParseOffsets(prefix + "specific-offsets", options.List("specific-offsets"));
  const auto require = [&](bool holds, std::string_view what) {
    if (!holds) Fail(Fault::kUser, "'{}mode' = '{}' needs {}", prefix, mode, what);
  };
  if (mode == "timestamp") require(options.Has("timestamp-millis"), "the option '" + prefix + "timestamp-millis'");
  if (mode == "group-offsets") {
    require(
        !table.properties.Get("group.id").empty(),
        "the option 'properties.group.id'. Or choose another mode, such as 'scan.startup.mode' = 'earliest-offset'");
  }
  if (mode == "specific-offsets") {
    require(!specific.empty(), "the option '" + prefix + "specific-offsets'");
    require(table.topics.size() == 1, "a single topic");
  }
}

RangeLister::RangeLister(KafkaTable& table)
    : table_(table),
      startup_(table, "scan.startup.", "earliest-offset"),
      bounded_(table, "scan.bounded.", "unbounded") {
  sdk::Traits& traits = table.table.traits();
  traits.paced = traits.bounded = bounded_.mode != "unbounded";
  if (!traits.bounded)
    traits.discovery_interval = table.table.options().Duration("scan.topic-partition-discovery.interval");
}

std::vector<Partition> RangeLister::FindPartitions(Client& client) const {
  std::map<std::string, int> counts;
  if (table_.topics.empty()) {
    counts = client.AllTopics();
    std::erase_if(counts, [&](const auto& topic) { return !table_.HasTopic(topic.first); });
  }
  for (const std::string& topic : table_.topics) {
    if ((counts[topic] = client.CountPartitions(topic)) > 0) continue;
    std::vector<std::string> others;
    for (const auto& [name, count] : client.AllTopics()) others.push_back(name);
    Fail(Fault::kUser, "there is no topic '{}'.{}", topic, DidYouMean(topic, others));
  }
  std::vector<Partition> partitions;
  for (const auto& [topic, count] : counts) {
    for (int number = 0; number < count; ++number) partitions.push_back({topic, number});
  }
  for (const Bound* bound : {&startup_, &bounded_}) {
    if (bound->mode != "specific-offsets" || bound->specific.rbegin()->first < std::ssize(partitions)) continue;
    Fail(Fault::kUser, "topic '{}' has no partition {}", table_.topics[0], bound->specific.rbegin()->first);
  }
  return partitions;
}

std::vector<int64_t> RangeLister::OffsetsOf(const Bound& bound, const std::vector<Partition>& partitions,
                                            Client& client) {
  if (bound.mode == "group-offsets") return client.Committed(partitions);
  if (bound.mode == "timestamp") return client.OffsetsAt(partitions, bound.millis);
  std::vector<int64_t> offsets(partitions.size(), RD_KAFKA_OFFSET_INVALID);
  if (bound.mode != "specific-offsets") return offsets;
  for (const auto& [partition, offset] : bound.specific) offsets[partition] = offset;
  return offsets;
}

int64_t RangeLister::StartWithoutOffset(const Partition& partition, int64_t end) const {
  if (startup_.mode == "latest-offset" || startup_.mode == "timestamp") return end;
  if (startup_.mode != "group-offsets") return RD_KAFKA_OFFSET_BEGINNING;
  const std::string reset = AsciiLower(table_.properties.Get("auto.offset.reset", "error"));
  if (reset == "error") {
    Fail(Fault::kUser,
         "group '{}' has no offset for {} that the partition still holds. Set 'properties.auto.offset.reset' to "
         "'earliest' or 'latest', or choose another 'scan.startup.mode'",
         table_.properties.Get("group.id"), partition.name());
  }
  return reset == "latest" || reset == "largest" || reset == "end" ? end : RD_KAFKA_OFFSET_BEGINNING;
}

std::vector<PartitionRange> RangeLister::List() {
  Client client(RD_KAFKA_CONSUMER, table_.properties.Resolve(), table_.properties.timeout_ms);
  const std::vector<Partition> partitions = FindPartitions(client);
  const std::vector<int64_t> earliest = client.OffsetsAt(partitions, RD_KAFKA_OFFSET_BEGINNING);
  std::vector<PartitionRange> ranges;
  for (size_t i = 0; i < partitions.size(); ++i)
    ranges.push_back({partitions[i], earliest[i], PartitionRange::kNoStop, true, std::ssize(partitions)});
  if (table_.table.listed_before()) return ranges;

  // The ends are asked first: a record that comes after them is then not skipped by a time that found none.
  const std::vector<int64_t> ends = client.OffsetsAt(partitions, RD_KAFKA_OFFSET_END);
  const std::vector<int64_t> starts = OffsetsOf(startup_, partitions, client);
  const std::vector<int64_t> stops = OffsetsOf(bounded_, partitions, client);
  const bool ends_by_default = bounded_.mode == "latest-offset" || bounded_.mode == "timestamp";
  for (size_t i = 0; i < ranges.size(); ++i) {
    const bool has_expired = startup_.mode == "group-offsets" && starts[i] < earliest[i];
    const int64_t start = starts[i] < 0 || has_expired ? StartWithoutOffset(partitions[i], ends[i]) : starts[i];
    ranges[i].from_earliest = start < 0;
    if (start >= 0) ranges[i].start = start;
    if (bounded_.mode != "unbounded") ranges[i].stop = stops[i] >= 0 ? stops[i] : ends_by_default ? ends[i] : 0;
  }
  return ranges;
}

}  // namespace millrace::kafka
