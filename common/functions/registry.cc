#include "common/functions/registry.h"

#include <algorithm>
#include <map>

#include "common/base/text.h"
#include "common/functions/signature.h"

namespace millrace {
namespace {

struct Overload {
  const Function* function;
  Signature signature;
};
using Overloads = std::vector<Overload>;
using Index = std::map<std::string, Overloads, std::less<>>;

const Index& ByName() {
  static const Index kIndex = [] {
    Index index;
    for (const Family& family : Families()) {
      for (const Function& function : family.functions) {
        const Signature signature(function.doc.signature);
        for (const std::string& name : signature.names()) index[name].push_back({&function, signature});
      }
    }
    return index;
  }();
  return kIndex;
}

bool IsPublic(const Overload& overload) { return !overload.function->doc.description.empty(); }

const Overloads* FindPublic(std::string_view name) {
  const auto found = ByName().find(AsciiUpper(name));
  return found != ByName().end() && IsPublic(found->second[0]) ? &found->second : nullptr;
}

std::string FormsOf(const Overloads& overloads) {
  std::vector<std::string> forms;
  for (const Overload& overload : overloads) {
    const std::string_view signature = overload.function->doc.signature;
    if (IsPublic(overload)) forms.emplace_back(signature.substr(0, signature.find(" -> ")));
  }
  return "It takes: " + Join(forms, "; ") + ".";
}

}  // namespace

std::span<const Family> Families() {
  static const Family kFamilies[] = {
      ComparisonFunctions(),  LogicFunctions(),          CastFunctions(),       ArithmeticFunctions(),
      RoundingFunctions(),    MathFunctions(),           StringFunctions(),     SearchFunctions(),
      LikeFunctions(),        RegexFunctions(),          PrintfFunctions(),     UrlFunctions(),
      EncodingFunctions(),    TimeArithmeticFunctions(), TimeFieldFunctions(),  TimeTextFunctions(),
      VolatileFunctions(),    ConstructorFunctions(),    CollectionFunctions(), JsonReadingFunctions(),
      JsonWritingFunctions(), ExternalFunctions(),
  };
  return kFamilies;
}

const Function& FunctionOf(const Expr& call) {
  if (const auto found = ByName().find(call.function); found != ByName().end()) {
    for (const Overload& overload : found->second) {
      if (overload.function->compile != nullptr && overload.signature.Accepts(call.args)) return *overload.function;
    }
  }
  Fail(Fault::kBug, "internal error: a call of {} was not bound", call.function);
}

ExprPtr BindCall(std::string_view name, std::vector<ExprPtr> args) {
  const Overloads* overloads = FindPublic(name);
  if (overloads == nullptr) {
    Fail(Fault::kUser, "There is no function {}.{}", Excerpt(name),
         DidYouMean(AsciiUpper(name), ScalarFunctionNames()));
  }
  Call call{overloads->front().signature.names()[0], std::move(args)};
  for (const Overload& overload : *overloads) {
    if (!IsPublic(overload) || !overload.signature.Accepts(call.args)) continue;
    overload.signature.Complete(call.args);
    call.declared = overload.signature.ResultFor(call.args);
    return overload.function->bind != nullptr ? overload.function->bind(call) : call.Exactly(call.declared);
  }
  call.Refuse(FormsOf(*overloads));
}

bool IsScalarFunction(std::string_view name) { return FindPublic(name) != nullptr; }

std::vector<std::string> ScalarFunctionNames() {
  std::vector<std::string> names;
  for (const auto& [name, overloads] : ByName()) {
    if (IsPublic(overloads[0]) && name[0] >= 'A' && name[0] <= 'Z') names.push_back(name);
  }
  return names;
}

ExprPtr Call::Returning(const Type& result) {
  const bool any_nullable = std::ranges::any_of(args, [](const ExprPtr& arg) { return arg->type.nullable(); });
  return Exactly(result.WithNullable(result.nullable() || any_nullable));
}

ExprPtr Call::Exactly(const Type& result) { return RawCall(std::string(name), result, args); }

Type Call::Unify(size_t first, size_t step) {
  std::vector<Type> types;
  for (size_t i = first; i < args.size(); i += step) types.push_back(type(i));
  const std::optional<Type> common = CommonType(types);
  if (!common) Refuse("They have no common type; add a CAST.");
  for (size_t i = first; i < args.size(); i += step) args[i] = Coerce(args[i], *common);
  return *common;
}

void Call::Refuse(std::string_view hint) const {
  std::vector<std::string> types;
  for (const ExprPtr& arg : args) types.push_back(arg->type.WithNullable(true).ToString());
  Fail(Fault::kUser, "Cannot apply {} to ({}).{}{}", name, Excerpt(Join(types, ", "), 300), hint.empty() ? "" : " ",
       hint);
}

}  // namespace millrace
