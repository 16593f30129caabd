#pragma once

#include "jobmanager/sql/logical/expressions.h"

namespace millrace::physical {

// Hexadecimal. Fingerprints name state in savepoints, so every digest here is a stored format.
using Digest = std::string;
Digest DigestOf(const std::vector<std::string>& parts);

// As proto::Node has them.
struct Fingerprint {
  Digest exact;
  Digest unfiltered;

  static Fingerprint Of(const std::vector<std::string>& parts);
  Fingerprint With(const Fingerprint& other) const;
};

// Where a node's rows and columns come from, in terms that hold no position. So it stays the same when the job reads
// more of a table, or when projections are split or merged.
struct Lineage {
  Fingerprint rows;
  std::vector<Digest> columns;

  static Lineage OfTable(const Fingerprint& table, const Schema& columns);
  static Lineage OfOperator(const Fingerprint& operation, size_t width);
  static Lineage OfUnion(const std::vector<Lineage>& branches);
  Lineage Filtered(const logical::Exprs& terms, bool updates) const;
  Lineage Projected(const logical::Exprs& computed) const;
  // For an operator that reads these rows, and may store them.
  Fingerprint AsInput(const Schema& schema) const;
};

}  // namespace millrace::physical
