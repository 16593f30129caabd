#include "connectors/formats/format.h"

#include <algorithm>

#include "connectors/formats/built_in.h"

namespace millrace::formats {

Chunk CopyToChunk(std::string_view bytes) {
  std::shared_ptr<char[]> copy = std::make_shared_for_overwrite<char[]>(bytes.size() + kChunkPadding);
  std::fill_n(std::ranges::copy(bytes, copy.get()).out, kChunkPadding, '\0');
  return {.bytes = std::string_view(copy.get(), bytes.size()), .owner = Owner(copy, copy.get())};
}

const std::vector<Format>& BuiltInFormats() {
  static const std::vector<Format> formats = {
      JsonFormat(),      CsvFormat(),         RawFormat(),  RegexFormat(),         DebeziumJsonFormat(),
      CanalJsonFormat(), MaxwellJsonFormat(), AvroFormat(), AvroConfluentFormat(), ProtobufFormat()};
  return formats;
}

const Format* FindFormat(std::string_view name) {
  const auto found = std::ranges::find(BuiltInFormats(), name, &Format::name);
  return found == BuiltInFormats().end() ? nullptr : &*found;
}

}  // namespace millrace::formats
