#pragma once

#include "common/values/json_tape.h"
#include "connectors/formats/avro/datum_reader.h"

// Between Avro's binary encoding and its JSON one.
namespace millrace::formats {

// Throws Error(kData) if the value is not of this type.
void AvroFromJson(const AvroType& type, const JsonToken& value, Output& binary);
void AvroToJson(const AvroType& type, AvroInput& binary, std::string& json);

}  // namespace millrace::formats
