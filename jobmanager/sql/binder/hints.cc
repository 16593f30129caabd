#include <algorithm>

#include "common/base/text.h"
#include "jobmanager/sql/binder/rules.h"

// Hints that only choose among Flink's own join algorithms are checked, and change nothing.
namespace millrace::sql {
namespace {

const std::vector<std::string> kJoinHints = {"BROADCAST", "SHUFFLE_HASH", "SHUFFLE_MERGE", "NEST_LOOP", "MULTI_JOIN"};

bool Has(const Path& labels, const std::string& name) { return std::ranges::find(labels, name) != labels.end(); }

std::string Unqualified(const std::string& table) { return table.substr(table.rfind('.') + 1); }

std::string LookupTable(const ast::Hint& hint) {
  const auto table = hint.options.find("table");
  if (table == hint.options.end()) Refuse(hint.at, "a LOOKUP hint needs a 'table'");
  return Unqualified(table->second);
}

int64_t TtlOf(const ast::Hint& hint, const std::string& value) {
  const std::optional<int64_t> ttl = ParseDurationMillis(value);
  if (!ttl)
    Refuse(hint.at, "STATE_TTL takes a duration for each table, as in 'orders' = '1d', not '{}'", Excerpt(value));
  return *ttl;
}

Path LabelsIn(const ast::From* root) {
  Path labels;
  for (std::vector<const ast::From*> open{root}; !open.empty();) {
    const ast::From* from = open.back();
    open.pop_back();
    if (from == nullptr) continue;
    if (from->alias) labels.push_back(*from->alias);
    if (from->kind == ast::From::Kind::kTable) labels.push_back(from->name.path.back());
    open.insert(open.end(), {from->left, from->right});
  }
  return labels;
}

}  // namespace

void CheckHints(const Context& context, const ast::From* from) {
  if (context.hints->empty()) return;
  const Path labels = LabelsIn(from);
  for (const ast::Hint& hint : *context.hints) {
    const auto check_table = [&](const std::string& name) {
      if (Has(labels, name) || Has(labels, Unqualified(name))) return;
      Refuse(hint.at, "the {} hint names '{}', which is not in FROM.{}", hint.name, Excerpt(name),
             DidYouMean(name, labels));
    };
    if (hint.name == "OPTIONS") Refuse(hint.at, "an OPTIONS hint belongs after the name of its table");
    if (hint.name == "LOOKUP") {
      check_table(LookupTable(hint));
      continue;
    }
    if (hint.name != "STATE_TTL" && !Has(kJoinHints, hint.name)) {
      Refuse(hint.at, "there is no hint {}.{}", Excerpt(hint.name), DidYouMean(hint.name, {"LOOKUP", "STATE_TTL"}));
    }
    for (const auto& [table, value] : hint.options) {
      if (hint.name == "STATE_TTL") TtlOf(hint, value);
      check_table(table);
    }
  }
}

std::optional<int64_t> HintedTtl(const Context& context, const Path& labels) {
  for (const ast::Hint& hint : *context.hints) {
    for (const auto& [table, value] : hint.options) {
      if (hint.name == "STATE_TTL" && (Has(labels, table) || Has(labels, Unqualified(table))))
        return TtlOf(hint, value);
    }
  }
  return std::nullopt;
}

Options HintedLookup(const Context& context, const Path& labels) {
  for (const ast::Hint& hint : *context.hints) {
    if (hint.name == "LOOKUP" && Has(labels, LookupTable(hint))) return hint.options;
  }
  return {};
}

Options HintedOptions(const Binder& binder, const std::vector<ast::Hint>& hints) {
  Options options;
  for (const ast::Hint& hint : hints) {
    if (hint.name != "OPTIONS") continue;
    if (!binder.options.options_hints) Refuse(hint.at, "'table.dynamic-table-options.enabled' forbids OPTIONS hints");
    if (hint.options.empty()) Refuse(hint.at, "an OPTIONS hint takes pairs, as in OPTIONS('key' = 'value')");
    for (const auto& [key, value] : hint.options) options[key] = value;
  }
  return options;
}

}  // namespace millrace::sql
