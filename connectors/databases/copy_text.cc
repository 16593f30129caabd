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

char* UnescapeFromCopy(std::string_view value, char* out) {
  for (size_t escape = 0; (escape = value.find('\\')) != std::string_view::npos; value.remove_prefix(escape + 2)) {
    out += value.copy(out, escape);
    *out++ = kSpecial.at(kEscaped.find(value.at(escape + 1)));
  }
  return out + value.copy(out, value.size());
}

CopyValues::CopyValues(std::string_view text, size_t width) : plain_(text.size(), '\0') {
  char* out = plain_.data();
  for (size_t begin = 0, end = 0; end < text.size(); ++end) {
    if (text[end] != '\t' && text[end] != '\n') continue;
    const std::string_view value = text.substr(begin, end - begin);
    values_.push_back(value == kCopyNull ? Text() : Text(out, UnescapeFromCopy(value, out)));
    out += values_.back().size();
    if ((text[end] == '\n') != (values_.size() % width == 0))
      Fail(Fault::kUser, "rows were staged with other columns than the table has now");
    begin = end + 1;
  }
}

}  // namespace millrace::databases
