#pragma once

#include "connectors/formats/format.h"
#include "connectors/formats/json/line_shape.h"

namespace millrace::formats {

// The fast path for a stream of Debezium's events, one on a line. It reads them as rows of `before`, `after` and `op`,
// while the decoder keeps one empty slot for each, which holds the event's place among the others.
class DebeziumLines {
 public:
  DebeziumLines(const DecoderSpec& spec, const sdk::Options& options);

  // As RecordDecoder::MatchLines. `text` keeps the block's bytes.
  void Match(const LineBlock& block, const Owner& text, size_t first_slot, LineFlags& matched, JsonTape& tape);
  bool empty() const { return events_.rows() == 0; }
  // `decoded` has the rows of `slots`, and the changes of those that are no event of this path.
  Batch Complete(const Batch& decoded, RowIndices slots);

 private:
  enum Member : uint8_t { kBefore, kAfter, kOp };

  bool HasPlainKeys(const JsonToken& message) const;
  bool IsWhole(size_t event);

  const bool includes_schema_;
  RowSlots events_;
  JsonReader reader_;
  LineShapes shapes_;
  std::vector<RowIndex> event_of_slot_;  // Or kNullRow.
};

}  // namespace millrace::formats
