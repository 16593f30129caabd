#include <algorithm>
#include <cmath>

#include "common/functions/coercion.h"
#include "common/functions/registry.h"
#include "common/functions/scalar/decimal_digits.h"
#include "common/values/numbers.h"

namespace millrace {
namespace {

using enum TypeId;

// Rounding to more places than this, on either side of the point, is as rounding to these.
constexpr int64_t kMostPlaces = 400;

// Drops the last `digits` of an integer, leaving the count of whole units.
template <typename T>
T Units(T value, int64_t digits, bool truncates) {
  if (digits > (sizeof(T) == 8 ? 18 : 38)) return 0;
  const auto unit = static_cast<T>(kPowersOfTen[digits]);
  const T units = value / unit;
  const T rest = value - units * unit;
  return truncates || (rest < 0 ? -rest : rest) < unit / 2 ? units : units + (value < 0 ? -1 : 1);
}

double RoundDouble(double value, int64_t places, bool truncates) {
  if (!std::isfinite(value)) return value;
  if (places >= 0 && places <= 15) {
    // Away from the edge between two results, the binary value rounds as its digits do.
    const auto factor = static_cast<double>(static_cast<int64_t>(kPowersOfTen[places]));
    const double shifted = std::abs(value) * factor + (truncates ? 0 : 0.5);
    const auto whole = static_cast<double>(static_cast<int64_t>(std::min(shifted, 1e11)));
    if (shifted - whole > 1e-4 && shifted - whole < 1 - 1e-4 && whole < 1e11)
      return std::copysign(whole / factor, value) + 0.0;
  }
  DecimalDigits number = DecimalDigits::Of(value);
  number.Keep(number.point + std::clamp(places, -kMostPlaces, kMostPlaces), truncates);
  return std::copysign(number.ToDouble(), value) + 0.0;
}

ExprPtr BindRound(Call& call) {
  const Type& type = call.type(0);
  const std::optional<int64_t> places = AsInt64(*call.args[1]);
  if (type.id() != kDecimal || places >= type.scale()) return call.Strict(type);
  if (!places) return call.Returning(type.WithNullable(true));
  const int scale = static_cast<int>(std::max<int64_t>(*places, 0));
  const int precision = type.precision() - type.scale() + 1 + scale;
  constexpr int kMost = Type::kMaxDecimalPrecision;
  return call.Returning(Type::Decimal(std::min(precision, kMost), scale).WithNullable(precision > kMost));
}

KernelPtr CompileRound(const CallSite& site) {
  const bool truncates = site.call.function == "TRUNCATE";
  const Type& type = site.result();
  if (type.IsFloating()) {
    return PerRow([truncates, narrow = type.id() == kFloat](double value, int64_t places) {
      const double rounded = RoundDouble(value, places, truncates);
      return narrow ? static_cast<float>(rounded) : rounded;
    });
  }
  if (type.IsInteger()) {
    return PerRow([truncates, spare = SpareBits(type.id())](int64_t value, int64_t places) {
      if (places >= 0) return value;
      const int64_t digits = -std::max<int64_t>(places, -20);
      return WrapInteger(static_cast<uint64_t>(Units(Int128{value}, digits, truncates) * kPowersOfTen[digits]), spare);
    });
  }
  return PerRow([truncates, scale = site.type(0).scale(), shape = ShapeOf(type)](Int128 value, int64_t places) {
    const int64_t kept = std::clamp<int64_t>(places, -kMostPlaces, scale);
    if (kept < scale) {
      const bool is_small = value == static_cast<int64_t>(value) && scale - kept <= 18;
      value = is_small ? Units(static_cast<int64_t>(value), scale - kept, truncates)
                       : Units(value, scale - kept, truncates);
    }
    return value == 0 || RescaleDecimal(value, static_cast<int>(kept), shape, value) ? std::optional(value)
                                                                                     : std::nullopt;
  });
}

ExprPtr BindToWhole(Call& call) {
  const Type& type = call.type(0);
  if (type.IsInteger()) return call.args[0];
  return call.Strict(type.IsFloating() ? type : Type::Decimal(type.precision(), 0));
}

KernelPtr CompileToWhole(const CallSite& site) {
  const bool up = site.call.function == "CEIL";
  if (site.result().IsFloating())
    return EveryRow([up](double value) { return up ? std::ceil(value) : std::floor(value); });
  return PerRow([up, unit = kPowersOfTen[site.type(0).scale()]](Int128 value) {
    const Int128 whole = value / unit;
    return up ? whole + (value > whole * unit ? 1 : 0) : whole - (value < whole * unit ? 1 : 0);
  });
}

KernelPtr CompileAbs(const CallSite& site) {
  const Type& type = site.result();
  if (type.IsFloating()) return EveryRow([](double value) { return std::abs(value); });
  if (type.id() == kDecimal) return PerRow([](Int128 value) { return value < 0 ? -value : value; });
  return EveryRow([spare = SpareBits(type.id())](int64_t value) {
    return WrapInteger(value < 0 ? -static_cast<uint64_t>(value) : value, spare);
  });
}

ExprPtr BindSign(Call& call) {
  const Type& type = call.type(0);
  if (type.id() != kDecimal || type.precision() > type.scale()) return call.Strict(type);
  const int scale = std::min(type.scale(), Type::kMaxDecimalPrecision - 1);
  return call.Strict(Type::Decimal(scale + 1, scale));
}

KernelPtr CompileSign(const CallSite& site) {
  const Type& type = site.result();
  if (type.IsFloating()) return EveryRow([](double value) { return value > 0 ? 1 : value < 0 ? -1 : value; });
  if (type.IsInteger()) return EveryRow([](int64_t value) { return std::clamp<int64_t>(value, -1, 1); });
  return EveryRow([one = kPowersOfTen[type.scale()]](Int128 value) { return value > 0 ? one : value < 0 ? -one : 0; });
}

constexpr Function kFunctions[] = {
    {.doc = {"ROUND(x NUMERIC, places INTEGER = 0) -> as x",
             "Rounds to decimal places, which may be negative. A half rounds away from zero.", "ROUND(2.345, 2)",
             "2.35"},
     .compile = CompileRound,
     .bind = BindRound},
    {.doc = {"TRUNCATE(x NUMERIC, places INTEGER = 0) -> as x", "Rounds towards zero.", "TRUNCATE(-1299, -2)", "-1200"},
     .compile = CompileRound,
     .bind = BindRound},
    {.doc = {"FLOOR(x NUMERIC) -> as x", "The largest whole number that is not greater.", "FLOOR(-1.5)", "-2"},
     .compile = CompileToWhole,
     .bind = BindToWhole},
    {.doc = {"CEIL or CEILING(x NUMERIC) -> as x", "The smallest whole number that is not less.", "CEIL(-1.5)", "-1"},
     .compile = CompileToWhole,
     .bind = BindToWhole},
    {.doc = {"ABS(x NUMERIC|INTERVAL) -> as x", "The absolute value.", "ABS(-1.5)", "1.5"}, .compile = CompileAbs},
    {.doc = {"SIGN(x NUMERIC) -> as x", "-1, 0 or 1.", "SIGN(-7)", "-1"}, .compile = CompileSign, .bind = BindSign},
};

}  // namespace

Family RoundingFunctions() { return {"Rounding and signs", kFunctions}; }

}  // namespace millrace
