#include <algorithm>
#include <cmath>

#include "common/values/decimal.h"
#include "common/values/numbers.h"
#include "taskmanager/operators/aggregates/flat_accumulator.h"

namespace millrace::aggregates {
namespace {

using enum AggregateId;

// Groups are aligned to 8 bytes only.
using PackedInt128 [[gnu::aligned(8)]] = Int128;

// An exact sum. `carry` counts how often it left 128 bits, so that removing rows can bring it back.
struct WideSum {
  PackedInt128 low;
  int64_t carry;

  void Add(Int128 value) {
    Int128 sum;
    if (__builtin_add_overflow(low, value, &sum)) carry += value < 0 ? -1 : 1;
    low = sum;
  }
  void Add(const WideSum& other) {
    Add(other.low);
    carry += other.carry;
  }
  bool Fits() const { return carry == 0 && FitsDecimal(low, Type::kMaxDecimalPrecision); }
};

// A sum that keeps its rounding error and counts infinities apart. So it hardly depends on the order of the rows, and
// a huge value or NaN leaves no trace once it is removed.
struct RealSum {
  double high;
  double error;
  int32_t above;  // NaN counts as both infinities.
  int32_t below;

  void Add(double value, int64_t weight) {
    if (std::isfinite(value)) [[likely]] {
      return AddFinite(value * static_cast<double>(weight));
    }
    if (!(value < 0)) above += static_cast<int32_t>(weight);
    if (!(value > 0)) below += static_cast<int32_t>(weight);
  }
  void AddFinite(double value) {
    const double sum = high + value;
    const double taken = sum - high;
    error += (high - (sum - taken)) + (value - taken);
    high = sum;
  }
  void Add(const RealSum& other) {
    AddFinite(other.high);
    error += other.error;
    above += other.above;
    below += other.below;
  }
  long double Total() const {
    if (above != 0 || below != 0) return below == 0 ? INFINITY : above == 0 ? -INFINITY : NAN;
    return std::isfinite(high) ? static_cast<long double>(high) + error : high;
  }
};

// What the kernels know of their call.
struct Result {
  AggregateId id;
  TypeId type;
  int argument_scale;
  DecimalShape shape;

  bool is_root() const { return id == kStddevPop || id == kStddevSamp; }
  // What a variance is divided by. The result is NULL unless it is positive.
  int64_t Freedom(int64_t count) const { return id == kVarSamp || id == kStddevSamp ? count - 1 : count; }

  void AppendInteger(Int128 value, ColumnBuilder& out) const {
    out.Append(WrapInteger(static_cast<uint64_t>(value), SpareBits(type)));
  }
  void AppendReal(long double value, ColumnBuilder& out) const {
    out.Append(type == TypeId::kFloat ? double{static_cast<float>(value)} : static_cast<double>(value));
  }
};

struct Count {
  struct Value {};
  using State = int64_t;

  static void Add(State& state, Value /*value*/, int64_t weight) { state += weight; }
  static void Merge(State& state, State later) { state += later; }
  static void Read(State state, ColumnBuilder& out) { out.Append(state); }
};

// It wraps around, as Flink's does.
struct IntegerSum : Result {
  using Value = int64_t;
  struct State {
    uint64_t sum;
    int64_t count;
  };

  static void Add(State& state, Value value, int64_t weight) {
    Merge(state, {static_cast<uint64_t>(value) * static_cast<uint64_t>(weight), weight});
  }
  static void Merge(State& state, const State& later) {
    state.sum += later.sum;
    state.count += later.count;
  }
  void Read(const State& state, ColumnBuilder& out) const {
    if (state.count == 0 && id != kSumOrZero) return out.AppendNull();
    AppendInteger(state.sum, out);
  }
};

struct IntegerMean : Result {
  using Value = int64_t;
  struct State {
    PackedInt128 sum;
    int64_t count;
  };

  static void Add(State& state, Value value, int64_t weight) { Merge(state, {Int128{value} * weight, weight}); }
  static void Merge(State& state, const State& later) {
    state.sum += later.sum;
    state.count += later.count;
  }
  static void Read(const State& state, ColumnBuilder& out) {
    if (state.count <= 0) return out.AppendNull();
    const auto narrow = static_cast<int64_t>(state.sum);
    out.Append(narrow == state.sum ? narrow / state.count : static_cast<int64_t>(state.sum / state.count));
  }
};

struct DecimalSum : Result {
  using Value = Int128;
  struct State {
    WideSum sum;
    int64_t count;
  };

  static void Add(State& state, Value value, int64_t weight) {
    state.sum.Add(value * weight);
    state.count += weight;
  }
  static void Merge(State& state, const State& later) {
    state.sum.Add(later.sum);
    state.count += later.count;
  }
  void Read(const State& state, ColumnBuilder& out) const {
    Int128 result = state.sum.low;
    const bool known = (state.count != 0 || id == kSumOrZero) && state.sum.Fits() &&
                       (id != kAvg || DivideDecimals(state.sum.low, argument_scale, state.count, 0, shape, result));
    known ? out.Append(result) : out.AppendNull();
  }
};

struct FloatingSum : Result {
  using Value = double;
  struct State {
    RealSum sum;
    int64_t count;
  };

  static void Add(State& state, Value value, int64_t weight) {
    state.sum.Add(value, weight);
    state.count += weight;
    if (state.count == 0) state = {};
  }
  static void Merge(State& state, const State& later) {
    state.sum.Add(later.sum);
    state.count += later.count;
  }
  void Read(const State& state, ColumnBuilder& out) const {
    if (state.count == 0 && id != kSumOrZero) return out.AppendNull();
    AppendReal(id == kAvg ? state.sum.Total() / state.count : state.sum.Total(), out);
  }
};

// Flink's formula, (SUM(x * x) - SUM(x) * SUM(x) / n) / n, in the arithmetic of the argument's type.
template <typename T>
struct ExactVariance : Result {
  using Value = T;
  struct State {
    WideSum sum;
    WideSum squares;
    int64_t count;
  };

  DecimalShape square_shape() const { return {Type::kMaxDecimalPrecision, std::min(2 * argument_scale, 12)}; }

  void Add(State& state, Value value, int64_t weight) const {
    Int128 square = 0;
    const bool fits = square_shape().scale == 2 * argument_scale
                          ? !__builtin_mul_overflow(value, value, &square)
                          : MultiplyDecimals(value, argument_scale, value, argument_scale, square_shape(), square);
    fits ? state.squares.Add(square * weight) : void(state.squares.carry += weight);
    state.sum.Add(Int128{value} * weight);
    state.count += weight;
  }
  static void Merge(State& state, const State& later) {
    state.sum.Add(later.sum);
    state.squares.Add(later.squares);
    state.count += later.count;
  }
  void Read(const State& state, ColumnBuilder& out) const {
    if (Freedom(state.count) <= 0 || !state.sum.Fits() || !state.squares.Fits()) return out.AppendNull();
    type == TypeId::kDecimal ? ReadDecimal(state, out) : ReadInteger(state, out);
  }

  void ReadInteger(const State& state, ColumnBuilder& out) const {
    // The square of the sum may not fit where its quotient does.
    const Int128 whole = state.sum.low / state.count;
    const Int128 rest = state.sum.low % state.count;
    const Int128 correction = whole * (state.sum.low + rest) + rest * rest / state.count;
    const Int128 variance = (state.squares.low - correction) / Freedom(state.count);
    AppendInteger(is_root() ? static_cast<Int128>(std::sqrt(static_cast<long double>(variance))) : variance, out);
  }

  void ReadDecimal(const State& state, ColumnBuilder& out) const {
    // By SQL's rules for products and quotients, every step has six decimals.
    constexpr DecimalShape kStep{Type::kMaxDecimalPrecision, 6};
    Int128 square = 0;
    Int128 correction = 0;
    Int128 spread = 0;
    Int128 variance = 0;
    Int128 result = 0;
    const bool known =
        MultiplyDecimals(state.sum.low, argument_scale, state.sum.low, argument_scale, kStep, square) &&
        DivideDecimals(square, kStep.scale, state.count, 0, kStep, correction) &&
        AddDecimals(state.squares.low, square_shape().scale, -correction, kStep.scale, kStep, spread) &&
        DivideDecimals(std::max<Int128>(spread, 0), kStep.scale, Freedom(state.count), 0, kStep, variance) &&
        (is_root() ? DoubleToDecimal(std::sqrt(DecimalToDouble(variance, kStep.scale)), shape, result)
                   : RescaleDecimal(variance, kStep.scale, shape, result));
    known ? out.Append(result) : out.AppendNull();
  }
};

struct FloatingVariance : Result {
  using Value = double;
  struct State {
    RealSum sum;
    RealSum squares;
    int64_t count;
  };

  static void Add(State& state, Value value, int64_t weight) {
    const long double square = static_cast<long double>(value) * value;
    const auto rounded = static_cast<double>(square);
    state.sum.Add(value, weight);
    state.squares.Add(rounded, weight);
    if (std::isfinite(rounded)) state.squares.error += static_cast<double>((square - rounded) * weight);
    state.count += weight;
    if (state.count == 0) state = {};
  }
  static void Merge(State& state, const State& later) {
    state.sum.Add(later.sum);
    state.squares.Add(later.squares);
    state.count += later.count;
  }
  void Read(const State& state, ColumnBuilder& out) const {
    if (Freedom(state.count) <= 0) return out.AppendNull();
    const long double sum = state.sum.Total();
    const long double squares = state.squares.Total();
    long double spread = squares - sum * sum / state.count;
    // What is left of equal values is rounding, and may be negative.
    if (spread < squares * 0x1p-61L) spread = 0;
    const long double variance = spread / Freedom(state.count);
    AppendReal(is_root() ? std::sqrt(variance) : variance, out);
  }
};

}  // namespace

std::unique_ptr<Accumulator> MakeArithmeticAccumulator(const Accumulator::Setup& setup) {
  const AggregateId id = setup.function.id;
  if (id == kCount) return MakeFlat(Count{}, setup);
  const Type& type = setup.function.type;
  const Result result{id, type.id(), setup.types[0].scale(), {type.precision(), type.scale()}};
  const bool is_variance = id >= kVarPop;
  if (type.IsFloating()) {
    return is_variance ? MakeFlat(FloatingVariance{result}, setup) : MakeFlat(FloatingSum{result}, setup);
  }
  if (type.id() == TypeId::kDecimal) {
    return is_variance ? MakeFlat(ExactVariance<Int128>{result}, setup) : MakeFlat(DecimalSum{result}, setup);
  }
  if (is_variance) return MakeFlat(ExactVariance<int64_t>{result}, setup);
  return id == kAvg ? MakeFlat(IntegerMean{result}, setup) : MakeFlat(IntegerSum{result}, setup);
}

}  // namespace millrace::aggregates
