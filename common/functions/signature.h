#pragma once

#include <string>
#include <vector>

#include "common/expressions/expr.h"

namespace millrace {

// The parsed form of "NAME or ALIAS(text STRING|BYTES, count INTEGER = 1, more ANY...) -> STRING or NULL".
//
// A parameter names the kinds of value that it takes. DOUBLE takes any number, and casts it. KEYWORD takes a text
// literal. A default is an integer, a 'text', TRUE, FALSE or NULL. "..." repeats a parameter any number of times.
// The result is a type, or "as x" for the first argument's type; any other words are for the reader alone. It is
// nullable if an argument is, unless "or NULL" or "NOT NULL" follows.
class Signature {
 public:
  explicit Signature(std::string_view text);

  // The first is the one that bound calls have.
  const std::vector<std::string>& names() const { return names_; }
  bool Accepts(const std::vector<ExprPtr>& args) const;
  // Adds the defaults, casts numbers, and gives types to bare NULLs.
  void Complete(std::vector<ExprPtr>& args) const;
  Type ResultFor(const std::vector<ExprPtr>& args) const;

 private:
  struct Parameter {
    uint32_t type_ids = 0;  // A bit for each.
    Type of_null;
    bool casts_to_double = false;
    bool is_keyword = false;
    ExprPtr fallback;
  };

  static Parameter ParseParameter(std::string_view text);
  const Parameter& ParameterAt(size_t index) const { return parameters_[std::min(index, parameters_.size() - 1)]; }

  std::vector<std::string> names_;
  std::vector<Parameter> parameters_;
  size_t required_ = 0;
  bool repeats_ = false;
  Type result_;
  bool result_as_first_ = false;
  std::optional<bool> nullable_;
};

}  // namespace millrace
