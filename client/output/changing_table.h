#pragma once

#include <list>
#include <string>
#include <unordered_map>

#include "common/columns/batch.h"
#include "common/rows/row_codec.h"

namespace millrace {

// The rows that remain once a query's changes are applied. An updated row keeps its place.
class ChangingTable {
 public:
  explicit ChangingTable(const Schema& columns) : codec_(TypesOf(columns)) {}

  void Apply(const Batch& batch);
  size_t size() const { return rows_.size(); }
  // The first `limit` rows, in batches.
  std::vector<Batch> Rows(size_t limit = SIZE_MAX) const;

 private:
  using Place = std::list<std::string>::iterator;

  const RowCodec codec_;
  EncodedRows encoded_;
  std::list<std::string> rows_;
  // Equal rows are kept together, so that taking one of many away stays quick. The key is the first one's bytes.
  std::unordered_map<std::string_view, std::vector<Place>> places_;
  Place next_place_ = rows_.end();
};

}  // namespace millrace
