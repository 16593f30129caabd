#pragma once

#include <map>
#include <optional>
#include <string>

namespace millrace::physical {

// A session's settings, a table's options or a hint's, as the planner reads them. A malformed value is Error(kUser).
class Settings {
 public:
  template <typename Map>
  explicit Settings(const Map& values) {
    for (const auto& entry : values) values_.emplace(entry.first, entry.second);
  }

  std::string Text(const std::string& key) const;
  std::optional<int64_t> Millis(const std::string& key) const;
  std::optional<int64_t> Number(const std::string& key) const;
  bool Flag(const std::string& key) const;

 private:
  template <typename T>
  std::optional<T> Parse(const std::string& key, std::optional<T> (*parse)(std::string_view),
                         const char* expected) const;

  std::map<std::string, std::string> values_;
};

}  // namespace millrace::physical
