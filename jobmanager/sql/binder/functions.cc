#include "common/base/text.h"
#include "common/functions/bind.h"
#include "common/functions/external.h"
#include "jobmanager/sql/binder/rules.h"

namespace millrace::sql {
namespace {

using Space = ObjectId::Space;

bool IsBuiltIn(const std::string& name) { return IsScalarFunction(name) || FindAggregate(name) != nullptr; }

void RefuseMisplacedCall(const Block& block, const Expression& call) {
  if (IsOverCall(call)) {
    Refuse(call.at, "{} cannot hold a window function: compute it in a subquery", block.clause);
  }
  if (IsAggregate(block, call)) Refuse(call.at, "{} cannot hold the aggregate {}", block.clause, call.name);
  if (IsGroupWindow(call)) Refuse(call.at, "{} belongs in GROUP BY or in FROM", call.name);
  if (IsGroupWindowBound(call)) {
    Refuse(call.at, "{} needs a GROUP BY {} with the same arguments", call.name,
           call.name.substr(0, call.name.find('_')));
  }
  if (call.clauses != nullptr) {
    Refuse(call.at, "{} is not an aggregate, so it takes no DISTINCT, FILTER or NULLS clause", Excerpt(call.name));
  }
}

ExprPtr BindCurrentWatermark(Block& block, const Expression& call, Exprs args) {
  if (args.size() == 1 &&
      !(args[0]->IsColumn() && block.rel->times[args[0]->column] == logical::TimeRole::kEventTime)) {
    Refuse(call.at, "CURRENT_WATERMARK takes a column that has a WATERMARK");
  }
  return BindCall(call.name, std::move(args));
}

std::optional<PluginFunction> FindInPlugins(const SessionCatalog& catalog, const std::string& name) {
  if (catalog.plugins().empty()) return std::nullopt;
  for (PluginFunction& function : PluginFunctions(catalog.plugins())) {
    if (EqualsIgnoreCase(function.name, name)) return std::move(function);
  }
  return std::nullopt;
}

[[noreturn]] void RefuseUnknownFunction(const Context& context, const Path& path, Position at) {
  std::vector<std::string> names = BuiltInFunctionNames();
  for (std::string& name : UserFunctionNames(context.binder.catalog, context.database))
    names.push_back(std::move(name));
  Refuse(at, "there is no function '{}'.{}", Excerpt(Join(path, ".")), DidYouMean(path.back(), names));
}

}  // namespace

std::vector<std::string> BuiltInFunctionNames() {
  std::vector<std::string> names = ScalarFunctionNames();
  for (const AggregateInfo& aggregate : AllAggregates()) names.emplace_back(aggregate.name);
  names.insert(names.end(), {"CURRENT_DATABASE", "GROUPING", "GROUPING_ID", "TUMBLE", "HOP", "CUMULATE", "SESSION"});
  return names;
}

std::vector<std::string> UserFunctionNames(const SessionCatalog& catalog, const std::string& database) {
  std::vector<std::string> names = catalog.Names(Space::kFunction, database);
  if (catalog.plugins().empty()) return names;
  for (const PluginFunction& function : PluginFunctions(catalog.plugins())) names.push_back(AsciiLower(function.name));
  return names;
}

// As in Flink, a temporary function hides a built-in one, and a permanent one does not.
std::optional<PluginFunction> FindUserFunction(const Context& context, const Path& path, Position at) {
  const SessionCatalog& catalog = context.binder.catalog;
  const ObjectId id = At(at, [&] { return SessionCatalog::Identify(Space::kFunction, path, context.database); });
  const DefinitionPtr defined = catalog.Find(id);
  const bool plain = path.size() == 1;
  if (plain && defined == catalog.shared().Find(id) && IsBuiltIn(path[0])) return std::nullopt;
  if (!defined) return plain ? FindInPlugins(catalog, path[0]) : std::nullopt;
  const std::string& implementation = std::get<FunctionDefinition>(*defined).implementation;
  std::optional<PluginFunction> function = FindInPlugins(catalog, implementation);
  if (!function) {
    Refuse(at, "function '{}' stands for '{}', which no plugin of this session offers. ADD PLUGIN loads one", id.name,
           Excerpt(implementation));
  }
  return function;
}

Exprs CastArguments(const PluginFunction& function, Exprs args, Position at) {
  if (args.size() != function.parameters.size()) {
    Refuse(at, "{} takes {} arguments, not {}", function.name, function.parameters.size(), args.size());
  }
  for (size_t i = 0; i < args.size(); ++i) {
    const Type& parameter = function.parameters[i];
    if (!CanAssign(args[i]->type, parameter)) {
      Refuse(at, "argument {} of {} must be {}, not {}", i + 1, function.name, parameter.ToString(),
             args[i]->type.ToString());
    }
    args[i] = Coerce(args[i], parameter);
  }
  return args;
}

ExprPtr BindFunction(Block& block, const Expression& call) {
  RefuseMisplacedCall(block, call);
  if (const std::optional<PluginFunction> function = FindUserFunction(block.context, call.path, call.at)) {
    if (function->gives_table)
      Refuse(call.at, "{0} is a table function: join it as LATERAL TABLE({0}(...))", call.path.back());
    return ExternalCall(function->id, function->result,
                        CastArguments(*function, BindExpressions(block, call.args), call.at));
  }
  if (call.name == "CURRENT_DATABASE" && call.args.empty()) {
    return BytesLiteral(Type::String(), block.context.binder.catalog.database());
  }
  if (call.name == "SOURCE_WATERMARK") {
    Refuse(call.at, "SOURCE_WATERMARK is not supported: write an expression, such as ts - INTERVAL '5' SECOND");
  }
  if (call.path.size() > 1 || !IsScalarFunction(call.name)) RefuseUnknownFunction(block.context, call.path, call.at);
  Exprs args = BindExpressions(block, call.args);
  if (call.name == "CURRENT_WATERMARK") return BindCurrentWatermark(block, call, std::move(args));
  return BindCall(call.name, std::move(args));
}

}  // namespace millrace::sql
