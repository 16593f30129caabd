#pragma once

#include "connectors/formats/format.h"

namespace millrace::formats {

std::unique_ptr<Encoder> MakeProtobufEncoder(const EncoderSpec& spec, const sdk::Options& options);

}  // namespace millrace::formats
