#include <unicode/locid.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "common/functions/registry.h"
#include "common/functions/scalar/decimal_digits.h"
#include "common/values/digits.h"
#include "common/values/numbers.h"
#include "common/values/utf8.h"
#include "common/values/value_text.h"

namespace millrace {
namespace {

using Text = std::string_view;

// %[position$][flags][width][.precision]conversion
struct Specifier {
  bool Parse(Text& format) {
    Text numbered = format;
    if (ConsumeDigits(numbered, 1, 9, position) && Consume(numbered, '$')) {
      format = numbered;
    } else {
      position = 0;
    }
    flags = format.substr(0, format.find_first_not_of("-#+ 0,(<"));
    format.remove_prefix(flags.size());
    ConsumeDigits(format, 0, 8, width);
    if (Consume(format, '.') && !ConsumeDigits(format, 1, 6, precision.emplace())) return false;
    if (format.empty() || (width == 0 && (Has('-') || Has('0')))) return false;
    upper = format[0] >= 'A' && format[0] <= 'Z';
    conversion = upper ? static_cast<char>(format[0] | 0x20) : format[0];
    format.remove_prefix(1);
    return true;
  }
  bool Has(char flag) const { return flags.find(flag) != Text::npos; }

  size_t position = 0;
  Text flags;
  size_t width = 0;
  std::optional<int64_t> precision;
  char conversion = 0;
  bool upper = false;
};

std::string InUpperCase(const std::string& text) {
  std::string upper;
  return icu::UnicodeString::fromUTF8(text).toUpper(icu::Locale::getRoot()).toUTF8String(upper);
}

// Adds the sign, the separators of thousands, and zeros.
std::string Decorated(const Specifier& spec, bool negative, std::string digits, Text prefix = "") {
  if (spec.Has(',')) {
    for (size_t end = std::min(digits.find('.'), digits.size()); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  }
  std::string text(!prefix.empty() ? prefix
                   : negative      ? (spec.Has('(') ? "(" : "-")
                   : spec.Has('+') ? "+"
                   : spec.Has(' ') ? " "
                                   : "");
  if (negative && spec.Has('(')) digits += ')';
  if (spec.Has('0') && text.size() + digits.size() < spec.width)
    text.append(spec.width - text.size() - digits.size(), '0');
  return text + digits;
}

std::string IntegerText(const Specifier& spec, const Type& type, int64_t value) {
  const bool is_signed = spec.conversion == 'd';
  const int spare = SpareBits(type.id());
  const uint64_t magnitude = !is_signed  ? static_cast<uint64_t>(value) << spare >> spare
                             : value < 0 ? -static_cast<uint64_t>(value)
                                         : value;
  char digits[64];
  char* end = std::to_chars(digits, std::end(digits), magnitude, is_signed ? 10 : spec.conversion == 'x' ? 16 : 8).ptr;
  return Decorated(spec, is_signed && value < 0, std::string(digits, end),
                   !spec.Has('#')           ? ""
                   : spec.conversion == 'x' ? "0x"
                                            : "0");
}

std::string FixedPoint(const DecimalDigits& number, int64_t point, int64_t places) {
  std::string text = point <= 0 ? "0" : "";
  for (int64_t i = 0; i < point; ++i) text += number.At(i);
  if (places > 0) text += '.';
  for (int64_t i = 0; i < places; ++i) text += number.At(point + i);
  return text;
}

std::string FractionText(const Specifier& spec, DecimalDigits number) {
  int64_t places = spec.precision.value_or(6);
  if (spec.conversion == 'f') {
    number.Keep(number.point + places);
    return FixedPoint(number, number.point, places);
  }
  if (spec.conversion == 'g') places = std::max<int64_t>(places, 1) - 1;
  number.Keep(places + 1);
  const int64_t exponent = number.point - 1;
  if (spec.conversion == 'g' && exponent >= -4 && exponent <= places)
    return FixedPoint(number, number.point, places - exponent);
  return FixedPoint(number, 1, places) + (exponent < 0 ? "e-" : "e+") + (std::abs(exponent) < 10 ? "0" : "") +
         std::to_string(std::abs(exponent));
}

class Printf {
 public:
  explicit Printf(const CallSite& site) : printer_(site.zone()) {
    for (size_t i = 1; i < site.call.args.size(); ++i) types_.push_back(site.type(i));
  }

  bool operator()(Text format, Rest values, std::string& out) {
    size_t next = 0;
    size_t index = values.size();
    while (true) {
      const Text plain = format.substr(0, format.find('%'));
      out += plain;
      format.remove_prefix(plain.size());
      if (!Consume(format, '%')) return true;
      Specifier spec;
      if (!spec.Parse(format)) return false;
      std::optional<std::string> text = spec.conversion == 'n' ? "\n" : "%";
      if (spec.conversion != 'n' && spec.conversion != '%') {
        if (!spec.Has('<')) index = spec.position > 0 ? spec.position - 1 : next++;
        if (index >= values.size() || !(text = Convert(spec, types_[index], values[index]))) return false;
      }
      if (spec.upper) text = InUpperCase(*text);
      const size_t padding = spec.width - std::min(spec.width, CountCharacters(*text));
      CheckTextSize(out.size() + padding + text->size());
      out.append(spec.Has('-') ? 0 : padding, ' ').append(*text);
      out.append(spec.Has('-') ? padding : 0, ' ');
    }
  }

 private:
  std::optional<std::string> Convert(const Specifier& spec, const Type& type, Cell value) {
    const char conversion = spec.conversion;
    if (Text("sbdxocfeg").find(conversion) == Text::npos) return std::nullopt;
    if (conversion == 's' || conversion == 'b' || value.is_null()) {
      std::string text = GeneralText(conversion, type, value);
      if (spec.precision) text.resize(OffsetOfCharacter(text, *spec.precision));
      return text;
    }
    if (conversion == 'f' || conversion == 'e' || conversion == 'g') {
      if (type.id() == TypeId::kDecimal) {
        return Decorated(spec, value.as<Int128>() < 0,
                         FractionText(spec, DecimalDigits::Of(value.as<Int128>(), type.scale())));
      }
      if (!type.IsFloating()) return std::nullopt;
      const double number = value.as<double>();
      if (!std::isfinite(number)) return GeneralText('s', type, value);
      return Decorated(spec, std::signbit(number), FractionText(spec, DecimalDigits::Of(number)));
    }
    if (!type.IsInteger() || spec.precision) return std::nullopt;
    if (conversion != 'c') return IntegerText(spec, type, value.as<int64_t>());
    if (value.as<int64_t>() < 0 || value.as<int64_t>() > 0x10FFFF) return std::nullopt;
    std::string character;
    AppendCharacter(value.as<int64_t>(), character);
    return character;
  }

  std::string GeneralText(char conversion, const Type& type, Cell value) {
    if (value.is_null()) return conversion == 'b' ? "false" : "null";
    if (type.id() == TypeId::kBoolean) return value.as<uint8_t>() != 0 ? "true" : "false";
    if (conversion == 'b') return "true";
    std::string text = printer_.Print(type, value.column, value.row);
    if (type.IsTimestamp()) std::ranges::replace(text, ' ', 'T');
    return text;
  }

  std::vector<Type> types_;
  ValuePrinter printer_;
};

constexpr Function kFunctions[] = {
    {.doc = {"PRINTF(format STRING, value ANY...) -> STRING or NULL",
             "Formats as Java does, with `%s %b %d %x %o %c %f %e %g %n`. NULL if the values do not fit the format.",
             "PRINTF('%-4s|%05d|%,.2f', 'a', 42, 1234.5e0)", "a   |00042|1,234.50"},
     .compile = [](const CallSite& site) { return PerRow(Printf(site)); }},
};

}  // namespace

Family PrintfFunctions() { return {"Formatting", kFunctions}; }

}  // namespace millrace
