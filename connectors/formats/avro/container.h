#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "connectors/formats/avro/datum_reader.h"

namespace millrace::formats {

// The framing of an Avro file: a header, then compressed blocks of datums. Readers throw Error(kData).
struct AvroContainer {
  static constexpr size_t kMarkerSize = 16;

  struct Block {
    uint64_t rows;
    std::string_view stored;
  };

  static std::vector<std::string> Codecs();
  // With a random marker.
  static AvroContainer New(std::string schema, std::string codec);
  static AvroContainer ReadHeader(AvroInput& input);
  std::string Header() const;

  Block ReadBlock(AvroInput& input) const;
  // For any codec but "null".
  std::string Decompress(std::string_view stored) const;
  void WriteBlock(size_t rows, std::string_view datums, std::string& bytes) const;

  std::string schema;
  std::string codec = "null";
  // Ends the header and each block.
  std::string marker;
};

}  // namespace millrace::formats
