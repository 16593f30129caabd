#pragma once

#include <optional>

#include "connectors/sdk/options.h"

namespace millrace {

// Checks one WITH clause against the declarations of a connector and its formats, and gathers every problem.
class OptionCheck {
 public:
  // `columns` are what a `#` in a declared name may stand for.
  explicit OptionCheck(sdk::Options::Values given, std::vector<std::string> columns = {})
      : given_(std::move(given)), columns_(std::move(columns)) {}

  // The values of the options `prefix` + each declared name, in normal form, with defaults and without the prefix.
  sdk::Options Take(const std::vector<sdk::Option>& declared, const std::string& prefix = "");
  void AddProblem(std::string problem) { problems_.push_back(std::move(problem)); }
  bool has_problems() const { return !problems_.empty(); }
  // Throws Error(kUser), "<subject>: <problems>", if there are any. An option that nothing took is one.
  void Finish(std::string_view subject);

 private:
  std::optional<std::string> Normalise(const sdk::Option& option, const std::string& key, const std::string& value);
  void TakeNamed(const sdk::Option& option, const std::string& prefix, const std::string& column,
                 sdk::Options::Values& values);
  void TakeMatching(const sdk::Option& option, const std::string& prefix, sdk::Options::Values& values);

  sdk::Options::Values given_;
  std::vector<std::string> columns_;
  std::vector<std::string> known_;
  std::vector<std::string> problems_;
};

}  // namespace millrace
