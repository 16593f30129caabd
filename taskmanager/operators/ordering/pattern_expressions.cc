#include "taskmanager/operators/ordering/pattern_expressions.h"

#include <algorithm>

#include "common/base/copy.h"
#include "common/base/error.h"
#include "common/columns/column_builder.h"
#include "common/values/decimal.h"

namespace millrace::ordering {
namespace {

using Function = PatternPlan::Function;
using Reference = PatternPlan::Reference;

constexpr int64_t kNoRow = -1;
constexpr size_t kRowsAtOnce = size_t{1} << 14;

bool Folds(const Reference& reference) {
  return reference.function >= Function::kCount && reference.function <= Function::kMax && reference.argument;
}

// The position of the row that FIRST, LAST or PREV means.
int64_t Navigate(const Reference& reference, const MatchView& view) {
  const bool forward = reference.function == Function::kFirst;
  int64_t skip = reference.function == Function::kPrev ? 0 : reference.offset;
  for (size_t i = 0; i < reference.terms.size(); ++i) {
    const int term = reference.terms[forward ? i : reference.terms.size() - 1 - i];
    const int64_t count = view.EndOf(term) - view.BeginOf(term);
    if (skip < count) {
      if (forward) return view.BeginOf(term) + skip;
      return view.EndOf(term) - 1 - (reference.function == Function::kPrev ? reference.offset : skip);
    }
    skip -= count;
  }
  return kNoRow;
}

// A row on which the expression fails gets the message instead, since the pattern may never ask for its value.
std::pair<ColumnPtr, ColumnPtr> EvaluateOrNoteFailure(Evaluator& evaluator, const Type& type, const Batch& batch) {
  try {
    return {evaluator.Evaluate(batch)[0], NullColumn(Type::String(), batch.rows)};
  } catch (const Error& error) {
    if (error.fault() != Fault::kData) throw;
    if (batch.rows == 1) return {NullColumn(type, 1), TextLiteral(error.what())->literal};
  }
  const size_t half = batch.rows / 2;
  const auto front = EvaluateOrNoteFailure(evaluator, type, Slice(batch, 0, half));
  const auto back = EvaluateOrNoteFailure(evaluator, type, Slice(batch, half, batch.rows - half));
  return {Concatenate(std::vector{front.first, back.first}), Concatenate(std::vector{front.second, back.second})};
}

void AddTo(RunningAggregate& total, const Column& values, size_t row) {
  if (values.layout() == Layout::kDouble) {
    total.sum += values.values<double>()[row];
  } else {
    const Int128 value =
        values.layout() == Layout::kInt64 ? values.values<int64_t>()[row] : values.values<Int128>()[row];
    if (__builtin_add_overflow(total.exact_sum, value, &total.exact_sum)) total.overflowed = 1;
  }
}

void AppendTotal(const Reference& reference, const RunningAggregate& total, ColumnBuilder& out) {
  const Type& type = reference.type;
  if (reference.function == Function::kCount) return out.Append(total.count);
  if (total.count == 0 || total.overflowed != 0) return out.AppendNull();
  const int64_t divisor = reference.function == Function::kAvg ? total.count : 1;
  if (type.IsFloating()) {
    const double value = total.sum / static_cast<double>(divisor);
    out.Append(type.id() == TypeId::kFloat ? static_cast<double>(static_cast<float>(value)) : value);
  } else if (type.id() == TypeId::kDecimal) {
    Int128 value = 0;
    const int scale = reference.argument->type.scale();
    const bool fits = DivideDecimals(total.exact_sum, scale, divisor, 0, {type.precision(), type.scale()}, value);
    fits ? out.Append(value) : out.AppendNull();
  } else {
    // Integers wrap at their type's width.
    const int unused_bits =
        type.IsInteger() ? 64 - (8 << (static_cast<int>(type.id()) - static_cast<int>(TypeId::kTinyInt))) : 0;
    out.Append(static_cast<int64_t>(static_cast<uint64_t>(total.exact_sum / divisor) << unused_bits) >> unused_bits);
  }
}

std::vector<ExprPtr> OutputOf(const PatternPlan& plan, const Schema& input) {
  std::vector<ExprPtr> output;
  for (const int key : plan.keys) output.push_back(ColumnRef(key, input[key].type));
  output.insert(output.end(), plan.measures.begin(), plan.measures.end());
  return output;
}

}  // namespace

PatternExpressions::PatternExpressions(const PatternPlan& plan, OperatorContext& context)
    : plan_(plan),
      context_(context),
      width_(static_cast<int>(context.input_schema(0).size())),
      head_size_(sizeof(int64_t) + plan.terms.size()),
      measures_(Compile(OutputOf(plan, context.input_schema(0)))),
      codec_(LayOut()) {
  for (const PatternPlan::Term& term : plan.terms) {
    for (const int input : conditions_.emplace_back(Compile({term.condition})).inputs) {
      if (input < width_ || !Folds(plan.references[input - width_]) || arguments_[input - width_].running >= 0)
        continue;
      arguments_[input - width_].running = static_cast<int>(running_aggregates_++);
    }
  }
}

PatternExpressions::Program PatternExpressions::Compile(const std::vector<ExprPtr>& exprs) const {
  Program program{Evaluator(exprs, context_.eval())};
  for (const ExprPtr& expr : exprs) {
    VisitExpr(*expr, [&](const Expr& part) {
      if (part.IsColumn() && std::ranges::count(program.inputs, part.column) == 0)
        program.inputs.push_back(part.column);
    });
  }
  return program;
}

std::vector<Type> PatternExpressions::LayOut() {
  std::vector<Type> fields = TypesOf(context_.input_schema(0));
  arguments_.reserve(plan_.references.size());
  for (const Reference& reference : plan_.references) {
    if (reference.function == Function::kPrev) look_back_ = std::max(look_back_, reference.offset);
    Argument& argument = arguments_.emplace_back();
    if (!reference.argument) continue;
    if (reference.function == Function::kOtherAggregate) {
      argument.aggregator.emplace(std::vector<aggregates::Call>{{reference.aggregate, {0}}},
                                  Schema{{"", reference.argument->type}}, aggregates::Removal::kNone);
      argument.groups.emplace(*argument.aggregator, context_, fmt::format("reference {}", arguments_.size()));
    }
    argument.field = reference.argument->IsColumn() ? reference.argument->column : static_cast<int>(fields.size());
    if (reference.argument->IsColumn()) continue;
    argument.program.emplace(Compile({reference.argument}));
    fields.push_back(reference.argument->type);
    fields.push_back(Type::String());
  }
  return fields;
}

void PatternExpressions::Prepare(const Batch& batch) {
  verdicts_.assign(conditions_.size(), nullptr);
  for (size_t term = 0; term < conditions_.size(); ++term) {
    if (std::ranges::any_of(conditions_[term].inputs, [&](int input) { return input >= width_; })) continue;
    try {
      verdicts_[term] = conditions_[term].evaluator.Evaluate(batch)[0];
    } catch (const Error& error) {
      // Test fails in turn, if the pattern comes to ask about that row.
      if (error.fault() != Fault::kData) throw;
    }
  }
  std::vector<ColumnPtr> fields = batch.columns;
  for (size_t index = 0; index < arguments_.size(); ++index) {
    if (!arguments_[index].program) continue;
    const auto [values, failures] =
        EvaluateOrNoteFailure(arguments_[index].program->evaluator, plan_.references[index].argument->type, batch);
    fields.insert(fields.end(), {values, failures});
  }
  codec_.Encode(fields, batch.rows, encoded_);
}

void PatternExpressions::WriteRow(size_t row, int64_t time, char* out) const {
  Store(out, time);
  out += sizeof(time);
  for (const ColumnPtr& known : verdicts_) {
    const bool holds = known && !known->IsNull(row) && known->values<uint8_t>()[row] != 0;
    *out++ = static_cast<char>(holds ? Verdict::kTrue : known ? Verdict::kFalse : Verdict::kOpen);
  }
  CopyBytes(out, encoded_[row].data(), encoded_[row].size());
}

void PatternExpressions::Test(int term, std::span<const MatchView> views, std::vector<RowIndex>& passed) {
  passed.clear();
  TrueRows(*Run(conditions_[term], views)[0], passed);
}

Batch PatternExpressions::Measure(std::span<const MatchView> matches) {
  return {matches.size(), Run(measures_, matches)};
}

std::vector<ColumnPtr> PatternExpressions::Run(Program& program, std::span<const MatchView> views) {
  std::vector<const char*> last_rows;
  last_rows.reserve(views.size());
  for (const MatchView& view : views) last_rows.push_back(ColumnsAt(view, view.end - 1));
  Batch batch{views.size(), std::vector<ColumnPtr>(width_ + plan_.references.size())};
  for (const int input : program.inputs) {
    batch.columns[input] = input < width_ ? codec_.DecodeField(last_rows, input) : Resolve(input - width_, views);
  }
  return program.evaluator.Evaluate(batch);
}

ColumnPtr PatternExpressions::ArgumentAt(size_t index, std::span<const char* const> rows) {
  const Argument& argument = arguments_[index];
  for (const char* const& row : argument.program ? rows : rows.first(0)) {
    if (row == nullptr || codec_.IsNull(row, argument.field + 1)) continue;
    Fail(Fault::kData, "{}", codec_.DecodeField({&row, 1}, argument.field + 1)->text(0));
  }
  return codec_.DecodeField(rows, argument.field);
}

ColumnPtr PatternExpressions::Resolve(size_t index, std::span<const MatchView> views) {
  const Reference& reference = plan_.references[index];
  if (Folds(reference)) return Aggregate(index, views);
  if (reference.function == Function::kOtherAggregate) return AggregateAfresh(index, views);
  if (reference.function <= Function::kPrev) {
    std::vector<const char*> rows;
    rows.reserve(views.size());
    for (const MatchView& view : views) rows.push_back(ColumnsAt(view, Navigate(reference, view)));
    return ArgumentAt(index, rows);
  }
  ColumnBuilder out(reference.type, views.size());
  const int64_t now = reference.function == Function::kProctime ? WallMillis() : 0;
  for (const MatchView& view : views) {
    if (reference.function == Function::kCount) {
      int64_t count = 0;
      for (const int term : reference.terms) count += view.EndOf(term) - view.BeginOf(term);
      out.Append(count);
    } else if (reference.function == Function::kClassifier) {
      int term = view.term;
      while (view.BeginOf(term) == view.end) --term;
      out.AppendText(plan_.terms[term].name);
    } else {
      out.Append(MakeTimestamp(reference.function == Function::kRowtime ? view.time : now));
    }
  }
  return out.Finish();
}

ColumnPtr PatternExpressions::Aggregate(size_t index, std::span<const MatchView> views) {
  const Reference& reference = plan_.references[index];
  const bool picks = reference.function == Function::kMin || reference.function == Function::kMax;
  const auto running_of = [&, slot = arguments_[index].running](const MatchView& view) {
    return view.running == nullptr ? nullptr : view.running + slot;
  };
  std::vector<const char*> picked;
  ColumnBuilder out(reference.type, picks ? 0 : views.size());
  // The rows of some views are decoded together: for each, its best row so far and then those that are new.
  std::vector<const char*> rows;
  std::vector<int64_t> positions;
  std::vector<size_t> ends;
  for (size_t begin = 0; begin < views.size(); begin += ends.size()) {
    rows.clear();
    positions.clear();
    ends.clear();
    while (begin + ends.size() < views.size() && rows.size() < kRowsAtOnce) {
      const MatchView& view = views[begin + ends.size()];
      const RunningAggregate* running = running_of(view);
      positions.push_back(picks && running != nullptr && running->count != 0 ? running->best : kNoRow);
      for (const int term : reference.terms) {
        const int64_t first = std::max(view.BeginOf(term), running == nullptr ? 0 : running->folded_until);
        for (int64_t position = first; position < view.EndOf(term); ++position) positions.push_back(position);
      }
      while (rows.size() < positions.size()) rows.push_back(ColumnsAt(view, positions[rows.size()]));
      ends.push_back(rows.size());
    }
    const ColumnPtr values = ArgumentAt(index, rows);
    for (size_t i = 0, row = 0; i < ends.size(); ++i) {
      const MatchView& view = views[begin + i];
      RunningAggregate* running = running_of(view);
      RunningAggregate total = running == nullptr ? RunningAggregate() : *running;
      for (size_t best = row++; row < ends[i]; ++row) {
        if (!values->IsNull(row)) {
          const int order = !picks ? 0 : CompareValues(*values, row, *values, best);
          if (picks && (total.count == 0 || (reference.function == Function::kMin ? order < 0 : order > 0))) {
            total.best = positions[best = row];
          }
          if (reference.function == Function::kSum || reference.function == Function::kAvg) AddTo(total, *values, row);
          ++total.count;
        }
        total.folded_until = positions[row] + 1;
        // The last row is only being tried.
        if (running != nullptr && total.folded_until < view.end) *running = total;
      }
      if (picks) {
        picked.push_back(ColumnsAt(view, total.count == 0 ? kNoRow : total.best));
      } else {
        AppendTotal(reference, total, out);
      }
    }
  }
  return picks ? ArgumentAt(index, picked) : out.Finish();
}

ColumnPtr PatternExpressions::AggregateAfresh(size_t index, std::span<const MatchView> views) {
  using aggregates::Step;
  Argument& argument = arguments_[index];
  const std::span<const aggregates::Group> groups = argument.groups->Make(views.size());
  std::vector<const char*> rows;
  std::vector<Step> steps;
  for (size_t i = 0; i < views.size(); ++i) {
    for (const int term : plan_.references[index].terms) {
      for (int64_t position = views[i].BeginOf(term); position < views[i].EndOf(term); ++position) {
        steps.push_back({groups[i], static_cast<RowIndex>(rows.size()), Step::kAdd});
        rows.push_back(ColumnsAt(views[i], position));
      }
    }
    if (rows.empty() || (rows.size() < kRowsAtOnce && i + 1 < views.size())) continue;
    const Batch batch{rows.size(), {ArgumentAt(index, rows)}};
    argument.aggregator->Load(batch);
    argument.aggregator->Run(steps, argument.groups->state());
    rows.clear();
    steps.clear();
  }
  ColumnPtr results = argument.aggregator->Read(groups)[0];
  argument.groups->Release();
  return results;
}

bool PatternExpressions::SeeTheSame(const MatchView& a, const MatchView& b) const {
  for (const Program& condition : std::span(conditions_).subspan(a.term)) {
    for (const int input : condition.inputs) {
      if (input < width_) continue;
      const Reference& reference = plan_.references[input - width_];
      if (reference.function >= Function::kClassifier && reference.function <= Function::kProctime) continue;
      // How many rows from the end of each term count.
      const int64_t reach = reference.function == Function::kLast   ? reference.offset + 1
                            : reference.function == Function::kPrev ? 1
                                                                    : INT64_MAX;
      for (const int term : reference.terms) {
        const int64_t count = std::min(a.EndOf(term) - a.BeginOf(term), reach);
        if (count != std::min(b.EndOf(term) - b.BeginOf(term), reach)) return false;
        if (count != 0 && a.EndOf(term) != b.EndOf(term)) return false;
      }
    }
  }
  return true;
}

}  // namespace millrace::ordering
