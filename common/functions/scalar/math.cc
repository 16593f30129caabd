#include <cmath>
#include <numbers>

#include "common/functions/registry.h"

namespace millrace {
namespace {

// Through a pointer, which costs little beside the function, so that they all share one loop.
KernelPtr Applying(double (*function)(double)) {
  return PerRow([function](double x) { return function(x); });
}

template <double (*kFunction)(double)>
constexpr Function Unary(Function::Doc doc) {
  return {doc, [](const CallSite&) { return Applying(kFunction); }};
}

double Log2(double x) { return std::log(x) / std::log(2.0); }
double Cotangent(double x) { return 1 / std::tan(x); }
double Degrees(double radians) { return radians * (180 / std::numbers::pi); }
double Radians(double degrees) { return degrees * (std::numbers::pi / 180); }

// Java differs from C where the base is 1 or -1.
double Power(double base, double exponent) {
  return std::abs(base) == 1 && !std::isfinite(exponent) ? std::nan("") : std::pow(base, exponent);
}

constexpr Function kFunctions[] = {
    {.doc = {"POWER(base DOUBLE, exponent DOUBLE) -> DOUBLE", "The base to a power.", "POWER(2, 10)", "1024.0"},
     .compile = Plain([](double base, double exponent) { return Power(base, exponent); })},
    Unary<std::sqrt>({"SQRT(x DOUBLE) -> DOUBLE", "The square root.", "SQRT(2.25)", "1.5"}),
    Unary<std::exp>({"EXP(x DOUBLE) -> DOUBLE", "e to a power.", "EXP(0)", "1.0"}),
    Unary<std::log>({"LN(x DOUBLE) -> DOUBLE", "The natural logarithm.", "LN(1)", "0.0"}),
    Unary<std::log>({"LOG(x DOUBLE) -> DOUBLE", "The natural logarithm.", "LOG(E())", "1.0"}),
    {.doc = {"LOG(base DOUBLE, x DOUBLE) -> DOUBLE", "The logarithm to a base.", "LOG(4, 16)", "2.0"},
     .compile = Plain([](double base, double x) { return std::log(x) / std::log(base); })},
    Unary<Log2>({"LOG2(x DOUBLE) -> DOUBLE", "The logarithm to base 2.", "LOG2(8)", "3.0"}),
    Unary<std::log10>({"LOG10(x DOUBLE) -> DOUBLE", "The logarithm to base 10.", "LOG10(1000)", "3.0"}),
    Unary<std::sin>({"SIN(x DOUBLE) -> DOUBLE", "The sine, of radians.", "SIN(PI() / 2)", "1.0"}),
    Unary<std::cos>({"COS(x DOUBLE) -> DOUBLE", "The cosine.", "COS(PI())", "-1.0"}),
    Unary<std::tan>({"TAN(x DOUBLE) -> DOUBLE", "The tangent.", "ROUND(TAN(1), 3)", "1.557"}),
    Unary<Cotangent>({"COT(x DOUBLE) -> DOUBLE", "The cotangent.", "ROUND(COT(1), 3)", "0.642"}),
    Unary<std::asin>({"ASIN(x DOUBLE) -> DOUBLE", "The arc sine.", "ROUND(ASIN(1), 3)", "1.571"}),
    Unary<std::acos>({"ACOS(x DOUBLE) -> DOUBLE", "The arc cosine.", "ACOS(1)", "0.0"}),
    Unary<std::atan>({"ATAN(x DOUBLE) -> DOUBLE", "The arc tangent.", "ROUND(ATAN(1), 3)", "0.785"}),
    {.doc = {"ATAN2(y DOUBLE, x DOUBLE) -> DOUBLE", "The angle of the point (x, y).", "ROUND(ATAN2(1, -1), 3)",
             "2.356"},
     .compile = Plain([](double y, double x) { return std::atan2(y, x); })},
    Unary<std::sinh>({"SINH(x DOUBLE) -> DOUBLE", "The hyperbolic sine.", "ROUND(SINH(1), 3)", "1.175"}),
    Unary<std::cosh>({"COSH(x DOUBLE) -> DOUBLE", "The hyperbolic cosine.", "ROUND(COSH(1), 3)", "1.543"}),
    Unary<std::tanh>({"TANH(x DOUBLE) -> DOUBLE", "The hyperbolic tangent.", "ROUND(TANH(1), 3)", "0.762"}),
    Unary<Degrees>({"DEGREES(radians DOUBLE) -> DOUBLE", "An angle in degrees.", "DEGREES(PI())", "180.0"}),
    Unary<Radians>({"RADIANS(degrees DOUBLE) -> DOUBLE", "An angle in radians.", "RADIANS(180)", "3.141592653589793"}),
    {.doc = {"PI() -> DOUBLE", "The number pi.", "PI()", "3.141592653589793"},
     .bind = [](Call&) { return DoubleLiteral(Type::Double(), std::numbers::pi); }},
    {.doc = {"E() -> DOUBLE", "The number e.", "E()", "2.718281828459045"},
     .bind = [](Call&) { return DoubleLiteral(Type::Double(), std::numbers::e); }},
};

}  // namespace

Family MathFunctions() { return {"Mathematics", kFunctions}; }

}  // namespace millrace
