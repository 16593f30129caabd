#include "common/aggregates/aggregate_function.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/functions/analysis.h"
#include "common/functions/bind.h"
#include "common/functions/scalar/json_writing.h"

namespace millrace {
namespace {

using enum AggregateId;

// The first name of an id is the one that plans show.
constexpr AggregateInfo kAggregates[] = {
    {"COUNT", kCount, "COUNT(* | value, ...)", "The number of rows, or of those in which no value is NULL."},
    {"APPROX_COUNT_DISTINCT", kCount, "APPROX_COUNT_DISTINCT(value)", "The number of distinct values. It is exact."},
    {"SUM", kSum, "SUM(number)", "The sum, in the type of the argument."},
    {"SUM0", kSumOrZero, "SUM0(number)", "The sum, which is 0 for no values."},
    {"$SUM0", kSumOrZero, "$SUM0(number)", "The same as SUM0."},
    {"AVG", kAvg, "AVG(number)", "The mean. That of integers is an integer, cut toward zero."},
    {"MIN", kMin, "MIN(value)", "The lowest value."},
    {"MAX", kMax, "MAX(value)", "The highest value."},
    {"VAR_POP", kVarPop, "VAR_POP(number)", "The variance of a population."},
    {"VAR_SAMP", kVarSamp, "VAR_SAMP(number)", "The variance of a sample, or NULL for one value."},
    {"VARIANCE", kVarSamp, "VARIANCE(number)", "The same as VAR_SAMP."},
    {"STDDEV_POP", kStddevPop, "STDDEV_POP(number)", "The square root of VAR_POP."},
    {"STDDEV_SAMP", kStddevSamp, "STDDEV_SAMP(number)", "The square root of VAR_SAMP."},
    {"STDDEV", kStddevSamp, "STDDEV(number)", "The same as STDDEV_SAMP."},
    {"FIRST_VALUE", kFirstValue, "FIRST_VALUE(value)", "The first value that is not NULL."},
    {"LAST_VALUE", kLastValue, "LAST_VALUE(value)", "The last value that is not NULL."},
    {"SINGLE_VALUE", kSingleValue, "SINGLE_VALUE(value)", "The value of the only row. Several rows are an error."},
    {"LISTAGG", kListAgg, "LISTAGG(text [, separator])", "The texts joined by a separator, by default a comma."},
    {"ARRAY_AGG", kArrayAgg, "ARRAY_AGG(value [IGNORE NULLS])", "An array of the values."},
    {"COLLECT", kCollect, "COLLECT(value)", "A multiset of the values."},
    {"JSON_ARRAYAGG", kJsonArrayAgg, "JSON_ARRAYAGG(value [NULL ON NULL])", "A JSON array of the values."},
    {"JSON_OBJECTAGG", kJsonObjectAgg, "JSON_OBJECTAGG(KEY text VALUE value [ABSENT ON NULL])",
     "A JSON object, sorted by key. A key that comes twice is an error."},
    {"PERCENTILE", kPercentile, "PERCENTILE(number, fraction or array of fractions [, frequency])",
     "The exact percentile, interpolated between two values."},
    {"ROW_NUMBER", kRowNumber, "ROW_NUMBER()", "The row's position in its partition, from 1."},
    {"RANK", kRank, "RANK()", "The position of the first row that sorts as this one does."},
    {"DENSE_RANK", kDenseRank, "DENSE_RANK()", "The rank, with no gaps after ties."},
    {"PERCENT_RANK", kPercentRank, "PERCENT_RANK()", "(RANK - 1) / (rows of the partition - 1)."},
    {"CUME_DIST", kCumeDist, "CUME_DIST()", "The share of the partition that sorts before or with this row."},
    {"NTILE", kNtile, "NTILE(count)", "Which of so many equal parts of the partition holds the row, from 1."},
    {"LAG", kLag, "LAG(value [, offset [, default]])", "The value so many rows earlier, by default one."},
    {"LEAD", kLead, "LEAD(value [, offset [, default]])", "The value so many rows later, by default one."},
};

// Checks one call and builds its result.
class Resolver {
 public:
  Resolver(const AggregateSyntax& call, const AggregateInfo& info) : call_(call), info_(info), args_(call.args) {
    function_.id = info.id;
    function_.distinct = call.distinct;
  }

  ResolvedAggregate Resolve() {
    if (IsWindowOnly(info_.id)) {
      ResolveWindowFunction();
    } else {
      ResolveFunction();
    }
    if (call_.keep_nulls && !takes_null_treatment_) Refuse("does not say how to treat NULLs");
    return {std::move(function_), std::move(args_)};
  }

 private:
  void ResolveFunction() {
    switch (info_.id) {
      case kCount:
        return ResolveCount();
      case kMin:
      case kMax:
        function_.distinct = false;
        ExpectArguments(1, 1);
        if (!IsOrdered(TypeAt(0))) RefuseType(0, "a value that can be sorted");
        return SetType(TypeAt(0));
      case kFirstValue:
      case kLastValue:
        ExpectArguments(1, 1);
        TakeNullTreatment(false);
        return SetType(TypeAt(0));
      case kSingleValue:
        ExpectArguments(1, 1);
        function_ = SingleValueFunction(TypeAt(0));
        return;
      case kListAgg:
        return ResolveListAgg();
      case kArrayAgg:
        ExpectArguments(1, 1);
        TakeNullTreatment(true);
        function_.type = Type::Array(TypeAt(0));
        return;
      case kCollect:
        ExpectArguments(1, 1);
        function_.type = Type::Multiset(TypeAt(0)).NotNull();
        return;
      case kJsonArrayAgg:
      case kJsonObjectAgg:
        return ResolveJson();
      case kPercentile:
        return ResolvePercentile();
      default:
        return ResolveArithmetic();
    }
  }

  void ResolveCount() {
    if (info_.name != "COUNT") {
      ExpectArguments(1, 1);
      function_.distinct = true;
    }
    if (function_.distinct && args_.empty()) Refuse("needs a value after DISTINCT");
    if (!function_.distinct)
      std::erase_if(args_, [](const ExprPtr& arg) { return arg->IsLiteral() && !arg->IsNullLiteral(); });
    function_.type = CountFunction().type;
  }

  void ResolveArithmetic() {
    ExpectArguments(1, 1);
    ExpectNumber(0);
    Type type = TypeAt(0);
    const bool is_sum = info_.id == kSum || info_.id == kSumOrZero;
    if (type.id() == TypeId::kDecimal) {
      type = Type::Decimal(Type::kMaxDecimalPrecision, is_sum ? type.scale() : std::max(type.scale(), 6));
    }
    SetType(type);
    if (info_.id == kVarSamp || info_.id == kStddevSamp) function_.type = type.WithNullable(true);
    if (info_.id == kSumOrZero) function_.type = type.NotNull();
  }

  void ResolveListAgg() {
    ExpectArguments(1, 2);
    ExpectText(0);
    function_.constant = args_.size() == 2 ? TakeConstant(1, "separator") : TextLiteral(",");
    if (!function_.constant->type.IsText()) Refuse("needs a text as its separator");
    SetType(Type::String());
  }

  void ResolveJson() {
    const bool is_object = info_.id == kJsonObjectAgg;
    ExpectArguments(is_object ? 2 : 1, is_object ? 2 : 1);
    if (is_object) ExpectText(0);
    TakeNullTreatment(is_object);
    args_.back() = AsJson(args_.back());
    function_.type = Type::String().NotNull();
  }

  void ResolvePercentile() {
    ExpectArguments(2, 3);
    ExpectNumber(0);
    args_[0] = Coerce(args_[0], Type::Double());
    if (args_.size() == 3 && !TypeAt(2).IsInteger()) RefuseType(2, "an integer");
    const bool many = TypeAt(1).id() == TypeId::kArray;
    if (!(many ? TypeAt(1).element() : TypeAt(1)).IsNumeric()) RefuseType(1, "a number or an array of numbers");
    function_.type = many ? Type::Array(Type::Double()) : Type::Double();
    args_[1] = Coerce(args_[1], function_.type);
    function_.constant = TakeConstant(1, "fraction");
    const Column& literal = *function_.constant->literal;
    const Column& fractions = many ? literal.child(0) : literal;
    const ListRef list = many ? literal.values<ListRef>()[0] : ListRef{0, 1};
    for (size_t i = list.offset; i < list.offset + list.size; ++i) {
      const double fraction = fractions.values<double>()[i];
      if (fractions.IsNull(i) || !(fraction >= 0 && fraction <= 1)) Refuse("needs fractions between 0 and 1");
    }
  }

  void ResolveWindowFunction() {
    if (call_.distinct) Refuse("does not take DISTINCT");
    if (info_.id == kLag || info_.id == kLead) return ResolveShift();
    const size_t arguments = info_.id == kNtile ? 1 : 0;
    ExpectArguments(arguments, arguments);
    if (info_.id == kNtile && TakeInteger(0, "count") <= 0) Refuse("needs a count above 0");
    function_.type = (info_.id == kPercentRank || info_.id == kCumeDist ? Type::Double() : Type::BigInt()).NotNull();
  }

  // Leaves the value, and the default if there is one. The offset is never negative afterwards.
  void ResolveShift() {
    ExpectArguments(1, 3);
    takes_null_treatment_ = call_.keep_nulls.value_or(true);
    int64_t offset = args_.size() > 1 ? TakeInteger(1, "offset") : 1;
    if (offset < 0) {
      function_.id = info_.id == kLag ? kLead : kLag;
      offset = -offset;
    }
    function_.constant = Int64Literal(Type::BigInt(), offset);
    function_.type = TypeAt(0).WithNullable(args_.size() == 1 || TypeAt(0).nullable() || TypeAt(1).nullable());
    if (args_.size() == 1) return;
    if (!CommonType({TypeAt(0), TypeAt(1)})) Refuse("needs a default of its value's type");
    args_[1] = Coerce(args_[1], function_.type);
  }

  static bool IsOrdered(const Type& type) {
    if (type.id() == TypeId::kMap || type.id() == TypeId::kMultiset) return false;
    return std::ranges::all_of(type.fields(), [](const Field& field) { return IsOrdered(field.type); });
  }

  const Type& TypeAt(size_t index) const { return args_[index]->type; }
  void SetType(const Type& type) { function_.type = type.WithNullable(TypeAt(0).nullable() || !call_.never_empty); }

  void TakeNullTreatment(bool keep_by_default) {
    takes_null_treatment_ = true;
    function_.keep_nulls = call_.keep_nulls.value_or(keep_by_default);
  }

  ExprPtr TakeConstant(size_t index, std::string_view role) {
    ExprPtr constant = FoldConstants(args_[index], "UTC");
    if (!constant->IsLiteral() || constant->IsNullLiteral())
      Refuse(fmt::format("needs a constant {} that is not NULL", role));
    args_.erase(args_.begin() + static_cast<ptrdiff_t>(index));
    return constant;
  }

  int64_t TakeInteger(size_t index, std::string_view role) {
    if (!TypeAt(index).IsInteger()) RefuseType(index, "an integer");
    function_.constant = TakeConstant(index, role);
    const int64_t value = *AsInt64(*function_.constant);
    if (value > INT32_MAX || value < -INT32_MAX) Refuse(fmt::format("needs its {} to fit an INT", role));
    return value;
  }

  void ExpectArguments(size_t least, size_t most) const {
    if (args_.size() < least || args_.size() > most) Refuse(fmt::format("does not take {} argument(s)", args_.size()));
  }
  void ExpectNumber(size_t index) {
    if (TypeAt(index).id() == TypeId::kNull) args_[index] = NullLiteral(Type::Int());
    if (!TypeAt(index).IsNumeric()) RefuseType(index, "a number");
  }
  void ExpectText(size_t index) {
    if (TypeAt(index).id() == TypeId::kNull) args_[index] = NullLiteral(Type::String());
    if (!TypeAt(index).IsText()) RefuseType(index, "a text");
  }

  [[noreturn]] void RefuseType(size_t index, std::string_view wanted) const {
    Refuse(
        fmt::format("needs {} as argument {}, not {}", wanted, index + 1, TypeAt(index).WithNullable(true).ToString()));
  }
  [[noreturn]] void Refuse(std::string_view problem) const {
    Fail(Fault::kUser, "{} {}. Write {}", info_.name, problem, info_.usage);
  }

  const AggregateSyntax& call_;
  const AggregateInfo& info_;
  std::vector<ExprPtr> args_;
  AggregateFunction function_;
  bool takes_null_treatment_ = false;
};

}  // namespace

std::string_view AggregateFunction::name() const {
  return std::ranges::find(kAggregates, id, &AggregateInfo::id)->name;
}

bool AggregateFunction::operator==(const AggregateFunction& other) const {
  const bool same_constant =
      constant && other.constant ? SameExpr(*constant, *other.constant) : constant == other.constant;
  return id == other.id && type == other.type && distinct == other.distinct && keep_nulls == other.keep_nulls &&
         same_constant;
}

ResolvedAggregate ResolveAggregate(const AggregateSyntax& call) {
  const AggregateInfo* info = FindAggregate(call.name);
  if (info == nullptr) Fail(Fault::kUser, "{} is not an aggregate function", Excerpt(call.name));
  return Resolver(call, *info).Resolve();
}

std::span<const AggregateInfo> AllAggregates() { return kAggregates; }

const AggregateInfo* FindAggregate(std::string_view name) {
  for (const AggregateInfo& info : kAggregates) {
    if (EqualsIgnoreCase(info.name, name)) return &info;
  }
  return nullptr;
}

AggregateFunction CountFunction() {
  AggregateFunction function;
  function.type = Type::BigInt().NotNull();
  return function;
}

AggregateFunction SingleValueFunction(const Type& type) {
  AggregateFunction function;
  function.id = kSingleValue;
  function.type = type.WithNullable(true);
  function.keep_nulls = true;
  return function;
}

bool CanPreAggregate(const AggregateFunction& function, bool input_updates) {
  // Whether a retraction counts depends on the state of its group, which a local phase does not know.
  return !input_updates && function.id < kFirstValue;
}

Schema PartialSchema(Schema input) {
  input.push_back({"$partial", Type::Bytes()});
  return input;
}

}  // namespace millrace
