#pragma once

#include "common/base/error.h"
#include "common/expressions/evaluator.h"
#include "common/functions/bind.h"
#include "common/functions/per_row.h"
#include "common/values/time_zone.h"

// How a scalar function is declared. The tables of declarations are in scalar/, one for each family.
namespace millrace {

// A call whose arguments fit a signature, on its way to an expression.
struct Call {
  std::string_view name;
  std::vector<ExprPtr> args;
  // The signature's result, where it names a type.
  Type declared;

  const Type& type(size_t arg) const { return args[arg]->type; }
  // The result is nullable if `result` is, or any argument.
  ExprPtr Returning(const Type& result);
  // The result is nullable only if an argument is.
  ExprPtr Strict(const Type& result) { return Returning(result.NotNull()); }
  ExprPtr Exactly(const Type& result);
  // Casts every `step`th argument from `first` on to their common type, and returns that.
  Type Unify(size_t first = 0, size_t step = 1);
  [[noreturn]] void Refuse(std::string_view hint = {}) const;
};

// A bound call, on its way to a kernel.
struct CallSite {
  const Expr& call;
  const EvalContext& context;

  const Type& result() const { return call.type; }
  const Type& type(size_t arg) const { return call.args[arg]->type; }
  std::string_view keyword(size_t arg) const { return AsText(*call.args[arg]).value_or(""); }
  TimeZone zone() const { return TimeZone::Named(context.time_zone); }
};

struct Function {
  struct Doc {
    // "NAME or ALIAS(text STRING|BYTES, count INTEGER = 1, more ANY...) -> STRING". See signature.h.
    std::string_view signature;
    // Empty for a function that only the engine calls.
    std::string_view description;
    // An expression, and its value as text. A test runs it.
    std::string_view example;
    std::string_view value;
  };
  using Compile = KernelPtr (*)(const CallSite&);

  Doc doc;
  // Absent where `bind` always gives a call of other functions.
  Compile compile = nullptr;
  // For what a signature cannot say.
  ExprPtr (*bind)(Call&) = nullptr;
  // Whether a row could make this call throw, its arguments aside.
  bool (*can_fail)(const Expr&) = nullptr;
  // The kernel evaluates its own arguments, after the first.
  bool is_lazy = false;
  // Equal arguments may give another value.
  bool is_volatile = false;
  // Batch mode reads it once for a query.
  bool is_clock = false;
};

constexpr bool Always(const Expr& /*call*/) { return true; }

// For a lambda over one row that needs nothing from the call site.
template <typename F>
constexpr Function::Compile Plain(F /*function*/) {
  return [](const CallSite&) { return PerRow(F()); };
}

struct Family {
  std::string_view title;
  std::span<const Function> functions;
};

}  // namespace millrace
