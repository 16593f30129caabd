#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/expressions/expr.h"

// Makes typed calls of scalar functions and operators. Everything here throws Error(kUser) for what SQL does not allow.
//
// Special syntax is a call too. A KEYWORD argument is an upper-case TextLiteral.
//
//   + - * / % ||  = <> < <= > >=        By their symbol. "-" and "+" also take one argument. != is "<>".
//   AND, OR                             Two or more arguments; nested ones are flattened.
//   NOT, IS NULL, IS NOT NULL, IS TRUE, IS NOT TRUE, IS FALSE, IS NOT FALSE, IS UNKNOWN, IS NOT UNKNOWN,
//   IS DISTINCT FROM, IS NOT DISTINCT FROM
//   BETWEEN, BETWEEN SYMMETRIC (x, low, high)      IN (x, item...)      A negated form is NOT around the call.
//   LIKE, ILIKE, SIMILAR TO (x, pattern [, escape])
//   CASE (when, then, ..., else)        ELSE is NullLiteral() if absent. CASE x WHEN a, b is WHEN x = a OR x = b.
//   FIELD (row, INT literal from 0)     ITEM (array, map or row, index or key)
//   ARRAY (element...)    MAP (key, value, ...)    ROW (field...), whose fields are named EXPR$0, EXPR$1...
//   EXTRACT (UNIT, x)     FLOOR, CEIL (x [, UNIT])     TIMESTAMPADD (UNIT, n, x)     TIMESTAMPDIFF (UNIT, from, to)
//   OVERLAPS (start, end or interval, start, end or interval)
//   (a - b) DAY TO SECOND is TIMESTAMP MINUS (a, b, 'DAY'), and with 'MONTH' for the year-month kind.
//   TRIM (BOTH | LEADING | TRAILING, characters, x), or TRIM (x)
//   SUBSTRING (x, from [, for])     POSITION (needle, x [, from])     OVERLAY (x, placing, from [, for])
//   IS JSON VALUE, IS JSON OBJECT, IS JSON ARRAY, IS JSON SCALAR (x)
//   JSON_EXISTS (x, path [, TRUE | FALSE | UNKNOWN | ERROR])
//   JSON_VALUE (x, path [, NullLiteral(returning type), on empty, its default, on error, its default])
//       A behaviour is NULL | ERROR | DEFAULT. A default that is absent is NullLiteral().
//   JSON_QUERY (x, path [, NullLiteral(returning type), WITHOUT | CONDITIONAL | UNCONDITIONAL, on empty, on error])
//       A behaviour is NULL | ERROR | EMPTY ARRAY | EMPTY OBJECT.
//   JSON_OBJECT (NULL | ABSENT, key, value, ...)     JSON_ARRAY (NULL | ABSENT, value...)
//   CURRENT_DATE, CURRENT_TIME, CURRENT_TIMESTAMP, LOCALTIME, LOCALTIMESTAMP, PI, PROCTIME: no arguments.
//   CURRENT_WATERMARK (time attribute)  The result does not read the column.
//
// CURRENT_DATABASE is the binder's to answer.
//
// What a bound expression holds, for those who match on it: the arguments of a comparison have one representation (the
// same layout and scale), and may be wrapped in CAST (x), whose target is the call's type. BETWEEN has become AND and
// OR, IS UNKNOWN has become IS NULL, "%" has become MOD. A timestamp plus or minus an interval is "+" or "-" with the
// timestamp first. An untyped NULL has been given a type.
namespace millrace {

// `name` is in any letter case. Checks the arguments, adds implicit casts, and derives the type.
ExprPtr BindCall(std::string_view name, std::vector<ExprPtr> args);

bool IsScalarFunction(std::string_view name);
// Sorted, for SHOW FUNCTIONS and for near names.
std::vector<std::string> ScalarFunctionNames();

// CAST and TRY_CAST. Their result is nullable as the value is, or as the cast needs, whatever `type` says.
ExprPtr BindCast(ExprPtr value, const Type& type);
ExprPtr BindTryCast(ExprPtr value, const Type& type);

// `value` itself where its type is `type` already, apart from nullability at the top; else a cast.
ExprPtr Coerce(ExprPtr value, const Type& type);
// Whether Flink lets INSERT put a `from` in a column of type `to`. Coerce then converts it. Nullability is not checked.
bool CanAssign(const Type& from, const Type& to);
// The type of a CASE, UNION or VALUES over all of these, or nullopt if they have none.
std::optional<Type> CommonType(const std::vector<Type>& types);

// The same value, typed NOT NULL. A NULL fails with Error(kData) and this message.
ExprPtr RequireNotNull(ExprPtr value, std::string_view message);

}  // namespace millrace
