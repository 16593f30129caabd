#pragma once

#include "common/expressions/expr.h"

// Aggregate and window functions, as the binder and the planner see them.
namespace millrace {

// The numbers are a stored format.
enum class AggregateId : uint8_t {
  kCount = 0,
  kSum = 1,
  kSumOrZero = 2,
  kAvg = 3,
  kMin = 4,
  kMax = 5,
  kVarPop = 6,
  kVarSamp = 7,
  kStddevPop = 8,
  kStddevSamp = 9,
  kFirstValue = 10,
  kLastValue = 11,
  kSingleValue = 12,
  kListAgg = 13,
  kArrayAgg = 14,
  kCollect = 15,
  kJsonArrayAgg = 16,
  kJsonObjectAgg = 17,
  kPercentile = 18,
  // These need an OVER clause.
  kRowNumber = 64,
  kRank = 65,
  kDenseRank = 66,
  kPercentRank = 67,
  kCumeDist = 68,
  kNtile = 69,
  kLag = 70,
  kLead = 71,
};

constexpr bool IsWindowOnly(AggregateId id) { return id >= AggregateId::kRowNumber; }

// A function with all that is constant about one call of it.
struct AggregateFunction {
  AggregateId id = AggregateId::kCount;
  Type type;  // Of the result.
  bool distinct = false;
  bool keep_nulls = false;  // RESPECT NULLS, or NULL ON NULL.
  // A literal that is no column of the input: LISTAGG's separator, PERCENTILE's fractions, LAG's offset. Or nullptr.
  ExprPtr constant;

  std::string_view name() const;
  bool operator==(const AggregateFunction& other) const;
};

// A call as it was written.
struct AggregateSyntax {
  std::string name;           // In any letter case.
  std::vector<ExprPtr> args;  // None for COUNT(*). JSON_OBJECTAGG has the key, then the value.
  bool distinct = false;
  // True for RESPECT NULLS and NULL ON NULL; false for IGNORE NULLS and ABSENT ON NULL.
  std::optional<bool> keep_nulls;
  // Each group has a row for this call: there is a GROUP BY key, and no FILTER. It only makes the result NOT NULL.
  bool never_empty = false;
};

struct ResolvedAggregate {
  AggregateFunction function;
  // What to compute for each input row and hand to the operator as columns: already cast, and without the constant.
  std::vector<ExprPtr> args;
};

// Checks the arguments and derives Flink's result type. Throws Error(kUser), with no position, if they do not fit.
ResolvedAggregate ResolveAggregate(const AggregateSyntax& call);

struct AggregateInfo {
  std::string_view name;
  AggregateId id;
  std::string_view usage;
  std::string_view description;
};

std::span<const AggregateInfo> AllAggregates();
// nullptr if the name, in any letter case, is neither an aggregate nor a window function.
const AggregateInfo* FindAggregate(std::string_view name);

// For the planner's own rewrites.
AggregateFunction CountFunction();
// The one value of a scalar subquery: NULL for no row, and an error for several.
AggregateFunction SingleValueFunction(const Type& type);

// Whether a LOCAL phase before the shuffle can combine rows for this function. Plan one only if it can for every call.
bool CanPreAggregate(const AggregateFunction& function, bool input_updates);
// The output of a LOCAL phase: every column of its input, then one of partial results.
Schema PartialSchema(Schema input);

}  // namespace millrace
