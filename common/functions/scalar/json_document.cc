#include "common/functions/scalar/json_document.h"

#include <algorithm>

#include "common/values/digits.h"
#include "common/values/json_text.h"
#include "common/values/numbers.h"

namespace millrace {

const JsonToken* JsonDocument::Parse(std::string_view text) {
  if (padded_.size() <= text.size() + JsonTape::kPadding) padded_.resize(text.size() + JsonTape::kPadding + 1);
  // The space ends a number.
  char* end = std::copy(text.begin(), text.end(), padded_.data());
  *end++ = ' ';
  const JsonParse parse = tape_.Parse({padded_.data(), end});
  const bool is_whole =
      parse.status == JsonParse::Status::kOk && std::all_of<const char*>(parse.stop, end, IsJsonSpace);
  return is_whole ? &tape_.root() : nullptr;
}

void AppendJsonNumber(std::string_view number, std::string& out) {
  const size_t mark = number.find_first_of("eE");
  int64_t exponent = 0;
  const bool is_plain = mark == std::string_view::npos && !number.starts_with("0.000") && !number.starts_with("-0");
  if (is_plain || (mark != std::string_view::npos &&
                   !(ParseInteger(number.substr(mark + 1), exponent) && FitsInteger(exponent, TypeId::kInt)))) {
    out += number;
    return;
  }
  std::string_view mantissa = number.substr(0, mark);
  const bool negative = ConsumeSign(mantissa);
  const size_t point = std::min(mantissa.find('.'), mantissa.size());
  const std::string_view fraction = mantissa.substr(std::min(point + 1, mantissa.size()));
  std::string digits = std::string(mantissa.substr(0, point)).append(fraction);
  digits.erase(0, std::min(digits.find_first_not_of('0'), digits.size() - 1));
  const int64_t scale = std::ssize(fraction) - exponent;
  const int64_t adjusted = std::ssize(digits) - 1 - scale;
  if (negative && digits != "0") out += '-';
  if (scale < 0 || adjusted < -6) {
    if (digits.size() > 1) digits.insert(1, 1, '.');
    digits += (adjusted < 0 ? "E" : "E+") + std::to_string(adjusted);
  } else if (scale > 0) {
    if (adjusted < 0) digits.insert(0, -adjusted, '0');
    digits.insert(digits.size() - scale, 1, '.');
  }
  out += digits;
}

void AppendJson(const JsonToken& value, std::string& out) {
  std::string scratch;
  if (value.kind == JsonKind::kObject) {
    JsonObjectWriter object(out);
    for (const JsonToken* key = value.first(); key != value.next(); key = key->next_key()) {
      object.Key(key->Unescaped(scratch));
      AppendJson(key->value(), out);
    }
    object.Finish();
  } else if (value.kind == JsonKind::kArray) {
    out += '[';
    for (const JsonToken* element = value.first(); element != value.next(); element = element->next()) {
      if (element != value.first()) out += ',';
      AppendJson(*element, out);
    }
    out += ']';
  } else if (value.kind == JsonKind::kString) {
    AppendJsonString(value.Unescaped(scratch), out);
  } else if (value.kind == JsonKind::kNumber) {
    AppendJsonNumber(value.text, out);
  } else {
    out += value.text;
  }
}

void AppendUnquoted(const JsonToken& value, std::string& out) {
  if (value.kind != JsonKind::kString) return AppendJson(value, out);
  std::string scratch;
  out += value.Unescaped(scratch);
}

void JsonObjectWriter::Key(std::string_view key) {
  if (members_.empty()) {
    members_.reserve(8);
  } else {
    members_.back().end = out_.size();
  }
  out_ += members_.empty() ? '{' : ',';
  members_.push_back({std::string(key), out_.size(), 0});
  AppendJsonString(key, out_);
  out_ += ':';
}

void JsonObjectWriter::Finish() {
  if (members_.empty()) {
    out_ += '{';
  } else if (std::ranges::adjacent_find(members_, std::ranges::greater_equal(), &Member::key) != members_.end()) {
    members_.back().end = out_.size();
    std::ranges::sort(
        members_, [](const Member& a, const Member& b) { return a.key != b.key ? a.key < b.key : a.begin > b.begin; });
    const std::string unsorted = out_.substr(start_);
    out_.resize(start_);
    for (size_t i = 0; i < members_.size(); ++i) {
      if (i > 0 && members_[i].key == members_[i - 1].key) continue;
      out_ += i == 0 ? '{' : ',';
      out_.append(unsorted, members_[i].begin - start_, members_[i].end - members_[i].begin);
    }
  }
  out_ += '}';
}

}  // namespace millrace
