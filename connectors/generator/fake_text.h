#pragma once

#include "connectors/generator/generator.h"

// The expressions of the faker connector.
namespace millrace::generator {

using TextMaker = std::function<void(Draw&, std::string& out)>;
// Milliseconds from now.
using OffsetMaker = std::function<int64_t(Draw&)>;

// Text with directives such as #{number.numberBetween '1','7'} in it. Throws Error(kUser).
TextMaker MakeFakeText(std::string_view expression);
// Empty unless the expression is a single date.past or date.future.
OffsetMaker MakeFakeOffset(std::string_view expression);

// Text that a regular expression matches. Throws Error(kUser).
TextMaker MakeMatchingText(std::string_view pattern);

}  // namespace millrace::generator
