#pragma once

#include "connectors/formats/format.h"

namespace millrace::formats {

Format JsonFormat();
Format CsvFormat();
Format RawFormat();
Format RegexFormat();
Format DebeziumJsonFormat();
Format CanalJsonFormat();
Format MaxwellJsonFormat();
Format AvroFormat();
Format AvroConfluentFormat();
Format ProtobufFormat();

// For Format::make_decoder and Format::make_encoder.
template <typename Concrete>
std::unique_ptr<Decoder> MakeDecoder(const DecoderSpec& spec, const sdk::Options& options) {
  return std::make_unique<Concrete>(spec, options);
}
template <typename Concrete>
std::unique_ptr<Encoder> MakeEncoder(const EncoderSpec& spec, const sdk::Options& options) {
  return std::make_unique<Concrete>(spec, options);
}

}  // namespace millrace::formats
