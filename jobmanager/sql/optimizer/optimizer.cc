#include "jobmanager/sql/optimizer/optimizer.h"

#include <algorithm>
#include <unordered_map>

#include "common/functions/analysis.h"

namespace millrace::logical {
namespace {

// SameExpr takes the columns of one row for granted, but these may be over different rows.
bool SameTypes(const Expr& a, const Expr& b) {
  return a.type == b.type &&
         std::ranges::equal(a.args, b.args, [](const ExprPtr& x, const ExprPtr& y) { return SameTypes(*x, *y); });
}

// Gives equal expressions one address, so that operators compare by their members.
class ExprPool {
 public:
  void Intern(ExprPtr& expr) {
    if (!expr) return;
    Exprs& alike = pool_[HashExpr(*expr)];
    const auto known = std::ranges::find_if(
        alike, [&](const ExprPtr& other) { return SameExpr(*other, *expr) && SameTypes(*other, *expr); });
    expr = known != alike.end() ? *known : alike.emplace_back(expr);
  }

 private:
  std::unordered_map<uint64_t, Exprs> pool_;
};

}  // namespace

Rels Optimize(Rels roots, const std::vector<Needs>& needs, const OptimizerOptions& options) {
  roots = Prepare(roots, options);
  roots = PushFilters(roots, options);
  roots = ChooseMethods(roots, options);
  roots = DropUnusedWatermarks(Share(roots), needs, options);
  roots = Share(PushFilters(roots, options));
  roots = AdviseScans(roots, needs);
  return Prune(roots);
}

Rels Share(const Rels& roots) {
  ExprPool pool;
  std::unordered_map<uint64_t, Rels> known;
  return RewriteBottomUp(roots, [&](const RelPtr& rel) {
    // Two calls of UUID() must give two values.
    if (AnyExpr(*rel, [](const Expr& expr) { return !IsDeterministic(expr) && !expr.IsCall("PROCTIME"); })) return rel;
    if (const auto* scan = rel->As<ScanOp>(); scan && scan->looked_up) return rel;
    Rel interned = *rel;
    uint64_t hash = interned.op.index();
    const auto mix = [&](const void* part) { hash = hash * 31 + reinterpret_cast<uintptr_t>(part); };
    const auto intern = [&](ExprPtr& expr) {
      pool.Intern(expr);
      mix(expr.get());
    };
    ForEachExpr(interned.op, intern);
    if (auto* scan = std::get_if<ScanOp>(&interned.op)) {
      std::ranges::for_each(scan->columns, intern);
      intern(scan->watermark);
      mix(scan->table.get());
    }
    for (const RelPtr& input : interned.inputs) mix(input.get());

    Rels& alike = known[hash];
    for (const RelPtr& other : alike) {
      if (other->inputs == interned.inputs && other->op == interned.op &&
          TypesOf(other->schema) == TypesOf(interned.schema)) {
        return other;
      }
    }
    return alike.emplace_back(std::make_shared<const Rel>(std::move(interned)));
  });
}

}  // namespace millrace::logical
