#pragma once

#include <optional>

#include "connectors/formats/format.h"
#include "connectors/formats/records/bad_records.h"
#include "connectors/formats/records/line_block.h"
#include "connectors/formats/records/row_slots.h"

namespace millrace::formats {

// The decoder of a format whose streams are records one after another.
// A format supplies its general path, which reads any one record and is the only source of errors, and may supply
// a fast path for the usual case of one row on one line.
class RecordDecoder : public Decoder {
 public:
  void DecodeMessage(const Chunk& message) final;
  void DecodeMessages(std::span<const StringRef> messages, const std::function<void(size_t)>& otherwise) final;
  size_t DecodeStream(const Chunk& chunk, bool at_end) final;
  size_t rows() const final { return slots_.rows(); }
  Batch TakeBatch() override { return slots_.Take(); }
  std::string SaveState() const final { return is_started_ ? StateOf(Learnt()) : std::string(); }
  void RestoreState(std::string_view state) final;

 protected:
  // Text may start with a byte order mark.
  enum class Content : uint8_t { kText, kBinary };
  // Gives a place where a record starts, as an offset into a window of a file that may end where the file does.
  using RecordStartFinder = std::function<std::optional<size_t>(std::string_view window, bool at_end)>;

  RecordDecoder(const DecoderSpec& spec, const sdk::Options& options, Content content = Content::kText);

  // Reads the record that starts `text`, and returns the bytes consumed; 0 if it is not whole, unless `at_end`.
  virtual size_t DecodeRecord(std::string_view text, bool at_end) = 0;
  virtual void DecodeWholeMessage(std::string_view message) = 0;
  // All of the stream has been consumed, up to `end`.
  virtual void EndStream(const char* /*end*/) {}
  // What the stream has taught so far. Recall gets "" at the start of a stream.
  virtual std::string Learnt() const { return {}; }
  virtual void Recall(std::string_view /*learnt*/) {}

  Cut CutAt(int64_t offset) const { return {offset, StateOf(Learnt())}; }
  // For CutFile: cuts that start from what has been learnt by now, none before `first`. `find` is tried on a small
  // window, then on one of `largest_window` bytes.
  std::vector<Cut> FindCuts(const FileBytes& file, std::span<const int64_t> near, int64_t first, size_t largest_window,
                            const RecordStartFinder& find) const;

  // Whether the next line, if it looks like a record, is one.
  virtual bool ExpectsLines() const { return false; }
  // Whether a message that looks like such a line means the same.
  virtual bool ReadsMessagesAsLines() const { return false; }
  // Writes line i into slot `first_slot` + i, exactly as DecodeRecord would, and sets `matched[i]`, for whichever lines
  // it likes. The lines are valid UTF-8.
  virtual void MatchLines(const LineBlock& /*block*/, size_t /*first_slot*/, LineFlags& /*matched*/) {}

  RowSlots& slots() { return slots_; }
  const BadRecords& bad_records() const { return bad_records_; }

 private:
  static std::string StateOf(const std::string& learnt) { return "+" + learnt; }
  void Enter(const Chunk& chunk);
  // Each moves `text` past what it has read, and returns false on meeting a record that is not whole.
  bool DecodeNext(std::string_view& text, bool at_end);
  bool DecodeBlock(std::string_view& text, bool at_end);
  // Copies the messages into `block_`, unless they are unfit to be its lines.
  bool JoinAsLines(std::span<const StringRef> messages);
  // Gives the slot of the first line.
  size_t MatchBlock(LineFlags& matched);

  RowSlots slots_;
  BadRecords bad_records_;
  Content content_;
  bool is_started_ = false;
  LineBlock block_;
  Owner joined_messages_;
  // After a block in which few lines matched, so many records take the general path.
  size_t records_before_next_block_ = 0;
};

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

sdk::Option IgnoreParseErrorsOption();

// `size` bytes from `offset` on, or as many as there are.
std::string ReadWindow(const FileBytes& file, int64_t offset, size_t size);

}  // namespace millrace::formats
