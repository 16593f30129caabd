#pragma once

#include "common/functions/kernel.h"
#include "common/values/decimal.h"
#include "common/values/time_zone.h"

namespace millrace {

// A decimal's own, or the smallest that holds every value of an integer type.
DecimalShape ShapeOf(const Type& exact);

// Whether every `from` is, bit for bit, the same value as a `to`.
bool SharesValues(const Type& from, const Type& to);
bool CastCanFail(const Type& from, const Type& to);

enum class OnBadValue : uint8_t { kFail, kNull };
// The cast must be one that BindCast allows.
KernelPtr CastKernel(const Type& from, const Type& to, OnBadValue on_bad_value, const TimeZone& zone);

}  // namespace millrace
