#pragma once

#include "connectors/host/instance.h"

namespace millrace {

// Which of a table's columns travel through its formats: all that the connector has not bound.
struct MessageLayout {
  explicit MessageLayout(const Instance& instance);

  Schema value;
  Schema key;                            // Named as the key format knows them.
  std::vector<std::string> key_columns;  // Their names in the table.
  // The format's metadata, by the keys that a table asks for.
  Schema metadata;
};

// Throws Error(kUser) if the format cannot be written.
std::unique_ptr<formats::Encoder> MakeEncoder(const Instance& instance, const TableFormat& format,
                                              const Schema& columns);

}  // namespace millrace
