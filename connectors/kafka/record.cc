#include "connectors/kafka/record.h"

#include <cstring>

#include "common/base/error.h"

namespace millrace::kafka {
namespace {

std::string_view TakeFront(std::string_view& bytes, size_t size) {
  Check(size <= bytes.size(), "staged Kafka records are whole");
  bytes.remove_prefix(size);
  return {bytes.data() - size, size};
}

template <typename T>
void AppendNumber(T number, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

template <typename T>
T TakeNumber(std::string_view& bytes) {
  T number;
  std::memcpy(&number, TakeFront(bytes, sizeof number).data(), sizeof number);
  return number;
}

}  // namespace

void AppendBytes(Record::Bytes field, std::string& bytes) {
  AppendNumber(field ? static_cast<int32_t>(field->size()) : -1, bytes);
  if (field) bytes += *field;
}

Record::Bytes TakeBytes(std::string_view& bytes) {
  const auto size = TakeNumber<int32_t>(bytes);
  return size < 0 ? std::nullopt : std::optional(TakeFront(bytes, size));
}

void Record::AppendTo(std::string& bytes) const {
  AppendBytes(topic, bytes);
  AppendBytes(key, bytes);
  AppendBytes(value, bytes);
  AppendNumber(timestamp, bytes);
  AppendBytes(headers, bytes);
}

Record Record::Take(std::string_view& bytes) {
  return {TakeBytes(bytes).value(), TakeBytes(bytes), TakeBytes(bytes), TakeNumber<int64_t>(bytes),
          TakeBytes(bytes).value()};
}

}  // namespace millrace::kafka
