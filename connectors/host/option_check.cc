#include "connectors/host/option_check.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "common/base/error.h"
#include "common/base/text.h"

namespace millrace {
namespace {

using sdk::Option;
using sdk::OptionType;

std::string WithColumn(std::string name, const std::string& column) {
  const size_t mark = name.find('#');
  return mark == std::string::npos ? name : name.replace(mark, 1, column);
}

std::optional<std::string> InRange(const Option& option, std::optional<int64_t> number) {
  if (!number || *number < option.min || *number > option.max) return std::nullopt;
  return std::to_string(*number);
}

std::optional<std::string> NormalNumber(const std::string& text) {
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  if (text.empty() || *end != '\0' || !std::isfinite(number)) return std::nullopt;
  return text;
}

std::string NormalList(const std::string& text) {
  std::vector<std::string> items;
  for (const std::string& item : Split(text, ';')) {
    if (!Trim(item).empty()) items.emplace_back(Trim(item));
  }
  return Join(items, ";");
}

std::optional<std::string> NormalForm(const Option& option, const std::string& value) {
  const std::string text(Trim(value));
  switch (option.type) {
    case OptionType::kInteger:
      return InRange(option, ParseWholeNumber(text));
    case OptionType::kDuration:
      return InRange(option, ParseDurationMillis(text));
    case OptionType::kSize:
      return InRange(option, ParseByteSize(text));
    case OptionType::kNumber:
      return NormalNumber(text);
    case OptionType::kList:
      return NormalList(text);
    case OptionType::kBoolean:
      if (const std::optional<bool> flag = ParseFlag(text)) return *flag ? "true" : "false";
      return std::nullopt;
    case OptionType::kEnum:
      for (const std::string& choice : option.choices) {
        if (EqualsIgnoreCase(choice, text)) return choice;
      }
      return std::nullopt;
    default:
      return value;
  }
}

std::string Limits(const Option& option, std::string_view unit) {
  const Option unlimited;
  if (option.max != unlimited.max) return fmt::format(", from {} to {}{}", option.min, option.max, unit);
  return option.min == unlimited.min ? "" : fmt::format(", at least {}{}", option.min, unit);
}

std::string Expectation(const Option& option) {
  switch (option.type) {
    case OptionType::kInteger:
      return "a whole number" + Limits(option, "");
    case OptionType::kDuration:
      return "a duration such as '5 s'" + Limits(option, " ms");
    case OptionType::kSize:
      return "a size such as '128mb'" + Limits(option, " bytes");
    case OptionType::kBoolean:
      return "'true' or 'false'";
    case OptionType::kEnum:
      return "one of '" + Join(option.choices, "', '") + "'";
    default:
      return "a number";
  }
}

}  // namespace

std::optional<std::string> OptionCheck::Normalise(const Option& option, const std::string& key,
                                                  const std::string& value) {
  std::optional<std::string> normal = NormalForm(option, value);
  if (!normal) AddProblem(fmt::format("option '{}' must be {}, not '{}'.", key, Expectation(option), Excerpt(value)));
  return normal;
}

void OptionCheck::TakeNamed(const Option& option, const std::string& prefix, const std::string& column,
                            sdk::Options::Values& values) {
  const std::string name = WithColumn(option.name, column);
  std::vector<std::string> spellings = {prefix + name};
  for (const std::string& alias : option.aliases) spellings.push_back(prefix + WithColumn(alias, column));

  std::string given_as;
  for (const std::string& key : spellings) {
    known_.push_back(key);
    const auto given = given_.find(key);
    if (given == given_.end()) continue;
    if (const std::optional<std::string> value = Normalise(option, key, given->second)) {
      const auto [entry, added] = values.emplace(name, *value);
      if (!added && entry->second != *value) {
        AddProblem(fmt::format("'{}' and '{}' are one option, but have different values.", given_as, key));
      }
    }
    given_as = key;
  }
  if (!given_as.empty()) return;
  if (option.required) {
    AddProblem(fmt::format("option '{}' is missing. {}", spellings[0], option.description));
  } else if (option.has_default) {
    values.emplace(name, Normalise(option, spellings[0], option.default_value).value_or(""));
  }
}

void OptionCheck::TakeMatching(const Option& option, const std::string& prefix, sdk::Options::Values& values) {
  const std::string start = prefix + option.name.substr(0, option.name.size() - 1);
  for (const auto& [key, given] : given_) {
    if (!key.starts_with(start)) continue;
    known_.push_back(key);
    values.emplace(key.substr(prefix.size()), Normalise(option, key, given).value_or(""));
  }
}

sdk::Options OptionCheck::Take(const std::vector<Option>& declared, const std::string& prefix) {
  sdk::Options::Values values;
  for (const Option& option : declared) {
    if (option.name.ends_with('*')) continue;
    if (option.name.find('#') == std::string::npos) {
      TakeNamed(option, prefix, "", values);
      continue;
    }
    for (const std::string& column : columns_) TakeNamed(option, prefix, column, values);
  }
  for (const Option& option : declared) {
    if (option.name.ends_with('*')) TakeMatching(option, prefix, values);
  }
  return sdk::Options(std::move(values));
}

void OptionCheck::Finish(std::string_view subject) {
  const std::unordered_set<std::string_view> known(known_.begin(), known_.end());
  for (const auto& [key, value] : given_) {
    if (!known.contains(key)) AddProblem(fmt::format("unknown option '{}'.{}", Excerpt(key), DidYouMean(key, known_)));
  }
  if (problems_.size() == 1) Fail(Fault::kUser, "{}: {}", subject, problems_[0]);
  if (has_problems())
    Fail(Fault::kUser, "{} has {} problems:\n  {}", subject, problems_.size(), Join(problems_, "\n  "));
}

}  // namespace millrace
