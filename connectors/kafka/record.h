#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace millrace::kafka {

// A record on its way out. It owns nothing.
struct Record {
  using Bytes = std::optional<std::string_view>;

  // Appends it to `bytes`. This is a stored format: exactly-once sinks keep records so in checkpoints.
  void AppendTo(std::string& bytes) const;
  // Takes one off the front of `bytes`.
  static Record Take(std::string_view& bytes);
  // Of its key, value and headers.
  size_t size() const { return key.value_or("").size() + value.value_or("").size() + headers.size(); }

  std::string_view topic;
  Bytes key;
  Bytes value;
  int64_t timestamp = 0;     // 0 for the producer's clock.
  std::string_view headers;  // Names and values in turn, each from AppendBytes.
};

void AppendBytes(Record::Bytes field, std::string& bytes);
Record::Bytes TakeBytes(std::string_view& bytes);

}  // namespace millrace::kafka
