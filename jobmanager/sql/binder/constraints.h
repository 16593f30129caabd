#pragma once

#include "jobmanager/sql/binder/binder.h"

namespace millrace::sql {

// Converts a value to a column's type, and enforces its NOT NULL and its length as the options say.
// `subject` names the column in errors. `required` gains a condition without which the row is to be dropped.
ExprPtr FitToColumn(ExprPtr value, const Type& type, const std::string& subject, const BindOptions& options,
                    std::vector<ExprPtr>& required);

}  // namespace millrace::sql
