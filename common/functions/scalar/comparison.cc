#include <algorithm>

#include "common/functions/coercion.h"
#include "common/functions/registry.h"
#include "common/functions/scalar/equality.h"

namespace millrace {
namespace {

using enum TypeId;

// The type in which two values are compared, or nullopt. Text is read as the other side's type.
std::optional<Type> ComparedAs(const Type& a, const Type& b) {
  if (std::optional<Type> common = CommonType({a, b})) return common;
  if (a.IsNested() || b.IsNested() || a.IsInterval() || b.IsInterval()) return std::nullopt;
  if (a.IsText() || b.IsText()) {
    const Type& other = a.IsText() ? b : a;
    return other.IsBinary() ? Type::Bytes() : other;
  }
  if (a.id() == kDate && b.IsTimestamp()) return b;
  return b.id() == kDate && a.IsTimestamp() ? std::optional(a) : std::nullopt;
}

ExprPtr AtScale(const ExprPtr& exact, int scale) {
  const DecimalShape shape = ShapeOf(exact->type);
  const int precision = shape.precision + scale - shape.scale;
  if (precision <= Type::kMaxDecimalPrecision) return Coerce(exact, Type::Decimal(precision, scale));
  return RawCall("ALIGN DECIMAL", Type::Decimal(Type::kMaxDecimalPrecision, scale).WithNullable(exact->type.nullable()),
                 {Coerce(exact, Type::Decimal(shape.precision, shape.scale))});
}

// Gives all the arguments one representation.
void Align(Call& call) {
  Type common = call.type(0);
  int scale = 0;
  for (const ExprPtr& arg : call.args) {
    const std::optional<Type> next = ComparedAs(common, arg->type);
    if (!next) call.Refuse("They cannot be compared; add a CAST.");
    common = *next;
    scale = std::max(scale, arg->type.scale());
  }
  if (common.id() == kNull) common = Type::Boolean();
  for (ExprPtr& arg : call.args) {
    if (common.id() == kDecimal) {
      arg = AtScale(arg->type.IsNumeric() ? arg : Coerce(arg, common), scale);
    } else if (!SharesValues(arg->type, common)) {
      arg = Coerce(arg, common);
    }
  }
}

bool AreRows(const Call& call) { return call.type(0).id() == kRow && call.type(1).id() == kRow; }

// Field by field, so that a NULL field makes the result unknown.
ExprPtr CompareRows(const Call& call) {
  const int count = static_cast<int>(call.type(0).fields().size());
  if (count == 0 || count != std::ssize(call.type(1).fields()))
    call.Refuse("The rows differ in their number of fields.");
  const auto compare = [&](std::string_view op, int field) {
    const ExprPtr position = Int64Literal(Type::Int(), field);
    return BindCall(op, {BindCall("FIELD", {call.args[0], position}), BindCall("FIELD", {call.args[1], position})});
  };
  if (call.name == "=" || call.name == "<>") {
    std::vector<ExprPtr> terms;
    for (int field = 0; field < count; ++field) terms.push_back(compare(call.name, field));
    return BindCall(call.name == "=" ? "AND" : "OR", std::move(terms));
  }
  std::vector<ExprPtr> branches;
  for (int field = 0; field + 1 < count; ++field) {
    branches.push_back(BindCall("IS NOT TRUE", {compare("=", field)}));
    branches.push_back(compare(call.name, field));
  }
  branches.push_back(compare(call.name, count - 1));
  return BindCall("CASE", std::move(branches));
}

ExprPtr BindComparison(Call& call) {
  if (AreRows(call)) return CompareRows(call);
  const Type& a = call.type(0);
  const Type& b = call.type(1);
  if ((call.name == "=" || call.name == "<>") && ((a.IsText() && b.IsNumeric()) || (a.IsNumeric() && b.IsText()))) {
    call.Refuse("Cast one side, to say whether they are compared as text or as numbers.");
  }
  Align(call);
  return call.Strict(Type::Boolean());
}

// With no branch on the outcome, unless two long strings start alike.
bool Equal(const StringRef& a, const StringRef& b) {
  const uint64_t heads = a.head() ^ b.head();
  if ((heads | static_cast<uint64_t>(b.is_inline())) == 0) return a == b;
  return (heads | (a.tail() ^ b.tail())) == 0;
}
template <typename T>
bool Equal(T a, T b) {
  return a == b;
}

bool Less(const StringRef& a, const StringRef& b) {
  const uint32_t prefix_a = __builtin_bswap32(static_cast<uint32_t>(a.head() >> 32));
  const uint32_t prefix_b = __builtin_bswap32(static_cast<uint32_t>(b.head() >> 32));
  return prefix_a != prefix_b ? prefix_a < prefix_b : a.view() < b.view();
}
template <typename T>
bool Less(T a, T b) {
  return a < b;
}

// Every comparison is = or <, perhaps with its sides swapped, perhaps negated.
template <typename T>
KernelPtr CompareAs(bool equality, bool negated) {
  if (equality) return EveryRow([negated](T a, T b) { return Equal(a, b) != negated; });
  return EveryRow([negated](T a, T b) { return Less(a, b) != negated; });
}

KernelPtr Swapped(KernelPtr kernel) {
  return PerBatch([kernel = std::move(kernel)](const Arguments& args) {
    const ColumnPtr columns[] = {args.columns[1], args.columns[0]};
    return kernel->Run({args.result, columns, args.rows, args.skipped});
  });
}

KernelPtr CompareBy(const Type& type, bool equality, bool negated) {
  switch (type.layout()) {
    case Layout::kByte:
      return CompareAs<bool>(equality, negated);
    case Layout::kInt64:
      return CompareAs<int64_t>(equality, negated);
    case Layout::kDouble:
      // With NaN, "not less" is not "at least".
      if (!equality && negated) return EveryRow([](double a, double b) { return a >= b; });
      return CompareAs<double>(equality, negated);
    case Layout::kInt128:
      return CompareAs<Int128>(equality, negated);
    case Layout::kString:
      return CompareAs<const StringRef&>(equality, negated);
    default:
      return PerRow([type, equality, negated](Cell a, Cell b) -> std::optional<bool> {
        if (a.is_null() || b.is_null()) return std::nullopt;
        return (equality ? SameValue(type, a, b) : Compare(a, b) < 0) != negated;
      });
  }
}

KernelPtr CompileComparison(const CallSite& site) {
  const std::string& op = site.call.function;
  KernelPtr kernel = CompareBy(site.type(0), op == "=" || op == "<>", op.size() == 2);
  return op == ">" || op == "<=" ? Swapped(std::move(kernel)) : std::move(kernel);
}

ExprPtr BindDistinct(Call& call) {
  Align(call);
  return call.Exactly(call.declared);
}

KernelPtr CompileDistinct(const CallSite& site) {
  return PerRow([type = site.type(0), wanted = site.call.function == "IS NOT DISTINCT FROM"](Cell a, Cell b) {
    return SameValue(type, a, b) == wanted;
  });
}

ExprPtr Between(const ExprPtr& value, const ExprPtr& low, const ExprPtr& high) {
  return BindCall("AND", {BindCall(">=", {value, low}), BindCall("<=", {value, high})});
}

ExprPtr BindIn(Call& call) {
  if (AreRows(call)) {
    std::vector<ExprPtr> terms;
    for (size_t i = 1; i < call.args.size(); ++i) terms.push_back(BindCall("=", {call.args[0], call.args[i]}));
    return BindCall("OR", std::move(terms));
  }
  Align(call);
  return call.args.size() == 2 ? BindCall("=", call.args) : call.Strict(Type::Boolean());
}

// Whether a value is one of the literals.
KernelPtr LookUpAmong(const Type& type, const std::vector<ColumnPtr>& literals) {
  ValueIndex index(type);
  for (const ColumnPtr& literal : literals) index.Add({*literal, 0});
  return PerRow([index = std::move(index)](Cell value) {
    return value.is_null() ? std::nullopt : std::optional(index.Find(value) != ValueIndex::kAbsent);
  });
}

class InKernel final : public Kernel {
 public:
  explicit InKernel(const CallSite& site) : equal_(CompareBy(site.type(0), true, false)) {
    // Comparing a whole batch with one item costs about a tenth of a look-up.
    constexpr size_t kMostCompared = 10;
    const std::vector<ExprPtr>& args = site.call.args;
    std::vector<ColumnPtr> literals;
    for (size_t i = 1; i < args.size(); ++i) {
      if (args[i]->IsNullLiteral()) {
        has_null_ = true;
      } else if (args[i]->IsLiteral() && args.size() > kMostCompared + 1) {
        literals.push_back(args[i]->literal);
      } else {
        compared_.push_back(i);
      }
    }
    if (!literals.empty()) look_up_ = LookUpAmong(site.type(0), literals);
  }

  ColumnPtr Run(const Arguments& args) override {
    const size_t rows = args.rows;
    ColumnBuilder out(args.result, rows);
    out.ResizeZeroed(rows);
    uint8_t* __restrict found = out.values<uint8_t>();
    uint8_t* __restrict unknown = out.nulls();
    if (has_null_) std::memset(unknown, 1, rows);
    const auto add = [&](const ColumnPtr& matches) {
      const uint8_t* values = matches->values<uint8_t>();
      const uint8_t* nulls = matches->nulls();
      MarkNulls(*matches, rows, unknown);
      for (size_t row = 0; row < rows; ++row) found[row] |= nulls == nullptr ? values[row] : values[row] & ~nulls[row];
    };
    if (look_up_) add(look_up_->Run(args));
    for (const size_t item : compared_) {
      const ColumnPtr sides[] = {args.columns[0], args.lazy->Evaluate(item, args.skipped)};
      add(equal_->Run({args.result, sides, rows, args.skipped}));
    }
    for (size_t row = 0; row < rows; ++row) unknown[row] &= ~found[row];
    return out.Finish();
  }

 private:
  KernelPtr equal_;
  KernelPtr look_up_;
  std::vector<size_t> compared_;
  bool has_null_ = false;
};

KernelPtr CompileExtreme(const CallSite& site) {
  return PerRow([sign = site.call.function == "GREATEST" ? 1 : -1](Rest values, ColumnBuilder& out) {
    size_t best = 0;
    for (size_t i = 0; i < values.size(); ++i) {
      if (values[i].is_null()) return out.AppendNull();
      if (i > 0 && sign * Compare(values[i], values[best]) > 0) best = i;
    }
    AppendCell(values[best], out);
  });
}

ExprPtr BindExtreme(Call& call) { return call.Strict(call.Unify()); }

constexpr Function Comparison(Function::Doc doc) { return {doc, CompileComparison, BindComparison}; }

constexpr Function kFunctions[] = {
    Comparison({"=(a ANY, b ANY) -> BOOLEAN", "Whether the two are equal; NULL if either is.", "1 = 1.0", "TRUE"}),
    Comparison({"<>(a ANY, b ANY) -> BOOLEAN", "Whether the two differ. Also written `!=`.", "'a' <> 'A'", "TRUE"}),
    Comparison({"<(a ANY, b ANY) -> BOOLEAN", "Less than. Text is ordered by its bytes.", "'Z' < 'a'", "TRUE"}),
    Comparison({"<=(a ANY, b ANY) -> BOOLEAN", "At most.", "DATE '2024-01-31' <= '2024-02-01'", "TRUE"}),
    Comparison({">(a ANY, b ANY) -> BOOLEAN", "Greater than.", "(1, 5) > (1, 4)", "TRUE"}),
    Comparison({">=(a ANY, b ANY) -> BOOLEAN", "At least.", "2 >= 2.5", "FALSE"}),
    {.doc = {"IS DISTINCT FROM(a ANY, b ANY) -> BOOLEAN NOT NULL", "As `<>`, with NULL taken as a value.",
             "1 IS DISTINCT FROM NULL", "TRUE"},
     .compile = CompileDistinct,
     .bind = BindDistinct},
    {.doc = {"IS NOT DISTINCT FROM(a ANY, b ANY) -> BOOLEAN NOT NULL", "As `=`, with NULL taken as a value.",
             "CAST(NULL AS INT) IS NOT DISTINCT FROM NULL", "TRUE"},
     .compile = CompileDistinct,
     .bind = BindDistinct},
    {.doc = {"BETWEEN(value ANY, low ANY, high ANY) -> BOOLEAN", "Whether the value is in the range, ends included.",
             "5 BETWEEN 1 AND 5", "TRUE"},
     .bind = [](Call& call) { return Between(call.args[0], call.args[1], call.args[2]); }},
    {.doc = {"BETWEEN SYMMETRIC(value ANY, a ANY, b ANY) -> BOOLEAN", "As BETWEEN, with the ends in either order.",
             "3 BETWEEN SYMMETRIC 5 AND 1", "TRUE"},
     .bind =
         [](Call& call) {
           const auto& args = call.args;
           return BindCall("OR", {Between(args[0], args[1], args[2]), Between(args[0], args[2], args[1])});
         }},
    {.doc = {"IN(value ANY, item ANY, more ANY...) -> BOOLEAN",
             "Whether the value equals an item; NULL if it equals none and one is NULL.", "2 IN (1, 2, 3)", "TRUE"},
     .compile = [](const CallSite& site) { return KernelPtr(new InKernel(site)); },
     .bind = BindIn,
     .is_lazy = true},
    {.doc = {"GREATEST(value ANY, more ANY...) -> their common type", "The largest; NULL if any is NULL.",
             "GREATEST(1, 2.5, 2)", "2.5"},
     .compile = CompileExtreme,
     .bind = BindExtreme},
    {.doc = {"LEAST(value ANY, more ANY...) -> their common type", "The smallest; NULL if any is NULL.",
             "LEAST('b', 'abc')", "abc"},
     .compile = CompileExtreme,
     .bind = BindExtreme},
};

}  // namespace

Family ComparisonFunctions() { return {"Comparison", kFunctions}; }

}  // namespace millrace
