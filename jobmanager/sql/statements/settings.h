#pragma once

#include <map>
#include <optional>
#include <string>

namespace millrace::sql {

struct BindOptions;

// A session's SET keys.
class Settings {
 public:
  // Gives a notice, or "". Throws Error(kUser) for a value that is wrong, or that asks for what is not supported.
  std::string Set(const std::string& key, const std::string& value);
  // As Set, and Reset returns to this value.
  std::string SetDefault(const std::string& key, const std::string& value);
  // Without a key, all of them.
  void Reset(const std::optional<std::string>& key);

  const std::map<std::string, std::string>& values() const { return values_; }
  // "" where it is not set.
  std::string Get(const std::string& key) const;
  std::string TimeZoneName() const;
  BindOptions ForBinder() const;

 private:
  std::map<std::string, std::string> values_;
  std::map<std::string, std::string> defaults_;
};

}  // namespace millrace::sql
