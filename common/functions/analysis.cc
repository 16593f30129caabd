#include "common/functions/analysis.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "common/functions/registry.h"

namespace millrace {
namespace {

// A subtree that occurs twice is looked at once.
bool AnyCall(const Expr& expr, bool (*holds)(const Expr&), std::unordered_set<const Expr*>& seen) {
  if (expr.kind != Expr::Kind::kCall || !seen.insert(&expr).second) return false;
  return holds(expr) || std::ranges::any_of(expr.args, [&](const ExprPtr& arg) { return AnyCall(*arg, holds, seen); });
}

bool AnyCall(const Expr& expr, bool (*holds)(const Expr&)) {
  std::unordered_set<const Expr*> seen;
  return AnyCall(expr, holds, seen);
}

ExprPtr ValueOf(const ExprPtr& constant, const EvalContext& context) {
  return Literal(constant->type, Evaluator({constant}, context).Evaluate({.rows = 1})[0]);
}

// Each of these gives the arguments that still count, or the one expression that stands for the call.
std::vector<ExprPtr> SimplifyConnective(const Expr& call) {
  const bool decisive = call.function == "OR";
  std::vector<ExprPtr> terms;
  for (const ExprPtr& arg : call.args) {
    if (AsBoolean(*arg) == decisive) return {arg};
    if (arg->IsCall(call.function)) {
      terms.insert(terms.end(), arg->args.begin(), arg->args.end());
    } else if (!AsBoolean(*arg)) {
      terms.push_back(arg);
    }
  }
  if (terms.empty()) terms.push_back(BooleanLiteral(!decisive));
  return terms;
}

std::vector<ExprPtr> SimplifyCase(const Expr& call) {
  std::vector<ExprPtr> kept;
  size_t when = 0;
  for (; when + 1 < call.args.size() && AsBoolean(*call.args[when]) != true; when += 2) {
    if (!call.args[when]->IsLiteral()) kept.insert(kept.end(), {call.args[when], call.args[when + 1]});
  }
  kept.push_back(call.args[std::min(when + 1, call.args.size() - 1)]);
  return kept;
}

std::vector<ExprPtr> SimplifyCoalesce(const Expr& call) {
  std::vector<ExprPtr> kept;
  for (const ExprPtr& arg : call.args) {
    if (arg->IsNullLiteral()) continue;
    kept.push_back(arg);
    if (arg->IsLiteral()) break;
  }
  if (kept.empty()) kept.push_back(call.args[0]);
  return kept;
}

ExprPtr Simplify(const ExprPtr& call) {
  std::vector<ExprPtr> args;
  if (call->IsCall("NOT") && call->args[0]->IsCall("NOT")) return call->args[0]->args[0];
  if (call->IsCall("AND") || call->IsCall("OR")) args = SimplifyConnective(*call);
  if (call->IsCall("CASE")) args = SimplifyCase(*call);
  if (call->IsCall("COALESCE")) args = SimplifyCoalesce(*call);
  if (args.empty() || args == call->args) return call;
  return args.size() == 1 ? Coerce(args[0], call->type) : RawCall(call->function, call->type, std::move(args));
}

class Folder {
 public:
  explicit Folder(const std::string& time_zone) : context_{.time_zone = time_zone} {}

  ExprPtr Fold(const ExprPtr& expr) {
    if (expr->kind != Expr::Kind::kCall) return expr;
    ExprPtr& folded = folded_[expr.get()];
    if (!folded) folded = FoldCall(expr);
    return folded;
  }

 private:
  ExprPtr FoldCall(const ExprPtr& expr) {
    std::vector<ExprPtr> args;
    for (const ExprPtr& arg : expr->args) args.push_back(Fold(arg));
    const bool constant = std::ranges::all_of(args, &Expr::IsLiteral) && !FunctionOf(*expr).is_volatile;
    ExprPtr call = args == expr->args ? expr : RawCall(expr->function, expr->type, std::move(args));
    if (!constant) return Simplify(call);
    try {
      return ValueOf(call, context_);
    } catch (const Error&) {
      return call;
    }
  }

  EvalContext context_;
  std::unordered_map<const Expr*, ExprPtr> folded_;
};

}  // namespace

bool IsDeterministic(const Expr& expr) {
  return !AnyCall(expr, [](const Expr& call) { return FunctionOf(call).is_volatile; });
}

bool CanFail(const Expr& expr) {
  return AnyCall(expr, [](const Expr& call) {
    const Function& function = FunctionOf(call);
    return function.can_fail != nullptr && function.can_fail(call);
  });
}

ExprPtr FoldConstants(const ExprPtr& expr, const std::string& time_zone) { return Folder(time_zone).Fold(expr); }

ExprPtr FreezeClocks(const ExprPtr& expr, int64_t now_millis, const std::string& time_zone) {
  return RewriteExpr(expr, [&](const ExprPtr& part) -> ExprPtr {
    if (part->kind != Expr::Kind::kCall || !FunctionOf(*part).is_clock) return nullptr;
    const ExprPtr now = Int128Literal(Type::TimestampLtz(3), MakeTimestamp(now_millis));
    return ValueOf(Coerce(now, part->type), {.time_zone = time_zone});
  });
}

}  // namespace millrace
