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
Family TimeArithmeticFunctions();
Family ConstructorFunctions();
Family ExternalFunctions();

}  // namespace millrace
