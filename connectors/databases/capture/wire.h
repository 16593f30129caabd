// Reading the replication protocols' bytes. Everything here throws Error(kData) where they end too soon.
#pragma once

#include "connectors/formats/records/binary.h"

namespace millrace::databases {

using formats::ByteCursor;

// For at most 8 bytes.
inline uint64_t TakeBigEndian(ByteCursor& bytes, size_t size) {
  uint64_t number = 0;
  for (const char byte : bytes.Take(size)) number = number << 8 | static_cast<uint8_t>(byte);
  return number;
}

inline uint64_t TakeLittleEndian(ByteCursor& bytes, size_t size) {
  uint64_t number = 0;
  const std::string_view taken = bytes.Take(size);
  for (size_t i = size; i-- > 0;) number = number << 8 | static_cast<uint8_t>(taken[i]);
  return number;
}

inline std::string_view TakeRest(ByteCursor& bytes) { return bytes.Take(bytes.left()); }

inline std::string_view TakeTerminated(ByteCursor& bytes) {
  const std::string_view text = bytes.Take(std::string_view(bytes.at(), bytes.left()).find('\0'));
  bytes.Take(1);
  return text;
}

}  // namespace millrace::databases
