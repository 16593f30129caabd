#include "connectors/host/byte_stream.h"

#include <zlib.h>
#include <zstd.h>

#include <vector>

#include "common/base/error.h"
#include "common/base/text.h"

namespace millrace {
namespace {

enum class Codec { kNone, kDeflate, kZstd, kUnsupported };

Codec CodecOf(std::string_view file_name) {
  const size_t dot = file_name.rfind('.');
  const std::string ending = dot == std::string_view::npos ? "" : AsciiLower(file_name.substr(dot + 1));
  if (ending == "gz" || ending == "gzip" || ending == "deflate") return Codec::kDeflate;
  if (ending == "zst" || ending == "zstd") return Codec::kZstd;
  return ending == "bz2" || ending == "xz" || ending == "zip" ? Codec::kUnsupported : Codec::kNone;
}

class PlainStream final : public ByteStream {
 public:
  PlainStream(ReadAtFunction read_at, int64_t start) : read_at_(std::move(read_at)), offset_(start) {}

  size_t Read(std::span<char> into) override {
    size_t filled = 0;
    while (filled < into.size()) {
      const size_t size = read_at_(offset_, into.subspan(filled));
      if (size == 0) break;
      filled += size;
      offset_ += static_cast<int64_t>(size);
    }
    return filled;
  }

 private:
  ReadAtFunction read_at_;
  int64_t offset_;
};

class CompressedStream : public ByteStream {
 public:
  CompressedStream(std::string file_name, ReadAtFunction read_at)
      : file_name_(std::move(file_name)), file_(std::move(read_at), 0) {}

  size_t Read(std::span<char> into) final {
    std::span<char> rest = into;
    while (!rest.empty()) {
      if (input_.empty()) input_ = std::span(buffer_).first(file_.Read(buffer_));
      const bool at_end = input_.empty();
      if (at_end && between_frames_) break;
      const size_t room = rest.size();
      between_frames_ = Expand(input_, rest);
      if (at_end && !between_frames_ && rest.size() == room) FailAsDamaged("it is cut short");
    }
    return into.size() - rest.size();
  }

 protected:
  // Moves both spans past what it has used, and returns whether a frame has just ended.
  virtual bool Expand(std::span<char>& input, std::span<char>& output) = 0;
  [[noreturn]] void FailAsDamaged(std::string_view reason) const {
    Fail(Fault::kData, "{} cannot be decompressed: {}", file_name_, reason);
  }

 private:
  const std::string file_name_;
  PlainStream file_;
  std::vector<char> buffer_ = std::vector<char>(64 << 10);
  std::span<char> input_;
  bool between_frames_ = true;
};

class DeflateStream final : public CompressedStream {
 public:
  DeflateStream(std::string file_name, ReadAtFunction read_at)
      : CompressedStream(std::move(file_name), std::move(read_at)) {
    constexpr int kGzipOrZlibHeader = 32;
    if (inflateInit2(&stream_, MAX_WBITS + kGzipOrZlibHeader) != Z_OK) throw std::bad_alloc();
  }
  ~DeflateStream() override { inflateEnd(&stream_); }

 private:
  bool Expand(std::span<char>& input, std::span<char>& output) override {
    stream_.next_in = reinterpret_cast<Bytef*>(input.data());
    stream_.avail_in = static_cast<uInt>(input.size());
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = static_cast<uInt>(output.size());
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
      FailAsDamaged(stream_.msg != nullptr ? stream_.msg : zError(status));
    input = input.last(stream_.avail_in);
    output = output.last(stream_.avail_out);
    if (status == Z_STREAM_END) inflateReset(&stream_);
    return status == Z_STREAM_END;
  }

  z_stream stream_{};
};

class ZstdStream final : public CompressedStream {
 public:
  using CompressedStream::CompressedStream;

 private:
  bool Expand(std::span<char>& input, std::span<char>& output) override {
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    ZSTD_outBuffer out{output.data(), output.size(), 0};
    const size_t status = ZSTD_decompressStream(stream_.get(), &out, &in);
    if (ZSTD_isError(status) != 0) FailAsDamaged(ZSTD_getErrorName(status));
    input = input.subspan(in.pos);
    output = output.subspan(out.pos);
    return status == 0;
  }

  std::unique_ptr<ZSTD_DStream, size_t (*)(ZSTD_DStream*)> stream_{ZSTD_createDStream(), ZSTD_freeDStream};
};

}  // namespace

bool IsCompressed(std::string_view file_name) { return CodecOf(file_name) != Codec::kNone; }

std::unique_ptr<ByteStream> OpenByteStream(const std::string& file_name, ReadAtFunction read_at, int64_t start) {
  std::unique_ptr<ByteStream> stream;
  switch (CodecOf(file_name)) {
    case Codec::kNone:
      return std::make_unique<PlainStream>(std::move(read_at), start);
    case Codec::kUnsupported:
      Fail(Fault::kUser, "the compression of {} is not supported; gzip, deflate and zstd are", file_name);
    case Codec::kDeflate:
      stream = std::make_unique<DeflateStream>(file_name, std::move(read_at));
      break;
    case Codec::kZstd:
      stream = std::make_unique<ZstdStream>(file_name, std::move(read_at));
  }
  std::vector<char> skipped(std::min<int64_t>(start, 256 << 10));
  for (; start > 0; start -= std::ssize(skipped))
    stream->Read(std::span(skipped).first(std::min<int64_t>(start, std::ssize(skipped))));
  return stream;
}

}  // namespace millrace
