#pragma once

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace millrace::sdk {

// The numbers are part of the plugin interface.
enum class OptionType : int32_t { kString, kInteger, kNumber, kBoolean, kDuration, kSize, kEnum, kList, kSecret };

// One key of a WITH clause. The engine refuses missing, unknown and ill-typed options before any job starts.
//
//   Option::Duration("interval", "Time between rows.").Default("1s")
//
// In a name, `#` stands for a column ("fields.#.min") and a last `*` for anything ("properties.*").
struct Option {
  static Option String(std::string name, std::string about) { return Of(OptionType::kString, name, about); }
  static Option Integer(std::string name, std::string about) { return Of(OptionType::kInteger, name, about); }
  static Option Number(std::string name, std::string about) { return Of(OptionType::kNumber, name, about); }
  static Option Boolean(std::string name, std::string about) { return Of(OptionType::kBoolean, name, about); }
  static Option Duration(std::string name, std::string about) { return Of(OptionType::kDuration, name, about); }
  static Option Size(std::string name, std::string about) { return Of(OptionType::kSize, name, about); }
  // Values separated by semicolons.
  static Option List(std::string name, std::string about) { return Of(OptionType::kList, name, about); }
  // A string that no plan, log or message shows.
  static Option Secret(std::string name, std::string about) { return Of(OptionType::kSecret, name, about); }
  // Users may write a choice in any letter case.
  static Option Enum(std::string name, std::vector<std::string> choices, std::string about) {
    Option option = Of(OptionType::kEnum, name, about);
    option.choices = std::move(choices);
    return option;
  }

  Option&& Required() && {
    required = true;
    return std::move(*this);
  }
  // As a user would write it.
  Option&& Default(std::string value) && {
    has_default = true;
    default_value = std::move(value);
    return std::move(*this);
  }
  // For integers, durations (in milliseconds) and sizes (in bytes).
  Option&& Range(int64_t lowest, int64_t highest = std::numeric_limits<int64_t>::max()) && {
    min = lowest;
    max = highest;
    return std::move(*this);
  }
  // Another spelling of the name.
  Option&& Alias(std::string other_name) && {
    aliases.push_back(std::move(other_name));
    return std::move(*this);
  }

  OptionType type = OptionType::kString;
  std::string name;
  std::string description;
  bool required = false;
  bool has_default = false;
  std::string default_value;
  int64_t min = std::numeric_limits<int64_t>::min();
  int64_t max = std::numeric_limits<int64_t>::max();
  std::vector<std::string> choices;
  std::vector<std::string> aliases;

 private:
  static Option Of(OptionType type, std::string& name, std::string& about) {
    Option option;
    option.type = type;
    option.name = std::move(name);
    option.description = std::move(about);
    return option;
  }
};

// A table's options once the engine has checked them and added the defaults, by declared name.
// An option that is absent reads as empty, zero or false.
class Options {
 public:
  // In normal form: milliseconds for a duration, bytes for a size, "true" or "false", an enum's choice as declared.
  using Values = std::map<std::string, std::string, std::less<>>;

  Options() = default;
  explicit Options(Values values) : values_(std::move(values)) {}

  bool Has(std::string_view name) const { return values_.find(name) != values_.end(); }
  // For strings, secrets and enums.
  std::string String(std::string_view name) const {
    const auto found = values_.find(name);
    return found == values_.end() ? std::string() : found->second;
  }
  // For integers, and sizes in bytes.
  int64_t Integer(std::string_view name) const { return std::strtoll(String(name).c_str(), nullptr, 10); }
  double Number(std::string_view name) const { return std::strtod(String(name).c_str(), nullptr); }
  bool Boolean(std::string_view name) const { return String(name) == "true"; }
  std::chrono::milliseconds Duration(std::string_view name) const { return std::chrono::milliseconds(Integer(name)); }
  std::vector<std::string> List(std::string_view name) const {
    std::vector<std::string> items;
    const std::string text = String(name);
    for (size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
      end = std::min(text.find(';', begin), text.size());
      items.push_back(text.substr(begin, end - begin));
    }
    return items;
  }
  // The options whose names start with `prefix`, without it.
  Options WithPrefix(std::string_view prefix) const {
    Values inner;
    for (const auto& [name, value] : values_) {
      if (name.compare(0, prefix.size(), prefix) == 0) inner.emplace(name.substr(prefix.size()), value);
    }
    return Options(std::move(inner));
  }

  const Values& values() const { return values_; }

 private:
  Values values_;
};

}  // namespace millrace::sdk
