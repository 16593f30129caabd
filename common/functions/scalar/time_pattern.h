#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/values/temporal.h"
#include "common/values/time_zone.h"

namespace millrace {

// A Java pattern of dates and times, such as "yyyy-MM-dd HH:mm", with English names and American weeks.
class TimePattern {
 public:
  // Flink's functions use two Java classes, which read a few letters differently.
  enum class Dialect : uint8_t {
    kStrict,   // DateTimeFormatter: exact widths, S is a fraction, u a year, and [..] is optional.
    kLenient,  // SimpleDateFormat: any widths and letter case, S is milliseconds, u a weekday, and text may follow.
  };

  // Throws Error(kData) for a wrong pattern.
  TimePattern(std::string_view pattern, Dialect dialect);

  // The text of a wall-clock time, which is `offset_millis` ahead of UTC in `zone`. Valid until the next call.
  const StringRef& Format(Int128 time, int64_t offset_millis, const TimeZone& zone) {
    // Neighbouring rows tend to differ only in what the pattern does not show.
    if (static_cast<uint64_t>(MillisOf(time)) - text_from_ >= text_span_ || offset_millis != text_offset_) {
      Write(time, offset_millis, zone);
    }
    return text_ref_;
  }
  // Fields that the pattern lacks are those of 1970-01-01 00:00. False for a time that does not exist, too.
  bool Parse(std::string_view text, ParsedTimestamp& time) const;

 private:
  // A letter `count` times over, a bracket, or with a letter of 0, `text` itself.
  struct Part {
    char letter = 0;
    int count = 0;
    std::string text;
  };
  struct Fields;
  struct Moment;

  void AddPart(std::string_view& pattern);
  bool IsNumber(const Part& part) const;
  void Write(Int128 time, int64_t offset_millis, const TimeZone& zone);
  int64_t NumberOf(char letter, const Moment& moment) const;
  char* WritePart(const Part& part, const Moment& moment, char* out) const;
  bool ParseParts(size_t& index, std::string_view& text, Fields& fields) const;
  bool ParseNumber(size_t index, std::string_view& text, Fields& fields) const;
  bool ParseWord(const Part& part, std::string_view& text, Fields& fields) const;

  bool strict_;
  std::vector<Part> parts_;
  int64_t finest_millis_ = kMillisPerDay;  // 0 if it shows less than milliseconds.

  std::vector<char> buffer_;
  StringRef text_ref_{};
  uint64_t text_from_ = 0;
  uint64_t text_span_ = 0;
  int64_t text_offset_ = 0;
};

}  // namespace millrace
