#include "common/functions/coercion.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/functions/bind.h"

namespace millrace {
namespace {

using enum TypeId;

bool IsExact(const Type& type) { return type.IsInteger() || type.id() == kDecimal; }
bool IsString(const Type& type) { return type.IsText() || type.IsBinary(); }
bool BothAre(const Type& a, const Type& b, bool (Type::*is)() const) { return (a.*is)() && (b.*is)(); }
int WholeDigits(const Type& exact) { return ShapeOf(exact).precision - ShapeOf(exact).scale; }

// Whether both are nested in the same way, and `holds` for each pair of children.
bool ChildrenAll(const Type& from, const Type& to, bool (*holds)(const Type&, const Type&)) {
  return from.IsNested() && from.id() == to.id() &&
         std::ranges::equal(from.fields(), to.fields(), holds, &Field::type, &Field::type);
}

Type WithChildren(const Type& model, Schema children) {
  if (model.id() == kRow) return Type::Row(std::move(children));
  const Type& element = children[0].type;
  if (model.id() == kArray) return Type::Array(element);
  const Type& key = element.fields()[0].type;
  return model.id() == kMap ? Type::Map(key, element.fields()[1].type) : Type::Multiset(key);
}

bool CanCast(const Type& from, const Type& to) {
  if (from.id() == kNull || to.IsText()) return true;
  if (from.IsNested() || to.IsNested()) return ChildrenAll(from, to, CanCast);
  if (from.id() == to.id()) return true;
  if (from.IsText()) return to.id() != kNull && !to.IsInterval();
  if (to.IsBinary()) return from.IsBinary();
  if (to.IsNumeric() || to.id() == kBoolean) {
    return from.IsNumeric() || from.id() == kBoolean || (from.id() == kIntervalMonths && to.IsInteger());
  }
  if (to.IsTimestamp()) return from.IsTimestamp() || from.id() == kDate || from.id() == kTime;
  return (to.id() == kDate || to.id() == kTime) && from.IsTimestamp();
}

bool CanOverflow(const Type& from, const Type& to) {
  if (to.id() != kDecimal) return false;
  if (from.id() == kBoolean) return WholeDigits(to) == 0;
  return !IsExact(from) || WholeDigits(from) + (from.scale() > to.scale() ? 1 : 0) > WholeDigits(to);
}

bool HasInstant(const Type& type) {
  return type.id() == kTimestampLtz || std::ranges::any_of(type.fields(), HasInstant, &Field::type);
}

std::optional<Type> CommonNumber(const Type& a, const Type& b) {
  if (a.id() != kDecimal && b.id() != kDecimal) return Type(std::max(a.id(), b.id()));
  if (a.IsFloating() || b.IsFloating()) return Type::Double();
  const int whole = std::max(WholeDigits(a), WholeDigits(b));
  const int scale = std::min(std::max(a.scale(), b.scale()), Type::kMaxDecimalPrecision - whole);
  return Type::Decimal(whole + scale, scale);
}

std::optional<Type> CommonOf(const Type& a, const Type& b);

std::optional<Type> CommonNested(const Type& a, const Type& b) {
  if (a.fields().size() != b.fields().size()) return std::nullopt;
  Schema children = a.fields();
  for (size_t i = 0; i < children.size(); ++i) {
    const std::optional<Type> child = CommonOf(children[i].type, b.fields()[i].type);
    if (!child) return std::nullopt;
    children[i].type = *child;
  }
  return WithChildren(a, std::move(children));
}

std::optional<Type> CommonValues(const Type& a, const Type& b) {
  const int precision = std::max(a.precision(), b.precision());
  if (a.id() == kNull || b.id() == kNull) return a.id() == kNull ? b : a;
  if (a.IsNested()) return a.id() == b.id() ? CommonNested(a, b) : std::nullopt;
  if (a.SameValuesAs(b)) return a;
  if (BothAre(a, b, &Type::IsNumeric)) return CommonNumber(a, b);
  if (BothAre(a, b, &Type::IsText)) return Type(kVarchar, precision);
  if (BothAre(a, b, &Type::IsBinary)) return Type(kVarbinary, precision);
  if (a.id() == b.id() || BothAre(a, b, &Type::IsTimestamp)) return Type(std::max(a.id(), b.id()), precision);
  return std::nullopt;
}

std::optional<Type> CommonOf(const Type& a, const Type& b) {
  const std::optional<Type> common = CommonValues(a, b);
  return common ? std::optional(common->WithNullable(a.nullable() || b.nullable())) : std::nullopt;
}

// Literals are cast at once, so that what is constant stays visibly so. nullptr where that must wait for a row.
ExprPtr CastLiteral(const Expr& literal, const Type& type, OnBadValue on_bad_value) {
  if (SharesValues(literal.type, type)) return Literal(type, literal.literal);
  if (HasInstant(literal.type) || HasInstant(type)) return nullptr;
  try {
    return Literal(type, CastKernel(literal.type, type, on_bad_value, {})->Run({type, {&literal.literal, 1}, 1}));
  } catch (const Error&) {
    return nullptr;
  }
}

ExprPtr MakeCast(ExprPtr value, const Type& type, OnBadValue on_bad_value) {
  const Type from = value->type;
  if (!CanCast(from, type)) {
    Fail(Fault::kUser, "Cannot cast {} to {}.{}", from.WithNullable(true).ToString(),
         type.WithNullable(true).ToString(),
         from.IsNumeric() && type.IsTimestamp()   ? " Use TO_TIMESTAMP_LTZ(number, precision)."
         : from.IsTimestamp() && type.IsNumeric() ? " Use EXTRACT(EPOCH FROM timestamp)."
                                                  : "");
  }
  if (from.id() == kNull || value->IsNullLiteral()) return NullLiteral(type);
  if (from == type.WithNullable(from.nullable())) return value;
  if (ExprPtr literal = value->IsLiteral() ? CastLiteral(*value, type, on_bad_value) : nullptr) return literal;
  const bool tries = on_bad_value == OnBadValue::kNull;
  return RawCall(tries ? "TRY_CAST" : "CAST", type.WithNullable(tries || from.nullable() || CanOverflow(from, type)),
                 {std::move(value)});
}

}  // namespace

DecimalShape ShapeOf(const Type& exact) {
  constexpr int kIntegerDigits[] = {3, 5, 10, 19};
  if (!exact.IsInteger()) return {exact.precision(), exact.scale()};
  return {kIntegerDigits[static_cast<int>(exact.id()) - static_cast<int>(kTinyInt)], 0};
}

bool SharesValues(const Type& from, const Type& to) {
  if (from.IsNested()) return ChildrenAll(from, to, SharesValues);
  if (from.SameValuesAs(to)) return true;
  if (BothAre(from, to, &Type::IsInteger) || BothAre(from, to, &Type::IsFloating)) return from.id() <= to.id();
  if (IsString(from) && to.id() == kVarbinary) {
    return to.length() == Type::kMaxLength || (from.IsBinary() && from.length() <= to.length());
  }
  const bool same_kind = from.IsText() ? to.id() == kVarchar : from.id() == to.id() && to.id() != kBinary;
  return same_kind && from.scale() == to.scale() && from.precision() <= to.precision();
}

bool CastCanFail(const Type& from, const Type& to) {
  if (to.IsNested()) return !ChildrenAll(from, to, [](const Type& a, const Type& b) { return !CastCanFail(a, b); });
  return from.IsText() && !IsString(to);
}

ExprPtr BindCast(ExprPtr value, const Type& type) { return MakeCast(std::move(value), type, OnBadValue::kFail); }
ExprPtr BindTryCast(ExprPtr value, const Type& type) { return MakeCast(std::move(value), type, OnBadValue::kNull); }
ExprPtr Coerce(ExprPtr value, const Type& type) { return BindCast(std::move(value), type); }

bool CanAssign(const Type& from, const Type& to) {
  if (from.id() == kNull) return true;
  if (from.IsNested()) return ChildrenAll(from, to, CanAssign);
  if (BothAre(from, to, &Type::IsNumeric)) return from.id() <= to.id() || (from.id() == kDecimal && to.IsFloating());
  if (from.id() == kTimestamp && (to.id() == kDate || to.id() == kTime)) return true;
  return from.id() == to.id() || BothAre(from, to, &Type::IsText) || BothAre(from, to, &Type::IsBinary) ||
         BothAre(from, to, &Type::IsTimestamp);
}

std::optional<Type> CommonType(const std::vector<Type>& types) {
  std::optional<Type> common = Type().NotNull();
  for (const Type& type : types) {
    if (common) common = CommonOf(*common, type);
  }
  return common;
}

ExprPtr RequireNotNull(ExprPtr value, std::string_view message) {
  const Type type = value->type.NotNull();
  return RawCall("REQUIRE NOT NULL", type, {std::move(value), TextLiteral(message)});
}

}  // namespace millrace
