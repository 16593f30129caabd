#pragma once

#include "connectors/formats/records/record_decoder.h"

namespace millrace::formats {

// The decoder of a format in which every line of a stream, or a whole message, is one record.
class LineDecoder : public RecordDecoder {
 public:
  std::vector<Cut> CutFile(const FileBytes& file, std::span<const int64_t> near) final {
    constexpr size_t kLargestWindow = 1 << 20;
    return FindCuts(file, near, 0, kLargestWindow, [](std::string_view window, bool) -> std::optional<size_t> {
      const size_t end = window.find('\n');
      return end == std::string_view::npos ? std::nullopt : std::optional(end + 1);
    });
  }

 protected:
  using RecordDecoder::RecordDecoder;

  static std::string_view WithoutReturn(std::string_view line) {
    return line.substr(0, line.size() - (line.ends_with('\r') ? 1 : 0));
  }

 private:
  size_t DecodeRecord(std::string_view text, bool at_end) final {
    const size_t end = text.find('\n');
    if (end == std::string_view::npos && !at_end) return 0;
    DecodeWholeMessage(WithoutReturn(text.substr(0, end)));
    return end == std::string_view::npos ? text.size() : end + 1;
  }
};

}  // namespace millrace::formats
