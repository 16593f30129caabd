#include "common/expressions/evaluator.h"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "common/functions/registry.h"
#include "common/rows/keys.h"

namespace millrace {
namespace {

// The condition is computed over all of a batch's rows, and then the results over the rows that it keeps.
enum Phase : uint8_t { kCondition = 1, kResults = 2 };

// One distinct subexpression.
struct Node {
  ExprPtr expr;
  std::vector<Node*> args;
  KernelPtr kernel;
  int uses = 0;
  bool is_input = false;  // A column, or a field of one.
  bool is_lazy = false;
  bool is_volatile = false;
  bool is_constant = false;  // These two hold for the whole subtree.
  bool can_fail = false;
  uint8_t wanted_for_all_rows = 0;  // In these phases.

  // Kept for a constant, and until the end of the batch for a node with several uses.
  ColumnPtr value;
  std::vector<uint8_t> skipped;  // The rows that `value` lacks, or empty.
  bool is_unfiltered = false;    // `value` is from before the condition dropped rows.
  ColumnPtr repeated;            // A constant, once for each row.
};

bool SameNode(const Node& node, const Expr& expr, const std::vector<Node*>& args) {
  if (node.expr->kind != expr.kind) return false;
  if (expr.IsColumn()) return node.expr->column == expr.column;
  if (node.expr->type != expr.type) return false;
  return expr.IsLiteral() ? SameExpr(*node.expr, expr) : node.expr->function == expr.function && node.args == args;
}

// Turns trees into a graph, in which equal subexpressions are one node.
class GraphBuilder {
 public:
  GraphBuilder(std::deque<Node>& nodes, const EvalContext& context) : nodes_(nodes), context_(context) {}

  Node* Add(const ExprPtr& expr) {
    Node*& node = by_address_[expr.get()];
    if (node == nullptr) node = Intern(expr);
    return node;
  }

 private:
  Node* Intern(const ExprPtr& expr) {
    std::vector<Node*> args;
    uint64_t hash = expr->kind == Expr::Kind::kCall ? HashBytes(expr->function) : HashExpr(*expr);
    for (const ExprPtr& arg : expr->args) {
      args.push_back(Add(arg));
      hash = hash * 0x9E37'79B9'7F4A'7C15 + reinterpret_cast<uintptr_t>(args.back());
    }
    const auto [first, last] = by_hash_.equal_range(hash);
    for (auto known = first; known != last; ++known) {
      if (SameNode(*known->second, *expr, args)) return known->second;
    }
    Node& node = nodes_.emplace_back(Node{.expr = expr, .args = std::move(args)});
    node.is_input = expr->IsColumn() || (expr->IsCall("FIELD") && node.args[0]->is_input);
    node.is_constant = expr->IsLiteral();
    node.value = expr->literal;
    if (!node.is_input && !node.is_constant) Compile(node);
    if (!node.is_volatile || FunctionOf(*expr).is_clock) by_hash_.emplace(hash, &node);
    return &node;
  }

  void Compile(Node& node) const {
    const Function& function = FunctionOf(*node.expr);
    node.kernel = function.compile({*node.expr, context_});
    node.is_lazy = function.is_lazy;
    node.is_volatile = function.is_volatile;
    node.is_constant = !function.is_volatile;
    node.can_fail = function.can_fail != nullptr && function.can_fail(*node.expr);
    for (Node* arg : node.args) {
      ++arg->uses;
      node.is_constant &= arg->is_constant;
      node.can_fail |= arg->can_fail;
    }
  }

  std::deque<Node>& nodes_;
  const EvalContext& context_;
  std::unordered_map<const Expr*, Node*> by_address_;
  std::unordered_multimap<uint64_t, Node*> by_hash_;
};

std::span<Node* const> EagerArguments(const Node& node) {
  return {node.args.data(), node.is_lazy ? 1 : node.args.size()};
}

void WantForAllRows(Node& node, Phase phase) {
  if ((node.wanted_for_all_rows & phase) != 0) return;
  node.wanted_for_all_rows |= phase;
  for (Node* arg : EagerArguments(node)) WantForAllRows(*arg, phase);
}

// Whether a value that lacks the rows in `lacking` serves one who skips the rows in `skipped`.
bool Covers(const std::vector<uint8_t>& lacking, const uint8_t* skipped) {
  if (skipped == nullptr) return lacking.empty();
  uint8_t missing = 0;
  for (size_t row = 0; row < lacking.size(); ++row) missing |= lacking[row] & ~skipped[row];
  return missing == 0;
}

}  // namespace

class Evaluator::Program {
 public:
  Program(const ExprPtr& condition, const std::vector<ExprPtr>& exprs, const EvalContext& context) {
    GraphBuilder graph(nodes_, context);
    const auto add = [&](const ExprPtr& expr, Phase phase) {
      Node* node = graph.Add(expr);
      ++node->uses;
      WantForAllRows(*node, phase);
      return node;
    };
    if (condition) condition_ = add(condition, kCondition);
    for (const ExprPtr& expr : exprs) results_.push_back(add(expr, kResults));
  }

  Batch Apply(const Batch& batch) {
    Forget();
    batch_ = &batch;
    rows_ = batch.rows;
    if (condition_ != nullptr && rows_ > 0) Filter();
    phase_ = kResults;
    Batch result{.rows = rows_, .changes = batch.changes ? Kept(batch.changes) : nullptr};
    result.columns.reserve(results_.size());
    for (Node* node : results_) result.columns.push_back(rows_ == 0 ? NullColumn(node->expr->type, 0) : Result(*node));
    Forget();
    return result;
  }

 private:
  struct Branches final : LazyArguments {
    Branches(Program& program, const Node& node) : program(program), node(node) {}
    ColumnPtr Evaluate(size_t index, const uint8_t* skipped) override {
      return program.Value(*node.args[index], skipped);
    }
    Program& program;
    const Node& node;
  };

  void Forget() {
    for (Node* node : remembered_) node->value.reset();
    remembered_.clear();
  }

  void Filter() {
    phase_ = kCondition;
    TrueRows(*Expand(Value(*condition_, nullptr), rows_), kept_);
    if (kept_.size() == rows_) return;
    rows_ = kept_.size();
    for (Node* node : remembered_) node->is_unfiltered = true;
  }

  ColumnPtr Kept(const ColumnPtr& column) const {
    return rows_ == batch_->rows || column->size() != batch_->rows ? column : Gather(*column, kept_);
  }

  ColumnPtr Result(Node& node) {
    const ColumnPtr value = Value(node, nullptr);
    if (!node.is_constant) return Expand(value, rows_);
    if (!node.repeated || node.repeated->size() < rows_) node.repeated = Expand(value, rows_);
    return Slice(node.repeated, 0, rows_);
  }

  ColumnPtr Value(Node& node, const uint8_t* skipped) {
    if (node.is_constant) {
      if (!node.value) node.value = Compute(node, 1, nullptr);
      return node.value;
    }
    // Computing a shared value for all rows, where that is harmless, spares computing it again for other rows.
    if ((node.wanted_for_all_rows & phase_) != 0 || (node.uses > 1 && !node.can_fail)) skipped = nullptr;
    if (node.value && node.is_unfiltered) KeepFiltered(node);
    if (node.value && Covers(node.skipped, skipped)) return node.value;
    ColumnPtr value = node.is_input ? Kept(Input(*node.expr)) : Compute(node, rows_, skipped);
    if (node.uses > 1) {
      if (!node.value) remembered_.push_back(&node);
      node.value = value;
      node.skipped.assign(skipped, skipped != nullptr ? skipped + rows_ : nullptr);
      node.is_unfiltered = false;
    }
    return value;
  }

  void KeepFiltered(Node& node) const {
    node.is_unfiltered = false;
    node.value = Kept(node.value);
    if (node.skipped.empty()) return;
    for (size_t row = 0; row < rows_; ++row) node.skipped[row] = node.skipped[kept_[row]];
    node.skipped.resize(std::memchr(node.skipped.data(), 1, rows_) != nullptr ? rows_ : 0);
  }

  const ColumnPtr& Input(const Expr& expr) const {
    return expr.IsColumn() ? batch_->columns[expr.column] : Input(*expr.args[0])->children()[*AsInt64(*expr.args[1])];
  }

  ColumnPtr Compute(const Node& node, size_t rows, const uint8_t* skipped) {
    std::vector<ColumnPtr> columns;
    columns.reserve(EagerArguments(node).size());
    bool same_for_all_rows = !node.is_lazy && !node.is_volatile;
    for (Node* arg : EagerArguments(node)) {
      columns.push_back(Value(*arg, skipped));
      same_for_all_rows &= columns.back()->size() == 1;
    }
    if (same_for_all_rows) return node.kernel->Run({node.expr->type, columns, 1});
    Branches branches(*this, node);
    return node.kernel->Run({node.expr->type, columns, rows, skipped, &branches});
  }

  std::deque<Node> nodes_;
  Node* condition_ = nullptr;
  std::vector<Node*> results_;

  const Batch* batch_ = nullptr;
  Phase phase_ = kCondition;
  size_t rows_ = 0;
  std::vector<RowIndex> kept_;
  std::vector<Node*> remembered_;
};

Evaluator::Evaluator(const std::vector<ExprPtr>& exprs, const EvalContext& context)
    : Evaluator(nullptr, exprs, context) {}
Evaluator::Evaluator(const ExprPtr& condition, const std::vector<ExprPtr>& exprs, const EvalContext& context)
    : program_(std::make_unique<Program>(condition, exprs, context)) {}
Evaluator::Evaluator(Evaluator&&) noexcept = default;
Evaluator::~Evaluator() = default;

std::vector<ColumnPtr> Evaluator::Evaluate(const Batch& batch) { return program_->Apply(batch).columns; }
Batch Evaluator::Apply(const Batch& batch) { return program_->Apply(batch); }

}  // namespace millrace
