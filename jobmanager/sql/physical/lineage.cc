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

Lineage Lineage::OfTable(const Digest& table, const Schema& columns) {
  Lineage lineage{table, {}};
  for (const Field& column : columns) lineage.columns.push_back(DigestOf({table, column.name}));
  return lineage;
}

Lineage Lineage::OfOperator(const Digest& operation, size_t width) {
  Lineage lineage{operation, {}};
  for (size_t i = 0; i < width; ++i) lineage.columns.push_back(DigestOf({operation, std::to_string(i)}));
  return lineage;
}

Lineage Lineage::OfUnion(const std::vector<Lineage>& branches) {
  Lineage united = branches[0];
  for (size_t branch = 1; branch < branches.size(); ++branch) {
    united.rows = DigestOf({united.rows, branches[branch].rows});
    for (size_t i = 0; i < united.columns.size(); ++i)
      united.columns[i] = DigestOf({united.columns[i], branches[branch].columns[i]});
  }
  return united;
}

Lineage Lineage::Through(const logical::Exprs& terms, const logical::Exprs& computed) const {
  Lineage result{rows, {}};
  for (const ExprPtr& term : terms) result.rows = DigestOf({result.rows, DigestOfExpr(*term, columns)});
  for (const ExprPtr& column : computed) result.columns.push_back(DigestOfExpr(*column, columns));
  return result;
}

Digest Lineage::AsInput(const Schema& schema) const {
  std::vector<std::string> parts = {rows};
  for (size_t i = 0; i < columns.size(); ++i) parts.push_back(columns[i] + schema[i].type.NotNull().ToString());
  return DigestOf(parts);
}

}  // namespace millrace::physical
