#include "connectors/formats/json/json_stream.h"

#include <algorithm>
#include <utility>

#include "common/base/error.h"
#include "common/base/text.h"

namespace millrace::formats {
namespace {

constexpr size_t kNone = std::string_view::npos;

size_t CountSpace(std::string_view text) { return std::ranges::find_if_not(text, IsJsonSpace) - text.begin(); }

JsonReader RowReader(const DecoderSpec& spec, const sdk::Options& options, SlotColumn& root) {
  CheckJsonColumns(spec.table, spec.columns);
  const Type wanted = Type::Row(spec.projection);
  const JsonReader::Settings settings{ValueSyntax(spec, options), options.Boolean("fail-on-missing-field")};
  return {{"", Type::Row(spec.columns)}, &wanted, &root, settings};
}

// Where reading goes on after a malformed record: at the next line or, if the record is pretty-printed, after the lines
// that are indented as its members. kNone if `text` ends first.
size_t EndOfMalformed(std::string_view text) {
  size_t end = text.find('\n');
  if (end == kNone || Trim(text.substr(0, end)) != "{") return end == kNone ? kNone : end + 1;
  for (size_t members_indent = 0; end != kNone; end = text.find('\n', end + 1)) {
    const size_t word = text.find_first_not_of(" \t", end + 1);
    if (word == kNone) return kNone;
    const size_t indent = word - end - 1;
    if (members_indent == 0) members_indent = indent;
    if (indent < members_indent || indent == 0) return text[word] == '}' ? word + 1 : end + 1;
  }
  return kNone;
}

// Only outside all values can an object start a line right after one has ended.
std::optional<size_t> FindObjectStart(std::string_view window, bool /*at_end*/) {
  for (size_t at = window.find("\n{"); at != kNone; at = window.find("\n{", at + 1)) {
    const size_t last = window.find_last_not_of(" \t\r\n", at);
    if (last != kNone && window[last] == '}') return at + 1;
  }
  return std::nullopt;
}

}  // namespace

JsonStreamDecoder::JsonStreamDecoder(const DecoderSpec& spec, const sdk::Options& options)
    : RecordDecoder(spec, options), row_reader_(RowReader(spec, options, slots().root())) {}

size_t JsonStreamDecoder::DecodeRecord(std::string_view text, bool at_end) {
  if (const size_t space = CountSpace(text); space > 0) {
    array_spans_lines_ |= place_ != Place::kOutside && text.substr(0, space).find('\n') != kNone;
    return space;
  }
  if (place_ != Place::kOutside && text[0] == ']') {
    place_ = Place::kOutside;
    return 1;
  }
  if (place_ != Place::kOutside && text[0] == ',') {
    place_ = Place::kBeforeElement;
    return 1;
  }
  if (place_ == Place::kAfterElement) {
    place_ = Place::kOutside;
    bad_records().Report(text.data(), {}, "malformed JSON: expected ',' or ']' after an element of the array");
  }
  if (text[0] == '{') return ReadObject(text, at_end);
  if (text[0] == '[' && place_ == Place::kOutside) return OpenArray(text, at_end);
  if (SkipsNull() && text.starts_with("null")) return 4;
  // Files that were joined keep their marks.
  if (text.starts_with(kByteOrderMark)) return kByteOrderMark.size();
  return SkipMalformed(text, at_end, text.data(), "expected an object");
}

size_t JsonStreamDecoder::OpenArray(std::string_view text, bool at_end) {
  const size_t first = 1 + CountSpace(text.substr(1));
  if (first == text.size() && !at_end) return 0;
  if (first == text.size() || (text[first] != '{' && text[first] != ']')) {
    return SkipMalformed(text, at_end, text.data(), "expected an object, or an array of objects");
  }
  place_ = Place::kBeforeElement;
  array_spans_lines_ = false;
  return 1;
}

size_t JsonStreamDecoder::ReadObject(std::string_view text, bool at_end) {
  const JsonParse parse = tape_.Parse(text);
  if (parse.status == JsonParse::Status::kIncomplete) {
    return at_end ? SkipMalformed(text, at_end, text.data(), "the input ends inside the object") : 0;
  }
  if (parse.status == JsonParse::Status::kMalformed) return SkipMalformed(text, at_end, parse.stop, parse.fault);
  if (bad_records().CheckUtf8(tape_.root().text)) DecodeObject(tape_.root());
  const size_t size = parse.stop - text.data();
  if (place_ == Place::kOutside) return size + (text.substr(size).starts_with('\n') ? 1 : 0);
  place_ = Place::kAfterElement;
  return size;
}

size_t JsonStreamDecoder::SkipMalformed(std::string_view text, bool at_end, const char* at, std::string_view fault) {
  const size_t end = is_in_message_ ? kNone : EndOfMalformed(text);
  if (end == kNone && !at_end) return 0;
  const std::string_view record = text.substr(0, end);
  if (static_cast<size_t>(at - text.data()) >= record.size()) {
    at = text.data();
    fault = "the object is not closed";
  }
  const std::string_view rest = record.substr(at - text.data());
  if (bad_records().CheckUtf8(record)) {
    bad_records().Report(
        at, record, fmt::format("malformed JSON at '{}': {}", Excerpt(rest.substr(0, rest.find('\n')), 30), fault));
  }
  if (place_ != Place::kOutside) place_ = array_spans_lines_ && end != kNone ? Place::kBeforeElement : Place::kOutside;
  return record.size();
}

void JsonStreamDecoder::DecodeWholeMessage(std::string_view message) {
  is_in_message_ = true;
  place_ = Place::kOutside;
  while (!message.empty()) message.remove_prefix(DecodeRecord(message, true));
  EndStream(message.data());
  is_in_message_ = false;
}

void JsonStreamDecoder::EndStream(const char* end) {
  if (std::exchange(place_, Place::kOutside) == Place::kOutside) return;
  bad_records().Report(end, {}, "malformed JSON: the input ends inside an array");
}

std::string JsonStreamDecoder::Learnt() const {
  return place_ == Place::kOutside ? std::string()
                                   : std::string{static_cast<char>(place_), array_spans_lines_ ? '*' : '1'};
}

void JsonStreamDecoder::Recall(std::string_view learnt) {
  place_ = learnt.empty() ? Place::kOutside : static_cast<Place>(learnt[0]);
  array_spans_lines_ = learnt.ends_with('*');
}

std::vector<Cut> JsonStreamDecoder::CutFile(const FileBytes& file, std::span<const int64_t> near) {
  constexpr size_t kLargestWindow = 1 << 20;
  return FindCuts(file, near, 0, kLargestWindow, FindObjectStart);
}

}  // namespace millrace::formats
