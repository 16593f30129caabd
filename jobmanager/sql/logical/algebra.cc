#include "jobmanager/sql/logical/algebra.h"

#include <algorithm>
#include <unordered_set>

namespace millrace::logical {
namespace {

// Rewrites recurse over the plan, and a task over its chain of operators.
constexpr int kMaxDepth = 1000;

class SchemaDeriver {
 public:
  explicit SchemaDeriver(Rel& rel) : rel_(rel), declared_(std::move(rel.schema)) {
    rel.schema.clear();
    rel.times.clear();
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
        Merge(i, projection[i]->type, SameExpr(*projection[i], first) ? rel_.times[i] : TimeRole::kNone);
      }
    }
  }
  void operator()(const UnionOp&) {
    AddInput();
    for (const RelPtr& branch : rel_.inputs) {
      for (int i = 0; i < branch->width(); ++i) Merge(i, branch->schema[i].type, branch->times[i]);
    }
  }
  void operator()(const JoinOp& join) {
    AddJoined(join, join.not_in != nullptr, JoinOutput(join.kind, input().width(), rel_.inputs[1]->width()));
  }
  void operator()(const KeyedJoinOp& join) { AddJoined(join.join, !join.values.empty(), join.output); }
  void operator()(const LateralOp& lateral) {
    AddInput();
    for (const Field& field : lateral.produced) Add(lateral.outer ? Padded(field) : field);
  }
  void operator()(const AggregateOp& aggregate) {
    // Only window_time stays a time attribute, and it comes with window_start and window_end.
    const bool may_be_window = aggregate.keys.size() >= 3;
    for (const int key : aggregate.keys) Add(input().schema[key], may_be_window ? input().times[key] : TimeRole::kNone);
    AddCalls(aggregate.calls);
  }
  void operator()(const WindowAggregateOp& aggregate) {
    for (const int key : aggregate.keys) Add(input().schema[key]);
    AddCalls(aggregate.calls);
    if (aggregate.attached) {
      AddWindow(aggregate.attached->local_time ? TypeId::kTimestampLtz : TypeId::kTimestamp, TimeRole::kEventTime);
    } else {
      AddWindow(aggregate.time);
    }
  }
  void operator()(const OverOp& over) {
    AddInput();
    AddCalls(over.calls);
  }
  void operator()(const WindowOp& window) {
    AddInput();
    AddWindow(window.time);
  }
  void operator()(const TopNOp& top) {
    AddInput();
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

  void Add(Field field, TimeRole role = TimeRole::kNone) {
    rel_.schema.push_back(std::move(field));
    rel_.times.push_back(role);
  }
  void Merge(size_t column, const Type& type, TimeRole role) {
    if (type.nullable()) rel_.schema[column] = Padded(rel_.schema[column]);
    if (rel_.times[column] != role) rel_.times[column] = TimeRole::kNone;
  }
  void AddInput() {
    rel_.schema = input().schema;
    rel_.times = input().times;
  }
  void AddDeclared() {
    for (const Field& field : declared_) Add(field);
  }
  void AddComputed(const Expr& expr) {
    if (expr.IsColumn()) {
      Add({NextName(input().schema[expr.column].name), expr.type}, input().times[expr.column]);
    } else {
      Add({NextName(""), expr.type}, ClockRole(expr));
    }
  }
  void AddCalls(const std::vector<AggregateCall>& calls) {
    for (const AggregateCall& call : calls) {
      Add({call.name.empty() ? fmt::format("$f{}", rel_.width()) : call.name, call.function.type});
    }
  }
  void AddWindow(int time) {
    if (time < 0) return AddWindow(TypeId::kTimestampLtz, TimeRole::kProcessingTime);
    AddWindow(input().schema[time].type.id(), input().times[time]);
  }
  void AddWindow(TypeId time_type, TimeRole role) {
    Add({"window_start", Type::Timestamp(3).NotNull()});
    Add({"window_end", Type::Timestamp(3).NotNull()});
    Add({"window_time", Type(time_type, 3).NotNull()}, role);
  }
  void AddJoined(const JoinOp& join, bool null_aware, const std::vector<int>& output) {
    const Rel& right = *rel_.inputs[1];
    for (const int position : output) {
      const int in_right = position - input().width();
      if (in_right < 0) {
        const Field& field = input().schema[position];
        Add(PadsLeft(join.kind) ? Padded(field) : field, input().times[position]);
      } else if (in_right < right.width()) {
        const Field& field = right.schema[in_right];
        Add(PadsRight(join.kind) ? Padded(field) : field, join.as_of ? TimeRole::kNone : right.times[in_right]);
      } else {
        Add({"matched", Type::Boolean().WithNullable(null_aware)});
      }
    }
  }

  Rel& rel_;
  const Schema declared_;
};

void AddBottomUp(const RelPtr& rel, std::unordered_set<const Rel*>& seen, Rels& order) {
  if (!seen.insert(rel.get()).second) return;
  for (const RelPtr& input : rel->inputs) AddBottomUp(input, seen, order);
  order.push_back(rel);
}

}  // namespace

void Derive(Rel& rel) {
  rel.depth = 1;
  for (const RelPtr& input : rel.inputs) rel.depth = std::max(rel.depth, input->depth + 1);
  if (rel.depth > kMaxDepth) {
    Refuse(rel.at, "the query nests more than {} operations, counting those of its views", kMaxDepth);
  }
  std::visit(SchemaDeriver(rel), rel.op);
}

RelPtr Build(Rel rel) {
  Derive(rel);
  return std::make_shared<const Rel>(std::move(rel));
}

RelPtr Build(Rel::Op op, Rels inputs, Position at) {
  return Build({.op = std::move(op), .inputs = std::move(inputs), .at = at});
}

RelPtr WithInputs(const Rel& rel, Rels inputs) {
  Rel copy = rel;
  copy.inputs = std::move(inputs);
  return Build(std::move(copy));
}

RelPtr Filtered(RelPtr input, Exprs terms, Position at) {
  if (terms.empty()) return input;
  PutSafeFirst(terms);
  return Build(FilterOp{AllOf(std::move(terms))}, {std::move(input)}, at);
}

RelPtr Projected(RelPtr input, Exprs columns, Position at) {
  const auto is_column = [](const ExprPtr& expr, int column) { return expr->IsColumn() && expr->column == column; };
  if (std::ranges::equal(columns, FirstPositions(input->width()), is_column)) return input;
  return Build(ProjectOp{std::move(columns)}, {std::move(input)}, at);
}

RelPtr Picked(RelPtr input, const std::vector<int>& columns, Position at) {
  Exprs refs;
  for (const int column : columns) refs.push_back(input->Ref(column));
  return Projected(std::move(input), std::move(refs), at);
}

void ForEachExpr(Rel::Op& op, const std::function<void(ExprPtr&)>& visit) {
  const auto one = [&](ExprPtr& expr) {
    if (expr) visit(expr);
  };
  const auto each = [&](Exprs& exprs) { std::ranges::for_each(exprs, one); };
  const auto calls = [&](std::vector<AggregateCall>& all) {
    for (AggregateCall& call : all) {
      each(call.args);
      one(call.filter);
    }
  };
  std::visit(Overloaded{
                 [&](ValuesOp& values) { std::ranges::for_each(values.rows, each); },
                 [&](FilterOp& filter) { one(filter.condition); },
                 [&](ProjectOp& project) { each(project.columns); },
                 [&](ExpandOp& expand) { std::ranges::for_each(expand.projections, each); },
                 [&](JoinOp& join) {
                   one(join.condition);
                   one(join.not_in);
                   one(join.as_of);
                 },
                 [&](KeyedJoinOp& join) { one(join.join.condition); },
                 [&](LateralOp& lateral) { each(lateral.args); },
                 [&](AggregateOp& aggregate) { calls(aggregate.calls); },
                 [&](WindowAggregateOp& aggregate) { calls(aggregate.calls); },
                 [&](OverOp& over) {
                   calls(over.calls);
                   one(over.frame.lower.offset);
                   one(over.frame.upper.offset);
                 },
                 [](auto&) {},
             },
             op);
}

void ForEachPosition(Rel::Op& op, const std::function<void(int&)>& visit) {
  const auto one = [&](int& position) {
    if (position >= 0) visit(position);
  };
  const auto each = [&](std::vector<int>& positions) { std::ranges::for_each(positions, one); };
  const auto order = [&](std::vector<SortColumn>& columns) {
    for (SortColumn& column : columns) one(column.column);
  };
  const auto window = [&](std::optional<WindowColumns>& columns) {
    if (!columns) return;
    one(columns->start);
    one(columns->end);
  };
  const auto pair = [&](KeyedJoinOp::Pair& both) {
    one(both.left);
    one(both.right);
  };
  const auto partitioned = [&](auto& ordered) {
    each(ordered.partition);
    order(ordered.order);
  };
  std::visit(Overloaded{
                 [&](AggregateOp& aggregate) { each(aggregate.keys); },
                 [&](WindowAggregateOp& aggregate) {
                   each(aggregate.keys);
                   one(aggregate.time);
                   window(aggregate.attached);
                 },
                 [&](WindowOp& table) {
                   one(table.time);
                   each(table.partition);
                 },
                 [&](OverOp& over) { partitioned(over); },
                 [&](MatchOp& match) { partitioned(match); },
                 [&](TopNOp& top) {
                   partitioned(top);
                   window(top.window);
                 },
                 [&](SortOp& sort) { order(sort.order); },
                 [&](ReplicateOp& replicate) { one(replicate.count); },
                 [&](NormalizeOp& normalize) { each(normalize.keys); },
                 [&](KeyedJoinOp& join) {
                   std::ranges::for_each(join.keys, pair);
                   std::ranges::for_each(join.values, pair);
                   if (join.times) pair(*join.times);
                   each(join.output);
                 },
                 [](auto&) {},
             },
             op);
}

Rels BottomUp(const Rels& roots) {
  std::unordered_set<const Rel*> seen;
  Rels order;
  for (const RelPtr& root : roots) AddBottomUp(root, seen, order);
  return order;
}

std::vector<int> JoinOutput(JoinKind kind, int left_width, int right_width) {
  const bool both_sides = kind != JoinKind::kSemi && kind != JoinKind::kAnti && kind != JoinKind::kMark;
  std::vector<int> output = FirstPositions(both_sides ? left_width + right_width : left_width);
  if (kind == JoinKind::kMark) output.push_back(left_width + right_width);
  return output;
}

}  // namespace millrace::logical
