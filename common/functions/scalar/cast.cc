#include <algorithm>
#include <cmath>

#include "common/base/text.h"
#include "common/functions/coercion.h"
#include "common/functions/registry.h"
#include "common/functions/scalar/time_parsing.h"
#include "common/values/digits.h"
#include "common/values/numbers.h"
#include "common/values/temporal.h"
#include "common/values/utf8.h"
#include "common/values/value_text.h"

namespace millrace {
namespace {

using enum TypeId;

struct Cast {
  const Type& from;
  const Type& to;
  OnBadValue on_bad_value;
  const TimeZone& zone;

  KernelPtr Between(const Type& source, const Type& target) const {
    return CastKernel(source, target, on_bad_value, zone);
  }
  KernelPtr Through(const Type& middle) const { return Chain(Between(from, middle), middle, Between(middle, to)); }
};

// What a cast from text does with text that it cannot read.
struct Unreadable {
  explicit Unreadable(const Cast& cast) : type(cast.to), fails(cast.on_bad_value == OnBadValue::kFail) {}

  std::nullopt_t operator()(std::string_view text) const {
    if (!fails) return std::nullopt;
    Fail(Fault::kData, "Cannot cast '{}' to {}. {}TRY_CAST gives NULL for such a value.", Excerpt(text),
         type.WithNullable(true).ToString(),
         type.IsTimestamp() ? "The form is 2024-01-31 23:59:59.999; TO_TIMESTAMP(text, pattern) reads others. " : "");
  }

  Type type;
  bool fails;
};

std::string_view Trimmed(std::string_view text) {
  while (!text.empty() && static_cast<uint8_t>(text.front()) <= ' ') text.remove_prefix(1);
  while (!text.empty() && static_cast<uint8_t>(text.back()) <= ' ') text.remove_suffix(1);
  return text;
}

// A fraction is allowed, and dropped.
bool ParseWholePart(std::string_view text, int64_t& value) {
  if (ParseInteger(text, value)) return true;
  const size_t point = text.find('.');
  if (point == std::string_view::npos || !std::ranges::all_of(text.substr(point + 1), IsDigit)) return false;
  const std::string_view whole = text.substr(0, point);
  value = 0;
  return whole.empty() || whole == "-" || whole == "+" || ParseInteger(whole, value);
}

std::optional<bool> ParseBoolean(std::string_view text) {
  for (const std::string_view word : {"true", "t", "yes", "y", "1"}) {
    if (EqualsIgnoreCase(text, word)) return true;
  }
  for (const std::string_view word : {"false", "f", "no", "n", "0"}) {
    if (EqualsIgnoreCase(text, word)) return false;
  }
  return std::nullopt;
}

bool ParseAsInt64(std::string_view text, const Type& type, int64_t& value) {
  if (type.IsInteger()) return ParseWholePart(text, value) && FitsInteger(value, type.id());
  if (type.id() == kDate) return ParseSqlDate(text, value);
  if (!ParseSqlTime(text, value)) return false;
  value = TruncateTime(value, type.precision());
  return true;
}

KernelPtr FromText(const Cast& cast) {
  const Unreadable bad(cast);
  if (cast.to.id() == kTimestampLtz) return cast.Through(Type::Timestamp(cast.to.precision()));
  if (cast.to.id() == kBoolean) {
    return PerRow([bad](std::string_view text) {
      const std::optional<bool> value = ParseBoolean(text);
      return value ? value : bad(text);
    });
  }
  if (cast.to.IsFloating()) {
    const auto parse = cast.to.id() == kFloat ? ParseFloat : ParseDouble;
    return PerRow([bad, parse](std::string_view text) {
      double value = 0;
      return parse(Trimmed(text), value) ? std::optional(value) : bad(text);
    });
  }
  if (cast.to.id() == kDecimal) {
    return PerRow([bad, shape = ShapeOf(cast.to)](std::string_view text) -> std::optional<Int128> {
      Int128 value = 0;
      const DecimalParse outcome = ParseDecimal(Trimmed(text), shape, value);
      if (outcome == DecimalParse::kMalformed) return bad(text);
      return outcome == DecimalParse::kOk ? std::optional(value) : std::nullopt;
    });
  }
  if (cast.to.id() == kTimestamp) {
    return PerRow([bad](std::string_view text) {
      Int128 value = 0;
      return ParseSqlTimestamp(text, value) ? std::optional(TruncateTimestamp(value, bad.type.precision())) : bad(text);
    });
  }
  return PerRow([bad](std::string_view text) {
    int64_t value = 0;
    return ParseAsInt64(Trimmed(text), bad.type, value) ? std::optional(value) : bad(text);
  });
}

KernelPtr ToText(const Cast& cast) {
  if (cast.from.IsInteger()) {
    return PerRow([](int64_t value, ColumnBuilder& out) {
      return WriteText(out, kMaxNumberText, [&](char* at) { return FormatInteger(value, at); });
    });
  }
  return PerRow([from = cast.from, printer = ValuePrinter(cast.zone)](Cell value, std::string& out) mutable {
    if (!value.is_null()) printer.Append(from, value.column, value.row, out);
    return !value.is_null();
  });
}

// Cuts, and for a fixed length pads.
KernelPtr ToLength(const Type& to) {
  const bool pads = to.id() == kChar || to.id() == kBinary;
  const size_t length = to.length();
  return PerRow([pads, length, is_text = to.IsText()](std::string_view value, ColumnBuilder& out) {
    value = value.substr(0, is_text ? OffsetOfCharacter(value, length) : length);
    const size_t padding = pads ? length - (is_text ? CountCharacters(value) : value.size()) : 0;
    if (padding == 0) return StringRef(value);
    return WriteText(out, value.size() + padding, [&](char* at) {
      return std::fill_n(std::copy(value.begin(), value.end(), at), padding, is_text ? ' ' : '\0');
    });
  });
}

// Java's conversion: NaN is 0, and what is out of range saturates, for narrow types at INT's limits.
int64_t DoubleToInteger(double value, int64_t most) {
  if (std::isnan(value)) return 0;
  if (value >= static_cast<double>(most)) return most;
  return value <= static_cast<double>(-most - 1) ? -most - 1 : static_cast<int64_t>(value);
}

KernelPtr ToInteger(const Cast& cast) {
  const int spare = SpareBits(cast.to.id());
  if (cast.from.id() == kBoolean) return EveryRow([](bool value) { return int64_t{value}; });
  if (cast.from.IsFloating()) {
    const int64_t most = MaxInteger(std::max(cast.to.id(), kInt));
    return EveryRow([spare, most](double value) { return WrapInteger(DoubleToInteger(value, most), spare); });
  }
  if (cast.from.id() == kDecimal) {
    const Int128 unit = kPowersOfTen[cast.from.scale()];
    return PerRow([spare, unit](Int128 value) { return WrapInteger(static_cast<uint64_t>(value / unit), spare); });
  }
  return EveryRow([spare](int64_t value) { return WrapInteger(value, spare); });
}

KernelPtr ToFloating(const Cast& cast) {
  const bool narrow = cast.to.id() == kFloat;
  if (cast.from.IsInteger()) {
    return EveryRow(
        [narrow](int64_t value) { return narrow ? static_cast<float>(value) : static_cast<double>(value); });
  }
  if (cast.from.IsFloating()) return EveryRow([](double value) -> double { return static_cast<float>(value); });
  if (narrow) return cast.Through(Type::Double());
  return PerRow([scale = cast.from.scale()](Int128 value) { return DecimalToDouble(value, scale); });
}

KernelPtr ToDecimal(const Cast& cast) {
  const DecimalShape shape = ShapeOf(cast.to);
  if (cast.from.IsFloating()) {
    return PerRow([shape](double value) {
      Int128 result = 0;
      return DoubleToDecimal(value, shape, result) ? std::optional(result) : std::nullopt;
    });
  }
  const DecimalShape source = ShapeOf(cast.from);
  const int gain = shape.scale - source.scale;
  const bool always_fits = gain >= 0 && source.precision + gain <= shape.precision;
  if (cast.from.IsInteger()) {
    if (gain == 0 && always_fits) return EveryRow([](int64_t value) { return Int128{value}; });
    return cast.Through(Type::Decimal(source.precision, 0));
  }
  if (always_fits) {
    const UInt128 factor = kPowersOfTen[gain];
    return EveryRow([factor](Int128 value) { return static_cast<Int128>(value * factor); });
  }
  return PerRow([source, shape](Int128 value) {
    Int128 result = 0;
    return RescaleDecimal(value, source.scale, shape, result) ? std::optional(result) : std::nullopt;
  });
}

KernelPtr ToBoolean(const Type& from) {
  if (from.IsInteger()) return EveryRow([](int64_t value) { return value != 0; });
  if (from.IsFloating()) return EveryRow([](double value) { return value != 0; });
  return EveryRow([](Int128 value) { return value != 0; });
}

KernelPtr BetweenTimes(const Cast& cast) {
  const TypeId from = cast.from.id();
  const TypeId to = cast.to.id();
  const int precision = cast.to.precision();
  if (from == to) {
    if (to == kTime) return PerRow([precision](int64_t nanos) { return TruncateTime(nanos, precision); });
    return PerRow([precision](Int128 value) { return TruncateTimestamp(value, precision); });
  }
  if (from == kTimestampLtz || to == kTimestampLtz) {
    const Type local = Type::Timestamp(from == kTimestampLtz ? cast.from.precision() : precision);
    if (!(from == kTimestampLtz ? cast.to : cast.from).SameValuesAs(local)) return cast.Through(local);
    if (to == kTimestamp) return PerRow([zone = cast.zone](Int128 at) mutable { return zone.TimestampToLocal(at); });
    return PerRow([zone = cast.zone](Int128 at) mutable { return zone.TimestampToInstant(at); });
  }
  if (from == kDate) return PerRow([](int64_t days) { return MakeTimestamp(days * kMillisPerDay); });
  if (to == kDate) return EveryRow([](Int128 value) { return FloorDiv(MillisOf(value), kMillisPerDay); });
  if (from == kTime) {
    return PerRow([precision](int64_t nanos) {
      return TruncateTimestamp(MakeTimestamp(nanos / kNanosPerMilli, nanos % kNanosPerMilli), precision);
    });
  }
  return PerRow([precision](Int128 value) {
    return TruncateTime(FloorMod(MillisOf(value), kMillisPerDay) * kNanosPerMilli + NanosOfMilli(value), precision);
  });
}

KernelPtr BetweenRows(const Cast& cast) {
  std::vector<KernelPtr> casts;
  for (size_t i = 0; i < cast.to.fields().size(); ++i) {
    casts.push_back(cast.Between(cast.from.fields()[i].type, cast.to.fields()[i].type));
  }
  return PerBatch([casts = std::move(casts)](const Arguments& args) {
    const ColumnPtr rows = Expand(args.columns[0], args.rows);
    std::vector<ColumnPtr> fields = rows->children();
    for (size_t i = 0; i < fields.size(); ++i) {
      fields[i] = casts[i]->Run({args.result.fields()[i].type, {&fields[i], 1}, args.rows, args.skipped});
    }
    return StructColumn(std::move(fields), args.rows, rows->nulls());
  });
}

KernelPtr BetweenLists(const Cast& cast) {
  return PerBatch([element_cast = cast.Between(cast.from.element(), cast.to.element())](const Arguments& args) {
    const ColumnPtr source = Expand(args.columns[0], args.rows);
    // The child may hold elements of rows that are skipped or were filtered out.
    std::vector<ListRef> lists(args.rows);
    std::vector<RowIndex> used;
    for (size_t row = 0; row < args.rows; ++row) {
      if (source->IsNull(row) || (args.skipped != nullptr && args.skipped[row] != 0)) continue;
      const ListRef list = source->values<ListRef>()[row];
      lists[row] = {static_cast<uint32_t>(used.size()), list.size};
      for (uint32_t i = 0; i < list.size; ++i) used.push_back(list.offset + i);
    }
    const Type& type = args.result.element();
    const ColumnPtr elements = Gather(source->child(0), used);
    return ListColumn(lists,
                      used.empty() ? NullColumn(type, 0) : element_cast->Run({type, {&elements, 1}, used.size()}),
                      source->nulls());
  });
}

// One bad value inside makes the whole NULL.
KernelPtr TryNested(const Cast& cast) {
  return PerRow([to = cast.to, strict = CastKernel(cast.from, cast.to, OnBadValue::kFail, cast.zone)](
                    Cell value, ColumnBuilder& out) {
    const ColumnPtr one = Repeat(value.column, value.row, 1);
    try {
      out.AppendFrom(*strict->Run({to, {&one, 1}, 1}), 0);
    } catch (const Error&) {
      out.AppendNull();
    }
  });
}

// To `to`'s scale. What does not fit becomes a number beyond every decimal, and so still compares as it should.
KernelPtr AlignDecimal(const CallSite& site) {
  return PerRow([scale = site.type(0).scale(), shape = ShapeOf(site.result())](Int128 value) {
    Int128 result = 0;
    if (RescaleDecimal(value, scale, shape, result)) return result;
    return value < 0 ? -kPowersOfTen.back() : kPowersOfTen.back();
  });
}

template <OnBadValue kOnBadValue>
KernelPtr CompileCast(const CallSite& site) {
  return CastKernel(site.type(0), site.result(), kOnBadValue, site.zone());
}

ExprPtr NeedsTarget(Call& call) { call.Refuse("Write CAST(value AS type)."); }

ColumnPtr FailOnNull(const Arguments& args) {
  const Column& values = *args.columns[0];
  for (size_t row = 0; values.nulls() != nullptr && row < args.rows; ++row) {
    if (values.IsNull(row & RowMask(values)) && (args.skipped == nullptr || args.skipped[row] == 0)) {
      Fail(Fault::kData, "{}", args.columns[1]->text(0));
    }
  }
  return args.columns[0];
}

constexpr Function kFunctions[] = {
    {.doc = {"CAST(value ANY) -> the type named",
             "Converts a value. Text that cannot be read fails the job; a DECIMAL that does not fit is NULL.",
             "CAST('42.7' AS INT)", "42"},
     .compile = CompileCast<OnBadValue::kFail>,
     .bind = NeedsTarget,
     .can_fail = [](const Expr& call) { return CastCanFail(call.args[0]->type, call.type); }},
    {.doc = {"TRY_CAST(value ANY) -> the type named", "As CAST, but NULL where that would fail.",
             "TRY_CAST('many' AS INT)", "NULL"},
     .compile = CompileCast<OnBadValue::kNull>,
     .bind = NeedsTarget},
    {.doc = {"TYPEOF(value ANY, serializable BOOLEAN = FALSE) -> STRING", "The name of the value's type.",
             "TYPEOF(1.50)", "DECIMAL(3, 2) NOT NULL"},
     .bind = [](Call& call) { return BytesLiteral(Type::String(), call.type(0).ToString()); }},
    {.doc = {"ALIGN DECIMAL(value DECIMAL) -> DECIMAL"}, .compile = AlignDecimal},
    {.doc = {"REQUIRE NOT NULL(value ANY, message STRING) -> as value"},
     .compile = [](const CallSite&) { return PerBatch(&FailOnNull); },
     .can_fail = Always},
};

}  // namespace

KernelPtr CastKernel(const Type& from, const Type& to, OnBadValue on_bad_value, const TimeZone& zone) {
  const Cast cast{from, to, on_bad_value, zone};
  if (SharesValues(from, to)) return Identity();
  if (from.id() == kNull) return PerBatch([](const Arguments& args) { return NullColumn(args.result, args.rows); });
  if (to.IsNested()) {
    if (on_bad_value == OnBadValue::kNull && CastCanFail(from, to)) return TryNested(cast);
    return to.id() == kRow ? BetweenRows(cast) : BetweenLists(cast);
  }
  if (to.IsBinary() || (to.IsText() && from.IsText())) return ToLength(to);
  if (to.IsText()) return to.SameValuesAs(Type::String()) ? ToText(cast) : cast.Through(Type::String());
  if (from.IsText()) return FromText(cast);
  if (to.IsInteger()) return ToInteger(cast);
  if (from.id() == kBoolean) return cast.Through(Type(kTinyInt));
  if (to.IsFloating()) return ToFloating(cast);
  if (to.id() == kDecimal) return ToDecimal(cast);
  return to.id() == kBoolean ? ToBoolean(from) : BetweenTimes(cast);
}

Family CastFunctions() { return {"Types", kFunctions}; }

}  // namespace millrace
