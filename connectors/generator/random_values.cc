#include <cfloat>
#include <cmath>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/calendar.h"
#include "common/values/decimal.h"
#include "common/values/numbers.h"
#include "common/values/time_zone.h"
#include "connectors/generator/generator.h"

namespace millrace::generator {
namespace {

using sdk::Cell;

// The options of one column or part.
class FieldOptions {
 public:
  FieldOptions(const sdk::Options& options, const std::string& path)
      : options_(options), prefix_("fields." + path + '.') {}

  bool Has(const std::string& name) const { return options_.Has(prefix_ + name); }
  bool Boolean(const std::string& name) const { return options_.Boolean(prefix_ + name); }
  double Number(const std::string& name) const { return options_.Number(prefix_ + name); }
  int64_t Integer(const std::string& name, int64_t otherwise) const {
    return Has(name) ? options_.Integer(prefix_ + name) : otherwise;
  }

  template <typename T, typename Parse>
  std::pair<T, T> Bounds(T lowest, T highest, Parse parse) const {
    const auto read = [&](const std::string& name, T& bound) {
      if (Has(name) && !parse(Trim(options_.String(prefix_ + name)), bound))
        Refuse(name, "is no value of the column's type");
    };
    read("min", lowest);
    read("max", highest);
    if (lowest > highest) Refuse("min", "is above the column's maximum");
    return {lowest, highest};
  }

  [[noreturn]] void Refuse(std::string_view name, std::string_view fault) const {
    Fail(Fault::kUser, "option '{}{}' {}", prefix_, name, fault);
  }

 private:
  const sdk::Options& options_;
  const std::string prefix_;
};

Maker RandomInteger(sdk::Field field, const FieldOptions& options) {
  const auto type = static_cast<TypeId>(field.type());
  constexpr int64_t kMostMonths = 120'000;
  const int64_t most = type == TypeId::kIntervalMonths ? kMostMonths : MaxInteger(type);
  const auto parse = [&](std::string_view text, int64_t& bound) {
    return ParseInteger(text, bound) && FitsInteger(bound, type);
  };
  const auto [low, high] = options.Bounds<int64_t>(type == TypeId::kIntervalMonths ? 0 : -most - 1, most, parse);
  return [low = low, high = high](Cell cell, Draw& draw) { cell.Set(draw.Between(low, high)); };
}

Maker RandomFloat(sdk::Field field, const FieldOptions& options) {
  const bool narrow = field.type() == sdk::TypeId::kFloat;
  const auto [low, high] = options.Bounds<double>(0, narrow ? FLT_MAX : DBL_MAX, narrow ? ParseFloat : ParseDouble);
  return [low = low, high = high](Cell cell, Draw& draw) { cell.Set(std::lerp(low, high, draw.Fraction())); };
}

Maker RandomDecimal(sdk::Field field, const FieldOptions& options) {
  const DecimalShape shape{field.precision(), field.scale()};
  const Int128 most = kPowersOfTen[shape.precision] - 1;
  const auto parse = [&](std::string_view text, Int128& bound) {
    const DecimalParse parsed = ParseDecimal(text, shape, bound);
    if (parsed == DecimalParse::kOverflow) bound = text.starts_with('-') ? -most : most;
    return parsed != DecimalParse::kMalformed;
  };
  const auto [low, high] =
      options.Bounds<Int128>(options.Has("max") && options.Number("max") < 0 ? -most : 0, most, parse);
  return [low = low, choices = static_cast<UInt128>(high) - low + 1, shape](Cell cell, Draw& draw) {
    const UInt128 high_bits = UInt128{draw.Bits()} << 64;
    cell.Set(sdk::Decimal{static_cast<Int128>(low + (high_bits | draw.Bits()) % choices), shape.scale});
  };
}

Maker RandomString(sdk::Field field, const FieldOptions& options) {
  const bool is_fixed = field.type() == sdk::TypeId::kChar || field.type() == sdk::TypeId::kBinary;
  const int64_t length = options.Integer("length", field.precision() == Type::kMaxLength ? 100 : field.precision());
  if (is_fixed && options.Boolean("var-len")) options.Refuse("var-len", "does not suit a type of fixed length");
  if (is_fixed ? options.Has("length") : length > field.precision())
    options.Refuse("length", "does not fit the column's type");
  const bool is_text = field.type() <= sdk::TypeId::kVarchar;
  return [length, is_text, varies = options.Boolean("var-len") && length > 0, text = std::string()](
             Cell cell, Draw& draw) mutable {
    const size_t size = varies ? draw.Between(1, length) : length;
    text.resize(size + sizeof(uint64_t));
    for (size_t i = 0; i < size; i += sizeof(uint64_t)) {
      // Eight hexadecimal digits at once.
      constexpr uint64_t kOnes = 0x0101'0101'0101'0101;
      const uint64_t bits = draw.Bits();
      const uint64_t digits = bits & 15 * kOnes;
      Store(text.data() + i,
            is_text ? digits + '0' * kOnes + ((digits + 6 * kOnes) >> 4 & kOnes) * ('a' - '9' - 1) : bits);
    }
    cell.Set(std::string_view(text.data(), size));
  };
}

Maker MakeCollection(sdk::Field field, const std::string& path, const sdk::Options& options, int64_t usual_length,
                     const LeafMaker& leaf) {
  const int64_t length = FieldOptions(options, path).Integer("length", usual_length);
  const auto part = [&](sdk::Field type, const char* name) {
    return MakeNested(type, path + name, options, usual_length, leaf);
  };
  if (field.type() == sdk::TypeId::kArray) {
    return [length, element = part(field[0], ".element")](Cell cell, Draw& draw) {
      cell.SetEmpty();
      for (int64_t i = 0; i < length; ++i) element(cell.Append(), draw);
    };
  }
  const bool is_map = field.type() == sdk::TypeId::kMap;
  const Maker value = is_map ? part(field[0][1], ".value") : [](Cell cell, Draw& /*draw*/) { cell.Set(1); };
  return [length, key = part(field[0][0], is_map ? ".key" : ".element"), value](Cell cell, Draw& draw) {
    cell.SetEmpty();
    for (int64_t i = 0; i < length; ++i) {
      const Cell entry = cell.Append();
      key(entry[0], draw);
      value(entry[1], draw);
    }
  };
}

Maker MakeNotNull(sdk::Field field, const std::string& path, const sdk::Options& options, int64_t usual_length,
                  const LeafMaker& leaf) {
  if (field.type() < sdk::TypeId::kArray) return leaf(field, path);
  if (field.type() != sdk::TypeId::kRow) return MakeCollection(field, path, options, usual_length, leaf);
  std::vector<Maker> parts;
  for (size_t i = 0; i < field.size(); ++i)
    parts.push_back(MakeNested(field[i], path + '.' + field[i].name(), options, usual_length, leaf));
  return [parts](Cell cell, Draw& draw) {
    for (size_t i = 0; i < parts.size(); ++i) parts[i](cell[i], draw);
  };
}

}  // namespace

Maker MakeNested(sdk::Field field, const std::string& path, const sdk::Options& options, int64_t usual_length,
                 const LeafMaker& leaf) {
  const FieldOptions own(options, path);
  const double null_rate = own.Number("null-rate");
  if (null_rate < 0 || null_rate > 1) own.Refuse("null-rate", "must be from 0 to 1");
  if (null_rate > 0 && !field.nullable()) own.Refuse("null-rate", "does not suit a column that is NOT NULL");
  Maker make = MakeNotNull(field, path, options, usual_length, leaf);
  if (null_rate == 0) return make;
  return [null_rate, make](Cell cell, Draw& draw) {
    if (draw.Fraction() >= null_rate) make(cell, draw);
  };
}

Maker MakeClock(sdk::Field field, const sdk::Table& table, std::function<int64_t(Draw&)> offset) {
  TimeZone zone = field.type() == sdk::TypeId::kTimestampLtz ? TimeZone() : TimeZone::Named(table.subtask().time_zone);
  return [zone, offset = std::move(offset), kind = field.kind()](Cell cell, Draw& draw) mutable {
    const int64_t millis = zone.ToLocal(draw.now_millis() + offset(draw));
    if (kind == sdk::Kind::kDate) return cell.Set(sdk::Date{FloorDiv(millis, kMillisPerDay)});
    if (kind == sdk::Kind::kTime) return cell.Set(sdk::Time{FloorMod(millis, kMillisPerDay) * kNanosPerMilli});
    cell.Set(sdk::Timestamp{millis});
  };
}

Maker MakeRandom(sdk::Field field, const std::string& path, const sdk::Table& table) {
  const FieldOptions options(table.options(), path);
  const sdk::Kind kind = field.kind();
  const bool is_number = kind == sdk::Kind::kInteger || kind == sdk::Kind::kFloat || kind == sdk::Kind::kDecimal;
  const std::pair<const char*, bool> suited[] = {{"min", is_number},
                                                 {"max", is_number},
                                                 {"length", kind == sdk::Kind::kString},
                                                 {"var-len", kind == sdk::Kind::kString},
                                                 {"max-past", kind == sdk::Kind::kTimestamp}};
  for (const auto& [name, suits] : suited) {
    if (!suits && options.Has(name)) options.Refuse(name, "does not suit the column's type");
  }
  switch (kind) {
    case sdk::Kind::kBoolean:
      return [](Cell cell, Draw& draw) { cell.Set(draw.Between(0, 1) == 1); };
    case sdk::Kind::kInteger:
      return RandomInteger(field, options);
    case sdk::Kind::kFloat:
      return RandomFloat(field, options);
    case sdk::Kind::kDecimal:
      return RandomDecimal(field, options);
    case sdk::Kind::kString:
      return RandomString(field, options);
    case sdk::Kind::kAny:
      return [](Cell /*cell*/, Draw& /*draw*/) {};
    default:
      return MakeClock(field, table,
                       [past = options.Integer("max-past", 0)](Draw& draw) { return -draw.Between(0, past); });
  }
}

}  // namespace millrace::generator
