// Joins run in the order in which they were written, since a stream's size is unknown. Only a cross join that the query
// does not mean, as in `FROM a, b, c WHERE a.x = c.x AND b.y = c.y`, is known to be worse than another order.
#include <algorithm>

#include "jobmanager/sql/optimizer/rewriting.h"

namespace millrace::logical {
namespace {

constexpr size_t kMostTables = 64;

bool IsPlainInnerJoin(const Rel& rel) {
  const auto* join = rel.As<JoinOp>();
  return join && join->kind == JoinKind::kInner && !join->as_of && !join->left_ttl_ms && !join->right_ttl_ms;
}

// A chain of inner joins, each of which adds one table on the right.
struct Chain {
  Rels tables;
  std::vector<int> table_of;  // For each column.
  Exprs terms;

  explicit Chain(RelPtr rel) {
    for (; IsPlainInnerJoin(*rel) && tables.size() + 1 < kMostTables; rel = rel->inputs[0]) {
      const Exprs own = Conjuncts(rel->As<JoinOp>()->condition);
      terms.insert(terms.begin(), own.begin(), own.end());
      tables.push_back(rel->inputs[1]);
    }
    tables.push_back(rel);
    std::ranges::reverse(tables);
    for (int i = 0; i < std::ssize(tables); ++i) table_of.insert(table_of.end(), tables[i]->width(), i);
  }

  // A bit for each table that `term` reads.
  uint64_t TablesOf(const Expr& term) const {
    uint64_t bits = 0;
    VisitExpr(term, [&](const Expr& part) { bits |= part.IsColumn() ? uint64_t{1} << table_of[part.column] : 0; });
    return bits;
  }
};

// Next is always the first table that a term relates to those before it, or else the first of all.
std::vector<int> RelatedFirst(int count, const std::vector<uint64_t>& relations) {
  std::vector<int> waiting = FirstPositions(count);
  std::vector<int> order;
  for (uint64_t joined = 0; !waiting.empty();) {
    auto next = std::ranges::find_if(waiting, [&](int table) {
      return std::ranges::any_of(relations, [&](uint64_t tables) {
        return (tables & joined) != 0 && (tables & ~joined) == uint64_t{1} << table;
      });
    });
    if (next == waiting.end()) next = waiting.begin();
    joined |= uint64_t{1} << *next;
    order.push_back(*next);
    waiting.erase(next);
  }
  return order;
}

}  // namespace

RelPtr AvoidCrossJoins(const RelPtr& rel, const Exprs& terms) {
  if (!IsPlainInnerJoin(*rel) || !IsPlainInnerJoin(*rel->inputs[0])) return nullptr;
  const Chain chain(rel);
  std::vector<uint64_t> relations;
  for (const Exprs* some : {&chain.terms, &terms}) {
    for (const ExprPtr& term : *some) relations.push_back(chain.TablesOf(*term));
  }
  const std::vector<int> order = RelatedFirst(static_cast<int>(chain.tables.size()), relations);
  if (std::ranges::is_sorted(order)) return nullptr;

  RelPtr joined;
  std::vector<int> moved(chain.table_of.size());
  for (const int table : order) {
    const auto first = std::ranges::find(chain.table_of, table) - chain.table_of.begin();
    for (int i = 0; i < chain.tables[table]->width(); ++i) moved[first + i] = (joined ? joined->width() : 0) + i;
    joined = joined ? Build(JoinOp(), {joined, chain.tables[table]}, rel->at) : chain.tables[table];
  }
  return Filtered(Picked(joined, moved, rel->at), chain.terms, rel->at);
}

}  // namespace millrace::logical
