#include <algorithm>

#include "common/base/text.h"
#include "common/functions/bind.h"
#include "jobmanager/sql/binder/correlation.h"
#include "jobmanager/sql/binder/rules.h"

namespace millrace::sql {
namespace {

using ast::From;
using logical::JoinKind;
using logical::MakeJoin;

bool IsTableFunction(const From& from) { return from.kind == From::Kind::kFunction && !IsWindowFunction(from); }

bool IsTrue(const Expression* condition) {
  return condition == nullptr ||
         (condition->kind == Expression::Kind::kLiteral && AsBoolean(*condition->literal) == true);
}

class JoinBinder {
 public:
  JoinBinder(const Context& context, const From& join)
      : context_(context), from_(join), at_(join.at), op_{static_cast<JoinKind>(join.join)} {}

  Relation Bind() {
    Relation left = BindFrom(context_, *from_.left);
    op_.left_ttl_ms = HintedTtl(context_, left.labels);
    Block left_block(context_, std::move(left));
    const From& right = *from_.right;
    const bool keeps_left_only = !logical::PadsLeft(op_.kind);
    const bool by_names = from_.natural || !from_.using_columns.empty();
    if (IsTableFunction(right) && !by_names &&
        (op_.kind == JoinKind::kInner || (keeps_left_only && IsTrue(from_.condition)))) {
      return JoinFunction(left_block);
    }
    const bool lateral = keeps_left_only && (right.lateral || IsTableFunction(right));
    const Relation other =
        right.as_of ? BindVersioned(left_block) : BindFrom(lateral ? context_.Inside(left_block) : context_, right);
    op_.right_ttl_ms = HintedTtl(context_, other.labels);
    left_ = left_block.rel;
    right_ = other.rel;
    if (lateral) lateral_to_ = left_block.id;

    const std::vector<SharedColumn> shared = FindShared(left_block.scope, other.scope);
    left_block.scope.Append(other.scope, left_->width(), right.at);
    Block block(context_, {MakeJoin(left_, right_, {}, at_), std::move(left_block.scope)});
    block.clause = "ON";
    if (by_names) {
      JoinUsing(block, shared);
    } else {
      JoinOn(block);
    }
    return {block.rel, std::move(block.scope)};
  }

 private:
  struct SharedColumn {
    ast::Name name;
    int left;
    int right;
  };

  Relation JoinFunction(Block& left) {
    logical::LateralOp lateral = BindTableFunction(left, *from_.right);
    lateral.outer = op_.kind == JoinKind::kLeft;
    const Relation produced = Aliased(logical::MakeValues(lateral.produced, {}, at_), *from_.right);
    left.scope.Append(produced.scope, left.rel->width(), from_.right->at);
    left.rel = logical::MakeLateral(left.rel, std::move(lateral), from_.right->at);
    left.clause = "ON";
    if (!IsTrue(from_.condition)) BindFilter(left, *from_.condition);
    return {left.rel, std::move(left.scope)};
  }

  Relation BindVersioned(Block& left) {
    From& table = context_.binder.arena.froms.emplace_back(*from_.right);
    const Expression& as_of = *std::exchange(table.as_of, nullptr);
    if (logical::PadsLeft(op_.kind)) Refuse(as_of.at, "FOR SYSTEM_TIME AS OF needs a JOIN or a LEFT JOIN");
    left.clause = "FOR SYSTEM_TIME AS OF";
    op_.as_of = BindExpression(left, as_of);
    if (!op_.as_of->type.IsTimestamp()) {
      Refuse(as_of.at, "FOR SYSTEM_TIME AS OF needs a time column of the left side, but this is {}",
             op_.as_of->type.ToString());
    }
    Relation versioned = BindFrom(context_, table);
    op_.lookup_hint = HintedLookup(context_, versioned.labels);
    return versioned;
  }

  std::vector<SharedColumn> FindShared(const Scope& left, const Scope& right) const {
    std::vector<ast::Name> names = from_.using_columns;
    for (size_t i = 0; from_.natural && i < left.columns().list().size(); ++i) {
      const std::string& name = left.columns().list()[i].name;
      if (right.columns().Find(name, at_)) names.push_back({name, at_});
    }
    std::vector<SharedColumn> shared;
    for (const ast::Name& name : names) {
      const auto find = [&](const Scope& side, std::string_view which) {
        const std::optional<int> position = side.columns().Find(name.text, name.at);
        if (!position) {
          Refuse(name.at, "the {} side has no column '{}'.{}", which, Excerpt(name.text),
                 DidYouMean(name.text, side.columns().Names()));
        }
        return *position;
      };
      shared.push_back({name, find(left, "left"), left_->width() + find(right, "right")});
    }
    return shared;
  }

  RelPtr Join(ExprPtr condition) {
    op_.condition = std::move(condition);
    if (!lateral_to_) return MakeJoin(left_, right_, op_, at_);
    return JoinLifted(left_, *lateral_to_, Lift(right_, *lateral_to_, left_, !op_.condition), op_, at_);
  }

  void JoinUsing(Block& block, const std::vector<SharedColumn>& shared) {
    Exprs equal;
    for (const SharedColumn& column : shared) {
      equal.push_back(At(column.name.at, [&] {
        return BindCall("=", {block.rel->Ref(column.left), block.rel->Ref(column.right)});
      }));
    }
    block.rel = Join(logical::AllOf(std::move(equal)));
    Exprs values;
    for (const SharedColumn& column : shared) {
      const ExprPtr left = block.rel->Ref(column.left);
      const ExprPtr right = block.rel->Ref(column.right);
      const ExprPtr either = At(column.name.at, [&] { return BindCall("COALESCE", {left, right}); });
      values.push_back(op_.kind == JoinKind::kFull ? either
                                                   : Coerce(op_.kind == JoinKind::kRight ? right : left, either->type));
    }
    const std::vector<int> positions = Materialize(block, values, at_);
    std::vector<Scope::Column> columns;
    for (size_t i = 0; i < shared.size(); ++i) columns.push_back({shared[i].name.text, positions[i]});
    block.scope.Share(columns);
  }

  void JoinOn(Block& block) {
    if (IsTrue(from_.condition)) {
      block.rel = Join(nullptr);
      return;
    }
    ast::Expressions subqueries;
    Walk(block, *from_.condition, [&](const Expression& node) {
      if (IsSubquery(node)) subqueries.push_back(&node);
      return !IsSubquery(node);
    });
    if (subqueries.empty()) {
      block.rel = Join(BindCondition(block, *from_.condition));
    } else if (op_.kind == JoinKind::kInner && !op_.as_of) {
      block.rel = Join(nullptr);
      BindFilter(block, *from_.condition);
    } else {
      JoinOnSubqueries(block, subqueries);
    }
  }

  // Binds a subquery of ON to the side whose columns it reads, as one more column of that side.
  // Gives the side, and the column's position there.
  std::pair<RelPtr*, int> AttachToSide(const Block& block, const Expression& subquery, int left_width) {
    const auto bind = [&](const RelPtr& rel, const std::function<ExprPtr(const Expression&)>& read) {
      Block side(context_, {rel, block.scope});
      side.clause = block.clause;
      side.intercept = [&](const Expression& node) {
        return node.kind == Expression::Kind::kColumn && node.level == 0 ? read(node) : nullptr;
      };
      const int column = Materialize(side, {BindExpression(side, subquery)}, subquery.at)[0];
      return std::pair(side.rel, column);
    };
    bool reads_left = false;
    bool reads_right = false;
    bind(block.rel, [&](const Expression& column) {
      (column.column < left_width ? reads_left : reads_right) = true;
      return block.rel->Ref(column.column);
    });
    if (reads_left && reads_right) Refuse(subquery.at, "a subquery in the ON of an outer join can read only one side");
    const bool on_right = reads_right || (!reads_left && op_.kind == JoinKind::kLeft && !op_.as_of);
    RelPtr& side = on_right ? right_ : left_;
    const auto [rel, position] =
        bind(side, [&](const Expression& column) { return side->Ref(column.column - (on_right ? left_width : 0)); });
    side = rel;
    return {&side, position};
  }

  void JoinOnSubqueries(Block& block, const ast::Expressions& subqueries) {
    const int left_width = left_->width();
    const int width = block.rel->width();
    std::vector<std::pair<RelPtr*, int>> attached;
    for (const Expression* subquery : subqueries) attached.push_back(AttachToSide(block, *subquery, left_width));

    // The scope's positions skip the columns that the left side has gained.
    std::vector<int> layout;
    for (int i = 0; i < width; ++i) layout.push_back(i < left_width ? i : i - left_width + left_->width());
    for (const auto& [side, column] : attached) layout.push_back(side == &left_ ? column : column + left_->width());
    block.rel = logical::Picked(MakeJoin(left_, right_, {}, at_), layout, at_);
    for (size_t i = 0; i < subqueries.size(); ++i) {
      block.computed[Identify(block, *subqueries[i])] = block.rel->Ref(width + static_cast<int>(i));
    }
    const ExprPtr condition = BindCondition(block, *from_.condition);
    block.rel =
        logical::Picked(Join(logical::MoveColumns(condition, [&](int column) { return layout[column]; })), layout, at_);
  }

  const Context& context_;
  const From& from_;
  const Position at_;
  logical::JoinOp op_;
  RelPtr left_;
  RelPtr right_;
  std::optional<int> lateral_to_;  // The block whose columns the right side may read.
};

}  // namespace

Relation BindJoin(const Context& context, const From& join) { return JoinBinder(context, join).Bind(); }

}  // namespace millrace::sql
