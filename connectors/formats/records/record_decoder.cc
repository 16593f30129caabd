#include "connectors/formats/records/record_decoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace millrace::formats {
namespace {

Schema OutputOf(const DecoderSpec& spec) {
  Schema output = spec.projection;
  output.insert(output.end(), spec.metadata.begin(), spec.metadata.end());
  return output;
}

}  // namespace

RecordDecoder::RecordDecoder(const DecoderSpec& spec, const sdk::Options& options, Content content)
    : slots_(OutputOf(spec)), bad_records_(spec, options), content_(content) {}

void RecordDecoder::RestoreState(std::string_view state) {
  is_started_ = !state.empty();
  Recall(state.substr(is_started_ ? 1 : 0));
}

void RecordDecoder::Enter(const Chunk& chunk) {
  slots_.Retain(chunk.owner);
  bad_records_.Enter(chunk);
}

void RecordDecoder::DecodeMessage(const Chunk& message) {
  Enter(message);
  const bool has_mark = content_ == Content::kText && message.bytes.starts_with(kByteOrderMark);
  DecodeWholeMessage(message.bytes.substr(has_mark ? kByteOrderMark.size() : 0));
}

size_t RecordDecoder::DecodeStream(const Chunk& chunk, bool at_end) {
  Enter(chunk);
  std::string_view text = chunk.bytes;
  if (!is_started_ && content_ == Content::kText) {
    if (!at_end && kByteOrderMark.starts_with(text)) return 0;
    if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  }
  bool may_have_lines = true;
  for (bool goes_on = true; goes_on && !text.empty();) {
    if (may_have_lines && records_before_next_block_ == 0 && ExpectsLines()) {
      block_.Split(text);
      may_have_lines = block_.size > 0;
      goes_on = !may_have_lines || DecodeBlock(text, at_end);
    } else {
      records_before_next_block_ -= records_before_next_block_ > 0 ? 1 : 0;
      goes_on = DecodeNext(text, at_end);
    }
    const bool has_moved = text.size() < chunk.bytes.size();
    if (has_moved && rows() > kBatchRows - LineBlock::kMaxLines) break;
  }
  is_started_ |= text.size() < chunk.bytes.size();
  if (at_end && text.empty()) EndStream(text.data());
  return chunk.bytes.size() - text.size();
}

bool RecordDecoder::DecodeNext(std::string_view& text, bool at_end) {
  const bool is_capped = text.size() > kMaxRecordBytes;
  const size_t consumed = DecodeRecord(text.substr(0, kMaxRecordBytes), at_end && !is_capped);
  if (consumed == 0 && is_capped) {
    bad_records_.Refuse(text.data(), fmt::format("a record is longer than the limit of {} MiB", kMaxRecordBytes >> 20));
  }
  text.remove_prefix(consumed);
  return consumed > 0;
}

size_t RecordDecoder::MatchBlock(LineFlags& matched) {
  size_t first_slot = 0;
  if (block_.is_utf8) {
    first_slot = slots_.Claim(block_.size);
    MatchLines(block_, first_slot, matched);
  }
  if (size_t{std::accumulate(matched.begin(), matched.end(), uint8_t{0}, std::plus<uint8_t>())} * 4 < block_.size) {
    records_before_next_block_ = 16 * block_.size;
  }
  return first_slot;
}

bool RecordDecoder::JoinAsLines(std::span<const StringRef> messages) {
  constexpr size_t kFewest = 8;
  constexpr size_t kMostBytes = 1 << 20;
  size_t size = 0;
  for (const StringRef& message : messages) size += message.size() + 1;
  if (messages.size() < kFewest || size > kMostBytes) return false;
  const auto lines = std::make_shared_for_overwrite<char[]>(size + kChunkPadding);
  char* next = lines.get();
  for (const StringRef& message : messages) {
    const std::string_view text = message.view();
    next += text.copy(next, text.size() - (text.ends_with('\n') ? 1 : 0));
    *next++ = '\n';
  }
  block_.Split({lines.get(), next});
  // Otherwise a message has several lines.
  if (block_.size != messages.size() || block_.base + block_.starts[block_.size] != next) return false;
  slots_.Retain(joined_messages_ = Owner(lines, lines.get()));
  return true;
}

void RecordDecoder::DecodeMessages(std::span<const StringRef> messages, const std::function<void(size_t)>& otherwise) {
  for (size_t first = 0; first < messages.size(); first += LineBlock::kUsualLines) {
    const size_t count = std::min(LineBlock::kUsualLines, messages.size() - first);
    const bool is_paused = records_before_next_block_ > 0;
    records_before_next_block_ -= std::min(records_before_next_block_, count);
    LineFlags matched{};
    const bool joined = !is_paused && ReadsMessagesAsLines() && JoinAsLines(messages.subspan(first, count));
    const size_t first_slot = joined ? MatchBlock(matched) : 0;
    for (size_t line = 0; line < count; ++line) {
      const size_t miss = std::find(matched.begin() + line, matched.begin() + count, 0) - matched.begin();
      if (miss > line) slots_.KeepRange(first_slot + line, miss - line);
      if ((line = miss) < count) otherwise(first + line);
    }
  }
}

bool RecordDecoder::DecodeBlock(std::string_view& text, bool at_end) {
  LineFlags matched{};
  const size_t first_slot = MatchBlock(matched);
  const auto start_of = [&](size_t line) { return block_.base + block_.starts[line]; };
  for (size_t line = 0; line < block_.size;) {
    // The general path may have read past this line's start, in a record of several lines.
    if (matched[line] != 0 && text.data() == start_of(line) && ExpectsLines()) {
      const auto* miss = static_cast<const uint8_t*>(std::memchr(&matched[line], 0, block_.size - line));
      const size_t end = miss == nullptr ? block_.size : miss - matched.data();
      slots_.KeepRange(first_slot + line, end - line);
      text.remove_prefix(start_of(end) - text.data());
      line = end;
      continue;
    }
    for (++line; text.data() < start_of(line);) {
      if (!DecodeNext(text, at_end)) return false;
    }
  }
  return true;
}

sdk::Option IgnoreParseErrorsOption() {
  return sdk::Option::Boolean("ignore-parse-errors",
                              "Skip and count bad records. A value that does not convert becomes NULL.")
      .Default("false");
}

std::string ReadWindow(const FileBytes& file, int64_t offset, size_t size) {
  std::string window(std::min<size_t>(size, file.size - offset), '\0');
  file.read(offset, window);
  return window;
}

std::vector<Cut> RecordDecoder::FindCuts(const FileBytes& file, std::span<const int64_t> near, int64_t first,
                                         size_t largest_window, const RecordStartFinder& find) const {
  constexpr size_t kSmallWindow = 16 << 10;
  std::vector<Cut> cuts;
  for (const int64_t offset : near) {
    if (offset <= (cuts.empty() ? first : cuts.back().offset) || offset >= file.size) continue;
    for (const size_t size : {kSmallWindow, largest_window}) {
      const std::string window = ReadWindow(file, offset, size);
      const bool at_end = offset + std::ssize(window) == file.size;
      const std::optional<size_t> start = find(window, at_end);
      if (start && offset + static_cast<int64_t>(*start) < file.size) {
        cuts.push_back(CutAt(offset + static_cast<int64_t>(*start)));
      }
      if (start || at_end) break;
    }
  }
  return cuts;
}

}  // namespace millrace::formats
