#include <algorithm>

#include "jobmanager/sql/binder/rules.h"
#include "jobmanager/sql/parser/limits.h"

namespace millrace::sql {
namespace {

using Kind = Expression::Kind;

// The items of SELECT, with each * written out and each column named.
class SelectList {
 public:
  SelectList(Block& block, const ast::Select& select) : block_(block) {
    UniqueNames taken;
    for (const ast::SelectItem& item : select.items) {
      if (item.value->kind == Kind::kStar) {
        for (const ast::SelectItem& column : ExpandStar(block, *item.value))
          Add(*column.value, taken.Take(*column.alias));
      } else {
        Add(*item.value, item.alias.value_or(DefaultName(*item.value)));
        taken.Reserve(names.back());
      }
    }
  }

  // For ORDER BY and QUALIFY, where the names of the items come before those of the input, except inside aggregates.
  const Expression* WithAliases(const Expression* node) {
    const Binder::Level level(block_.context.binder, node->at);
    if (node->kind == Kind::kName && node->path.size() == 1) return FindItem(*node);
    if (node->args.empty() || node->clauses != nullptr || IsAggregate(block_, *node)) return node;
    ast::Expressions args;
    for (const Expression* arg : node->args) args.push_back(WithAliases(arg));
    if (args == node->args) return node;
    Expression& copy = NewNode(block_.context.binder, *node);
    copy.args = std::move(args);
    return &copy;
  }

  const Expression* OrderKey(const Expression* node) {
    if (node->kind != Kind::kLiteral || !node->literal->type.IsInteger()) return WithAliases(node);
    const int64_t ordinal = *AsInt64(*node->literal);
    if (ordinal < 1 || ordinal > static_cast<int64_t>(values.size())) {
      Refuse(node->at, "ORDER BY {} names no column: the query has {}", ordinal, values.size());
    }
    return values[ordinal - 1];
  }

  ast::Expressions values;
  std::vector<std::string> names;

 private:
  std::string DefaultName(const Expression& value) const {
    const bool named = value.kind != Kind::kFunction && !value.path.empty();
    return named ? value.path.back() : fmt::format("EXPR${}", values.size());
  }

  void Add(const Expression& value, std::string name) {
    if (values.size() == kMaxColumns) Refuse(value.at, "the query has more than {} columns", kMaxColumns);
    by_name_[name].push_back(&value);
    values.push_back(&value);
    names.push_back(std::move(name));
  }

  const Expression* FindItem(const Expression& name) {
    const auto found = by_name_.find(name.path[0]);
    if (found == by_name_.end()) return &name;
    const Expression* item = found->second[0];
    for (const Expression* other : found->second) {
      if (Identify(block_, *other) != Identify(block_, *item)) {
        Refuse(name.at, "'{}' is ambiguous: several items of SELECT have this name", name.path[0]);
      }
    }
    return item;
  }

  Block& block_;
  std::unordered_map<std::string, ast::Expressions> by_name_;
};

// Adds to `columns` the keys that are not among them.
logical::SortOp PlaceOrderKeys(Block& block, const ast::Query& query, const ast::Expressions& keys,
                               ast::Expressions& columns) {
  logical::SortOp sort{.offset = query.offset, .limit = query.limit};
  if (keys.empty()) return sort;
  std::unordered_map<int, int> positions;
  for (size_t i = 0; i < columns.size(); ++i) positions.emplace(Identify(block, *columns[i]), static_cast<int>(i));
  for (size_t i = 0; i < keys.size(); ++i) {
    const auto [entry, added] = positions.emplace(Identify(block, *keys[i]), static_cast<int>(columns.size()));
    if (added && query.select.distinct) Refuse(keys[i]->at, "with DISTINCT, what ORDER BY uses must be selected");
    if (added) columns.push_back(keys[i]);
    sort.order.push_back({entry->second, query.order[i].descending, query.order[i].nulls_first});
  }
  return sort;
}

void CheckWindowNames(const ast::Select& select) {
  UniqueNames names;
  for (const auto& [name, window] : select.windows) {
    if (names.Take(name.text) != name.text) Refuse(name.at, "two windows are called '{}'", name.text);
  }
}

const Expression* CheckedQualify(Block& block, const Expression& condition) {
  if (!Holds(block, condition, IsOverCall))
    Refuse(condition.at, "QUALIFY needs a window function: write WHERE or HAVING");
  return &condition;
}

void FilterBy(Block& block, std::string_view clause, const Expression* condition) {
  block.clause = clause;
  if (condition != nullptr) BindFilter(block, *condition);
}

}  // namespace

RelPtr BindSelect(const Context& surroundings, const ast::Query& query) {
  const ast::From* from = query.select.from;
  Context context = surroundings;
  context.hints = &query.select.hints;
  CheckHints(context, from);
  return BindSelectClauses(context, query, from != nullptr ? BindFrom(context, *from) : Relation{SingleRow(query.at)});
}

RelPtr BindSelectClauses(const Context& context, const ast::Query& query, Relation input) {
  const ast::Select& select = query.select;
  CheckWindowNames(select);
  const std::optional<int64_t> ttl_ms = input.labels.empty() ? std::nullopt : HintedTtl(context, input.labels);
  Block block(context, std::move(input));
  block.windows = &select.windows;
  FilterBy(block, "WHERE", select.where);

  SelectList list(block, select);
  ast::Expressions keys;
  for (const ast::OrderItem& item : query.order) keys.push_back(list.OrderKey(item.value));
  ast::Expressions columns = list.values;
  logical::SortOp sort = PlaceOrderKeys(block, query, keys, columns);
  const Expression* qualify = select.qualify != nullptr ? list.WithAliases(select.qualify) : nullptr;

  ast::Expressions outputs = columns;
  if (qualify != nullptr) outputs.push_back(CheckedQualify(block, *qualify));
  ast::Expressions grouped_outputs = outputs;
  if (select.having != nullptr) grouped_outputs.push_back(select.having);
  BindAggregation(block, select, grouped_outputs, ttl_ms, query.at);
  FilterBy(block, "HAVING", select.having);
  BindOverCalls(block, outputs);
  FilterBy(block, "QUALIFY", qualify);

  block.clause = "SELECT";
  Exprs values = BindExpressions(block, columns);
  RelPtr rel = logical::MakeProject(block.rel, std::move(values), list.names, query.at);
  if (select.distinct) rel = logical::MakeDistinct(rel, query.at);
  if (query.IsCut() || (!keys.empty() && !context.nested)) {
    rel = logical::MakeSort(rel, std::move(sort), keys.empty() ? query.at : query.order[0].value->at);
  }
  return logical::Picked(rel, logical::FirstPositions(static_cast<int>(list.values.size())), query.at);
}

}  // namespace millrace::sql
