#pragma once

#include "common/functions/function.h"

namespace millrace {

// Every declaration, in the reference's order.
std::span<const Family> Families();
// The one that a bound call is of.
const Function& FunctionOf(const Expr& call);

Family ComparisonFunctions();
Family LogicFunctions();
Family CastFunctions();
Family ArithmeticFunctions();
Family RoundingFunctions();
Family MathFunctions();
Family StringFunctions();
Family SearchFunctions();
Family LikeFunctions();
Family RegexFunctions();
Family PrintfFunctions();
Family UrlFunctions();
Family EncodingFunctions();
Family TimeArithmeticFunctions();
Family TimeFieldFunctions();
Family TimeTextFunctions();
Family VolatileFunctions();
Family ConstructorFunctions();
Family CollectionFunctions();
Family JsonReadingFunctions();
Family JsonWritingFunctions();
Family ExternalFunctions();

}  // namespace millrace
