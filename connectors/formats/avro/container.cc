#include "connectors/formats/avro/container.h"

#include <bzlib.h>
#include <lzma.h>
#include <snappy-c.h>
#include <zstd.h>
#include <zstd_errors.h>
#define ZLIB_CONST
#include <zlib.h>

#include <random>

#include "common/base/text.h"
#include "connectors/formats/avro/datum_writer.h"

namespace millrace::formats {
namespace {

constexpr std::string_view kMagic = "Obj\1";

enum class Outcome : uint8_t { kDone, kNeedsRoom, kFailed };
Outcome OutcomeOf(bool is_done, bool needs_room) {
  return is_done ? Outcome::kDone : needs_room ? Outcome::kNeedsRoom : Outcome::kFailed;
}

// Converts all of `from` into `to`, whose room is `size`, and sets `size` to what it used.
using Transform = Outcome (*)(bool packs, std::string_view from, char* to, size_t& size);

const uint8_t* Unsigned(std::string_view bytes) { return reinterpret_cast<const uint8_t*>(bytes.data()); }

Outcome Deflate(bool packs, std::string_view from, char* to, size_t& size) {
  constexpr int kHeadless = -15;
  z_stream stream{.next_in = Unsigned(from),
                  .avail_in = static_cast<uInt>(from.size()),
                  .next_out = reinterpret_cast<uint8_t*>(to),
                  .avail_out = static_cast<uInt>(size)};
  packs ? deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kHeadless, 8, Z_DEFAULT_STRATEGY)
        : inflateInit2(&stream, kHeadless);
  const int status = (packs ? deflate : inflate)(&stream, Z_FINISH);
  (packs ? deflateEnd : inflateEnd)(&stream);
  size = stream.total_out;
  return OutcomeOf(status == Z_STREAM_END, stream.avail_out == 0);
}

// A big-endian checksum of the plain bytes follows.
Outcome Snappy(bool packs, std::string_view from, char* to, size_t& size) {
  const auto checksum = [](std::string_view plain) {
    return __builtin_bswap32(crc32_z(0, Unsigned(plain), plain.size()));
  };
  constexpr size_t kChecksumSize = sizeof(uint32_t);
  if (packs) {
    size -= kChecksumSize;
    if (snappy_compress(from.data(), from.size(), to, &size) != SNAPPY_OK) return Outcome::kNeedsRoom;
    Store(to + size, checksum(from));
    size += kChecksumSize;
    return Outcome::kDone;
  }
  if (from.size() < kChecksumSize) return Outcome::kFailed;
  from.remove_suffix(kChecksumSize);
  const snappy_status status = snappy_uncompress(from.data(), from.size(), to, &size);
  return OutcomeOf(status == SNAPPY_OK && checksum({to, size}) == Load<uint32_t>(from.end()),
                   status == SNAPPY_BUFFER_TOO_SMALL);
}

Outcome Bzip2(bool packs, std::string_view from, char* to, size_t& size) {
  auto used = static_cast<unsigned>(size);
  char* source = const_cast<char*>(from.data());
  const int status = packs ? BZ2_bzBuffToBuffCompress(to, &used, source, from.size(), 1, 0, 0)
                           : BZ2_bzBuffToBuffDecompress(to, &used, source, from.size(), 0, 0);
  size = used;
  return OutcomeOf(status == BZ_OK, status == BZ_OUTBUFF_FULL);
}

Outcome Xz(bool packs, std::string_view from, char* to, size_t& size) {
  uint64_t memory = uint64_t{256} << 20;
  size_t read = 0;
  size_t used = 0;
  auto* out = reinterpret_cast<uint8_t*>(to);
  const lzma_ret status =
      packs ? lzma_easy_buffer_encode(1, LZMA_CHECK_CRC32, nullptr, Unsigned(from), from.size(), out, &used, size)
            : lzma_stream_buffer_decode(&memory, 0, nullptr, Unsigned(from), &read, from.size(), out, &used, size);
  size = used;
  return OutcomeOf(status == LZMA_OK, status == LZMA_BUF_ERROR);
}

Outcome Zstandard(bool packs, std::string_view from, char* to, size_t& size) {
  size = packs ? ZSTD_compress(to, size, from.data(), from.size(), ZSTD_CLEVEL_DEFAULT)
               : ZSTD_decompress(to, size, from.data(), from.size());
  return OutcomeOf(ZSTD_isError(size) == 0, ZSTD_getErrorCode(size) == ZSTD_error_dstSize_tooSmall);
}

struct Codec {
  std::string_view name;
  Transform transform;
};
constexpr Codec kCodecs[] = {{"null", nullptr}, {"deflate", Deflate}, {"snappy", Snappy},
                             {"bzip2", Bzip2},  {"xz", Xz},           {"zstandard", Zstandard}};

const Codec& CodecNamed(std::string_view name) {
  const Codec* codec = std::ranges::find(kCodecs, name, &Codec::name);
  if (codec == std::end(kCodecs)) Fail(Fault::kData, "its codec, '{}', is not known", Excerpt(name));
  return *codec;
}

std::string Apply(const Codec& codec, bool packs, std::string_view from) {
  constexpr size_t kLargest = 4 * kMaxRecordBytes;
  std::string to;
  for (size_t room = (packs ? 2 : 4) * from.size() + 1024; to.size() < kLargest; room *= 4) {
    size_t size = std::min(room, kLargest);
    to.assign(size, '\0');
    const Outcome outcome = codec.transform(packs, from, to.data(), size);
    if (outcome == Outcome::kFailed) Fail(Fault::kData, "a block is not valid {}", codec.name);
    if (outcome == Outcome::kNeedsRoom) continue;
    to.resize(size);
    return to;
  }
  Fail(Fault::kData, "a block holds more than {} MiB", kLargest >> 20);
}

}  // namespace

std::vector<std::string> AvroContainer::Codecs() {
  std::vector<std::string> names;
  for (const Codec& codec : kCodecs) names.emplace_back(codec.name);
  return names;
}

AvroContainer AvroContainer::New(std::string schema, std::string codec) {
  AvroContainer container{std::move(schema), std::move(codec), std::string(kMarkerSize, '\0')};
  std::random_device random;
  for (char& byte : container.marker) byte = static_cast<char>(random());
  return container;
}

AvroContainer AvroContainer::ReadHeader(AvroInput& input) {
  if (input.Take(kMagic.size()) != kMagic) Fail(Fault::kData, "it does not start with \"Obj\"");
  AvroContainer container;
  for (size_t count = 0; count > 0 || (count = input.BlockCount()) > 0; --count) {
    const std::string_view key = input.Bytes();
    const std::string_view value = input.Bytes();
    if (key == "avro.schema") container.schema = value;
    if (key == "avro.codec") container.codec = CodecNamed(value).name;
  }
  container.marker = input.Take(kMarkerSize);
  return container;
}

std::string AvroContainer::Header() const {
  std::string header(kMagic);
  {
    Output out(header);
    AppendZigzag(2, out);
    for (const std::string_view text :
         std::initializer_list<std::string_view>{"avro.schema", schema, "avro.codec", codec}) {
      AppendAvroBytes(text, out);
    }
    out.Append('\0');
  }
  return header + marker;
}

AvroContainer::Block AvroContainer::ReadBlock(AvroInput& input) const {
  const Block block{static_cast<uint64_t>(input.Zigzag()), input.Bytes()};
  if (input.Take(kMarkerSize) != marker) Fail(Fault::kData, "a block does not end with the file's marker");
  return block;
}

std::string AvroContainer::Decompress(std::string_view stored) const { return Apply(CodecNamed(codec), false, stored); }

void AvroContainer::WriteBlock(size_t rows, std::string_view datums, std::string& bytes) const {
  Output out(bytes);
  AppendZigzag(static_cast<int64_t>(rows), out);
  AppendAvroBytes(codec == "null" ? datums : Apply(CodecNamed(codec), true, datums), out);
  out.Append(marker);
}

}  // namespace millrace::formats
