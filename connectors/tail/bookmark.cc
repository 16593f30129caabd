#include "connectors/tail/bookmark.h"

#include "connectors/sdk/roles.h"

namespace millrace::tail {
namespace {

constexpr int64_t kSample = 256;

std::string BytesBefore(const Descriptor& file, int64_t end) {
  return ReadAt(file, end - std::min(end, kSample), std::min(end, kSample));
}

}  // namespace

std::string Bookmark::Encode() const {
  return sdk::Pack({name, std::to_string(inode), std::to_string(offset), skips_line ? "skips" : "",
                    is_complete ? "complete" : "", first_bytes, last_bytes});
}

Bookmark Bookmark::Decode(const std::string& encoded) {
  const std::vector<std::string> parts = sdk::Unpack(encoded);
  return {parts.at(0),          std::stoull(parts.at(1)), std::stoll(parts.at(2)),
          !parts.at(3).empty(), !parts.at(4).empty(),     parts.at(5),
          parts.at(6)};
}

bool Bookmark::Fits(const Descriptor& file) const {
  return ReadAt(file, 0, first_bytes.size()) == first_bytes && BytesBefore(file, offset) == last_bytes;
}

bool Bookmark::FitsEarlierCopy(const Descriptor& file, int64_t size) const {
  return size > 0 && size < offset && first_bytes.starts_with(ReadAt(file, 0, first_bytes.size()));
}

void Bookmark::Advance(std::string_view bytes) {
  offset += std::ssize(bytes);
  first_bytes += bytes.substr(0, kSample - first_bytes.size());
  last_bytes += bytes.substr(std::max<int64_t>(std::ssize(bytes) - kSample, 0));
  last_bytes.erase(0, std::max<int64_t>(std::ssize(last_bytes) - kSample, 0));
}

void Bookmark::JumpTo(const Descriptor& file, int64_t to) {
  offset = to;
  first_bytes = ReadAt(file, 0, std::min(to, kSample));
  last_bytes = BytesBefore(file, to);
}

bool RepeatsStartOf(const Descriptor& copy, int64_t size, const Descriptor& original) {
  Bookmark end_of_copy;
  end_of_copy.JumpTo(copy, size);
  return end_of_copy.Fits(original);
}

}  // namespace millrace::tail
