#include "common/functions/bind.h"
#include "jobmanager/sql/binder/rules.h"

namespace millrace::sql {
namespace {

using Shape = logical::WindowShape;

constexpr std::string_view kBounds[] = {"_START", "_END", "_ROWTIME", "_PROCTIME"};
constexpr int64_t kNanosInMilli = 1'000'000;

bool IsWindowName(std::string_view name) { return name == "TUMBLE" || name == "HOP" || name == "SESSION"; }

// The last argument of TUMBLE and HOP may be a time of day at which a window starts.
int64_t BindAlignment(Block& block, const Expression& node) {
  const ExprPtr time = BindConstant(block, node, "a window's alignment");
  if (time->type.id() != TypeId::kTime) Refuse(node.at, "a window's alignment must be a TIME");
  return *AsInt64(*time) / kNanosInMilli;
}

Shape BindShape(Block& block, const Expression& window) {
  const bool hop = window.name == "HOP";
  const bool session = window.name == "SESSION";
  const size_t required = hop ? 3 : 2;
  if (window.args.size() < required || window.args.size() > required + (session ? 0 : 1)) {
    Refuse(window.at, "in GROUP BY, {} takes a time column and {}", window.name,
           hop       ? "a slide and a size"
           : session ? "a gap"
                     : "a size");
  }
  Shape shape{.kind = hop ? Shape::Kind::kHop : session ? Shape::Kind::kSession : Shape::Kind::kTumble};
  shape.size_ms = BindMillis(block, *window.args[required - 1], session ? "a session's gap" : "a window's size");
  if (hop) shape.slide_ms = BindMillis(block, *window.args[1], "a window's slide");
  if (window.args.size() > required) shape.offset_ms = BindAlignment(block, *window.args.back());
  return shape;
}

}  // namespace

bool IsGroupWindow(const Expression& node) {
  return node.kind == Expression::Kind::kFunction && IsWindowName(node.name);
}

bool IsGroupWindowBound(const Expression& node) {
  for (const std::string_view bound : kBounds) {
    if (node.name.ends_with(bound)) return IsWindowName(node.name.substr(0, node.name.size() - bound.size()));
  }
  return false;
}

void BindGroupWindow(Block& block, const Expression& window, Exprs& keys) {
  logical::WindowOp op{BindShape(block, window)};
  op.time = Materialize(block, {BindExpression(block, *window.args[0])}, window.at)[0];
  if (op.shape.kind == Shape::Kind::kSession) {
    op.partition = Materialize(block, keys, window.at);
    for (size_t i = 0; i < keys.size(); ++i) keys[i] = block.rel->Ref(op.partition[i]);
  }
  const int first = block.rel->width();
  block.rel = logical::MakeWindow(block.rel, std::move(op), window.at);
  for (int column = first; column < block.rel->width(); ++column) keys.push_back(block.rel->Ref(column));
}

void NameGroupWindowBounds(Block& block, const Expression& window, int first) {
  for (const std::string_view bound : kBounds) {
    Expression& call = NewNode(block.context.binder, window);
    call.name += bound;
    block.computed[Identify(block, call)] = bound == "_PROCTIME" ? BindCall("PROCTIME", {}) : block.rel->Ref(first++);
  }
}

}  // namespace millrace::sql
