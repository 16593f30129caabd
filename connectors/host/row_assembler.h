#pragma once

#include "common/expressions/evaluator.h"
#include "connectors/host/message_layout.h"

namespace millrace {

// Makes the batches that a scan or a lookup wants from what the connector gives: it decodes messages, and picks and
// casts bound columns. For one thread.
class RowAssembler {
 public:
  // Throws Error(kUser) if nothing fills a column of the table. It does not keep `instance`.
  RowAssembler(const Instance& instance, Schema columns, const Schema& metadata, HostContext& context);

  // `slots` is a RowWriter's batch, and `origin` names it for messages. A lookup's key that nothing else fills is left
  // nullptr. Afterwards, row i has come from the row `source_rows()[i]` of `slots`.
  Batch FromSlots(const Batch& slots, const std::string& origin);
  RowIndices source_rows() const { return source_rows_; }

  // For a file, whose rows come from a decoder of its own and share the one row of `constants`.
  std::unique_ptr<formats::Decoder> MakeDecoder() const;
  Batch FromFile(const Batch& decoded, const Batch& constants) const;
  // The slots with their declared types.
  Batch Cast(Batch slots);

 private:
  // Where a wanted column is, or -1.
  struct Source {
    Type type;
    Type bound_type;
    int slot = -1;
    int in_value = -1;
    int in_key = -1;
  };
  struct Decoded {
    Batch batch;
    std::vector<RowIndex> rows;  // For each assembled row, or kNullRow.
    bool in_step = true;         // Whether they are 0, 1, 2, ...
    ColumnPtr Pick(int column) const;
  };

  void CheckAllFilled(const Instance& instance, const MessageLayout& layout) const;
  Source PlanColumn(const Instance& instance, const MessageLayout& layout, const Field& wanted, bool in_value);
  Decoded DecodeValues(const ColumnPtr& messages, const std::string& origin);
  Decoded DecodeKeys(const ColumnPtr& keys, const std::string& origin);
  ColumnPtr Simulate(const Batch& slots);

  std::optional<TableFormat> format_;
  formats::DecoderSpec value_spec_;
  formats::DecoderSpec key_spec_;
  std::unique_ptr<formats::Decoder> value_decoder_;
  std::unique_ptr<formats::Decoder> key_decoder_;
  std::vector<Source> sources_;

  EvalContext evaluation_;
  std::optional<Evaluator> casts_;
  std::vector<int> cast_slots_;
  std::unique_ptr<formats::Encoder> simulator_;
  std::vector<int> simulated_slots_;
  std::vector<RowIndex> source_rows_;
};

}  // namespace millrace
