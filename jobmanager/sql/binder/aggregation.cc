#include <algorithm>
#include <set>
#include <unordered_set>

#include "common/functions/analysis.h"
#include "jobmanager/sql/binder/rules.h"
#include "jobmanager/sql/parser/limits.h"

namespace millrace::sql {
namespace {

using Sets = std::vector<std::vector<int>>;

constexpr size_t kMaxGroupingArguments = 63;

bool IsGroupingCall(const Expression& call) {
  return call.name == "GROUPING" || call.name == "GROUPING_ID" || call.name == "GROUP_ID";
}

// The keys of a GROUP BY clause, and the sets of them that it groups by.
class GroupBy {
 public:
  GroupBy(Block& block, const ast::Select& select) : block_(block) {
    for (const Expression* element : select.group_by) {
      if (!IsGroupWindow(*element)) {
        Multiply(sets, SetsOf(*element), element->at);
      } else if (std::exchange(window, element) != nullptr) {
        Refuse(element->at, "GROUP BY can have only one window");
      }
    }
    for (std::vector<int>& set : sets) {
      std::ranges::sort(set);
      set.erase(std::unique(set.begin(), set.end()), set.end());
    }
    if (select.distinct_sets) RemoveRepeatedSets();
  }

  // Whether there were any.
  bool RemoveRepeatedSets() {
    std::set<std::vector<int>> seen;
    return std::erase_if(sets, [&](const std::vector<int>& set) { return !seen.insert(set).second; }) > 0;
  }

  std::vector<int> ArgumentsOf(const Expression& call) {
    if (call.name == "GROUP_ID") {
      if (!call.args.empty() || RemoveRepeatedSets()) {
        Refuse(call.at, "GROUP_ID takes no arguments, and is not supported where a grouping set is repeated");
      }
      return {};
    }
    if (call.args.empty() || call.args.size() > kMaxGroupingArguments) {
      Refuse(call.at, "{} takes from 1 to {} keys of GROUP BY", call.name, kMaxGroupingArguments);
    }
    std::vector<int> arguments;
    for (const Expression* arg : call.args) {
      const auto key = positions_.find(Identify(block_, *arg));
      if (key == positions_.end()) Refuse(arg->at, "an argument of {} must be a key of GROUP BY", call.name);
      arguments.push_back(key->second);
    }
    return arguments;
  }

  ast::Expressions keys;
  Sets sets{{}};
  const Expression* window = nullptr;

 private:
  static void CheckCount(size_t count, Position at) {
    if (count > kMaxGroupingSets) Refuse(at, "GROUP BY has more than {} grouping sets", kMaxGroupingSets);
  }

  static void Multiply(Sets& sets, const Sets& factor, Position at) {
    CheckCount(sets.size() * factor.size(), at);
    Sets product;
    for (std::vector<int>& set : sets) {
      const size_t first = product.size();
      product.insert(product.end(), factor.size() - 1, set);
      product.push_back(std::move(set));  // Not a copy, so that a long list of plain keys costs linear time.
      for (size_t i = 0; i < factor.size(); ++i) {
        product[first + i].insert(product[first + i].end(), factor[i].begin(), factor[i].end());
      }
    }
    sets = std::move(product);
  }

  // A key, or several in brackets.
  std::vector<int> KeysOf(const Expression& element) {
    if (element.IsOperator("ROW")) {
      std::vector<int> set;
      for (const Expression* key : element.args) std::ranges::copy(KeysOf(*key), std::back_inserter(set));
      return set;
    }
    if (element.IsOperator("ROLLUP") || element.IsOperator("CUBE") || element.IsOperator("GROUPING SETS")) {
      Refuse(element.at, "{} cannot be inside ROLLUP or CUBE", element.name);
    }
    const auto [entry, added] = positions_.emplace(Identify(block_, element), static_cast<int>(keys.size()));
    if (added) keys.push_back(&element);
    return {entry->second};
  }

  Sets SetsOf(const Expression& element) {
    Sets result;
    if (element.IsOperator("GROUPING SETS")) {
      for (const Expression* member : element.args) {
        std::ranges::copy(SetsOf(*member), std::back_inserter(result));
        CheckCount(result.size(), element.at);
      }
    } else if (element.IsOperator("CUBE")) {
      result = {{}};
      for (const Expression* member : element.args) Multiply(result, {KeysOf(*member), {}}, element.at);
    } else if (element.IsOperator("ROLLUP")) {
      CheckCount(element.args.size() + 1, element.at);
      result = {{}};
      for (const Expression* member : element.args) {
        std::vector<int> longer = result.back();
        std::ranges::copy(KeysOf(*member), std::back_inserter(longer));
        result.push_back(std::move(longer));
      }
      std::ranges::reverse(result);
    } else {
      result = {KeysOf(element)};
    }
    return result;
  }

  Block& block_;
  std::unordered_map<int, int> positions_;  // In `keys`, by identity.
};

ast::Expressions FindAggregates(Block& block, const ast::Expressions& outputs) {
  ast::Expressions calls;
  std::unordered_set<int> seen;
  for (const Expression* output : outputs) {
    Walk(block, *output, [&](const Expression& node) {
      if (!IsAggregate(block, node)) return true;
      if (seen.insert(Identify(block, node)).second) calls.push_back(&node);
      return false;
    });
  }
  return calls;
}

}  // namespace

bool IsAggregate(const Block& block, const Expression& node) {
  if (node.kind != Expression::Kind::kFunction || node.path.size() > 1) return false;
  if (IsOverCall(node)) return false;
  return IsGroupingCall(node) ||
         (FindAggregate(node.name) != nullptr && !FindUserFunction(block.context, node.path, node.at));
}

logical::AggregateCall BindAggregateCall(Block& block, const Expression& call, bool never_empty) {
  const ast::CallClauses clauses = call.clauses != nullptr ? *call.clauses : ast::CallClauses{};
  const AggregateInfo* info = FindAggregate(call.name);
  if (info == nullptr)
    Refuse(call.at, "{} is neither an aggregate nor a window function, so it takes no OVER", call.name);
  if (IsWindowOnly(info->id) && !clauses.over) Refuse(call.at, "{} needs an OVER clause", call.name);

  const std::string_view clause = std::exchange(block.clause, "an aggregate's argument");
  AggregateSyntax syntax{call.name, BindExpressions(block, call.args), clauses.distinct, clauses.keep_nulls,
                         never_empty && clauses.filter == nullptr};
  for (ExprPtr& arg : syntax.args) arg = FoldConstants(arg, block.context.binder.options.time_zone);
  block.clause = "FILTER";
  const ExprPtr filter = clauses.filter != nullptr ? BindCondition(block, *clauses.filter) : nullptr;
  block.clause = clause;

  ResolvedAggregate resolved = At(call.at, [&] { return ResolveAggregate(syntax); });
  return {std::move(resolved.function), std::move(resolved.args), filter};
}

void BindAggregation(Block& block, const ast::Select& select, const ast::Expressions& outputs,
                     std::optional<int64_t> ttl_ms, Position at) {
  const ast::Expressions calls = FindAggregates(block, outputs);
  if (calls.empty() && select.group_by.empty() && select.having == nullptr) return;

  block.clause = "GROUP BY";
  GroupBy group_by(block, select);
  logical::Grouping grouping{.keys = BindExpressions(block, group_by.keys), .ttl_ms = ttl_ms};
  if (group_by.window != nullptr) {
    BindGroupWindow(block, *group_by.window, grouping.keys);
    for (std::vector<int>& set : group_by.sets) {
      for (size_t key = group_by.keys.size(); key < grouping.keys.size(); ++key) set.push_back(static_cast<int>(key));
    }
  }
  const bool never_empty = std::ranges::none_of(group_by.sets, &std::vector<int>::empty);

  // What each column of the result stands for, after the keys.
  ast::Expressions results;
  for (const Expression* call : calls) {
    if (IsGroupingCall(*call)) continue;
    grouping.calls.push_back(BindAggregateCall(block, *call, never_empty));
    results.push_back(call);
  }
  for (const Expression* call : calls) {
    if (!IsGroupingCall(*call)) continue;
    grouping.grouping_ids.push_back(group_by.ArgumentsOf(*call));
    results.push_back(call);
  }
  if (group_by.sets.size() > 1) grouping.sets = group_by.sets;

  int column = static_cast<int>(grouping.keys.size());
  block.ungrouped = block.rel;
  block.rel =
      logical::MakeAggregate(block.rel, std::move(grouping), select.group_by.empty() ? at : select.group_by[0]->at);
  block.computed.clear();
  for (const Expression* result : results) block.computed[Identify(block, *result)] = block.rel->Ref(column++);
  column = 0;
  for (const Expression* key : group_by.keys) block.computed[Identify(block, *key)] = block.rel->Ref(column++);
  if (group_by.window != nullptr) NameGroupWindowBounds(block, *group_by.window, column);
}

}  // namespace millrace::sql
