#pragma once

#include "common/columns/batch.h"
#include "common/columns/column_builder.h"
#include "common/expressions/evaluator.h"
#include "connectors/host/instance.h"

// Batches to and from a connector. It works on the columns' own memory, so nothing is copied. These batches have one
// column for each of the instance's slots.
namespace millrace {

// What a connector writes rows into. For one thread.
class RowWriter {
 public:
  // Slots of keys take no output.
  explicit RowWriter(const Instance& instance);
  RowWriter(const RowWriter&) = delete;
  ~RowWriter();

  // Empty, and valid until Finish.
  MrRows* Start();
  // A slot that is not used is NULL. Long strings are padded as formats need. Throws Error(kData) for a value that its
  // column's type cannot hold.
  Batch Finish();
  // Of the long strings in that batch.
  size_t text_bytes() const { return usual_text_; }

 private:
  struct Node;

  Node MakeNode(const Type& type, const MrField* field, ColumnBuilder& builder, MrColumn& column);
  void Grow(MrColumn* elements);
  void AddText(size_t at_least);
  void Close(Node& node, size_t size, const std::string& name);

  const Instance& instance_;
  std::deque<ColumnBuilder> builders_;
  std::vector<MrColumn> columns_;
  std::deque<std::vector<MrColumn>> children_;
  std::vector<Node> nodes_;
  std::vector<Change> changes_;
  std::vector<Owner> text_;
  size_t usual_rows_ = 0;
  size_t usual_text_ = 0;
  size_t text_size_ = 0;
  MrRows rows_{};
};

// What a connector reads rows from. For one thread.
class RowViewer {
 public:
  // `sources[slot]` is the position of the slot's column in each batch, or -1.
  RowViewer(const Instance& instance, const std::vector<int>& sources);

  // Valid until the next call, and as long as `batch`.
  MrRows* View(const Batch& batch);

 private:
  MrColumn ViewOf(const MrField* field, const Column& column);

  const Instance& instance_;
  const std::vector<int> sources_;
  EvalContext evaluation_;
  std::optional<Evaluator> casts_;
  std::vector<ColumnPtr> cast_;
  std::vector<MrColumn> columns_;
  std::deque<std::vector<MrColumn>> children_;
  MrRows rows_{};
};

}  // namespace millrace
