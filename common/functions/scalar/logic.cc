#include <algorithm>

#include "common/functions/analysis.h"
#include "common/functions/registry.h"

namespace millrace {
namespace {

using Flags = std::vector<uint8_t>;

bool AllSet(const Flags& flags) { return std::memchr(flags.data(), 0, flags.size()) == nullptr; }

// Sets flags[row] where a BOOLEAN column has this value, and is not NULL.
void MarkEqual(const Column& column, bool wanted, size_t rows, uint8_t* __restrict flags) {
  const uint8_t* values = column.values<uint8_t>();
  const uint8_t* nulls = column.nulls();
  const uint8_t other = wanted ? 0 : 1;
  if (column.size() != rows) {
    if (!column.IsNull(0) && values[0] != other) std::memset(flags, 1, rows);
  } else if (nulls == nullptr) {
    for (size_t row = 0; row < rows; ++row) flags[row] |= values[row] ^ other;
  } else {
    for (size_t row = 0; row < rows; ++row) flags[row] |= (values[row] ^ other) & ~nulls[row];
  }
}

void Flip(size_t rows, uint8_t* flags) {
  for (size_t row = 0; row < rows; ++row) flags[row] ^= 1;
}

ExprPtr BindConnective(Call& call) {
  std::vector<ExprPtr> terms;
  for (const ExprPtr& arg : call.args) {
    if (arg->IsCall(call.name)) {
      terms.insert(terms.end(), arg->args.begin(), arg->args.end());
    } else {
      terms.push_back(arg);
    }
  }
  call.args = std::move(terms);
  return call.args.size() == 1 ? call.args[0] : call.Exactly(call.declared);
}

// A TRUE term decides an OR, and a FALSE one an AND. Later terms skip the rows that are decided.
KernelPtr CompileConnective(const CallSite& site) {
  return PerBatch([decisive = site.call.function == "OR", terms = site.call.args.size()](const Arguments& args) {
    const size_t rows = args.rows;
    ColumnBuilder out(args.result, rows);
    out.ResizeZeroed(rows);
    uint8_t* __restrict decided = out.values<uint8_t>();
    uint8_t* __restrict unknown = out.nulls();
    if (args.skipped != nullptr) std::memcpy(decided, args.skipped, rows);
    for (size_t i = 0; i < terms && std::memchr(decided, 0, rows) != nullptr; ++i) {
      const ColumnPtr term = i == 0 ? args.columns[0] : args.lazy->Evaluate(i, decided);
      MarkEqual(*term, decisive, rows, decided);
      MarkNulls(*term, rows, unknown);
    }
    for (size_t row = 0; row < rows; ++row) unknown[row] &= ~decided[row];
    if (!decisive) Flip(rows, decided);
    return out.Finish();
  });
}

// IS [NOT] NULL, TRUE and FALSE.
KernelPtr CompileTest(const CallSite& site) {
  const std::string& name = site.call.function;
  return PerBatch([negated = name.starts_with("IS NOT"), of_null = name.ends_with("NULL"),
                   wanted = name.ends_with("TRUE")](const Arguments& args) {
    ColumnBuilder out(args.result, args.rows);
    out.ResizeZeroed(args.rows);
    if (of_null) {
      MarkNulls(*args.columns[0], args.rows, out.values<uint8_t>());
    } else {
      MarkEqual(*args.columns[0], wanted, args.rows, out.values<uint8_t>());
    }
    if (negated) Flip(args.rows, out.values<uint8_t>());
    return out.Finish();
  });
}

// Hands rows to one branch after another, and puts the result together.
class Branches {
 public:
  explicit Branches(const Arguments& args) : args_(args), settled_(SkippedRows(args)), choices_(args.rows) {}

  bool done() const { return AllSet(settled_); }
  ColumnPtr ForOpenRows(size_t arg) { return arg == 0 ? args_.columns[0] : args_.lazy->Evaluate(arg, settled_.data()); }

  // The open rows that `takes` flags go to the next option. Leaves `takes` flagging all the other rows.
  bool Settle(Flags& takes) {
    const size_t rows = takes.size();
    const auto option = static_cast<uint32_t>(options_.size());
    uint8_t* __restrict flags = takes.data();
    uint8_t* __restrict settled = settled_.data();
    uint32_t* __restrict choices = choices_.data();
    for (size_t row = 0; row < rows; ++row) {
      const uint8_t taken = flags[row] & ~settled[row];
      choices[row] |= option & -uint32_t{taken};
      settled[row] |= taken;
      flags[row] = taken ^ 1;
    }
    return !AllSet(takes);
  }
  void AddOption(ColumnPtr values) { options_.push_back(std::move(values)); }

  ColumnPtr Finish() const { return options_.size() == 1 ? options_[0] : Choose(args_.result, options_, choices_); }

 private:
  const Arguments& args_;
  Flags settled_;
  std::vector<uint32_t> choices_;
  std::vector<ColumnPtr> options_;
};

KernelPtr CompileCase(const CallSite& site) {
  return PerBatch([last = site.call.args.size() - 1](const Arguments& args) {
    Branches branches(args);
    Flags takes;
    for (size_t when = 0; when <= last && !branches.done(); when += 2) {
      takes.assign(args.rows, when == last ? 1 : 0);
      if (when != last) MarkEqual(*branches.ForOpenRows(when), true, args.rows, takes.data());
      if (branches.Settle(takes)) branches.AddOption(args.lazy->Evaluate(std::min(when + 1, last), takes.data()));
    }
    return branches.Finish();
  });
}

KernelPtr CompileCoalesce(const CallSite& site) {
  return PerBatch([last = site.call.args.size() - 1](const Arguments& args) {
    Branches branches(args);
    Flags takes;
    for (size_t i = 0; i <= last && !branches.done(); ++i) {
      const ColumnPtr values = branches.ForOpenRows(i);
      takes.assign(args.rows, 0);
      if (i != last) MarkNulls(*values, args.rows, takes.data());
      Flip(args.rows, takes.data());
      if (branches.Settle(takes)) branches.AddOption(values);
    }
    return branches.Finish();
  });
}

ExprPtr BindCase(Call& call) {
  std::vector<ExprPtr>& args = call.args;
  if (args.size() % 2 == 0) args.push_back(NullLiteral());
  Call results{"CASE"};
  for (size_t when = 0; when + 1 < args.size(); when += 2) {
    if (!CanAssign(call.type(when), Type::Boolean())) {
      Fail(Fault::kUser, "A condition of CASE must be BOOLEAN, not {}.", call.type(when).ToString());
    }
    args[when] = Coerce(args[when], Type::Boolean());
    results.args.push_back(args[when + 1]);
  }
  results.args.push_back(args.back());
  if (args.size() == 1) return args[0];
  const Type type = results.Unify();
  for (size_t i = 0; i < results.args.size(); ++i) args[std::min(2 * i + 1, args.size() - 1)] = results.args[i];
  return RawCall("CASE", results.Strict(type)->type, args);
}

ExprPtr BindCoalesce(Call& call) {
  const Type type = call.Unify();
  const bool nullable = std::ranges::all_of(call.args, [](const ExprPtr& arg) { return arg->type.nullable(); });
  return call.args.size() == 1 ? call.args[0] : call.Exactly(type.WithNullable(nullable));
}

// Over the two arguments as columns: repeating them in the tree would double it at each level of nesting.
ExprPtr EqualityOf(const std::vector<ExprPtr>& args) {
  return BindCall("=", {ColumnRef(0, args[0]->type), args[1]->IsLiteral() ? args[1] : ColumnRef(1, args[1]->type)});
}

ExprPtr BindNullIf(Call& call) {
  EqualityOf(call.args);
  return call.Exactly(call.declared);
}

KernelPtr CompileNullIf(const CallSite& site) {
  return PerBatch([equality = Evaluator({EqualityOf(site.call.args)}, site.context)](const Arguments& args) mutable {
    Batch sides{.rows = args.rows};
    for (const ColumnPtr& column : args.columns)
      sides.columns.push_back(WithNulls(Expand(column, args.rows), args.skipped));
    Flags equal(args.rows);
    MarkEqual(*equality.Evaluate(sides)[0], true, args.rows, equal.data());
    return WithNulls(sides.columns[0], equal.data());
  });
}

constexpr Function Test(Function::Doc doc) { return {doc, CompileTest}; }

constexpr Function kFunctions[] = {
    {.doc = {"AND(a BOOLEAN, more BOOLEAN...) -> BOOLEAN",
             "FALSE if any is, else NULL if any is. Terms after a FALSE one are not computed.", "UNKNOWN AND FALSE",
             "FALSE"},
     .compile = CompileConnective,
     .bind = BindConnective,
     .is_lazy = true},
    {.doc = {"OR(a BOOLEAN, more BOOLEAN...) -> BOOLEAN",
             "TRUE if any is, else NULL if any is. Terms after a TRUE one are not computed.", "UNKNOWN OR TRUE",
             "TRUE"},
     .compile = CompileConnective,
     .bind = BindConnective,
     .is_lazy = true},
    {.doc = {"NOT(a BOOLEAN) -> BOOLEAN", "The opposite; NULL for NULL.", "NOT TRUE", "FALSE"},
     .compile = [](const CallSite&) { return EveryRow([](bool value) { return !value; }); }},
    Test({"IS NULL or IS UNKNOWN(value ANY) -> BOOLEAN NOT NULL", "Whether it is NULL.", "1 IS NULL", "FALSE"}),
    Test({"IS NOT NULL or IS NOT UNKNOWN(value ANY) -> BOOLEAN NOT NULL", "Whether it is not NULL.", "1 IS NOT NULL",
          "TRUE"}),
    Test({"IS TRUE(a BOOLEAN) -> BOOLEAN NOT NULL", "Whether it is TRUE.", "UNKNOWN IS TRUE", "FALSE"}),
    Test({"IS NOT TRUE(a BOOLEAN) -> BOOLEAN NOT NULL", "Whether it is FALSE or NULL.", "UNKNOWN IS NOT TRUE", "TRUE"}),
    Test({"IS FALSE(a BOOLEAN) -> BOOLEAN NOT NULL", "Whether it is FALSE.", "UNKNOWN IS FALSE", "FALSE"}),
    Test({"IS NOT FALSE(a BOOLEAN) -> BOOLEAN NOT NULL", "Whether it is TRUE or NULL.", "TRUE IS NOT FALSE", "TRUE"}),
    {.doc = {"CASE(condition ANY, more ANY...) -> the results' common type",
             "The result of the first condition that is TRUE. A branch that is not taken raises nothing.",
             "CASE WHEN 1 > 2 THEN 1 / 0 ELSE 7 END", "7"},
     .compile = CompileCase,
     .bind = BindCase,
     .is_lazy = true},
    {.doc = {"IF(condition BOOLEAN, then ANY, otherwise ANY) -> the results' common type", "A CASE with one condition.",
             "IF(1 < 2, 'yes', 'no')", "yes"},
     .bind = BindCase},
    {.doc = {"COALESCE(value ANY, more ANY...) -> their common type", "The first that is not NULL.",
             "COALESCE(NULL, 2, 3)", "2"},
     .compile = CompileCoalesce,
     .bind = BindCoalesce,
     .is_lazy = true},
    {.doc = {"IFNULL(value ANY, fallback ANY) -> their common type", "COALESCE of two values.",
             "IFNULL(CAST(NULL AS INT), 0)", "0"},
     .bind = [](Call& call) { return BindCall("COALESCE", call.args); }},
    {.doc = {"NULLIF(value ANY, other ANY) -> as value or NULL", "NULL if the two are equal, else the first.",
             "NULLIF(5, 5)", "NULL"},
     .compile = CompileNullIf,
     .bind = BindNullIf,
     .can_fail = [](const Expr& call) { return CanFail(*EqualityOf(call.args)); }},
};

}  // namespace

Family LogicFunctions() { return {"Logic and conditions", kFunctions}; }

}  // namespace millrace
