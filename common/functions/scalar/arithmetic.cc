#include <algorithm>
#include <cmath>

#include "common/functions/coercion.h"
#include "common/functions/registry.h"
#include "common/values/numbers.h"

namespace millrace {
namespace {

using enum TypeId;

// The shape that holds a result, before the limit on precision. `op` is the first letter of the function's name.
DecimalShape FullShape(char op, DecimalShape a, DecimalShape b) {
  const int whole_a = a.precision - a.scale;
  const int whole_b = b.precision - b.scale;
  const int scale = std::max(a.scale, b.scale);
  if (op == '*') return {a.precision + b.precision + 1, a.scale + b.scale};
  if (op == 'M') return scale == 0 ? b : DecimalShape{std::min(whole_a, whole_b) + scale, scale};
  if (op != '/') return {std::max(whole_a, whole_b) + scale + 1, scale};
  const int quotient_scale = std::max(6, a.scale + b.precision + 1);
  return {whole_a + b.scale + quotient_scale, quotient_scale};
}

// Past the limit the fraction gives way, down to six digits, and the result is NULL where it still does not fit.
Type DecimalResult(DecimalShape full) {
  constexpr int kMost = Type::kMaxDecimalPrecision;
  if (full.precision <= kMost) return Type::Decimal(full.precision, full.scale).NotNull();
  return Type::Decimal(kMost, std::max(kMost - (full.precision - full.scale), std::min(full.scale, 6)));
}

ExprPtr BindArithmetic(Call& call) {
  const char op = call.name[0];
  const Type right = call.type(1);
  const Type common = *CommonType({call.type(0), right});
  if (common.IsInteger()) return call.Strict(op == 'M' ? right : common);
  if (common.IsFloating()) return call.Strict(call.Unify());
  const DecimalShape shapes[] = {ShapeOf(call.type(0)), ShapeOf(right)};
  for (int i = 0; i < 2; ++i) call.args[i] = Coerce(call.args[i], Type::Decimal(shapes[i].precision, shapes[i].scale));
  const ExprPtr result = call.Returning(DecimalResult(FullShape(op, shapes[0], shapes[1])));
  return op == 'M' && right.IsInteger() && shapes[0].scale == 0 ? Coerce(result, right) : result;
}

[[noreturn]] void DivisionByZero() {
  Fail(Fault::kData, "Division by zero. Dividing by NULLIF(divisor, 0) gives NULL instead.");
}

KernelPtr OnIntegers(char op, TypeId type) {
  const int spare = SpareBits(type);
  switch (op) {
    case '+':
      return EveryRow([spare](int64_t a, int64_t b) { return WrapInteger(static_cast<uint64_t>(a) + b, spare); });
    case '-':
      return EveryRow([spare](int64_t a, int64_t b) { return WrapInteger(static_cast<uint64_t>(a) - b, spare); });
    case '*':
      return EveryRow([spare](int64_t a, int64_t b) { return WrapInteger(static_cast<uint64_t>(a) * b, spare); });
    case '/':
      return PerRow([spare](int64_t a, int64_t b) {
        if (b == 0) DivisionByZero();
        return b == -1 ? WrapInteger(-static_cast<uint64_t>(a), spare) : a / b;
      });
    default:
      return PerRow([](int64_t a, int64_t b) {
        if (b == 0) DivisionByZero();
        // Processors divide 32 bits faster.
        if ((a | b) >> 32 == 0) return int64_t{static_cast<uint32_t>(a) % static_cast<uint32_t>(b)};
        return b == -1 ? 0 : a % b;
      });
  }
}

KernelPtr OnDoubles(char op) {
  switch (op) {
    case '+':
      return EveryRow([](double a, double b) { return a + b; });
    case '-':
      return EveryRow([](double a, double b) { return a - b; });
    case '*':
      return EveryRow([](double a, double b) { return a * b; });
    case '/':
      return EveryRow([](double a, double b) { return a / b; });
    default:
      return PerRow([](double a, double b) { return std::fmod(a, b); });
  }
}

KernelPtr OnDecimals(char op, DecimalShape left, DecimalShape right, DecimalShape shape) {
  const bool cannot_overflow = FullShape(op, left, right).precision <= Type::kMaxDecimalPrecision;
  const bool divides = op == '/' || op == 'M';
  const int sign = op == '-' ? -1 : 1;
  if (cannot_overflow && op == '*') {
    return EveryRow([](Int128 a, Int128 b) { return static_cast<Int128>(static_cast<UInt128>(a) * b); });
  }
  if (cannot_overflow && !divides) {
    const UInt128 left_factor = kPowersOfTen[shape.scale - left.scale];
    const UInt128 right_factor = sign * kPowersOfTen[shape.scale - right.scale];
    return EveryRow([=](Int128 a, Int128 b) { return static_cast<Int128>(a * left_factor + b * right_factor); });
  }
  const auto compute = op == '*'   ? MultiplyDecimals
                       : op == '/' ? DivideDecimals
                       : op == 'M' ? RemainderOfDecimals
                                   : AddDecimals;
  return PerRow([=](Int128 a, Int128 b) {
    if (divides && b == 0) DivisionByZero();
    Int128 result = 0;
    return compute(a, left.scale, sign * b, right.scale, shape, result) ? std::optional(result) : std::nullopt;
  });
}

KernelPtr CompileArithmetic(const CallSite& site) {
  const char op = site.call.function[0];
  const Type& type = site.result();
  if (type.id() == kDecimal) return OnDecimals(op, ShapeOf(site.type(0)), ShapeOf(site.type(1)), ShapeOf(type));
  if (type.id() == kDouble) return OnDoubles(op);
  if (type.id() != kFloat) return OnIntegers(op, type.id());
  return Chain(OnDoubles(op), Type::Double(), CastKernel(Type::Double(), type, OnBadValue::kFail, {}));
}

bool MayDivideByZero(const Expr& call) {
  const Expr& divisor = *call.args[1];
  if (divisor.type.IsFloating()) return false;
  if (!divisor.IsLiteral()) return true;
  return divisor.type.id() == kDecimal ? divisor.literal->values<Int128>()[0] == 0 : AsInt64(divisor) == 0;
}

KernelPtr Negation(const Type& type) {
  if (type.IsFloating()) return EveryRow([](double value) { return -value; });
  if (type.id() == kDecimal) return PerRow([](Int128 value) { return -value; });
  const int spare = SpareBits(type.id());
  return EveryRow([spare](int64_t value) { return WrapInteger(-static_cast<uint64_t>(value), spare); });
}

ExprPtr BindNegation(Call& call) {
  const Expr& value = *call.args[0];
  if (!value.IsLiteral()) return call.Exactly(value.type);
  return Literal(value.type, Negation(value.type)->Run({value.type, {&value.literal, 1}, 1}));
}

ExprPtr BindIntervalSum(Call& call) { return call.Strict(call.Unify()); }

ExprPtr BindIntervalScaling(Call& call) {
  if (call.type(1).IsInterval()) std::swap(call.args[0], call.args[1]);
  if (!call.type(1).IsInteger()) call.args[1] = Coerce(call.args[1], Type::Double());
  return call.Strict(call.type(0));
}

KernelPtr CompileIntervalScaling(const CallSite& site) {
  if (site.type(1).IsInteger()) return CompileArithmetic(site);
  return PerRow([divides = site.call.function == "/"](int64_t interval, double factor) {
    const double scaled = divides ? static_cast<double>(interval) / factor : static_cast<double>(interval) * factor;
    if (!(std::abs(scaled) < 0x1p63)) Fail(Fault::kData, "The interval is out of range.");
    return static_cast<int64_t>(std::llround(scaled));
  });
}

bool ScalingCanFail(const Expr& call) {
  return !call.args[1]->type.IsInteger() || (call.function == "/" && MayDivideByZero(call));
}

constexpr Function kFunctions[] = {
    {.doc = {"+(a NUMERIC, b NUMERIC) -> the wider type",
             "The sum. Integers wrap around; a DECIMAL that needs more than 38 digits is NULL.", "1 + 2.50", "3.50"},
     .compile = CompileArithmetic,
     .bind = BindArithmetic},
    {.doc = {"-(a NUMERIC, b NUMERIC) -> the wider type", "The difference.", "1 - 3", "-2"},
     .compile = CompileArithmetic,
     .bind = BindArithmetic},
    {.doc = {"*(a NUMERIC, b NUMERIC) -> the wider type", "The product.", "1.5 * 1.5", "2.25"},
     .compile = CompileArithmetic,
     .bind = BindArithmetic},
    {.doc = {"/(a NUMERIC, b NUMERIC) -> the wider type",
             "The quotient, for integers cut towards zero. A divisor of zero fails, except for FLOAT and DOUBLE.",
             "7 / 2", "3"},
     .compile = CompileArithmetic,
     .bind = BindArithmetic,
     .can_fail = MayDivideByZero},
    {.doc = {"MOD or %(a NUMERIC, b NUMERIC) -> for integers the type of b", "The remainder, with the sign of a.",
             "MOD(-7, 3)", "-1"},
     .compile = CompileArithmetic,
     .bind = BindArithmetic,
     .can_fail = MayDivideByZero},
    {.doc = {"-(x NUMERIC|INTERVAL) -> as x", "The negation.", "-(1 + 2)", "-3"},
     .compile = [](const CallSite& site) { return Negation(site.result()); },
     .bind = BindNegation},
    {.doc = {"+(x NUMERIC|INTERVAL) -> as x", "The value itself.", "+(1 + 2)", "3"},
     .bind = [](Call& call) { return call.args[0]; }},
    {.doc = {"+(a INTERVAL, b INTERVAL) -> INTERVAL", "The sum of two intervals of one kind.",
             "INTERVAL '1' DAY + INTERVAL '2' HOUR", "+1 02:00:00.000"},
     .compile = CompileArithmetic,
     .bind = BindIntervalSum},
    {.doc = {"-(a INTERVAL, b INTERVAL) -> INTERVAL", "The difference of two intervals of one kind.",
             "INTERVAL '1' YEAR - INTERVAL '2' MONTH", "+0-10"},
     .compile = CompileArithmetic,
     .bind = BindIntervalSum},
    {.doc = {"*(a INTERVAL, b NUMERIC) -> INTERVAL", "A multiple of an interval.", "INTERVAL '1' HOUR * 1.5",
             "+0 01:30:00.000"},
     .compile = CompileIntervalScaling,
     .bind = BindIntervalScaling,
     .can_fail = ScalingCanFail},
    {.doc = {"*(a NUMERIC, b INTERVAL) -> INTERVAL", "A multiple of an interval.", "3 * INTERVAL '5' MONTH", "+1-03"},
     .bind = BindIntervalScaling},
    {.doc = {"/(a INTERVAL, b NUMERIC) -> INTERVAL", "A part of an interval.", "INTERVAL '1' DAY / 4",
             "+0 06:00:00.000"},
     .compile = CompileIntervalScaling,
     .bind = BindIntervalScaling,
     .can_fail = ScalingCanFail},
};

}  // namespace

Family ArithmeticFunctions() { return {"Arithmetic", kFunctions}; }

}  // namespace millrace
