#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

namespace millrace {

// The content of a file, in order.
class ByteStream {
 public:
  virtual ~ByteStream() = default;
  // Returns how many bytes it gave: fewer than asked for only at the end.
  virtual size_t Read(std::span<char> into) = 0;
};

// Gives 0 only at the file's end.
using ReadAtFunction = std::function<size_t(int64_t offset, std::span<char> into)>;

// By the end of the name, as in Flink.
bool IsCompressed(std::string_view file_name);
// `start` counts decompressed bytes. A damaged file throws Error(kData).
std::unique_ptr<ByteStream> OpenByteStream(const std::string& file_name, ReadAtFunction read_at, int64_t start);

}  // namespace millrace
