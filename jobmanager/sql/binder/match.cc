#include <algorithm>

#include "common/aggregates/aggregate_proto.h"
#include "common/base/text.h"
#include "common/expressions/expr_proto.h"
#include "jobmanager/sql/binder/correlation.h"
#include "jobmanager/sql/binder/rules.h"
#include "jobmanager/sql/parser/limits.h"
#include "proto/operators/ordering.pb.h"

namespace millrace::sql {
namespace {

using Kind = Expression::Kind;
using Spec = proto::MatchRecognize;
using Reference = Spec::Reference;

// In place of a variable: all rows of the match.
constexpr int kAllRows = -1;

constexpr std::pair<std::string_view, Reference::Function> kFunctions[] = {
    {"LAST", Reference::LAST},
    {"FIRST", Reference::FIRST},
    {"PREV", Reference::PREV},
    {"COUNT", Reference::COUNT},
    {"SUM", Reference::SUM},
    {"AVG", Reference::AVG},
    {"MIN", Reference::MIN},
    {"MAX", Reference::MAX},
    {"CLASSIFIER", Reference::CLASSIFIER},
    {"MATCH_ROWTIME", Reference::MATCH_ROWTIME},
    {"MATCH_PROCTIME", Reference::MATCH_PROCTIME}};

class MatchBinder {
 public:
  MatchBinder(const Context& context, const ast::From& from)
      : syntax_(*from.match), at_(from.at), block_(context, BindFrom(context, *from.left)) {}

  RelPtr Bind() {
    Schema output = BindPartitionAndOrder();
    BindPattern();
    block_.intercept = [this](const Expression& node) { return Intercept(node); };
    block_.clause = "DEFINE";
    for (const auto& [name, condition] : syntax_.definitions) {
      defined_ = VariableNamed(name);
      if (spec_->variables(defined_).has_condition()) Refuse(name.at, "DEFINE has {} twice", name.text);
      *spec_->mutable_variables(defined_)->mutable_condition() = Stored(BindCondition(block_, *condition));
    }
    defined_ = kAllRows;
    block_.clause = "MEASURES";
    for (const ast::SelectItem& measure : syntax_.measures) {
      const ExprPtr value = BindExpression(block_, *measure.value);
      *spec_->add_measures() = Stored(value);
      output.push_back({*measure.alias, value->type});
    }
    Scope({}, NamesOf(output)).columns().RequireUnique(at_);
    if (output.empty()) Refuse(at_, "MATCH_RECOGNIZE needs MEASURES or PARTITION BY, or it has no columns");
    match_.spec = spec_;
    return logical::MakeMatch(block_.rel, std::move(match_), std::move(output), at_);
  }

 private:
  proto::Expr Stored(const ExprPtr& expr) const {
    if (HasOuterRef(*expr)) Refuse(at_, "MATCH_RECOGNIZE cannot read columns of an outer query");
    return ToProto(*expr);
  }

  Schema BindPartitionAndOrder() {
    block_.clause = "MATCH_RECOGNIZE";
    Schema output;
    match_.partition = Materialize(block_, BindExpressions(block_, syntax_.partition), at_);
    for (size_t i = 0; i < syntax_.partition.size(); ++i) {
      const Expression& key = *syntax_.partition[i];
      if (key.kind != Kind::kName) Refuse(key.at, "the PARTITION BY of MATCH_RECOGNIZE takes columns");
      output.push_back({key.path.back(), block_.rel->schema[match_.partition[i]].type});
    }
    for (const logical::OrderKey& key : BindOrderKeys(block_, syntax_.order)) {
      match_.order.push_back({Materialize(block_, {key.value}, at_)[0], key.descending, key.nulls_first});
    }
    return output;
  }

  void BindPattern() {
    if (syntax_.pattern.size() > kMaxPatternElements) {
      Refuse(syntax_.pattern[0].variable.at, "the pattern has more than {} elements", kMaxPatternElements);
    }
    for (const ast::PatternElement& element : syntax_.pattern) {
      if (std::max(element.min, element.max.value_or(0)) > INT32_MAX)
        Refuse(element.variable.at, "the quantifier is too large");
      if (element.reluctant && element.min == 0 && element.max == 1)
        Refuse(element.variable.at, "the quantifier ?? is not supported");
      const auto [entry, added] = variables_.emplace(element.variable.text, spec_->variables_size());
      if (added) spec_->add_variables()->set_name(element.variable.text);
      Spec::Term& term = *spec_->add_pattern();
      term.set_variable(entry->second);
      term.set_min(static_cast<int>(element.min));
      term.set_max(static_cast<int>(element.max.value_or(-1)));
      term.set_reluctant(element.reluctant);
    }
    if (std::ranges::all_of(syntax_.pattern, [](const ast::PatternElement& element) { return element.min == 0; })) {
      Refuse(syntax_.pattern[0].variable.at, "the pattern must need at least one row");
    }
    for (auto last = syntax_.pattern.rbegin(); last != syntax_.pattern.rend(); ++last) {
      if (!last->reluctant && last->max != last->min && last->max != 1) {
        Refuse(last->variable.at,
               "a greedy quantifier cannot end a pattern: add a variable that must follow it, or a ? to make it "
               "reluctant");
      }
      if (last->min != 0) break;
    }
    spec_->set_skip(static_cast<Spec::Skip>(syntax_.skip));
    if (!syntax_.skip_target.text.empty()) spec_->set_skip_variable(VariableNamed(syntax_.skip_target));
    if (syntax_.within == nullptr) return;
    spec_->set_within_ms(BindMillis(block_, *syntax_.within, "WITHIN"));
    if (spec_->within_ms() <= 0) Refuse(syntax_.within->at, "WITHIN must be positive");
  }

  int VariableNamed(const ast::Name& name) const {
    if (const auto found = variables_.find(name.text); found != variables_.end()) return found->second;
    std::vector<std::string> names;
    for (const Spec::Variable& variable : spec_->variables()) names.push_back(variable.name());
    Refuse(name.at, "the pattern has no variable '{}'.{}", Excerpt(name.text), DidYouMean(name.text, names));
  }

  ExprPtr Intercept(const Expression& node) {
    if (IsSubquery(node)) Refuse(node.at, "{} cannot hold a subquery", block_.clause);
    if (node.kind == Kind::kName) return BindName(node);
    if (node.kind != Kind::kFunction) return nullptr;
    const auto* function = std::ranges::find(kFunctions, node.name, [](const auto& entry) { return entry.first; });
    if (function != std::end(kFunctions)) return BindReference(node, function->second);
    if (IsAggregate(block_, node)) return BindReference(node, Reference::OTHER_AGGREGATE);
    if (node.name == "NEXT") Refuse(node.at, "NEXT is not supported: add a variable for the row that follows");
    return nullptr;
  }

  ExprPtr BindName(const Expression& node) {
    Expression& column = NewNode(block_.context.binder, node);
    int variable = kAllRows;
    if (node.path.size() > 1 && variables_.contains(node.path[0])) {
      variable = variables_.at(node.path[0]);
      column.path.erase(column.path.begin());
    }
    const ExprPtr value = BindExpression(block_, ResolveName(block_, column));
    if (in_argument_) {
      if (argument_variable_.value_or(variable) != variable)
        Refuse(node.at, "a function's argument can read only one variable");
      argument_variable_ = variable;
      return value;
    }
    if (variable == kAllRows || variable == defined_) return value;
    return AddReference(Reference::LAST, variable, value, 0, value->type.WithNullable(true));
  }

  // Binds over one row. Gives the variable whose rows are meant.
  template <typename Bind>
  int InArgument(const Bind& bind) {
    in_argument_ = true;
    argument_variable_.reset();
    bind();
    in_argument_ = false;
    return argument_variable_.value_or(kAllRows);
  }

  ExprPtr BindReference(const Expression& call, Reference::Function function) {
    if (in_argument_) Refuse(call.at, "{} cannot be inside another function of the match's rows", call.name);
    if (call.clauses != nullptr) Refuse(call.at, "in MATCH_RECOGNIZE, {} takes no DISTINCT, FILTER or OVER", call.name);
    if (function <= Reference::PREV) return BindNavigation(call, function);
    if (function <= Reference::MAX || function == Reference::OTHER_AGGREGATE) return BindAggregate(call, function);
    if (function == Reference::CLASSIFIER) return AddReference(function, kAllRows, nullptr, 0, Type::String());
    if (function == Reference::MATCH_PROCTIME)
      return AddReference(function, kAllRows, nullptr, 0, Type::TimestampLtz(3).NotNull());
    if (match_.order.empty() || !block_.rel->schema[match_.order[0].column].type.IsTimestamp()) {
      Refuse(call.at, "MATCH_ROWTIME needs an ORDER BY that starts with the event time");
    }
    // As in Flink, it is a TIMESTAMP_LTZ only when it is given the column.
    const TypeId time = call.args.empty() ? TypeId::kTimestamp : block_.rel->schema[match_.order[0].column].type.id();
    return AddReference(function, kAllRows, nullptr, 0, Type(time, 3).NotNull());
  }

  ExprPtr BindNavigation(const Expression& call, Reference::Function function) {
    if (call.args.empty() || call.args.size() > 2)
      Refuse(call.at, "{} takes a value and an optional offset", call.name);
    int64_t offset = function == Reference::PREV ? 1 : 0;
    if (call.args.size() == 2) {
      const ExprPtr given = BindConstant(block_, *call.args[1], "the offset");
      offset = given->type.IsInteger() ? *AsInt64(*given) : -1;
      if (offset < 0 || offset > INT32_MAX) Refuse(call.args[1]->at, "the offset must be an INT that is not negative");
    }
    ExprPtr value;
    const int variable = InArgument([&] { value = BindExpression(block_, *call.args[0]); });
    return AddReference(function, variable, value, static_cast<int>(offset), value->type.WithNullable(true));
  }

  ExprPtr BindAggregate(const Expression& call, Reference::Function function) {
    if (function == Reference::COUNT && call.args.size() == 1 && call.args[0]->kind == Kind::kStar) {
      const int variable = VariableNamed({call.args[0]->path[0], call.args[0]->at});
      return AddReference(function, variable, nullptr, 0, Type::BigInt().NotNull());
    }
    logical::AggregateCall bound;
    const int variable = InArgument([&] { bound = BindAggregateCall(block_, call, false); });
    if (bound.args.size() > 1) Refuse(call.at, "in MATCH_RECOGNIZE, {} takes one argument", call.name);
    return AddReference(function, variable, bound.args.empty() ? nullptr : bound.args[0], 0, bound.function.type,
                        function == Reference::OTHER_AGGREGATE ? &bound.function : nullptr);
  }

  ExprPtr AddReference(Reference::Function function, int variable, const ExprPtr& argument, int offset,
                       const Type& type, const AggregateFunction* aggregate = nullptr) {
    Reference reference;
    if (aggregate != nullptr) *reference.mutable_aggregate() = ToProto(*aggregate);
    reference.set_function(function);
    if (variable != kAllRows) reference.add_variables(variable);
    if (argument) *reference.mutable_argument() = Stored(argument);
    reference.set_offset(offset);
    *reference.mutable_type() = ToProto(type);
    const auto [entry, added] = references_.emplace(reference.SerializeAsString(), spec_->references_size());
    if (added) *spec_->add_references() = std::move(reference);
    return ColumnRef(block_.rel->width() + entry->second, type);
  }

  const ast::MatchRecognize& syntax_;
  const Position at_;
  Block block_;
  logical::MatchOp match_;
  const std::shared_ptr<Spec> spec_ = std::make_shared<Spec>();
  std::unordered_map<std::string, int> variables_;
  std::unordered_map<std::string, int> references_;  // By their bytes.
  int defined_ = kAllRows;                           // The variable whose condition is being bound.
  bool in_argument_ = false;
  std::optional<int> argument_variable_;
};

}  // namespace

RelPtr BindMatch(const Context& context, const ast::From& match) { return MatchBinder(context, match).Bind(); }

}  // namespace millrace::sql
