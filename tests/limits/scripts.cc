#include "tests/limits/scripts.h"

#include <absl/base/config.h>
#include <absl/strings/str_replace.h>

namespace millrace::testing {

const char kNumbers[] = R"(CREATE TEMPORARY TABLE t (x INT, s AS CAST(x AS STRING)) WITH ('connector' = 'datagen',
  'fields.x.kind' = 'sequence', 'fields.x.start' = '1', 'fields.x.end' = '1000', 'rows-per-second' = '1000000');
)";

bool IsSanitized() {
#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
  return true;
#else
  return false;
#endif
}

std::vector<std::string> UnderCaps() {
  if (IsSanitized()) return {"env"};
  return {"prlimit", "--data=" + std::to_string(int64_t{6} << 30), "--cpu=80"};
}

std::string Each(const std::string& pattern, int count, const std::string& separator) {
  std::string text;
  for (int number = 0; number < count; ++number) {
    if (number > 0) text += separator;
    text += absl::StrReplaceAll(pattern, {{"#", std::to_string(number)}});
  }
  return text;
}

std::string Nested(const std::string& pattern, int count, const std::string& core) {
  const size_t hole = pattern.find('@');
  return Each(pattern.substr(0, hole), count, "") + core + Each(pattern.substr(hole + 1), count, "");
}

std::string Stacked(const std::string& query, int count, const std::string& last) {
  const auto over = [](const std::string& text, int level) {
    return absl::StrReplaceAll(text, {{"@", "v" + std::to_string(level)}});
  };
  std::string text = "WITH v0 AS (SELECT * FROM t)";
  for (int level = 0; level < count; ++level) text += over(", @ AS (", level + 1) + over(query, level) + ")";
  return text + ' ' + over(last, count);
}

}  // namespace millrace::testing
