#include "connectors/kafka/kafka_table.h"

#include "common/base/error.h"
#include "common/base/text.h"

namespace millrace::kafka {
namespace {

bool IsTopicName(std::string_view name) {
  constexpr size_t kLongest = 249;
  const auto fits = [](unsigned char c) { return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-'; };
  return !name.empty() && name.size() <= kLongest && std::ranges::all_of(name, fits);
}

}  // namespace

bool IsRaw(const sdk::Options& options, std::string_view format_option) {
  return EqualsIgnoreCase(Trim(options.String(format_option)), "raw");
}

KafkaTable::KafkaTable(sdk::Table& table, Flavour flavour)
    : table(table),
      flavour(flavour),
      properties(table.options()),
      topics(table.options().List("topic")),
      topic(table.BindMetadata<std::string_view>("topic", "STRING")),
      timestamp(table.BindMetadata<sdk::Timestamp>("timestamp", "TIMESTAMP_LTZ(3)")),
      headers(table.BindMetadata<sdk::Any>("headers", "MAP<STRING, BYTES>")),
      header_list(table.BindMetadata<sdk::Any>("header-list", "ARRAY<ROW<`key` STRING, `value` BYTES>>")) {
  const sdk::Options& options = table.options();
  if (topics.empty() != options.Has("topic-pattern"))
    Fail(Fault::kUser, "it needs one of the options 'topic' and 'topic-pattern'");
  if (topics.empty()) pattern_.emplace(options.String("topic-pattern"), Regex::Extent::kWhole);
  for (const std::string& name : topics) {
    if (IsTopicName(name)) continue;
    Fail(Fault::kUser, "option 'topic': '{}' is no topic's name. Several are separated by ';'", Excerpt(name));
  }
  if (flavour == Flavour::kUpsert) {
    if (table.primary_key().empty())
      Fail(Fault::kUser, "'upsert-kafka' needs a PRIMARY KEY, which is the record's key");
    if (table.format_has_changes())
      Fail(Fault::kUser, "'upsert-kafka' needs a format of plain rows. For one that has changes, use 'kafka'");
    table.traits().changes = sdk::Changes::kUpserts;
  } else if (!table.primary_key().empty() && !table.format_has_changes()) {
    Fail(Fault::kUser, "a topic of plain rows cannot keep a PRIMARY KEY. Leave it out, or use 'upsert-kafka'");
  }
  BindKey();
  table.traits().summary = (topics.empty() ? options.String("topic-pattern") : Join(topics, ", ")) + " at " +
                           properties.Get("bootstrap.servers");
}

void KafkaTable::BindKey() {
  const sdk::Options& options = table.options();
  key_columns = flavour == Flavour::kUpsert ? table.primary_key() : options.List("key.fields");
  if (key_columns.empty() == options.Has("key.format"))
    Fail(Fault::kUser, "the options 'key.format' and 'key.fields' go together");
  const bool keys_in_values = options.String("value.fields-include") == "ALL";
  const std::string prefix = options.String("key.fields-prefix");
  if (!prefix.empty() && keys_in_values)
    Fail(Fault::kUser, "option 'key.fields-prefix' needs 'value.fields-include' = 'EXCEPT_KEY'");
  for (const std::string& column : key_columns) {
    if (!column.starts_with(prefix))
      Fail(Fault::kUser, "the key's column '{}' does not start with the 'key.fields-prefix'", Excerpt(column));
    table.BindMessageKey(column, column.substr(prefix.size()));
  }
  table.traits().keys_in_messages = keys_in_values;
  for (size_t i = 0; i < table.columns().size(); ++i) {
    const std::string column = table.columns()[i].name();
    if (keys_in_values || std::ranges::count(key_columns, column) == 0) value_columns.push_back(column);
  }
}

bool KafkaTable::HasTopic(std::string_view name) {
  if (!pattern_) return std::ranges::count(topics, name) > 0;
  return IsTopicName(name) && name != "__consumer_offsets" && name != "__transaction_state" && pattern_->Find(name);
}

void KafkaTable::NoteIgnored() const {
  if (!properties.ignored.empty()) table.Note("properties with no effect", Join(properties.ignored, ", "));
}

}  // namespace millrace::kafka
