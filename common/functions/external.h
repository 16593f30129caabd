#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "common/expressions/expr.h"

// Scalar functions that the engine does not define itself, such as a plugin's.
namespace millrace {

// A call of the function that `id` names. The caller has checked and cast the arguments.
ExprPtr ExternalCall(std::string_view id, const Type& result, std::vector<ExprPtr> args);

// Gives `rows` values of the result's type, or throws. NULL arguments are passed to it. For one thread.
using ExternalKernel = std::function<ColumnPtr(std::span<const ColumnPtr> args, size_t rows)>;
// Called once for each such call, when an Evaluator is made.
using ExternalResolver =
    std::function<ExternalKernel(std::string_view id, const std::vector<Type>& args, const Type& result)>;

}  // namespace millrace
