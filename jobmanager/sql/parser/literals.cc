#include <algorithm>
#include <charconv>
#include <cmath>

#include "common/base/text.h"
#include "common/values/decimal.h"
#include "common/values/numbers.h"
#include "common/values/temporal.h"
#include "common/values/utf8.h"
#include "jobmanager/sql/parser/grammar.h"

namespace millrace::sql {
namespace {

using ast::Expression;
using TokenKind = Token::Kind;

// As in Flink, every digit that is written counts towards a decimal's precision.
ExprPtr DecimalLiteral(std::string_view text, Position at) {
  const size_t point = text.find('.');
  const size_t scale = point == std::string_view::npos ? 0 : text.size() - point - 1;
  size_t digits = text.size() - (point == std::string_view::npos ? 0 : 1) - (text[0] == '-' ? 1 : 0);
  if (scale == Type::kMaxDecimalPrecision && digits == scale + 1) digits = scale;
  const DecimalShape shape{static_cast<int>(digits), static_cast<int>(scale)};
  Int128 value = 0;
  if (digits > Type::kMaxDecimalPrecision || ParseDecimal(text, shape, value) != DecimalParse::kOk) {
    Refuse(at, "the number {} has more than {} digits", Excerpt(text, 60), Type::kMaxDecimalPrecision);
  }
  return Int128Literal(Type::Decimal(shape.precision, shape.scale), value);
}

ExprPtr NumberLiteral(std::string_view text, Position at) {
  if (text.find_first_of("eE") != std::string_view::npos) {
    double value = 0;
    if (!ParseDouble(text, value) || std::isinf(value)) Refuse(at, "the number {} is out of range", Excerpt(text, 60));
    return DoubleLiteral(Type::Double(), value);
  }
  if (text.ends_with('.')) text.remove_suffix(1);
  if (text.find('.') != std::string_view::npos) return DecimalLiteral(text, at);
  int64_t value = 0;
  if (!ParseInteger(text, value)) {
    Refuse(at, "the number {} is out of the range of BIGINT. With '.0' after it, it is a DECIMAL", Excerpt(text, 60));
  }
  return Int64Literal(FitsInteger(value, TypeId::kInt) ? Type::Int() : Type::BigInt(), value);
}

ExprPtr ParseNumber(Cursor& in) {
  const Position at = in.at();
  const std::string_view sign = in.AcceptOneOf({"-", "+"});
  if (!sign.empty()) in.Glue();
  return NumberLiteral((sign == "-" ? "-" : "") + in.Take().value, at);
}

// Takes exactly `count` hexadecimal digits off `text`.
std::optional<char32_t> TakeHex(std::string_view& text, size_t count) {
  uint32_t value = 0;
  if (text.size() < count || std::from_chars(text.data(), text.data() + count, value, 16).ptr != text.data() + count) {
    return std::nullopt;
  }
  text.remove_prefix(count);
  return value;
}

bool TakeCharacter(std::string_view& text, char c) {
  if (!text.starts_with(c)) return false;
  text.remove_prefix(1);
  return true;
}

// What follows the escape character: XXXX, +XXXXXX, or the two halves of a surrogate pair.
std::optional<char32_t> TakeEscapedCharacter(std::string_view& text, char escape) {
  const std::optional<char32_t> code = TakeHex(text, TakeCharacter(text, '+') ? 6 : 4);
  if (!code || *code > 0x10FFFF) return std::nullopt;
  if (*code < 0xD800 || *code > 0xDFFF) return code;
  const std::optional<char32_t> low = TakeCharacter(text, escape) ? TakeHex(text, 4) : std::nullopt;
  if (*code > 0xDBFF || !low || *low < 0xDC00 || *low > 0xDFFF) return std::nullopt;
  return 0x10000 + ((*code - 0xD800) << 10) + (*low - 0xDC00);
}

std::string DecodeUnicode(std::string_view text, std::string_view escape, Position at) {
  if (escape.size() != 1) Refuse(at, "UESCAPE takes one character");
  std::string decoded;
  while (!text.empty()) {
    if (!TakeCharacter(text, escape[0]) || text.starts_with(escape[0])) {
      decoded += text[0];
      text.remove_prefix(1);
    } else if (const std::optional<char32_t> character = TakeEscapedCharacter(text, escape[0])) {
      AppendCharacter(*character, decoded);
    } else {
      Refuse(at, "a Unicode escape is {0}XXXX or {0}+XXXXXX, with the hexadecimal number of a character", escape);
    }
  }
  return decoded;
}

ExprPtr BinaryLiteral(std::string_view digits, Position at) {
  std::string bytes;
  while (!digits.empty()) {
    const std::optional<char32_t> byte = TakeHex(digits, 2);
    if (!byte) Refuse(at, "a binary literal has two hexadecimal digits for each byte");
    bytes += static_cast<char>(*byte);
  }
  return BytesLiteral(Type(TypeId::kBinary, static_cast<int>(bytes.size())), bytes);
}

ExprPtr ParseQuoted(Cursor& in) {
  const Token& first = in.Take();
  std::string text = first.value;
  // A literal goes on in another that starts on a later line.
  while (in.Peek().kind == TokenKind::kString && in.Peek().starts_line) text += in.Take().value;
  if (first.kind == TokenKind::kBytes) return BinaryLiteral(text, first.at);
  if (first.kind == TokenKind::kUnicodeString) {
    text = DecodeUnicode(text, in.Accept("UESCAPE") ? in.ExpectString() : "\\", first.at);
  }
  return TextLiteral(text);
}

int FractionDigits(std::string_view text) {
  const size_t point = text.find('.');
  return point == std::string_view::npos ? 0 : static_cast<int>(std::min<size_t>(text.size() - point - 1, 9));
}

// Gives nullptr for text that is no such value.
ExprPtr TemporalLiteral(std::string_view keyword, std::string_view text) {
  int64_t value = 0;
  if (keyword == "DATE") return ParseDate(text, value) ? Int64Literal(Type::Date(), value) : nullptr;
  if (keyword == "TIME") {
    return ParseTime(text, value) ? Int64Literal(Type(TypeId::kTime, FractionDigits(text)), value) : nullptr;
  }
  ParsedTimestamp timestamp;
  if (!ParseTimestamp(text, timestamp) || timestamp.offset_millis) return nullptr;
  return Int128Literal(Type::Timestamp(FractionDigits(text)), timestamp.wall_clock);
}

const Expression* ParseTemporal(Cursor& in) {
  const Position at = in.at();
  const bool local_zone = in.Accept("TIMESTAMP WITH LOCAL TIME ZONE");
  if (!local_zone && in.Peek(1).kind != TokenKind::kString) return nullptr;
  const std::string_view keyword = local_zone ? "TIMESTAMP" : in.AcceptOneOf({"DATE", "TIME", "TIMESTAMP"});
  if (keyword.empty()) return nullptr;
  const std::string text = in.ExpectString();
  const ExprPtr value = TemporalLiteral(keyword, Trim(text));
  if (!value) {
    Refuse(at, "'{}' is not a valid {}, such as '{}'", Excerpt(text, 60), keyword,
           keyword == "DATE"   ? "2024-12-31"
           : keyword == "TIME" ? "23:59:59"
                               : "2024-12-31 23:59:59.999");
  }
  if (!local_zone) return NewLiteral(in, at, value);
  Expression* cast = NewExpression(in, Expression::Kind::kCast, at, "CAST", {NewLiteral(in, at, value)});
  cast->type = Type::TimestampLtz(value->type.precision());
  return cast;
}

struct Unit {
  std::string_view name;
  bool counts_months;
  int64_t size;    // In months or milliseconds.
  char separator;  // What precedes it in a literal that starts with the unit above it here, or 0 if none may.
};

constexpr Unit kUnits[] = {
    {"YEAR", true, 12, 0},           {"MONTH", true, 1, '-'},       {"QUARTER", true, 3, 0},
    {"WEEK", false, 604'800'000, 0}, {"DAY", false, 86'400'000, 0}, {"HOUR", false, 3'600'000, ' '},
    {"MINUTE", false, 60'000, ':'},  {"SECOND", false, 1000, ':'},  {"MILLISECOND", false, 1, 0}};

const Unit* FindUnit(const Token& token) {
  if (token.kind != TokenKind::kWord) return nullptr;
  std::string_view word = token.value;
  if (word.ends_with('S')) word.remove_suffix(1);
  const Unit* unit = std::ranges::find(kUnits, word, &Unit::name);
  return unit == std::end(kUnits) ? nullptr : unit;
}

const Unit* ParseUnit(Cursor& in) {
  const Unit* unit = FindUnit(in.Peek());
  if (unit == nullptr) in.ExpectOneOf({"YEAR", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE", "SECOND"});
  in.Take();
  in.ShowAs(std::string(unit->name));
  if (in.Peek().Is("(")) {
    in.Glue();
    ParseBracketedList(in, [&] { in.ExpectCount(); });
  }
  return unit;
}

struct UnitRange {
  const Unit* first;
  const Unit* last;

  Type type() const { return Type(first->counts_months ? TypeId::kIntervalMonths : TypeId::kIntervalMillis); }
};

UnitRange ParseUnitRange(Cursor& in) {
  const Position at = in.at();
  const Unit* first = ParseUnit(in);
  if (!in.Accept("TO")) return {first, first};
  const Unit* last = ParseUnit(in);
  if (last <= first || std::any_of(first + 1, last + 1, [](const Unit& unit) { return unit.separator == 0; })) {
    Refuse(at, "there is no interval from {} to {}", first->name, last->name);
  }
  return {first, last};
}

std::string_view TakeDigits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

std::optional<int64_t> IntervalValue(std::string_view text, UnitRange range) {
  constexpr int64_t kLargestField = 10'000'000'000;
  const bool negative = TakeCharacter(text, '-');
  if (!negative) TakeCharacter(text, '+');
  int64_t total = 0;
  for (const Unit* unit = range.first; unit <= range.last; ++unit) {
    const bool leads = unit == range.first;
    int64_t field = 0;
    if ((!leads && !TakeCharacter(text, unit->separator)) || !ParseInteger(TakeDigits(text), field) ||
        field >= (leads ? kLargestField : unit[-1].size / unit->size)) {
      return std::nullopt;
    }
    total += field * unit->size;
  }
  if (range.last->name == "SECOND" && TakeCharacter(text, '.')) {
    int64_t weight = 1000;
    for (const char digit : TakeDigits(text)) total += (digit - '0') * (weight /= 10);
  }
  if (!text.empty()) return std::nullopt;
  return negative ? -total : total;
}

// INTERVAL '5' MINUTE, and INTERVAL n MINUTE for a number or column.
const Expression* ParseInterval(Cursor& in) {
  if (!in.Peek().Is("INTERVAL")) return nullptr;
  const Position at = in.at();
  const size_t sign = in.Peek(1).Is("-") || in.Peek(1).Is("+") ? 1 : 0;
  const bool quoted = in.Peek(1 + sign).kind == TokenKind::kString;
  if (!quoted && !in.Peek(1).Is("(") &&
      !(FindUnit(in.Peek(2 + sign)) != nullptr && !in.Peek(1).Is("AS") &&
        (in.SeesName(1) || in.Peek(1 + sign).kind == TokenKind::kNumber))) {
    return nullptr;
  }
  in.Take();
  if (!quoted) {
    const Expression* count = ParseArithmetic(in);
    const Unit* unit = ParseUnit(in);
    return NewOperator(in, at, "*",
                       {count, NewLiteral(in, at, Int64Literal(UnitRange{unit, unit}.type(), unit->size))});
  }
  const bool negative = in.AcceptOneOf({"-", "+"}) == "-";
  const std::string text = in.ExpectString();
  const size_t first = in.index();
  const UnitRange range = ParseUnitRange(in);
  const std::optional<int64_t> value = IntervalValue(Trim(text), range);
  if (!value) Refuse(at, "'{}' is not a valid INTERVAL {}", Excerpt(text, 60), in.CanonicalFrom(first));
  return NewLiteral(in, at, Int64Literal(range.type(), negative ? -*value : *value));
}

}  // namespace

Type ParseIntervalType(Cursor& in) { return ParseUnitRange(in).type(); }

const Expression* ParseLiteral(Cursor& in) {
  const Token& token = in.Peek();
  if (in.Peek(token.Is("-") || token.Is("+") ? 1 : 0).kind == TokenKind::kNumber) {
    return NewLiteral(in, token.at, ParseNumber(in));
  }
  if (token.kind == TokenKind::kString || token.kind == TokenKind::kUnicodeString || token.kind == TokenKind::kBytes) {
    return NewLiteral(in, token.at, ParseQuoted(in));
  }
  if (in.Accept("NULL")) return NewLiteral(in, token.at, NullLiteral());
  if (in.Accept("UNKNOWN")) return NewLiteral(in, token.at, NullLiteral(Type::Boolean()));
  if (in.Accept("TRUE") || in.Accept("FALSE")) return NewLiteral(in, token.at, BooleanLiteral(token.Is("TRUE")));
  if (const Expression* temporal = ParseTemporal(in)) return temporal;
  return ParseInterval(in);
}

}  // namespace millrace::sql
