#include "connectors/formats/text/value_parser.h"

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <cmath>

#include "common/base/text.h"
#include "common/values/decimal.h"
#include "common/values/digits.h"
#include "common/values/numbers.h"
#include "common/values/temporal.h"
#include "connectors/formats/records/digit_words.h"
#include "connectors/formats/records/epoch.h"

namespace millrace::formats {
namespace {

std::string_view TrimSpace(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

// Takes "12.0" and "1e3" too, but nothing with a fraction.
bool ParseWhole(std::string_view text, int64_t& value) {
  if (ParseInteger(text, value)) return true;
  constexpr DecimalShape kShape{.precision = 38, .scale = 19};
  Int128 scaled = 0;
  if (ParseDecimal(text, kShape, scaled) != DecimalParse::kOk) return false;
  value = static_cast<int64_t>(scaled / kPowersOfTen[kShape.scale]);
  return value * kPowersOfTen[kShape.scale] == scaled;
}

// "12.000" is twelve, or twelve thousand.
bool MayBeThousands(std::string_view text) {
  ConsumeSign(text);
  return text.size() <= 7 && text.ends_with(".000") && text[0] != '0';
}

}  // namespace

bool ValueParser::ParseTyped(std::string_view text, size_t slot) {
  text = TrimSpace(text);
  if (column_->type().IsBinary()) return ParseBase64(text, slot);
  if (text.empty()) return true;
  switch (id_) {
    case TypeId::kBoolean:
      return ParseBoolean(text, slot);
    case TypeId::kDate:
      return ParseDay(text, slot);
    case TypeId::kTime: {
      int64_t nanos = 0;
      if (!ParseTime(text, nanos)) return false;
      column_->Set(slot, TruncateTime(nanos, column_->type().precision()));
      return true;
    }
    case TypeId::kTimestamp:
    case TypeId::kTimestampLtz:
      return ParseInstant(text, slot);
    default:
      if (syntax_.has_plain_numbers()) {
        if (column_->type().IsInteger() && MayBeThousands(text)) return false;
        if (ParseNumber(text, slot)) return true;
      }
      return syntax_.RespellNumber(text, scratch_) && ParseNumber(scratch_, slot);
  }
}

bool ValueParser::ParseJsonNumber(std::string_view text, size_t slot) {
  const Type& type = column_->type();
  const bool is_wide = id_ == TypeId::kInt || id_ == TypeId::kBigInt;
  if (is_wide && CountDigitsInWord(text.data()) >= text.size()) {
    column_->Set(slot, static_cast<int64_t>(ValueOfDigits(text.data(), text.size())));
    return true;
  }
  return type.IsNumeric() ? ParseNumber(text, slot) : !type.IsBinary() && ParseTyped(text, slot);
}

bool ValueParser::ParseNumber(std::string_view text, size_t slot) {
  const Type& type = column_->type();
  if (type.IsFloating()) {
    double value = 0;
    if (!(id_ == TypeId::kFloat ? ParseFloat(text, value) : ParseDouble(text, value))) return false;
    column_->Set(slot, value);
  } else if (id_ == TypeId::kDecimal) {
    Int128 value = 0;
    if (ParseDecimal(text, {type.precision(), type.scale()}, value) != DecimalParse::kOk) return false;
    column_->Set(slot, value);
  } else {
    int64_t value = 0;
    if (id_ == TypeId::kNull || !ParseWhole(text, value) || !FitsInteger(value, id_)) return false;
    column_->Set(slot, value);
  }
  return true;
}

bool ValueParser::ParseBoolean(std::string_view text, size_t slot) {
  const auto spells = [&](std::string_view word, char digit) {
    if (text.size() == 1) return text[0] == digit || (text[0] | 0x20) == word[0];
    return text == word || EqualsIgnoreCase(text, word);
  };
  const bool is_true = (text[0] | 0x20) == 't' || text[0] == '1';
  if (!(is_true ? spells("true", '1') : spells("false", '0'))) return false;
  column_->Set<uint8_t>(slot, is_true ? 1 : 0);
  return true;
}

bool ValueParser::ParseBase64(std::string_view text, size_t slot) {
  if (!absl::Base64Unescape(absl::string_view(text.data(), text.size()), &scratch_)) return false;
  column_->SetCopy(slot, scratch_);
  return true;
}

bool ValueParser::ParseDay(std::string_view text, size_t slot) {
  int64_t days = 0;
  if (syntax_.epoch_unit_nanos != 0 && ParseInteger(text, days)) {
    if (!IsEpochDay(days)) return false;
  } else if (!ParseDate(text, days)) {
    // Spreadsheets and data frames add a time of midnight.
    ParsedTimestamp timestamp;
    if (!syntax_.RespellDate(text, scratch_) || !ParseTimestamp(scratch_, timestamp)) return false;
    days = FloorDiv(MillisOf(timestamp.wall_clock), kMillisPerDay);
    if (timestamp.wall_clock != MakeTimestamp(days * kMillisPerDay)) return false;
  }
  column_->Set(slot, days);
  return true;
}

bool ValueParser::ParseInstant(std::string_view text, size_t slot) {
  ParsedTimestamp timestamp;
  const bool is_plain = ParseTimestamp(text, timestamp);
  if (!is_plain && !(syntax_.RespellDate(text, scratch_) && ParseTimestamp(scratch_, timestamp))) {
    return ParseEpochCount(text, slot);
  }
  const bool is_local = id_ == TypeId::kTimestampLtz && !timestamp.offset_millis;
  const int precision = column_->type().precision();
  const Int128 value = TruncateTimestamp(
      is_local ? syntax_.zone.TimestampToInstant(timestamp.wall_clock) : timestamp.InUtc(), precision);
  if (is_plain) timestamp_memo_.Offer(text, value, precision);
  column_->Set(slot, value);
  return true;
}

bool ValueParser::ParseEpochCount(std::string_view text, size_t slot) {
  constexpr DecimalShape kShape{.precision = 28, .scale = 9};
  Int128 count = 0;
  if (syntax_.epoch_unit_nanos == 0 || ParseDecimal(text, kShape, count) != DecimalParse::kOk) return false;
  const std::optional<Int128> value = TimestampOfNanos(count * syntax_.epoch_unit_nanos / kPowersOfTen[kShape.scale]);
  if (!value) return false;
  column_->Set(slot, TruncateTimestamp(*value, column_->type().precision()));
  return true;
}

std::string ValueParser::Explain(std::string_view text) const {
  const Type& type = column_->type();
  text = TrimSpace(text);
  std::string advice = syntax_.Advise(text, type);
  std::string plain;
  double number = 0;
  if (type.IsInteger() && MayBeThousands(text)) {
    advice += " Otherwise declare the column DECIMAL.";
  } else if (type.IsNumeric() && syntax_.RespellNumber(text, plain) && ParseDouble(plain, number)) {
    const bool has_fraction = type.IsInteger() && number != std::trunc(number);
    advice = fmt::format("It {}. {}", has_fraction ? "has a fraction" : "is out of range", advice);
  } else if (type.IsNumeric() && advice.empty()) {
    advice = fmt::format("Expected a plain number, such as {}.", type.IsInteger() ? "-12" : "-12.5");
  } else if (id_ == TypeId::kBoolean) {
    advice = "Expected true, false, t, f, 1 or 0.";
  } else if (type.IsBinary()) {
    advice = "Expected Base64.";
  }
  const std::string reason = fmt::format("column `{}`: '{}' is not a valid {}. {}", column_->name(), Excerpt(text),
                                         type.WithNullable(true).ToString(), Trim(advice));
  return std::string(Trim(reason));
}

}  // namespace millrace::formats
