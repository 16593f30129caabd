#include "connectors/host/message_layout.h"

#include <algorithm>

#include "common/base/error.h"

namespace millrace {

MessageLayout::MessageLayout(const Instance& instance) {
  const CheckedTable& table = instance.table();
  for (const Binding& binding : instance.bindings()) {
    if (binding.what != MR_BIND_MESSAGE_KEY || !table.key_format) continue;
    key.push_back({binding.detail, binding.type});
    key_columns.push_back(binding.name);
  }
  if (!table.format) return;
  for (const Field& column : table.columns) {
    const bool bound = instance.SlotOf(MR_BIND_COLUMN, column.name) >= 0 && !instance.traits().simulates_format;
    const bool only_in_key = !instance.traits().keys_in_messages && std::ranges::count(key_columns, column.name) > 0;
    if (!bound && !only_in_key) value.push_back(column);
  }
  // As in Flink, a connector that has keys and values says which of the two it means.
  const bool prefixed = std::ranges::any_of(table.connector->options,
                                            [](const sdk::Option& option) { return option.name == "key.format"; });
  for (const Field& field : table.format->format.metadata)
    metadata.push_back({(prefixed ? "value." : "") + field.name, field.type});
}

std::unique_ptr<formats::Encoder> MakeEncoder(const Instance& instance, const TableFormat& format,
                                              const Schema& columns) {
  if (!format.format.make_encoder) {
    instance.Refuse(Fault::kUser, fmt::format("format '{}' can be read, but not written", format.format.name));
  }
  const CheckedTable& table = instance.table();
  std::string subject = table.options.String("topic");
  if (!subject.empty()) subject += format.prefix.starts_with("key.") ? "-key" : "-value";
  return format.format.make_encoder({table.name, format.prefix, columns, instance.traits().writes_files, subject},
                                    format.options);
}

}  // namespace millrace
