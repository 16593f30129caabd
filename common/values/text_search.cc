#include "common/values/text_search.h"

namespace millrace {

size_t FindText(std::string_view text, std::string_view needle, size_t from) {
  return Occurrences(text, needle, from).Next();
}

}  // namespace millrace
