#pragma once

#include "jobmanager/sql/logical/expressions.h"

namespace millrace::physical {

// Hexadecimal. Fingerprints name state in savepoints, so every digest here is a stored format.
using Digest = std::string;
Digest DigestOf(const std::vector<std::string>& parts);

// Where a node's rows and columns come from, in terms that hold no position. So it stays the same when the job reads
// more of a table, or when projections are split or merged.
struct Lineage {
  Digest rows;
  std::vector<Digest> columns;

  static Lineage OfTable(const Digest& table, const Schema& columns);
  static Lineage OfOperator(const Digest& operation, size_t width);
  static Lineage OfUnion(const std::vector<Lineage>& branches);
  Lineage Through(const logical::Exprs& terms, const logical::Exprs& computed) const;
  // For an operator that reads these rows, and may store them.
  Digest AsInput(const Schema& schema) const;
};

}  // namespace millrace::physical
