#pragma once

#include <optional>

#include "common/values/regex.h"
#include "connectors/kafka/properties.h"
#include "connectors/sdk/roles.h"

namespace millrace::kafka {

enum class Flavour { kPlain, kUpsert };

// What a source and a sink share: the topics, the client's properties, and which columns go into keys and values.
class KafkaTable {
 public:
  // Binds the key's columns, and the metadata that can be both read and written.
  KafkaTable(sdk::Table& table, Flavour flavour);

  // Whether the table lists the topic, or its pattern matches.
  bool HasTopic(std::string_view name);
  // Puts the properties that have no effect into the job's status.
  void NoteIgnored() const;

  sdk::Table& table;
  const Flavour flavour;
  const Properties properties;
  const std::vector<std::string> topics;  // Empty with a pattern.
  std::vector<std::string> key_columns;
  std::vector<std::string> value_columns;

  const sdk::Column<std::string_view> topic;
  const sdk::Column<sdk::Timestamp> timestamp;
  const sdk::Column<sdk::Any> headers;
  const sdk::Column<sdk::Any> header_list;

 private:
  void BindKey();

  std::optional<Regex> pattern_;
};

// Whether the option names the one format in which a NULL is a record's missing key or value.
bool IsRaw(const sdk::Options& options, std::string_view format_option);

}  // namespace millrace::kafka
