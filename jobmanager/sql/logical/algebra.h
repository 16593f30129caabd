#pragma once

#include "jobmanager/sql/logical/expressions.h"
#include "jobmanager/sql/logical/rel.h"

// What builders and rewrites share.
namespace millrace::logical {

using Rels = std::vector<RelPtr>;

template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <typename... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

// Works out the schema, the roles, the updates and the depth from the operator and the inputs. What `rel.schema` holds
// stays for VALUES and MATCH_RECOGNIZE, and gives the names of a scan or projection. Refuses a plan that is nested too
// deeply.
void Derive(Rel& rel);
RelPtr Build(Rel rel);
RelPtr Build(Rel::Op op, Rels inputs, Position at);
RelPtr WithInputs(const Rel& rel, Rels inputs);
RelPtr WithOp(const Rel& rel, Rel::Op op);

// Each gives `input` itself where there is nothing to do.
RelPtr Filtered(RelPtr input, Exprs terms, Position at);
RelPtr Projected(RelPtr input, Exprs columns, Position at);
RelPtr Picked(RelPtr input, const std::vector<int>& columns, Position at);

// Visit whatever in an operator refers to its inputs: expressions that are not nullptr, and plain positions.
void ForEachExpr(Rel::Op& op, const std::function<void(ExprPtr&)>& visit);
void ForEachPosition(Rel::Op& op, const std::function<void(int&)>& visit);

// Each node once, after its inputs.
Rels BottomUp(const Rels& roots);
// Replaces each node, once, by what `rewrite` makes of it. Its inputs have been replaced by then.
Rels RewriteBottomUp(const Rels& roots, const std::function<RelPtr(const RelPtr&)>& rewrite);
bool AnyExpr(const Rel& rel, const std::function<bool(const Expr&)>& holds);

// The start and end of one window, if `columns` has both.
std::optional<WindowColumns> FindWindow(const Rel& rel, const std::vector<int>& columns);

constexpr bool PadsLeft(JoinKind kind) { return kind == JoinKind::kRight || kind == JoinKind::kFull; }
constexpr bool PadsRight(JoinKind kind) { return kind == JoinKind::kLeft || kind == JoinKind::kFull; }
// What a join gives, as positions in its joined row.
std::vector<int> JoinOutput(JoinKind kind, int left_width, int right_width);

}  // namespace millrace::logical
