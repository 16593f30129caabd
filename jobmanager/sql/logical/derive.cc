// What follows from a node's operator and inputs: its columns, their roles, and whether it updates.
#include <algorithm>

#include "jobmanager/sql/logical/algebra.h"

namespace millrace::logical {
namespace {

// Rewrites recurse over the plan, and a task over its chain of operators.
constexpr int kMaxDepth = 1000;

// Which of a column's roles survive an operator. Processing time always does: any operator can read the clock.
struct Survival {
  bool event_time = true;
  bool window = true;
};
constexpr Survival kOnlyValues{false, false};
constexpr Survival kOnlyTime{true, false};

class ColumnDeriver {
 public:
  explicit ColumnDeriver(Rel& rel) : rel_(rel), declared_(std::move(rel.schema)) {
    rel.schema.clear();
    rel.times.clear();
    rel.windows.clear();
  }

  void operator()(const ScanOp& scan) {
    for (const ExprPtr& column : scan.columns) {
      const bool is_event_time = rel_.width() == scan.event_time;
      Add({NextName(""), column->type}, is_event_time ? TimeRole::kEventTime : ClockRole(*column));
    }
  }
  void operator()(const ProjectOp& project) {
    for (const ExprPtr& column : project.columns) AddComputed(*column);
  }
  void operator()(const ExpandOp& expand) {
    for (size_t i = 0; i < expand.projections[0].size(); ++i) {
      const Expr& first = *expand.projections[0][i];
      AddComputed(first);
      for (const Exprs& projection : expand.projections) {
        const bool same = SameExpr(*projection[i], first);
        Merge(i, projection[i]->type, same ? rel_.times[i] : TimeRole::kNone, same ? rel_.windows[i] : WindowRole());
      }
    }
  }
  void operator()(const UnionOp&) {
    AddInput();
    for (const RelPtr& branch : rel_.inputs) {
      for (int i = 0; i < branch->width(); ++i) Merge(i, branch->schema[i].type, branch->times[i], branch->windows[i]);
    }
  }
  void operator()(const JoinOp& join) {
    const std::vector<int> output = JoinOutput(join.kind, input().width(), rel_.inputs[1]->width());
    AddJoined(join.kind, join.not_in != nullptr, output, {}, join.as_of ? kOnlyValues : Survival());
  }
  void operator()(const KeyedJoinOp& join) {
    using Method = KeyedJoinOp::Method;
    Survival left = kOnlyValues;
    Survival right = kOnlyValues;
    if (join.method == Method::kInterval && !join.keep_left && !join.keep_right) left = right = kOnlyTime;
    if (join.method == Method::kTemporal || join.method == Method::kLookup) left = {};
    if (join.method == Method::kWindow) {
      left = {true, !PadsLeft(join.join.kind)};
      right = {true, !PadsRight(join.join.kind)};
    }
    AddJoined(join.join.kind, !join.values.empty(), join.output, left, right);
  }
  void operator()(const LateralOp& lateral) {
    AddInput();
    for (const Field& field : lateral.produced) Add(lateral.outer ? Padded(field) : field);
  }
  void operator()(const AggregateOp& aggregate) {
    const bool by_window = FindWindow(input(), aggregate.keys).has_value();
    for (const int key : aggregate.keys) {
      AddFrom(input(), key, {by_window && input().windows[key].part == WindowRole::Part::kTime, by_window});
    }
    AddCalls(aggregate.calls);
  }
  void operator()(const WindowAggregateOp& aggregate) {
    for (const int key : aggregate.keys) AddFrom(input(), key, kOnlyValues);
    AddCalls(aggregate.calls);
    WindowRole role = aggregate.attached
                          ? WindowRole{.shape = aggregate.shape, .local_time = aggregate.attached->local_time}
                          : CutFrom(aggregate.time, aggregate.shape);
    role.punctual = true;
    AddWindow(role);
  }
  void operator()(const OverOp& over) {
    AddInput({true, FindWindow(input(), over.partition).has_value()});
    AddCalls(over.calls);
  }
  void operator()(const WindowOp& window) {
    AddInput(kOnlyTime);
    AddWindow(CutFrom(window.time, window.shape));
  }
  void operator()(const TopNOp& top) {
    AddInput({true, top.method == TopNOp::Method::kWindow || FindWindow(input(), top.partition)});
    if (top.ranked) Add({"rank", Type::BigInt().NotNull()});
  }
  void operator()(const ValuesOp&) { AddDeclared(); }
  void operator()(const MatchOp&) { AddDeclared(); }
  template <typename SameColumns>
  void operator()(const SameColumns&) {
    AddInput();
  }

 private:
  static Field Padded(const Field& field) { return {field.name, field.type.WithNullable(true)}; }
  static TimeRole ClockRole(const Expr& expr) {
    return expr.IsCall("PROCTIME") ? TimeRole::kProcessingTime : TimeRole::kNone;
  }

  const Rel& input() const { return *rel_.inputs[0]; }
  std::string NextName(const std::string& otherwise) const {
    const size_t next = rel_.schema.size();
    if (next < declared_.size() && !declared_[next].name.empty()) return declared_[next].name;
    return otherwise.empty() ? fmt::format("$f{}", next) : otherwise;
  }

  void Add(Field field, TimeRole time = TimeRole::kNone, WindowRole window = {}) {
    rel_.schema.push_back(std::move(field));
    rel_.times.push_back(time);
    rel_.windows.push_back(window);
  }
  void AddFrom(const Rel& from, int column, Survival survives, bool padded = false) {
    const bool loses_time = from.times[column] == TimeRole::kEventTime && !survives.event_time;
    Add(padded ? Padded(from.schema[column]) : from.schema[column], loses_time ? TimeRole::kNone : from.times[column],
        survives.window ? from.windows[column] : WindowRole());
  }
  void Merge(size_t column, const Type& type, TimeRole time, WindowRole window) {
    if (type.nullable()) rel_.schema[column] = Padded(rel_.schema[column]);
    if (rel_.times[column] != time) rel_.times[column] = TimeRole::kNone;
    WindowRole& merged = rel_.windows[column];
    if (merged.part != window.part || !merged.SameWindows(window)) merged = {};
    merged.punctual = merged.punctual && window.punctual;
  }
  void AddInput(Survival survives = {}) {
    for (int i = 0; i < input().width(); ++i) AddFrom(input(), i, survives);
  }
  void AddDeclared() {
    for (const Field& field : declared_) Add(field);
  }
  void AddComputed(const Expr& expr) {
    if (!expr.IsColumn()) return Add({NextName(""), expr.type}, ClockRole(expr));
    Add({NextName(input().schema[expr.column].name), expr.type}, input().times[expr.column],
        input().windows[expr.column]);
  }
  void AddCalls(const std::vector<AggregateCall>& calls) {
    for (const AggregateCall& call : calls) {
      Add({call.name.empty() ? fmt::format("$f{}", rel_.width()) : call.name, call.function.type});
    }
  }
  WindowRole CutFrom(int time, const WindowShape& shape) const {
    return {.shape = shape,
            .local_time = time < 0 || input().schema[time].type.id() == TypeId::kTimestampLtz,
            .processing_time = time < 0 || input().times[time] == TimeRole::kProcessingTime};
  }
  void AddWindow(WindowRole role) {
    role.part = WindowRole::Part::kStart;
    Add({"window_start", Type::Timestamp(3).NotNull()}, TimeRole::kNone, role);
    role.part = WindowRole::Part::kEnd;
    Add({"window_end", Type::Timestamp(3).NotNull()}, TimeRole::kNone, role);
    role.part = WindowRole::Part::kTime;
    Add({"window_time", (role.local_time ? Type::TimestampLtz(3) : Type::Timestamp(3)).NotNull()},
        role.processing_time ? TimeRole::kProcessingTime : TimeRole::kEventTime, role);
  }
  void AddJoined(JoinKind kind, bool null_aware, const std::vector<int>& output, Survival of_left, Survival of_right) {
    const Rel& right = *rel_.inputs[1];
    for (const int position : output) {
      const int in_right = position - input().width();
      if (in_right < 0) {
        AddFrom(input(), position, of_left, PadsLeft(kind));
      } else if (in_right < right.width()) {
        AddFrom(right, in_right, of_right, PadsRight(kind));
      } else {
        Add({"matched", Type::Boolean().WithNullable(null_aware)});
      }
    }
  }

  Rel& rel_;
  const Schema declared_;
};

std::string_view UpdatingClause(const KeyedJoinOp& join) {
  if (join.method != KeyedJoinOp::Method::kRegular) return "";
  switch (join.join.kind) {
    case JoinKind::kInner:
    case JoinKind::kSemi:
      return "";
    case JoinKind::kAnti:
      return "NOT EXISTS, NOT IN or EXCEPT";
    case JoinKind::kMark:
      return "EXISTS or IN as a value";
    default:
      return "an outer join or a scalar subquery";
  }
}

// What makes the operator update even if its inputs do not, or "".
std::string_view UpdatingClause(const Rel& rel) {
  if (const auto* scan = rel.As<ScanOp>()) return scan->updates ? "a table that is a changelog" : "";
  if (const auto* aggregate = rel.As<AggregateOp>())
    return aggregate->calls.empty() ? "" : "an aggregate without a window";
  if (const auto* join = rel.As<KeyedJoinOp>()) return UpdatingClause(*join);
  if (const auto* over = rel.As<OverOp>())
    return over->timing == TimeRole::kNone ? "an OVER window that does not follow time" : "";
  if (const auto* top = rel.As<TopNOp>()) {
    if (top->method == TopNOp::Method::kLastRow) return "keeping the last row of each key";
    if (top->method == TopNOp::Method::kGeneral) return "keeping the top rows";
  }
  return "";
}

std::optional<UpdateCause> FindUpdates(const Rel& rel) {
  if (const std::string_view clause = UpdatingClause(rel); !clause.empty()) return UpdateCause{rel.at, clause};
  if (rel.As<WindowAggregateOp>() || rel.As<NetChangesOp>()) return std::nullopt;
  const auto* join = rel.As<KeyedJoinOp>();
  if (join && join->method != KeyedJoinOp::Method::kRegular) return rel.inputs[0]->updates;
  for (const RelPtr& input : rel.inputs) {
    if (input->updates) return input->updates;
  }
  return std::nullopt;
}

}  // namespace

void Derive(Rel& rel) {
  rel.depth = 1;
  for (const RelPtr& input : rel.inputs) rel.depth = std::max(rel.depth, input->depth + 1);
  if (rel.depth > kMaxDepth) {
    Refuse(rel.at, "the query nests more than {} operations, counting those of its views", kMaxDepth);
  }
  std::visit(ColumnDeriver(rel), rel.op);
  rel.updates = FindUpdates(rel);
}

}  // namespace millrace::logical
