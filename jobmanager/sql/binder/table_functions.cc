#include <algorithm>

#include "common/base/text.h"
#include "jobmanager/sql/binder/rules.h"

namespace millrace::sql {
namespace {

using ast::Argument;
using Shape = logical::WindowShape;

struct WindowSignature {
  std::string_view name;
  Shape::Kind kind;
  std::string_view parameters;  // Those after DATA and TIMECOL.
};

constexpr WindowSignature kWindows[] = {{"TUMBLE", Shape::Kind::kTumble, "SIZE,OFFSET"},
                                        {"HOP", Shape::Kind::kHop, "SLIDE,SIZE,OFFSET"},
                                        {"CUMULATE", Shape::Kind::kCumulate, "STEP,SIZE,OFFSET"},
                                        {"SESSION", Shape::Kind::kSession, "GAP"}};

const WindowSignature* FindWindow(const ast::From& from) {
  if (from.kind != ast::From::Kind::kFunction || from.name.path.size() != 1) return nullptr;
  const WindowSignature* found = std::ranges::find(kWindows, AsciiUpper(from.name.path[0]), &WindowSignature::name);
  return found == std::end(kWindows) ? nullptr : found;
}

// The arguments by the names of their parameters. Only OFFSET may be missing.
std::map<std::string, const Argument*> MatchArguments(const ast::From& call, const WindowSignature& window) {
  const std::vector<std::string> parameters = Split(fmt::format("DATA,TIMECOL,{}", window.parameters), ',');
  const std::string usage = fmt::format("{} takes {}", window.name, Join(parameters, ", "));
  std::map<std::string, const Argument*> matched;
  for (const Argument& argument : call.arguments) {
    if (matched.size() == parameters.size()) Refuse(argument.at, "there are too many arguments: {}", usage);
    const std::string& name = argument.name.empty() ? parameters[matched.size()] : argument.name;
    if (std::ranges::find(parameters, name) == parameters.end())
      Refuse(argument.at, "there is no parameter {}: {}", Excerpt(name), usage);
    if (!matched.emplace(name, &argument).second) Refuse(argument.at, "{} is given twice", name);
  }
  for (const std::string& name : parameters) {
    if (name != "OFFSET" && !matched.contains(name)) Refuse(call.at, "{} is missing: {}", name, usage);
  }
  return matched;
}

int BindTimeColumn(const Block& block, const Argument& argument) {
  if (argument.descriptor.size() != 1) Refuse(argument.at, "a window's time column is written DESCRIPTOR(column)");
  const ast::Name& name = argument.descriptor[0];
  const std::optional<int> position = block.scope.columns().Find(name.text, name.at);
  if (!position)
    Refuse(name.at, "there is no column '{}'.{}", Excerpt(name.text),
           DidYouMean(name.text, block.scope.columns().Names()));
  return *position;
}

Schema UnnestedColumns(const ast::From& call, const Exprs& args) {
  if (args.size() != 1) Refuse(call.at, "UNNEST takes one ARRAY, MAP or MULTISET");
  const Type& type = args[0]->type;
  if (type.id() == TypeId::kMap) return {{"KEY", type.key()}, {"VALUE", type.value()}};
  if (type.id() != TypeId::kArray && type.id() != TypeId::kMultiset) {
    Refuse(call.at, "UNNEST takes an ARRAY, MAP or MULTISET, not {}", type.WithNullable(true).ToString());
  }
  const Type& element = type.id() == TypeId::kArray ? type.element() : type.key();
  if (element.id() != TypeId::kRow) return {{"EXPR$0", element}};
  Schema fields = element.fields();
  for (Field& field : fields) field.type = field.type.WithNullable(field.type.nullable() || element.nullable());
  return fields;
}

}  // namespace

bool IsWindowFunction(const ast::From& from) { return FindWindow(from) != nullptr; }

RelPtr BindWindowFunction(const Context& context, const ast::From& function) {
  const WindowSignature& signature = *FindWindow(function);
  const std::map<std::string, const Argument*> arguments = MatchArguments(function, signature);
  const Argument& data = *arguments.at("DATA");
  if (data.table == nullptr) Refuse(data.at, "a window's first argument is TABLE and a name, or a query in brackets");
  Block block(context, BindFrom(context, *data.table));
  block.clause = "a window's argument";

  logical::WindowOp window{.shape = {signature.kind}, .time = BindTimeColumn(block, *arguments.at("TIMECOL"))};
  for (const auto& [name, argument] : arguments) {
    if (name == "DATA" || name == "TIMECOL") continue;
    if (argument->value == nullptr) Refuse(argument->at, "a window's {} must be an interval", name);
    Shape& shape = window.shape;
    int64_t& millis = name == "OFFSET"                  ? shape.offset_ms
                      : name == "SIZE" || name == "GAP" ? shape.size_ms
                                                        : shape.slide_ms;
    millis = BindMillis(block, *argument->value, "a window's " + AsciiLower(name));
  }
  for (const Expression* key : data.partition) {
    if (signature.kind != Shape::Kind::kSession) Refuse(key->at, "of the windows, only SESSION takes PARTITION BY");
    const ExprPtr column = BindExpression(block, *key);
    if (!column->IsColumn() || IsSubquery(*key)) Refuse(key->at, "a session's PARTITION BY takes columns");
    window.partition.push_back(column->column);
  }
  return logical::MakeWindow(block.rel, std::move(window), function.at);
}

logical::LateralOp BindTableFunction(Block& block, const ast::From& function) {
  const Path& path = function.name.path;
  const bool unnest = path.size() == 1 && EqualsIgnoreCase(path[0], "UNNEST");
  const std::optional<PluginFunction> plugin =
      unnest ? std::nullopt : FindUserFunction(block.context, path, function.at);
  if (!unnest && !(plugin && plugin->gives_table)) {
    std::vector<std::string> names = UserFunctionNames(block.context.binder.catalog, block.context.database);
    names.insert(names.end(), {"UNNEST", "TUMBLE", "HOP", "CUMULATE", "SESSION"});
    Refuse(function.at, "there is no table function '{}'.{}", Excerpt(Join(path, ".")), DidYouMean(path.back(), names));
  }
  logical::LateralOp lateral{.function = unnest ? "UNNEST" : plugin->id, .with_ordinality = function.with_ordinality};
  block.clause = "a table function's argument";
  for (const Argument& argument : function.arguments) {
    if (argument.value == nullptr || !argument.name.empty()) Refuse(argument.at, "{} takes plain values", path.back());
    lateral.args.push_back(BindExpression(block, *argument.value));
  }
  if (plugin) lateral.args = CastArguments(*plugin, std::move(lateral.args), function.at);
  lateral.produced = plugin ? plugin->result.fields() : UnnestedColumns(function, lateral.args);
  if (unnest && lateral.produced.size() == 1 && function.alias) lateral.produced[0].name = *function.alias;
  if (lateral.with_ordinality) lateral.produced.push_back({"ORDINALITY", Type::Int().NotNull()});
  return lateral;
}

}  // namespace millrace::sql
