#include <algorithm>

#include "jobmanager/sql/optimizer/rewriting.h"

namespace millrace::logical {
namespace {

using Part = WindowRole::Part;

bool IsWindowColumn(const Rel& rel, int column) { return rel.windows[column].part != Part::kNone; }

bool ReadsWindow(const Expr& expr, const Rel& input) {
  return !ReadsOnly(expr, [&](int column) { return !IsWindowColumn(input, column); });
}

// Whether the operator does nothing with the window's columns but hand them on.
bool OnlyCarriesWindow(const Rel& rel) {
  const Rel& input = *rel.inputs[0];
  if (const auto* filter = rel.As<FilterOp>()) return !ReadsWindow(*filter->condition, input);
  const auto carries = [&](const Exprs& columns) {
    return std::ranges::all_of(FirstPositions(rel.width()),
                               [&](int i) { return IsWindowColumn(rel, i) || !ReadsWindow(*columns[i], input); });
  };
  if (const auto* project = rel.As<ProjectOp>()) return carries(project->columns);
  const auto* expand = rel.As<ExpandOp>();
  return expand && std::ranges::all_of(expand->projections, carries);
}

// `rel` without the window table function beneath it: the time stands in for each of the window's columns. nullptr if
// something in between needs the windows.
RelPtr WithoutWindowTable(const RelPtr& rel) {
  if (rel->inputs.size() != 1) return nullptr;
  const RelPtr& input = rel->inputs[0];
  if (const auto* window = rel->As<WindowOp>()) {
    Exprs columns = RefsTo(input->schema);
    columns.insert(columns.end(), 3, window->time < 0 ? NullLiteral(Type::Timestamp(3)) : columns[window->time]);
    return Projected(input, std::move(columns), rel->at);
  }
  const RelPtr below = OnlyCarriesWindow(*rel) ? WithoutWindowTable(input) : nullptr;
  if (!below) return nullptr;
  Rel copy = *rel;
  copy.inputs = {below};
  ForEachExpr(copy.op, [&](ExprPtr& expr) {
    if (expr->IsColumn()) expr = below->Ref(expr->column);
  });
  for (int i = 0; i < rel->width(); ++i) {
    if (IsWindowColumn(*rel, i)) copy.schema[i].name.clear();
  }
  return Build(std::move(copy));
}

// Whether the sessions beneath `rel` are those that an aggregate by `keys` would find in its rows.
bool GroupsBySessionKeys(const RelPtr& rel, const std::vector<int>& keys) {
  const Flattened flat = Flatten(rel);
  const auto* window = flat.base->As<WindowOp>();
  if (!window || !flat.terms.empty()) return false;
  std::vector<int> grouped;
  for (const int key : keys) {
    if (!flat.columns[key]->IsColumn() || !Has(window->partition, flat.columns[key]->column)) return false;
    grouped.push_back(flat.columns[key]->column);
  }
  return std::ranges::all_of(window->partition, [&](int key) { return Has(grouped, key); });
}

}  // namespace

RelPtr ChooseAggregateMethod(const RelPtr& rel, const OptimizerOptions& options) {
  const AggregateOp& grouped = *rel->As<AggregateOp>();
  RelPtr input = rel->inputs[0];
  const std::optional<WindowColumns> window = FindWindow(*input, grouped.keys);
  if (!window) return rel;
  const WindowRole role = input->windows[window->start];

  WindowAggregateOp aggregate{.calls = grouped.calls, .shape = role.shape};
  for (const int key : grouped.keys) {
    if (!IsWindowColumn(*input, key)) aggregate.keys.push_back(key);
  }
  const auto key_count = static_cast<int>(aggregate.keys.size());
  const int first_window_column = key_count + static_cast<int>(grouped.calls.size());
  std::vector<int> output;
  int next_key = 0;
  for (const int key : grouped.keys) {
    const Part part = input->windows[key].part;
    output.push_back(part == Part::kNone
                         ? next_key++
                         : first_window_column + static_cast<int>(part) - static_cast<int>(Part::kStart));
  }
  for (int i = key_count; i < first_window_column; ++i) output.push_back(i);

  const bool cuts_windows = !AnyExpr(*rel, [&](const Expr& arg) {
    return ReadsWindow(arg, *input);
  }) && (role.shape.kind != WindowShape::Kind::kSession || GroupsBySessionKeys(input, aggregate.keys));
  if (RelPtr unwindowed = cuts_windows ? WithoutWindowTable(input) : nullptr) {
    input = std::move(unwindowed);
    aggregate.time = role.processing_time ? -1 : window->start;
  } else if (role.processing_time || options.batch_mode) {
    return rel;
  } else {
    aggregate.attached = window;
  }
  return Picked(Build(std::move(aggregate), {std::move(input)}, rel->at), output, rel->at);
}

}  // namespace millrace::logical
