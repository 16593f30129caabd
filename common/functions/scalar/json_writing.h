#pragma once

#include "common/expressions/expr.h"

namespace millrace {

// The value as JSON text. What JSON, JSON_OBJECT and JSON_ARRAY give is JSON already, and stays as it is.
ExprPtr AsJson(const ExprPtr& value);

}  // namespace millrace
