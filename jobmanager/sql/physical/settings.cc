#include "jobmanager/sql/physical/settings.h"

#include "common/base/error.h"
#include "common/base/text.h"

namespace millrace::physical {

template <typename T>
std::optional<T> Settings::Parse(const std::string& key, std::optional<T> (*parse)(std::string_view),
                                 const char* expected) const {
  const auto found = values_.find(key);
  if (found == values_.end()) return std::nullopt;
  const std::optional<T> value = parse(found->second);
  if (!value) Fail(Fault::kUser, "'{}' must be {}, but is '{}'", key, expected, Excerpt(found->second));
  return value;
}

std::string Settings::Text(const std::string& key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? "" : found->second;
}

std::optional<int64_t> Settings::Millis(const std::string& key) const {
  return Parse(key, ParseDurationMillis, "a duration such as '10 s'");
}

std::optional<int64_t> Settings::Number(const std::string& key) const {
  return Parse(key, ParseWholeNumber, "a whole number");
}

bool Settings::Flag(const std::string& key) const { return Parse(key, ParseFlag, "'true' or 'false'").value_or(false); }

}  // namespace millrace::physical
