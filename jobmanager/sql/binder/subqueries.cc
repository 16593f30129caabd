#include <algorithm>

#include "common/functions/bind.h"
#include "jobmanager/sql/binder/correlation.h"
#include "jobmanager/sql/binder/rules.h"

namespace millrace::sql {
namespace {

using Kind = Expression::Kind;
using logical::AllOf;
using logical::JoinKind;

bool HasAtMostOneRow(const logical::Rel& rel) {
  if (const auto* aggregate = rel.As<logical::AggregateOp>()) return aggregate->keys.empty();
  if (const auto* values = rel.As<logical::ValuesOp>()) return values->rows.size() <= 1;
  if (const auto* sort = rel.As<logical::SortOp>(); sort != nullptr && sort->limit && *sort->limit <= 1) return true;
  const bool keeps_rows = rel.As<logical::ProjectOp>() || rel.As<logical::FilterOp>() || rel.As<logical::SortOp>();
  return keeps_rows && HasAtMostOneRow(*rel.inputs[0]);
}

bool IsSingleRow(const logical::Rel& rel) {
  const auto* values = rel.As<logical::ValuesOp>();
  return values != nullptr && values->rows.size() == 1 && rel.width() == 0;
}

// Without what cannot change whether there is a row.
RelPtr ForExists(RelPtr rel) {
  while (true) {
    const auto* sort = rel->As<logical::SortOp>();
    if (!rel->As<logical::ProjectOp>() && (sort == nullptr || sort->offset > 0 || sort->limit == 0)) return rel;
    rel = rel->inputs[0];
  }
}

ExprPtr BindScalarSubquery(Block& block, const Expression& node) {
  RelPtr rel = BindNested(block.context.Inside(block), *node.query);
  if (rel->width() != 1)
    Refuse(node.at, "a subquery that stands for a value must have one column, not {}", rel->width());
  if (const auto* project = rel->As<logical::ProjectOp>(); project != nullptr && IsSingleRow(*rel->inputs[0])) {
    return BesideOuter(project->columns[0], block.id, 0);
  }
  if (!HasAtMostOneRow(*rel)) {
    rel = logical::MakeAggregate(rel, {.calls = {{SingleValueFunction(rel->schema[0].type), {rel->Ref(0)}}}}, node.at);
  }
  block.rel = JoinLifted(block.rel, block.id, Lift(rel, block.id, block.rel, true), {JoinKind::kLeft}, node.at);
  return block.rel->Ref(block.rel->width() - 1);
}

// EXISTS, IN or SOME, as joins with the block's rows.
class Existence {
 public:
  Existence(Block& block, const Expression& node) : block_(block), node_(node) {
    if (node.kind == Kind::kSome) {
      const Expression& left = *node.args[0];
      operands_ = BindExpressions(block, left.IsOperator("ROW") ? left.args : ast::Expressions{&left});
    }
    RelPtr rel = BindNested(block.context.Inside(block), *node.query);
    if (node.kind == Kind::kExists) {
      rel = ForExists(rel);
    } else if (operands_.size() > 1 && rel->width() == 1 && rel->schema[0].type.id() == TypeId::kRow) {
      operands_ = {BindCall("ROW", operands_)};
    } else if (static_cast<int>(operands_.size()) != rel->width()) {
      Refuse(node.at, "the subquery has {} columns, but is compared with {}", rel->width(), operands_.size());
    }
    subquery_ = Lift(rel, block.id, block.rel, false);
  }

  // Keeps the rows for which it is TRUE, or those for which it is FALSE.
  void Filter(bool wanted) {
    if (wanted || !IsNullable()) return Join(wanted ? JoinKind::kSemi : JoinKind::kAnti, Comparison());
    if (IsPlainIn()) return Join(JoinKind::kAnti, nullptr, Comparison());
    Join(JoinKind::kAnti, BindCall("IS NOT FALSE", {Comparison()}));
  }

  ExprPtr Value() {
    if (!IsNullable()) return Mark(Comparison());
    if (IsPlainIn()) return Mark(nullptr, Comparison());
    const ExprPtr some_true = Mark(Comparison());
    const ExprPtr some_null = Mark(BindCall("IS NULL", {Comparison()}));
    return BindCall("CASE", {some_true, BooleanLiteral(true), some_null, NullLiteral(), BooleanLiteral(false)});
  }

 private:
  ExprPtr Beside(const ExprPtr& expr) const { return BesideOuter(expr, block_.id, block_.rel->width()); }

  // Over the block's row and then the subquery's. nullptr for EXISTS.
  ExprPtr Comparison() const {
    if (operands_.empty()) return nullptr;
    Exprs columns;
    for (const ExprPtr& column : subquery_.columns) columns.push_back(Beside(column));
    return At(node_.at, [&] {
      if (columns.size() > 1 && node_.name != "=") {
        return BindCall(node_.name, {BindCall("ROW", operands_), BindCall("ROW", columns)});
      }
      Exprs terms;
      for (size_t i = 0; i < columns.size(); ++i) terms.push_back(BindCall(node_.name, {operands_[i], columns[i]}));
      return AllOf(std::move(terms));
    });
  }

  bool IsNullable() const { return !operands_.empty() && Comparison()->type.nullable(); }

  // Whether a null-aware join can do it.
  bool IsPlainIn() const {
    const int width = block_.rel->width();
    return std::ranges::all_of(logical::Conjuncts(Comparison()), [&](const ExprPtr& term) {
      return term->IsCall("=") && logical::ReadsOnly(*term->args[0], 0, width) && !HasOuterRef(*term) &&
             logical::ReadsOnly(*term->args[1], width, INT32_MAX);
    });
  }

  void Join(JoinKind kind, const ExprPtr& test, const ExprPtr& null_aware = nullptr) {
    Exprs terms = logical::Conjuncts(test);
    for (const ExprPtr& condition : subquery_.conditions) terms.push_back(Beside(condition));
    block_.rel = logical::MakeJoin(block_.rel, subquery_.rel, {kind, AllOf(std::move(terms)), null_aware}, node_.at);
  }

  ExprPtr Mark(const ExprPtr& test, const ExprPtr& null_aware = nullptr) {
    Join(JoinKind::kMark, test, null_aware);
    return block_.rel->Ref(block_.rel->width() - 1);
  }

  Block& block_;
  const Expression& node_;
  Exprs operands_;
  Lifted subquery_;
};

void AddTerms(const Expression& condition, ast::Expressions& terms) {
  if (!condition.IsOperator("AND")) return terms.push_back(&condition);
  for (const Expression* term : condition.args) AddTerms(*term, terms);
}

void FilterBySubquery(Block& block, const Expression& term) {
  const Expression* test = &term;
  bool wanted = true;
  for (; test->IsOperator("NOT"); test = test->args[0]) wanted = !wanted;
  if (test->kind == Kind::kExists || test->kind == Kind::kSome) return Existence(block, *test).Filter(wanted);
  const ExprPtr condition = BindCondition(block, term);
  block.rel = logical::MakeFilter(block.rel, condition, term.at);
}

}  // namespace

bool IsSubquery(const Expression& node) { return node.query != nullptr; }

ExprPtr BindSubquery(Block& block, const Expression& node) {
  return node.kind == Kind::kSubquery ? BindScalarSubquery(block, node) : Existence(block, node).Value();
}

void BindFilter(Block& block, const Expression& condition) {
  ast::Expressions terms;
  AddTerms(condition, terms);
  ast::Expressions with_subqueries;
  Exprs plain;
  for (const Expression* term : terms) {
    if (Holds(block, *term, IsSubquery)) {
      with_subqueries.push_back(term);
    } else {
      plain.push_back(BindCondition(block, *term));
    }
  }
  if (!plain.empty()) {
    block.rel =
        logical::MakeFilter(block.rel, plain.size() == 1 ? plain[0] : BindCall("AND", std::move(plain)), terms[0]->at);
  }
  for (const Expression* term : with_subqueries) FilterBySubquery(block, *term);
}

}  // namespace millrace::sql
