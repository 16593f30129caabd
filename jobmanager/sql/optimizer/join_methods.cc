#include <algorithm>
#include <utility>

#include "common/functions/analysis.h"
#include "common/functions/bind.h"
#include "jobmanager/sql/optimizer/rewriting.h"
#include "jobmanager/sql/optimizer/time_bounds.h"
#include "proto/table.pb.h"

namespace millrace::logical {
namespace {

using Method = KeyedJoinOp::Method;
using Pair = KeyedJoinOp::Pair;

// The key and the time by which a table's rows are versions.
struct Versions {
  RelPtr rel;
  std::vector<int> key;
  int time = -1;
};

Versions FindVersions(RelPtr rel, Position at) {
  // The join tells versions apart by itself.
  if (rel->As<NormalizeOp>()) rel = Flatten(rel->inputs[0]).base;
  if (const auto* scan = rel->As<ScanOp>(); scan && scan->event_time >= 0 && !scan->table->primary_key().empty()) {
    return {rel, PrimaryKey(*scan), scan->event_time};
  }
  const auto* top = rel->As<TopNOp>();
  if (top && (top->method == TopNOp::Method::kLastRow || top->method == TopNOp::Method::kFirstRow) &&
      !top->order.empty()) {
    TopNOp unmerged = *top;
    unmerged.every_version = true;
    return {WithOp(*rel, std::move(unmerged)), top->partition, top->order[0].column};
  }
  Refuse(at,
         "FOR SYSTEM_TIME AS OF an event time needs a versioned table: one with a PRIMARY KEY and a WATERMARK, or a "
         "view that keeps the last row of each key by event time");
}

// Until Finish, the positions in a Pair are those of each side's own columns.
class JoinChooser {
 public:
  JoinChooser(const Rel& rel, const OptimizerOptions& options)
      : rel_(rel),
        options_(options),
        left_(rel.inputs[0]),
        right_(rel.inputs[1]),
        left_width_(left_->width()),
        op_{.join = *rel.As<JoinOp>()} {}

  RelPtr Choose() {
    const ExprPtr as_of = std::exchange(op_.join.as_of, nullptr);
    const auto* scan = right_->As<ScanOp>();
    if (as_of && kind() != JoinKind::kInner && kind() != JoinKind::kLeft) {
      Refuse(rel_.at, "FOR SYSTEM_TIME AS OF needs an INNER or LEFT join");
    }
    if (scan && scan->looked_up) {
      ChooseLookup(*scan);
    } else if (as_of) {
      ChooseTemporal(*as_of);
    } else {
      ChooseSymmetric();
    }
    return Finish();
  }

 private:
  // The two sides of an equality, each over its own input.
  struct Equality {
    ExprPtr left;
    ExprPtr right;
    bool null_safe = false;
  };

  JoinKind kind() const { return op_.join.kind; }
  bool IsLeft(const Expr& expr) const { return ReadsOnly(expr, 0, left_width_); }
  bool IsRight(const Expr& expr) const { return ReadsOnly(expr, left_width_, left_width_ + right_->width()); }

  void Begin() {
    terms_ = Conjuncts(op_.join.condition);
    left_columns_ = RefsTo(left_->schema);
    right_columns_ = RefsTo(right_->schema);
  }

  // Either side may be a constant.
  std::optional<Equality> AsEquality(const Expr& term) const {
    const bool null_safe = term.IsCall("IS NOT DISTINCT FROM");
    if (!null_safe && !term.IsCall("=")) return std::nullopt;
    for (const int side : {0, 1}) {
      const ExprPtr& left = term.args[side];
      const ExprPtr& right = term.args[1 - side];
      if (IsLeft(*left) && IsRight(*right)) return Equality{left, ShiftColumns(right, -left_width_), null_safe};
    }
    return std::nullopt;
  }

  Pair AsColumns(const Equality& equality) {
    return {FindOrAdd(left_columns_, equality.left), FindOrAdd(right_columns_, equality.right), equality.null_safe};
  }

  // Makes a key of each equality that `accepts`, which may adapt it. The term stays unless the key says all of it.
  void TakeKeys(const std::function<bool(Equality&)>& accepts) {
    std::erase_if(terms_, [&](const ExprPtr& term) {
      std::optional<Equality> equality = AsEquality(*term);
      if (!equality) return false;
      const ExprPtr written = equality->left;
      if (!accepts(*equality)) return false;
      const Pair key = AsColumns(*equality);
      if (std::ranges::count(op_.keys, key) == 0) op_.keys.push_back(key);
      // Equal bytes are not enough for a ROW or a collection that holds a NULL.
      return equality->left == written && (equality->null_safe || !written->type.IsNested());
    });
  }

  // For a key that must be a column as it is stored: moves a cast between numbers to the other side.
  static bool Unwrap(Equality& equality) {
    if (equality.right->IsColumn()) return true;
    if (!equality.right->IsCall("CAST")) return false;
    const ExprPtr column = equality.right->args[0];
    if (!column->IsColumn() || !column->type.IsNumeric() || !equality.right->type.IsNumeric()) return false;
    equality.left = BindTryCast(equality.left, column->type);
    equality.right = column;
    return true;
  }

  bool IsKeyedOn(int right_column) const { return std::ranges::count(op_.keys, right_column, &Pair::right) > 0; }

  void ChooseLookup(const ScanOp& scan) {
    op_.method = Method::kLookup;
    Begin();
    TakeKeys([&](Equality& equality) {
      if (equality.null_safe || !Unwrap(equality) || IsKeyedOn(equality.right->column)) return false;
      const Expr& stored = *scan.columns[equality.right->column];
      return stored.IsColumn() && stored.column < scan.table->columns_size();
    });
    if (op_.keys.empty()) {
      Refuse(rel_.at, "a lookup in '{}' needs an equality with one of its physical columns", scan.table->name());
    }
  }

  void ChooseTemporal(const Expr& as_of) {
    if (options_.batch_mode) Refuse(rel_.at, "in batch mode, FOR SYSTEM_TIME AS OF takes only a processing time");
    if (!as_of.IsColumn()) Refuse(rel_.at, "FOR SYSTEM_TIME AS OF needs a time attribute of the left table");
    if (left_->times[as_of.column] != TimeRole::kEventTime) {
      RefuseNoTimeAttribute(rel_.at, "FOR SYSTEM_TIME AS OF", left_->schema[as_of.column]);
    }
    // A version that a filter drops must still end the one before it.
    Flattened flat = Flatten(right_);
    flat.MoveTermsInto(op_.join, left_width_);
    const Versions versions = FindVersions(flat.base, rel_.at);
    const int time = FindOrAdd(flat.columns, versions.rel->Ref(versions.time));
    right_ = Build({.op = ProjectOp{flat.columns}, .inputs = {versions.rel}, .schema = right_->schema, .at = rel_.at});
    if (right_->schema[time].type.id() != as_of.type.id()) {
      Refuse(rel_.at, "the times of a temporal join must have one type, but they are {} and {}", as_of.type.ToString(),
             right_->schema[time].type.ToString());
    }

    op_.method = Method::kTemporal;
    op_.times = Pair{as_of.column, time};
    Begin();
    for (const int key : versions.key) {
      const size_t before = op_.keys.size();
      TakeKeys([&](Equality& equality) {
        if (op_.keys.size() > before || !Unwrap(equality)) return false;
        const Expr& stored = *flat.columns[equality.right->column];
        return stored.IsColumn() && stored.column == key;
      });
      if (op_.keys.size() == before) {
        Refuse(rel_.at,
               "a temporal join needs an equality with each column of the versioned table's key, and '{}' has none",
               versions.rel->schema[key].name);
      }
    }
  }

  void ChooseSymmetric() {
    Begin();
    const bool timed = !options_.batch_mode && !left_->updates && !right_->updates;
    const std::vector<TimeBounds> bounds = FindTimeBounds(terms_, left_width_);
    const auto is_clock = [](const Rel& side, const Expr& key) {
      return key.IsColumn() && side.times[key.column] == TimeRole::kProcessingTime;
    };
    TakeKeys([&](const Equality& equality) {
      return !ReadsNothing(*equality.left) && !ReadsNothing(*equality.right) &&
             !(is_clock(*left_, *equality.left) && is_clock(*right_, *equality.right));
    });
    TakeValues();
    if (!timed || ChooseWindow() || !op_.values.empty()) return;
    for (const TimeBounds& between : bounds) {
      if (ChooseInterval(between)) return;
    }
  }

  void TakeValues() {
    const ExprPtr not_in = std::exchange(op_.join.not_in, nullptr);
    if (!not_in) return;
    const bool by_window = FindWindowKey(WindowRole::Part::kStart) && FindWindowKey(WindowRole::Part::kEnd);
    std::vector<Equality> equalities;
    for (const ExprPtr& term : Conjuncts(not_in)) {
      const std::optional<Equality> equality = AsEquality(*term);
      if (kind() == JoinKind::kAnti && (!equality || by_window))
        return terms_.push_back(BindCall("IS NOT FALSE", {not_in}));
      if (!equality)
        Refuse(rel_.at, "where IN is used as a value, its subquery cannot select a column of the outer query");
      equalities.push_back(*equality);
    }
    for (const Equality& equality : equalities)
      (not_in->type.nullable() ? op_.values : op_.keys).push_back(AsColumns(equality));
  }

  std::optional<Pair> FindWindowKey(WindowRole::Part part) const {
    for (const Pair& key : op_.keys) {
      if (key.left >= left_width_ || key.right >= right_->width()) continue;
      const WindowRole& left = left_->windows[key.left];
      const WindowRole& right = right_->windows[key.right];
      if (left.part == part && right.part == part && left.SameWindows(right) && !left.processing_time) return key;
    }
    return std::nullopt;
  }

  bool ChooseWindow() {
    const std::optional<Pair> start = FindWindowKey(WindowRole::Part::kStart);
    const std::optional<Pair> end = FindWindowKey(WindowRole::Part::kEnd);
    if (!start || !end || !op_.values.empty()) return false;
    const WindowRole& role = left_->windows[end->left];
    op_.method = Method::kWindow;
    op_.times = end;
    op_.local_time = role.local_time;
    if (role.shape.kind != WindowShape::Kind::kSession) std::erase(op_.keys, *start);
    // With no other key, different windows can still go to different subtasks.
    if (op_.keys.size() > 1) std::erase(op_.keys, *end);
    return true;
  }

  // Whether no row's time in this column is ever behind the watermark.
  bool IsNeverLate(const Rel& side, int column) const {
    const WindowRole& role = side.windows[column];
    return role.part == WindowRole::Part::kEnd && role.punctual && !role.local_time && !options_.sources_may_idle;
  }

  bool ChooseInterval(const TimeBounds& bounds) {
    if (kind() != JoinKind::kInner && !PadsLeft(kind()) && !PadsRight(kind())) return false;
    const Pair times{bounds.left, bounds.right - left_width_};
    const TimeRole left = left_->times[times.left];
    const TimeRole right = right_->times[times.right];
    if (left == TimeRole::kNone || left != right) {
      // A regular join, but the side that meets only punctual rows need not be kept once they have passed.
      if (kind() != JoinKind::kInner || options_.state_expires || op_.join.left_ttl_ms || op_.join.right_ttl_ms)
        return false;
      op_.keep_left = right == TimeRole::kEventTime && IsNeverLate(*left_, times.left);
      op_.keep_right = left == TimeRole::kEventTime && IsNeverLate(*right_, times.right);
      if (!op_.keep_left && !op_.keep_right) return false;
    }
    op_.method = Method::kInterval;
    if (left != TimeRole::kProcessingTime) op_.times = times;
    op_.lower_ms = *bounds.lower_ms;
    op_.upper_ms = *bounds.upper_ms;
    for (const ExprPtr& term : bounds.terms) std::erase(terms_, term);
    return true;
  }

  // A join may test a pair more than once, so the inputs compute whatever would not give the same value again.
  // Positions are right only once the left has all of its columns.
  ExprPtr WithStableValues(const ExprPtr& term) {
    return RewriteExpr(term, [&](const ExprPtr& part) -> ExprPtr {
      if (IsDeterministic(*part)) {
        const int added = static_cast<int>(left_columns_.size()) - left_width_;
        return MoveColumns(part, [&](int column) { return column < left_width_ ? column : column + added; });
      }
      if (IsLeft(*part)) return ColumnRef(FindOrAdd(left_columns_, part), part->type);
      if (!IsRight(*part) || op_.method == Method::kLookup) return nullptr;
      const int column = FindOrAdd(right_columns_, ShiftColumns(part, -left_width_));
      return ColumnRef(static_cast<int>(left_columns_.size()) + column, part->type);
    });
  }

  RelPtr Finish() {
    Exprs above;
    if (kind() == JoinKind::kInner) {
      const auto unstable = [](const ExprPtr& term) { return !IsDeterministic(*term); };
      std::ranges::copy_if(terms_, std::back_inserter(above), unstable);
      std::erase_if(terms_, unstable);
    }
    for (const ExprPtr& term : terms_) WithStableValues(term);
    for (ExprPtr& term : terms_) {
      term = WithStableValues(term);
      if (IsDeterministic(*term)) continue;
      Refuse(rel_.at,
             "this join's condition calls a function that may not give the same value twice on columns of both sides");
    }
    op_.join.condition = AllOf(std::move(terms_));

    const auto left_width = static_cast<int>(left_columns_.size());
    for (Pair& key : op_.keys) key.right += left_width;
    for (Pair& value : op_.values) value.right += left_width;
    if (op_.times) op_.times->right += left_width;
    op_.output = JoinOutput(kind(), left_width_, rel_.inputs[1]->width());
    for (int& position : op_.output) {
      if (position < left_width_) continue;
      position = kind() == JoinKind::kMark ? left_width + static_cast<int>(right_columns_.size())
                                           : position - left_width_ + left_width;
    }
    Rels inputs = {Projected(left_, std::move(left_columns_), rel_.at),
                   Projected(right_, std::move(right_columns_), rel_.at)};
    return Filtered(Build(std::move(op_), std::move(inputs), rel_.at), std::move(above), rel_.at);
  }

  const Rel& rel_;
  const OptimizerOptions& options_;
  const RelPtr left_;
  RelPtr right_;
  const int left_width_;
  KeyedJoinOp op_;
  Exprs terms_;  // What remains of the condition.
  // Each input's columns, then what is computed for the join.
  Exprs left_columns_;
  Exprs right_columns_;
};

}  // namespace

RelPtr ChooseJoinMethod(const Rel& rel, const OptimizerOptions& options) { return JoinChooser(rel, options).Choose(); }

}  // namespace millrace::logical
