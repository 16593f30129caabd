#include "connectors/databases/copy_text.h"

#include "common/base/error.h"

namespace millrace::databases {
namespace {

constexpr std::string_view kSpecial = "\\\t\n\r";
constexpr std::string_view kEscaped = "\\tnr";

}  // namespace

void EscapeForCopy(std::string& text, size_t begin) {
  bool may_need_it = false;
  for (const char letter : std::string_view(text).substr(begin))
    may_need_it |= (letter == '\\') | (static_cast<uint8_t>(letter) <= '\r');
  if (!may_need_it) return;
  const std::string value = text.substr(begin);
  text.resize(begin);
  for (const char letter : value) {
    const size_t special = kSpecial.find(letter);
    if (special != std::string_view::npos) text += '\\';
    text += special == std::string_view::npos ? letter : kEscaped[special];
  }
}

CopyValues::CopyValues(std::string_view text, size_t width) : plain_(text.size(), '\0') {
  char* begin = plain_.data();
  char* end = begin;
  bool is_null = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '\t' || letter == '\n') {
      values_.push_back(is_null ? Text() : Text(begin, end));
      if ((letter == '\n') != (values_.size() % width == 0))
        Fail(Fault::kUser, "rows were staged with other columns than the table has now");
      begin = end;
      is_null = false;
    } else if (letter != '\\') {
      *end++ = letter;
    } else if (text.at(++i) == 'N') {
      is_null = true;
    } else {
      *end++ = kSpecial.at(kEscaped.find(text[i]));
    }
  }
}

}  // namespace millrace::databases
