#include <algorithm>
#include <limits>
#include <unordered_map>
#include <utility>

#include "common/functions/analysis.h"
#include "jobmanager/sql/optimizer/rewriting.h"

namespace millrace::logical {
namespace {

// A view that is read under different filters is copied for each. Past this many copies, filters stay above it.
constexpr size_t kMostVariants = 16;
constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();

using Test = std::function<bool(const Expr&)>;

void Append(Exprs& to, const Exprs& terms) {
  // Looking for repeats is not worth quadratic time.
  constexpr size_t kMostCompared = 64;
  for (const ExprPtr& term : terms) {
    if (to.size() > kMostCompared || !IsDeterministic(*term) || !HasExpr(to, *term)) to.push_back(term);
  }
}

// The terms of a condition. Those that all branches of an OR have are drawn out, since they may be join keys.
Exprs Terms(const ExprPtr& condition) {
  Exprs terms;
  for (const ExprPtr& term : Conjuncts(condition)) {
    Exprs common = term->IsCall("OR") ? Conjuncts(term->args[0]) : Exprs();
    for (size_t i = 1; i < term->args.size() && !common.empty(); ++i) {
      const Exprs branch = Conjuncts(term->args[i]);
      std::erase_if(common, [&](const ExprPtr& part) {
        return !HasExpr(branch, *part) || CanFail(*part) || !IsDeterministic(*part);
      });
    }
    Append(terms, common);
    Append(terms, {term});
  }
  return terms;
}

// Takes out the terms that may move below an operator. One that can fail must not overtake whatever guards it: another
// term, or the operator if it drops rows.
Exprs Take(Exprs& terms, const Test& movable, bool drops_rows = true) {
  const auto moves = [&](const ExprPtr& term) { return IsDeterministic(*term) && movable(*term); };
  if (!drops_rows && std::ranges::all_of(terms, moves)) return std::exchange(terms, {});
  Exprs taken;
  Exprs kept;
  for (ExprPtr& term : terms) (moves(term) && !CanFail(*term) ? taken : kept).push_back(std::move(term));
  terms = std::move(kept);
  return taken;
}

Test Within(int begin, int end) {
  return [=](const Expr& term) { return ReadsOnly(term, begin, end); };
}

Test Among(const std::vector<int>& columns) {
  return [&columns](const Expr& term) { return ReadsOnly(term, [&](int column) { return Has(columns, column); }); };
}

// Whether `expr` is NULL if the columns from `begin` to `end` are.
bool IsNullWithout(const Expr& expr, int begin, int end) {
  static constexpr std::string_view kStrict[] = {
      "=",   "<>",          "<",         "<=",    ">",    ">=",      "+",     "-",          "*",     "/",
      "MOD", "NOT",         "CAST",      "FIELD", "ITEM", "LIKE",    "ILIKE", "SIMILAR TO", "UPPER", "LOWER",
      "ABS", "CHAR_LENGTH", "SUBSTRING", "TRIM",  "||",   "EXTRACT", "FLOOR", "CEIL"};
  const auto is_null = [&](const ExprPtr& arg) { return IsNullWithout(*arg, begin, end); };
  if (expr.IsColumn()) return expr.column >= begin && expr.column < end;
  if (expr.IsCall("IN")) return is_null(expr.args[0]);
  if (expr.IsCall("AND") || expr.IsCall("OR")) return std::ranges::all_of(expr.args, is_null);
  return std::ranges::count(kStrict, expr.function) > 0 && std::ranges::any_of(expr.args, is_null);
}

// Whether `term` drops the rows in which those columns are padding.
bool RejectsPadding(const ExprPtr& term, int begin, int end) {
  const auto rejects = [&](const ExprPtr& arg) { return RejectsPadding(arg, begin, end); };
  if (term->IsCall("AND")) return std::ranges::any_of(term->args, rejects);
  if (term->IsCall("OR")) return std::ranges::all_of(term->args, rejects);
  if (term->IsCall("NOT") && term->args[0]->IsCall("IS NULL"))
    return IsNullWithout(*term->args[0]->args[0], begin, end);
  const bool tests_value = term->IsCall("IS NOT NULL") || term->IsCall("IS TRUE") || term->IsCall("IS FALSE");
  return IsNullWithout(tests_value ? *term->args[0] : *term, begin, end);
}

JoinKind WithoutUselessPadding(JoinKind kind, const Exprs& terms, int left_width, int width) {
  if (!PadsLeft(kind) && !PadsRight(kind)) return kind;
  const auto survives = [&](int begin, int end) {
    return std::ranges::none_of(terms, [&](const ExprPtr& term) { return RejectsPadding(term, begin, end); });
  };
  const bool pads_left = PadsLeft(kind) && survives(0, left_width);
  const bool pads_right = PadsRight(kind) && survives(left_width, width);
  if (pads_left) return pads_right ? JoinKind::kFull : JoinKind::kRight;
  return pads_right ? JoinKind::kLeft : JoinKind::kInner;
}

bool IsColumnEquality(const Expr& term) {
  return term.IsCall("=") && term.args[0]->IsColumn() && term.args[1]->IsLiteral();
}

// What `terms` say of other columns, given the equalities in `condition`.
Exprs Implied(const Exprs& terms, const Exprs& condition) {
  Exprs implied;
  for (const ExprPtr& equal : condition) {
    if (!equal->IsCall("=") || !equal->args[0]->IsColumn() || !equal->args[1]->IsColumn()) continue;
    const Type& type = equal->args[0]->type;
    if (!type.SameValuesAs(equal->args[1]->type) || type.IsFloating() || type.IsNested()) continue;
    for (const ExprPtr& term : terms) {
      for (const int side : {0, 1}) {
        const int column = equal->args[side]->column;
        if (ReadsNothing(*term) || !ReadsOnly(*term, column, column + 1)) continue;
        implied.push_back(
            RewriteExpr(term, [&](const ExprPtr& part) { return part->IsColumn() ? equal->args[1 - side] : nullptr; }));
      }
    }
  }
  return implied;
}

// Narrows the ranks to what `term` allows, if it compares the rank with a whole number.
bool BoundsRank(const Expr& term, int rank, TopNOp& top) {
  if (Mirrored(term.function).empty()) return false;
  const bool rank_first = term.args[0]->IsColumn();
  const Expr& column = *term.args[rank_first ? 0 : 1];
  const std::optional<int64_t> bound = AsInt64(*term.args[rank_first ? 1 : 0]);
  if (!column.IsColumn() || column.column != rank || !bound) return false;
  const int64_t value = std::clamp<int64_t>(*bound, 0, kNoLimit - 2);
  const std::string_view comparison = rank_first ? std::string_view(term.function) : Mirrored(term.function);
  if (comparison[0] != '>') top.last = std::min(top.last, comparison == "<" ? value - 1 : value);
  if (comparison[0] != '<') top.first = std::max(top.first, comparison == ">" ? value + 1 : value);
  return true;
}

class FilterPusher {
 public:
  explicit FilterPusher(const OptimizerOptions& options) : options_(options) {}

  // `rel` with only the rows for which all terms hold.
  RelPtr Push(const RelPtr& rel, Exprs terms) {
    std::vector<Variant>& variants = variants_[rel];
    const auto same = [](const ExprPtr& a, const ExprPtr& b) { return SameExpr(*a, *b); };
    for (const Variant& variant : variants) {
      if (std::ranges::equal(variant.terms, terms, same)) return variant.result;
    }
    if (variants.size() >= kMostVariants && !terms.empty()) return Filtered(Push(rel, {}), std::move(terms), rel->at);
    Exprs kept = terms;
    RelPtr below = PushBelow(rel, kept);
    return variants.emplace_back(Variant{std::move(terms), Filtered(std::move(below), std::move(kept), rel->at)})
        .result;
  }

 private:
  struct Variant {
    Exprs terms;
    RelPtr result;
  };

  // These leave in `terms` what must stay above their result.
  RelPtr PushBelow(const RelPtr& rel, Exprs& terms) {
    if (const auto* filter = rel->As<FilterOp>()) {
      Exprs all = Terms(filter->condition);
      Append(all, std::exchange(terms, {}));
      return Push(rel->inputs[0], std::move(all));
    }
    if (rel->As<JoinOp>()) {
      const RelPtr reordered = AvoidCrossJoins(rel, terms);
      return reordered ? Push(reordered, std::exchange(terms, {})) : PushIntoJoin(*rel, terms);
    }
    if (const auto* over = rel->As<OverOp>(); over && over->timing == TimeRole::kNone) {
      if (RelPtr top = MakeTopN(*rel, terms)) return top;
    }
    if (rel->inputs.empty()) return rel;
    const Exprs below = TakeForInputs(*rel, terms);
    Rels inputs;
    for (const RelPtr& input : rel->inputs) inputs.push_back(Push(input, below));
    const RelPtr pushed = WithInputs(*rel, std::move(inputs));
    return pushed->As<ProjectOp>() ? WithKnownValues(pushed) : pushed;
  }

  // Settles the comparisons of a column that the filter just beneath has fixed, and so perhaps a whole CASE.
  RelPtr WithKnownValues(const RelPtr& rel) const {
    const auto* filter = rel->inputs[0]->As<FilterOp>();
    if (!filter) return rel;
    std::unordered_map<int, ExprPtr> known;
    for (const ExprPtr& term : Conjuncts(filter->condition)) {
      if (IsColumnEquality(*term)) known[term->args[0]->column] = term->args[1];
    }
    ProjectOp project = *rel->As<ProjectOp>();
    for (ExprPtr& column : project.columns) {
      bool changed = false;
      const ExprPtr settled = RewriteExpr(column, [&](const ExprPtr& part) -> ExprPtr {
        if (!IsColumnEquality(*part) || !known.contains(part->args[0]->column)) return nullptr;
        changed = true;
        return RawCall("=", part->type, {known[part->args[0]->column], part->args[1]});
      });
      if (changed) column = FoldConstants(settled, options_.time_zone);
    }
    return WithOp(*rel, std::move(project));
  }

  Exprs TakeForInputs(const Rel& rel, Exprs& terms) const {
    const Rel& input = *rel.inputs[0];
    const Test input_only = Within(0, input.width());
    if (const auto* project = rel.As<ProjectOp>()) return TakeThrough(project->columns, terms);
    if (rel.As<UnionOp>()) return Take(terms, input_only, false);
    if (rel.As<LateralOp>()) return Take(terms, input_only);
    if (const auto* window = rel.As<WindowOp>()) {
      return Take(terms, window->shape.kind == WindowShape::Kind::kSession ? Among(window->partition) : input_only);
    }
    if (const auto* over = rel.As<OverOp>()) return Take(terms, Among(over->partition));
    if (const auto* normalize = rel.As<NormalizeOp>()) return Take(terms, Among(normalize->keys));
    if (const auto* sort = rel.As<SortOp>(); sort && !sort->limit && sort->offset == 0)
      return Take(terms, input_only, false);
    if (const auto* aggregate = rel.As<AggregateOp>(); aggregate && !aggregate->keys.empty()) {
      // A filter on the window would keep the aggregate from cutting the windows itself.
      const auto is_plain_key = [&](int column) {
        return column < std::ssize(aggregate->keys) &&
               input.windows[aggregate->keys[column]].part == WindowRole::Part::kNone;
      };
      Exprs taken = Take(terms, [&](const Expr& term) { return ReadsOnly(term, is_plain_key); });
      for (ExprPtr& term : taken) term = MoveColumns(term, [&](int key) { return aggregate->keys[key]; });
      return taken;
    }
    return {};
  }

  Exprs TakeThrough(const Exprs& columns, Exprs& terms) const {
    Exprs inlined;
    for (const ExprPtr& term : terms) inlined.push_back(Inline(term, columns));
    const bool all_move = std::ranges::count(inlined, nullptr) == 0;
    Exprs taken;
    Exprs kept;
    for (size_t i = 0; i < terms.size(); ++i) {
      if (inlined[i] && (all_move || !CanFail(*inlined[i]))) {
        Append(taken, Terms(FoldConstants(inlined[i], options_.time_zone)));
      } else {
        kept.push_back(terms[i]);
      }
    }
    terms = std::move(kept);
    return taken;
  }

  RelPtr PushIntoJoin(const Rel& rel, Exprs& terms) {
    JoinOp join = *rel.As<JoinOp>();
    const int left_width = rel.inputs[0]->width();
    const int width = left_width + rel.inputs[1]->width();
    const Test left_only = Within(0, left_width);
    const Test right_only = Within(left_width, width);
    join.kind = WithoutUselessPadding(join.kind, terms, left_width, width);
    const JoinKind kind = join.kind;
    Exprs condition = Terms(join.condition);
    if (kind == JoinKind::kInner) Append(condition, std::exchange(terms, {}));

    // WHERE filters a side that is never padded. ON filters a side whose unmatched rows are dropped.
    const bool drops_left = kind == JoinKind::kInner || kind == JoinKind::kSemi || kind == JoinKind::kRight;
    const bool drops_right = !PadsLeft(kind) && !join.as_of;
    Exprs left = PadsLeft(kind) ? Exprs() : Take(terms, left_only);
    Exprs right = kind == JoinKind::kRight ? Take(terms, right_only) : Exprs();
    if (drops_left) Append(left, Take(condition, left_only));
    if (drops_right) Append(right, Take(condition, right_only));
    Exprs for_left = Implied(right, condition);
    Exprs for_right = Implied(left, condition);
    if (drops_left) Append(left, Take(for_left, left_only));
    if (drops_right) Append(right, Take(for_right, right_only));

    for (ExprPtr& term : right) term = ShiftColumns(term, -left_width);
    PutSafeFirst(condition);
    join.condition = AllOf(std::move(condition));
    return Build(std::move(join), {Push(rel.inputs[0], std::move(left)), Push(rel.inputs[1], std::move(right))},
                 rel.at);
  }

  // nullptr unless the terms set a highest rank.
  RelPtr MakeTopN(const Rel& rel, Exprs& terms) {
    const OverOp& over = *rel.As<OverOp>();
    const AggregateId function = over.calls[0].function.id;
    const bool ranks =
        function == AggregateId::kRowNumber || function == AggregateId::kRank || function == AggregateId::kDenseRank;
    if (over.calls.size() != 1 || !ranks) return nullptr;
    TopNOp top{.partition = over.partition, .order = over.order, .function = function, .last = kNoLimit};
    Exprs others = terms;
    std::erase_if(others, [&](const ExprPtr& term) { return BoundsRank(*term, rel.width() - 1, top); });
    if (top.last == kNoLimit) return nullptr;

    terms = std::move(others);
    if (top.first > top.last) {
      terms = {BooleanLiteral(false)};
      top.first = top.last = 1;
    }
    top.ranked = top.first != top.last;
    const RelPtr ranked = Build(top, {Push(rel.inputs[0], Take(terms, Among(over.partition)))}, rel.at);
    Exprs columns = RefsTo(ranked->schema);
    if (!top.ranked) columns.push_back(Int64Literal(Type::BigInt(), top.first));
    return Projected(ranked, std::move(columns), rel.at);
  }

  const OptimizerOptions& options_;
  std::unordered_map<RelPtr, std::vector<Variant>> variants_;
};

}  // namespace

Rels PushFilters(const Rels& roots, const OptimizerOptions& options) {
  FilterPusher pusher(options);
  Rels pushed;
  for (const RelPtr& root : roots) pushed.push_back(pusher.Push(root, {}));
  return pushed;
}

}  // namespace millrace::logical
