#pragma once

#include <iconv.h>

#include <memory>
#include <string>
#include <string_view>

#include "connectors/formats/format.h"

namespace millrace::formats {

// Converts between UTF-8 and the encoding that a format's `charset` option names. For one thread.
class Charset {
 public:
  static sdk::Option Option();
  // nullptr for UTF-8. Throws Error(kUser) for a name that is not known.
  static std::unique_ptr<Charset> Of(const sdk::Options& options, const std::string& option_prefix);

  // As in Java, "UTF-16" is big-endian unless a byte order mark says otherwise, and is written with a mark.
  std::string_view byte_order_mark() const { return is_marked_ ? "\xFE\xFF" : ""; }
  // Starts a text, and takes any mark off it.
  void ReadMark(std::string_view& bytes);
  bool is_little_endian() const { return is_little_endian_; }
  void set_little_endian(bool is_little_endian);

  // Appends the characters at the front of `bytes`, and takes them off it; a part of one stays, unless `at_end`.
  // Bytes that are no character give bytes that are not UTF-8, which the reader then reports with their place.
  void Decode(std::string_view& bytes, bool at_end, std::string& utf8);
  // Throws Error(kData) for a character that the encoding lacks.
  void Encode(std::string_view utf8, std::string& bytes);

 private:
  struct Close {
    void operator()(iconv_t converter) const { iconv_close(converter); }
  };
  using Converter = std::unique_ptr<void, Close>;

  static Converter Open(const char* to, const char* from);

  std::string name_;
  bool is_marked_ = false;
  bool is_little_endian_ = false;
  Converter decoder_;
  Converter encoder_;
};

// `format`, which knows only UTF-8, made to follow the `charset` option.
Format WithCharset(Format format);

}  // namespace millrace::formats
