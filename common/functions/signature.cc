#include "common/functions/signature.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/functions/bind.h"

namespace millrace {
namespace {

using enum TypeId;

constexpr uint32_t Ids(TypeId first, TypeId last) {
  return (2U << static_cast<int>(last)) - (1U << static_cast<int>(first));
}

struct Kind {
  std::string_view name;
  uint32_t type_ids;
  Type of_null;
};

const Kind& KindNamed(std::string_view name) {
  static const Kind kKinds[] = {
      {"ANY", Ids(kNull, kRow), Type()},
      {"BOOLEAN", Ids(kBoolean, kBoolean), Type::Boolean()},
      {"INTEGER", Ids(kTinyInt, kBigInt), Type::Int()},
      {"DECIMAL", Ids(kDecimal, kDecimal), Type::Decimal(1, 0)},
      {"NUMERIC", Ids(kTinyInt, kDecimal), Type::Int()},
      {"DOUBLE", Ids(kTinyInt, kDecimal), Type::Double()},
      {"STRING", Ids(kChar, kVarchar), Type::String()},
      {"KEYWORD", Ids(kChar, kVarchar), Type::String()},
      {"BYTES", Ids(kBinary, kVarbinary), Type::Bytes()},
      {"DATE", Ids(kDate, kDate), Type::Date()},
      {"TIME", Ids(kTime, kTime), Type(kTime)},
      {"TIMESTAMP", Ids(kTimestamp, kTimestampLtz), Type::Timestamp(3)},
      {"INTERVAL", Ids(kIntervalMonths, kIntervalMillis), Type(kIntervalMillis)},
      {"ARRAY", Ids(kArray, kArray), Type::Array(Type())},
      {"MAP", Ids(kMap, kMap), Type::Map(Type(), Type())},
      {"MULTISET", Ids(kMultiset, kMultiset), Type::Multiset(Type())},
      {"ROW", Ids(kRow, kRow), Type::Row({})},
  };
  const Kind* found = std::ranges::find(kKinds, name, &Kind::name);
  Check(found != std::end(kKinds), "a signature names an unknown kind");
  return *found;
}

Type TypeNamed(std::string_view name) {
  static const Schema kResults = [] {
    Schema results;
    for (const Type& type :
         {Type::Boolean(), Type::Int(), Type::BigInt(), Type::Double(), Type::String(), Type::Bytes(), Type(kChar, 36),
          Type::Date(), Type(kTime), Type::Timestamp(3), Type::TimestampLtz(3), Type::Array(Type::String()),
          Type::Map(Type::String(), Type::String())}) {
      results.push_back({type.ToString(), type});
    }
    return results;
  }();
  const int found = FindField(kResults, name);
  return found < 0 ? Type() : kResults[found].type;
}

ExprPtr ParseDefault(std::string_view text, const Type& of_null) {
  if (text == "NULL") return NullLiteral(of_null);
  if (text.starts_with('\'')) return TextLiteral(text.substr(1, text.size() - 2));
  if (const auto number = ParseWholeNumber(text)) return Int64Literal(Type::Int(), *number);
  return BooleanLiteral(text == "TRUE");
}

// Takes the text up to `separator`, and that too, off the front.
std::string_view TakeUntil(std::string_view& text, std::string_view separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), part.size() + separator.size()));
  return part;
}

bool TakeSuffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

}  // namespace

Signature::Signature(std::string_view text) {
  for (std::string_view names = TakeUntil(text, "("); !names.empty();) names_.emplace_back(TakeUntil(names, " or "));
  std::string_view parameters = TakeUntil(text, ") -> ");
  repeats_ = TakeSuffix(parameters, "...");
  while (!parameters.empty()) {
    parameters_.push_back(ParseParameter(TakeUntil(parameters, ", ")));
    if (!parameters_.back().fallback) ++required_;
  }
  if (repeats_) --required_;
  if (TakeSuffix(text, " or NULL")) nullable_ = true;
  if (TakeSuffix(text, " NOT NULL")) nullable_ = false;
  result_as_first_ = text.starts_with("as ");
  result_ = TypeNamed(text);
}

Signature::Parameter Signature::ParseParameter(std::string_view text) {
  Parameter parameter;
  TakeUntil(text, " ");
  std::string_view kinds = TakeUntil(text, " = ");
  parameter.casts_to_double = kinds == "DOUBLE";
  parameter.is_keyword = kinds == "KEYWORD";
  while (!kinds.empty()) {
    const Kind& kind = KindNamed(TakeUntil(kinds, "|"));
    if (parameter.type_ids == 0) parameter.of_null = kind.of_null;
    parameter.type_ids |= kind.type_ids;
  }
  if (!text.empty()) parameter.fallback = ParseDefault(text, parameter.of_null);
  return parameter;
}

bool Signature::Accepts(const std::vector<ExprPtr>& args) const {
  if (args.size() < required_ || (!repeats_ && args.size() > parameters_.size())) return false;
  for (size_t i = 0; i < args.size(); ++i) {
    const TypeId id = args[i]->type.id();
    if (ParameterAt(i).is_keyword && !AsText(*args[i])) return false;
    if (id != kNull && (ParameterAt(i).type_ids & Ids(id, id)) == 0) return false;
  }
  return true;
}

void Signature::Complete(std::vector<ExprPtr>& args) const {
  while (args.size() < parameters_.size() && parameters_[args.size()].fallback) {
    args.push_back(parameters_[args.size()].fallback);
  }
  for (size_t i = 0; i < args.size(); ++i) {
    const Type& type = args[i]->type;
    if (type.id() == kNull || (ParameterAt(i).casts_to_double && !type.IsFloating())) {
      args[i] = Coerce(args[i], ParameterAt(i).of_null);
    }
  }
}

Type Signature::ResultFor(const std::vector<ExprPtr>& args) const {
  const bool any_nullable = std::ranges::any_of(args, [](const ExprPtr& arg) { return arg->type.nullable(); });
  return (result_as_first_ ? args[0]->type : result_).WithNullable(nullable_.value_or(any_nullable));
}

}  // namespace millrace
