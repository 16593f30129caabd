#include "jobmanager/sql/physical/lineage.h"

#include <openssl/sha.h>

#include <array>

#include "common/base/error.h"
#include "common/functions/analysis.h"

namespace millrace::physical {
namespace {

Digest DigestOfExpr(const Expr& expr, const std::vector<Digest>& columns) {
  if (expr.IsColumn()) return columns[expr.column];
  // Pruning changes a ROW's type and the positions of its fields.
  if (expr.IsCall("FIELD")) {
    return DigestOf({DigestOfExpr(*expr.args[0], columns), expr.args[0]->type.fields()[*AsInt64(*expr.args[1])].name});
  }
  std::vector<std::string> parts = {expr.IsLiteral() ? ToSql(expr) : expr.function, expr.type.NotNull().ToString()};
  for (const ExprPtr& arg : expr.args) parts.push_back(DigestOfExpr(*arg, columns));
  return DigestOf(parts);
}

}  // namespace

Digest DigestOf(const std::vector<std::string>& parts) {
  std::string text;
  for (const std::string& part : parts) text += fmt::format("{}:{}", part.size(), part);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), hash.data());
  constexpr size_t kBytesKept = 12;
  Digest digest;
  for (size_t i = 0; i < kBytesKept; ++i) digest += fmt::format("{:02x}", hash[i]);
  return digest;
}

Fingerprint Fingerprint::Of(const std::vector<std::string>& parts) {
  const Digest digest = DigestOf(parts);
  return {digest, digest};
}

Fingerprint Fingerprint::With(const Fingerprint& other) const {
  return {DigestOf({exact, other.exact}), DigestOf({unfiltered, other.unfiltered})};
}

Lineage Lineage::OfTable(const Fingerprint& table, const Schema& columns) {
  Lineage lineage{table, {}};
  for (const Field& column : columns) lineage.columns.push_back(DigestOf({table.unfiltered, column.name}));
  return lineage;
}

Lineage Lineage::OfOperator(const Fingerprint& operation, size_t width) {
  Lineage lineage{operation, {}};
  for (size_t i = 0; i < width; ++i) lineage.columns.push_back(DigestOf({operation.unfiltered, std::to_string(i)}));
  return lineage;
}

Lineage Lineage::OfUnion(const std::vector<Lineage>& branches) {
  Lineage united = branches[0];
  for (size_t branch = 1; branch < branches.size(); ++branch) {
    united.rows = united.rows.With(branches[branch].rows);
    for (size_t i = 0; i < united.columns.size(); ++i) {
      united.columns[i] = DigestOf({united.columns[i], branches[branch].columns[i]});
    }
  }
  return united;
}

Lineage Lineage::Filtered(const logical::Exprs& terms, bool updates) const {
  Lineage result = *this;
  for (const ExprPtr& term : terms) {
    const Digest digest = DigestOfExpr(*term, columns);
    result.rows.exact = DigestOf({result.rows.exact, digest});
    // Another filter here would let through retractions of rows that the old one never let in.
    if (updates) result.rows.unfiltered = DigestOf({result.rows.unfiltered, digest});
  }
  return result;
}

Lineage Lineage::Projected(const logical::Exprs& computed) const {
  Lineage result{rows, {}};
  for (const ExprPtr& column : computed) result.columns.push_back(DigestOfExpr(*column, columns));
  return result;
}

Fingerprint Lineage::AsInput(const Schema& schema) const {
  std::vector<std::string> parts;
  for (size_t i = 0; i < columns.size(); ++i) parts.push_back(columns[i] + schema[i].type.NotNull().ToString());
  return rows.With(Fingerprint::Of(parts));
}

}  // namespace millrace::physical
