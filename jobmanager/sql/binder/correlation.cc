#include "jobmanager/sql/binder/correlation.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "common/functions/bind.h"
#include "common/functions/external.h"
#include "jobmanager/sql/logical/builders.h"

// Conditions on the outer row are lifted through the subquery's operators, from the leaves up. An aggregate lets an
// equality through by grouping on it. Where that fails, the subquery is computed once for each value of the outer
// columns, the domain, and the condition becomes equality with the domain (Neumann and Kemper's unnesting).
namespace millrace::sql {
namespace {

using logical::AllOf;
using logical::Build;
using logical::Exprs;
using logical::JoinKind;
using logical::JoinOp;
using logical::MakeJoin;
using logical::Position;
using logical::Projected;
using logical::RefsTo;
using logical::Rel;
using logical::RelPtr;

// An outer column is an external call, which nothing folds or looks into.
constexpr char kOuter[] = "OUTER COLUMN";
constexpr char kSameValue[] = "IS NOT DISTINCT FROM";

bool IsOuterRef(const Expr& expr) { return expr.IsCall("EXTERNAL") && AsText(*expr.args[0]) == kOuter; }

// The outer column that `expr` stands for, or -1.
int OuterColumn(const Expr& expr, int block) {
  return IsOuterRef(expr) && *AsInt64(*expr.args[1]) == block ? static_cast<int>(*AsInt64(*expr.args[2])) : -1;
}

bool ReadsNoColumn(const Expr& expr) { return logical::ReadsOnly(expr, 0, 0); }

ExprPtr Substitute(const ExprPtr& expr, const Exprs& columns) {
  return RewriteExpr(expr, [&](const ExprPtr& part) { return part->IsColumn() ? columns[part->column] : nullptr; });
}

void AppendAll(Exprs& to, const Exprs& more) { to.insert(to.end(), more.begin(), more.end()); }

Exprs Shifted(Exprs exprs, int by) {
  for (ExprPtr& expr : exprs) expr = logical::ShiftColumns(expr, by);
  return exprs;
}

Exprs RefsToRange(const RelPtr& rel, int first, int count) {
  Exprs refs;
  for (int i = 0; i < count; ++i) refs.push_back(rel->Ref(first + i));
  return refs;
}

class Lifter {
 public:
  Lifter(const RelPtr& subquery, int block, RelPtr outer) : block_(block), outer_(std::move(outer)), at_(subquery->at) {
    std::set<int> columns;
    for (const RelPtr& rel : logical::BottomUp({subquery})) {
      bool correlated = std::ranges::any_of(rel->inputs, [&](const RelPtr& input) { return Correlated(input); });
      Rel::Op op = rel->op;
      logical::ForEachExpr(op, [&](ExprPtr& expr) {
        VisitExpr(*expr, [&](const Expr& part) {
          if (OuterColumn(part, block_) < 0) return;
          columns.insert(OuterColumn(part, block_));
          correlated = true;
        });
      });
      if (correlated) lifted_.emplace(rel.get(), std::nullopt);
    }
    domain_columns_.assign(columns.begin(), columns.end());
  }

  Lifted Lift(const RelPtr& rel) {
    if (!Correlated(rel)) return {rel, RefsTo(rel->schema)};
    std::optional<Lifted>& lifted = lifted_.at(rel.get());
    if (!lifted) lifted = LiftOperator(*rel);
    return *lifted;
  }

  Lifted LiftUnpadded(const RelPtr& rel) {
    Lifted lifted = Lift(rel);
    return lifted.padded ? Open(ByDomain(lifted)) : lifted;
  }

 private:
  // Rows that hold the subquery's columns and then one for each key, which is compared with the outer row.
  struct Keyed {
    struct Key {
      std::string comparison;
      ExprPtr outer;
    };
    RelPtr rel;
    std::vector<Key> keys;

    int key_count() const { return static_cast<int>(keys.size()); }
    int width() const { return rel->width() - key_count(); }
    void AddKeysTo(std::vector<int>& positions) const {
      for (int i = width(); i < rel->width(); ++i) positions.push_back(i);
    }
  };

  bool Correlated(const RelPtr& rel) const { return lifted_.contains(rel.get()); }
  bool Correlated(const Expr& expr) const {
    return OuterColumn(expr, block_) >= 0 ||
           std::ranges::any_of(expr.args, [&](const ExprPtr& arg) { return Correlated(*arg); });
  }
  bool AnyCorrelated(const Exprs& exprs) const {
    return std::ranges::any_of(exprs, [&](const ExprPtr& expr) { return Correlated(*expr); });
  }

  // The keys are the columns of `rel` from `first_key` on, and the subquery's columns are the others.
  static Lifted Open(const RelPtr& rel, int first_key, const std::vector<Keyed::Key>& keys) {
    Lifted lifted{rel, RefsTo(rel->schema)};
    const auto first = lifted.columns.begin() + first_key;
    lifted.columns.erase(first, first + static_cast<int>(keys.size()));
    for (const Keyed::Key& key : keys)
      lifted.conditions.push_back(BindCall(key.comparison, {rel->Ref(first_key++), key.outer}));
    return lifted;
  }
  static Lifted Open(const Keyed& keyed) { return Open(keyed.rel, keyed.width(), keyed.keys); }

  // `expr` with each outer column read from `domain`.
  ExprPtr InDomain(const ExprPtr& expr, const Exprs& domain) const {
    return RewriteExpr(expr, [&](const ExprPtr& part) -> ExprPtr {
      const int column = OuterColumn(*part, block_);
      return column < 0 ? nullptr : domain[std::ranges::lower_bound(domain_columns_, column) - domain_columns_.begin()];
    });
  }

  Keyed ByDomain(const Lifted& lifted) {
    if (!domain_) domain_ = logical::MakeDistinct(logical::Picked(outer_, domain_columns_, at_), at_);
    const Exprs domain = RefsTo(domain_->schema);
    const auto beside_domain = [&](Exprs exprs) {
      for (ExprPtr& expr : exprs) expr = InDomain(logical::ShiftColumns(expr, domain_->width()), domain);
      return exprs;
    };
    const JoinOp join{lifted.padded ? JoinKind::kLeft : JoinKind::kInner, AllOf(beside_domain(lifted.conditions))};
    Exprs columns = beside_domain(lifted.columns);
    AppendAll(columns, domain);
    Keyed keyed{Projected(MakeJoin(domain_, lifted.rel, join, at_), std::move(columns), at_)};
    for (const int column : domain_columns_) keyed.keys.push_back({kSameValue, OuterRef(block_, *outer_->Ref(column))});
    return keyed;
  }

  // Needs no domain where each condition equates something inner with something outer.
  Keyed ByKeys(const Lifted& lifted) {
    if (lifted.padded || AnyCorrelated(lifted.columns)) return ByDomain(lifted);
    Keyed keyed;
    Exprs columns = lifted.columns;
    for (const ExprPtr& condition : lifted.conditions) {
      if (!condition->IsCall("=") && !condition->IsCall(kSameValue)) return ByDomain(lifted);
      const size_t outer = Correlated(*condition->args[0]) ? 0 : 1;
      const ExprPtr& inner = condition->args[1 - outer];
      if (Correlated(*inner) || !ReadsNoColumn(*condition->args[outer])) return ByDomain(lifted);
      columns.push_back(inner);
      keyed.keys.push_back({condition->function, condition->args[outer]});
    }
    keyed.rel = Projected(lifted.rel, std::move(columns), at_);
    return keyed;
  }

  Lifted Filter(Lifted lifted, const ExprPtr& condition, Position at) const {
    Exprs inner;
    for (const ExprPtr& written : logical::Conjuncts(condition)) {
      const ExprPtr term = Substitute(written, lifted.columns);
      (Correlated(*term) ? lifted.conditions : inner).push_back(term);
    }
    lifted.rel = logical::Filtered(lifted.rel, std::move(inner), at);
    return lifted;
  }

  Lifted LiftProject(const Rel& rel, const logical::ProjectOp& project) {
    Lifted lifted = Lift(rel.inputs[0]);
    // Substituting what was itself substituted could double the expressions at each level.
    const auto is_composed = [](const ExprPtr& column) {
      return std::ranges::any_of(column->args, [](const ExprPtr& arg) { return !arg->args.empty(); });
    };
    if (std::ranges::any_of(lifted.columns, is_composed)) lifted = Open(ByKeys(lifted));
    Exprs computed = RefsTo(lifted.rel->schema);
    Exprs columns;
    for (const ExprPtr& written : project.columns) {
      ExprPtr column = Substitute(written, lifted.columns);
      if (!column->IsColumn() && !lifted.padded && !Correlated(*column)) {
        computed.push_back(column);
        column = ColumnRef(static_cast<int>(computed.size()) - 1, column->type);
      }
      columns.push_back(std::move(column));
    }
    return {Projected(lifted.rel, std::move(computed), rel.at), columns, lifted.conditions, lifted.padded};
  }

  Lifted LiftAggregate(const Rel& rel, logical::AggregateOp aggregate) {
    const Keyed input = ByKeys(Lift(rel.inputs[0]));
    const auto own_keys = static_cast<int>(aggregate.keys.size());
    input.AddKeysTo(aggregate.keys);
    Lifted lifted = Open(Build(aggregate, {input.rel}, rel.at), own_keys, input.keys);
    lifted.padded = own_keys == 0;
    for (size_t i = 0; lifted.padded && i < aggregate.calls.size(); ++i) {
      ExprPtr& column = lifted.columns[i];
      column = ColumnRef(column->column, column->type.WithNullable(true));
      const AggregateId function = aggregate.calls[i].function.id;
      if (function == AggregateId::kCount || function == AggregateId::kSumOrZero) {
        column = Coerce(BindCall("COALESCE", {column, Int64Literal(Type::Int(), 0)}), column->type);
      }
    }
    return lifted;
  }

  Lifted LiftOver(const RelPtr& input, logical::OverOp over, Position at) {
    const Keyed keyed = ByKeys(Lift(input));
    keyed.AddKeysTo(over.partition);
    return Open(Build(std::move(over), {keyed.rel}, at), keyed.width(), keyed.keys);
  }

  // LIMIT becomes a Top-N for each outer row.
  Lifted LiftSort(const Rel& rel, const logical::SortOp& sort) {
    if (!sort.limit && sort.offset == 0) return Lift(rel.inputs[0]);
    logical::OverOp over{.order = sort.order, .calls = {{ResolveAggregate({"ROW_NUMBER"}).function}}};
    Lifted lifted = LiftOver(rel.inputs[0], std::move(over), rel.at);
    const ExprPtr rank = lifted.columns.back();
    lifted.columns.pop_back();
    Exprs range;
    if (sort.offset > 0) range.push_back(BindCall(">", {rank, Int64Literal(Type::BigInt(), sort.offset)}));
    if (sort.limit) {
      const int64_t last = sort.offset + std::min(*sort.limit, INT64_MAX - sort.offset);
      range.push_back(BindCall("<=", {rank, Int64Literal(Type::BigInt(), last)}));
    }
    lifted.rel = logical::Filtered(lifted.rel, std::move(range), rel.at);
    return lifted;
  }

  Lifted LiftInnerJoin(const Rel& rel, JoinOp join) {
    Lifted both = LiftUnpadded(rel.inputs[0]);
    const Lifted right = LiftUnpadded(rel.inputs[1]);
    AppendAll(both.columns, Shifted(right.columns, both.rel->width()));
    AppendAll(both.conditions, Shifted(right.conditions, both.rel->width()));
    const ExprPtr condition = std::exchange(join.condition, nullptr);
    both.rel = MakeJoin(both.rel, right.rel, std::move(join), rel.at);
    return Filter(std::move(both), condition, rel.at);
  }

  // A join that keeps rows without a partner must see all of its condition.
  Lifted LiftJoin(const Rel& rel, JoinOp join) {
    if (join.kind == JoinKind::kInner && !join.as_of) return LiftInnerJoin(rel, std::move(join));
    const bool keyed_right = Correlated(rel.inputs[1]) || logical::PadsLeft(join.kind);
    const bool reads_outer =
        (join.condition && Correlated(*join.condition)) || (join.not_in && Correlated(*join.not_in));
    const Keyed left = keyed_right || reads_outer ? ByDomain(Lift(rel.inputs[0])) : ByKeys(Lift(rel.inputs[0]));
    const Keyed right = keyed_right ? ByDomain(Lift(rel.inputs[1])) : Keyed{rel.inputs[1]};
    const Exprs left_keys = RefsToRange(left.rel, left.width(), left.key_count());
    const auto move = [&](int column) { return column < left.width() ? column : column + left.key_count(); };
    for (ExprPtr* expr : {&join.condition, &join.not_in, &join.as_of}) {
      if (*expr) *expr = InDomain(logical::MoveColumns(*expr, move), left_keys);
    }
    const int right_keys = left.rel->width() + right.width();
    Exprs terms = logical::Conjuncts(join.condition);
    for (int i = 0; i < right.key_count(); ++i) {
      terms.push_back(BindCall(kSameValue, {left_keys[i], ColumnRef(right_keys + i, left_keys[i]->type)}));
    }
    join.condition = AllOf(std::move(terms));
    const RelPtr joined = MakeJoin(left.rel, right.rel, join, rel.at);

    Exprs columns;
    for (int i = 0; i < rel.width(); ++i) columns.push_back(joined->Ref(move(i)));
    for (int i = 0; i < left.key_count(); ++i) {
      const ExprPtr key = joined->Ref(left.width() + i);
      columns.push_back(logical::PadsLeft(join.kind) ? BindCall("COALESCE", {key, joined->Ref(right_keys + i)}) : key);
    }
    return Open({Projected(joined, std::move(columns), rel.at), left.keys});
  }

  Lifted LiftLateral(const Rel& rel, logical::LateralOp lateral) {
    const Keyed input = AnyCorrelated(lateral.args) ? ByDomain(Lift(rel.inputs[0])) : ByKeys(Lift(rel.inputs[0]));
    for (ExprPtr& arg : lateral.args) arg = InDomain(arg, RefsToRange(input.rel, input.width(), input.key_count()));
    return Open(logical::MakeLateral(input.rel, std::move(lateral), rel.at), input.width(), input.keys);
  }

  Lifted LiftExpand(const Rel& rel, logical::ExpandOp expand) {
    const Keyed input = ByKeys(Lift(rel.inputs[0]));
    for (Exprs& projection : expand.projections)
      AppendAll(projection, RefsToRange(input.rel, input.width(), input.key_count()));
    return Open({Build(std::move(expand), {input.rel}, rel.at), input.keys});
  }

  // For operators that pass their inputs' columns on.
  Lifted LiftInputs(const Rel& rel) {
    Keyed keyed;
    logical::Rels inputs;
    for (const RelPtr& input : rel.inputs) {
      keyed = ByDomain(Lift(input));
      inputs.push_back(keyed.rel);
    }
    return Open({logical::WithInputs(rel, std::move(inputs)), keyed.keys});
  }

  Lifted LiftOperator(const Rel& rel) {
    if (const auto* filter = rel.As<logical::FilterOp>())
      return Filter(LiftUnpadded(rel.inputs[0]), filter->condition, rel.at);
    if (const auto* project = rel.As<logical::ProjectOp>()) return LiftProject(rel, *project);
    if (const auto* aggregate = rel.As<logical::AggregateOp>()) return LiftAggregate(rel, *aggregate);
    if (const auto* over = rel.As<logical::OverOp>()) return LiftOver(rel.inputs[0], *over, rel.at);
    if (const auto* sort = rel.As<logical::SortOp>()) return LiftSort(rel, *sort);
    if (const auto* join = rel.As<JoinOp>()) return LiftJoin(rel, *join);
    if (const auto* lateral = rel.As<logical::LateralOp>()) return LiftLateral(rel, *lateral);
    if (const auto* expand = rel.As<logical::ExpandOp>()) return LiftExpand(rel, *expand);
    if (rel.As<logical::UnionOp>() || rel.As<logical::ReplicateOp>()) return LiftInputs(rel);
    logical::Refuse(rel.at, "the input of a window or of MATCH_RECOGNIZE cannot read columns of an outer query");
  }

  const int block_;
  const RelPtr outer_;
  const Position at_;
  std::unordered_map<const Rel*, std::optional<Lifted>> lifted_;  // Has each node that depends on the outer row.
  std::vector<int> domain_columns_;
  RelPtr domain_;
};

}  // namespace

ExprPtr OuterRef(int block, const Expr& column) {
  return ExternalCall(kOuter, column.type,
                      {Int64Literal(Type::Int(), block), Int64Literal(Type::Int(), column.column)});
}

bool HasOuterRef(const Expr& expr) {
  return IsOuterRef(expr) || std::ranges::any_of(expr.args, [](const ExprPtr& arg) { return HasOuterRef(*arg); });
}

Lifted Lift(const RelPtr& subquery, int block, const RelPtr& outer, bool may_pad) {
  Lifter lifter(subquery, block, outer);
  return may_pad ? lifter.Lift(subquery) : lifter.LiftUnpadded(subquery);
}

ExprPtr BesideOuter(const ExprPtr& expr, int block, int outer_width) {
  return RewriteExpr(expr, [&](const ExprPtr& part) -> ExprPtr {
    if (part->IsColumn()) return ColumnRef(part->column + outer_width, part->type);
    return OuterColumn(*part, block) < 0 ? nullptr : ColumnRef(OuterColumn(*part, block), part->type);
  });
}

RelPtr JoinLifted(const RelPtr& outer, int block, const Lifted& subquery, JoinOp join, Position at) {
  Exprs columns = RefsTo(outer->schema);
  for (const ExprPtr& column : subquery.columns) columns.push_back(BesideOuter(column, block, outer->width()));
  Exprs terms;
  for (const ExprPtr& condition : subquery.conditions) terms.push_back(BesideOuter(condition, block, outer->width()));
  if (join.condition) terms.push_back(Substitute(join.condition, columns));
  join.condition = AllOf(std::move(terms));
  if (subquery.padded) join.kind = JoinKind::kLeft;

  // What is computed after a left join must be NULL where the outer row has no partner.
  const bool needs_marker =
      join.kind == JoinKind::kLeft && !subquery.padded &&
      !std::ranges::all_of(subquery.columns, [](const ExprPtr& column) { return column->IsColumn(); });
  Exprs inner = RefsTo(subquery.rel->schema);
  if (needs_marker) inner.push_back(BooleanLiteral(true));
  const RelPtr joined = MakeJoin(outer, Projected(subquery.rel, std::move(inner), at), std::move(join), at);
  for (size_t i = outer->width(); i < columns.size(); ++i) {
    if (needs_marker) {
      columns[i] = BindCall("CASE", {joined->Ref(joined->width() - 1), columns[i], NullLiteral(columns[i]->type)});
    } else if (columns[i]->IsColumn()) {
      columns[i] = joined->Ref(columns[i]->column);
    }
  }
  return Projected(joined, std::move(columns), at);
}

}  // namespace millrace::sql
