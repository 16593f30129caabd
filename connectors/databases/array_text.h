// PostgreSQL's text for arrays: {1,"a \"b\"",NULL}.
#pragma once

#include "common/values/digits.h"
#include "connectors/databases/catalog.h"

namespace millrace::databases {

inline void AppendArrayElement(Text element, std::string& array) {
  if (IsNull(element)) {
    array += "NULL";
    return;
  }
  array += '"';
  for (const char letter : element) {
    if (letter == '"' || letter == '\\') array += '\\';
    array += letter;
  }
  array += '"';
}

// Takes an element off the front. The result may point into `unescaped`.
inline Text ConsumeArrayElement(Text& array, std::string& unescaped) {
  if (!Consume(array, '"')) {
    const Text element = array.substr(0, array.find_first_of(",}"));
    array.remove_prefix(element.size());
    return element == "NULL" ? Text() : element;
  }
  for (unescaped.clear(); !array.empty() && !Consume(array, '"'); array.remove_prefix(1)) {
    if (array.size() > 1) Consume(array, '\\');
    unescaped += array.front();
  }
  return unescaped;
}

}  // namespace millrace::databases
