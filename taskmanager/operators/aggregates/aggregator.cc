#include "taskmanager/operators/aggregates/aggregator.h"

#include <algorithm>

#include "common/base/error.h"
#include "taskmanager/operators/aggregates/distinct_set.h"

namespace millrace::aggregates {
namespace {

using enum AggregateId;

std::unique_ptr<Accumulator> MakeAccumulator(const Accumulator::Setup& setup) {
  const bool keeps_all = setup.removal == Removal::kNone;
  switch (setup.function.id) {
    case kMin:
    case kMax:
      if (setup.removal == Removal::kOldest && setup.types[0].layout() < Layout::kString) {
        return MakePickingAccumulator(setup);
      }
      return keeps_all && !setup.types[0].IsNested() ? MakePickingAccumulator(setup) : MakeSortedAccumulator(setup);
    case kFirstValue:
    case kLastValue:
      return keeps_all && !setup.function.distinct ? MakePickingAccumulator(setup) : MakeSequenceAccumulator(setup);
    case kSingleValue:
    case kListAgg:
    case kArrayAgg:
    case kJsonArrayAgg:
      return MakeSequenceAccumulator(setup);
    case kCollect:
    case kJsonObjectAgg:
    case kPercentile:
      return MakeSortedAccumulator(setup);
    default:
      return MakeArithmeticAccumulator(setup);
  }
}

bool CountsEveryRow(const Call& call) { return call.function.id == kCount && call.args.empty() && call.filter < 0; }

}  // namespace

std::vector<Type> TypesAt(const Schema& schema, std::span<const int> positions) {
  std::vector<Type> types;
  for (const int position : positions) types.push_back(schema[position].type);
  return types;
}

bool DependsOnOrder(std::span<const Call> calls) {
  return std::ranges::any_of(calls, [](const Call& call) {
    const AggregateId id = call.function.id;
    return id == kFirstValue || id == kLastValue || id == kListAgg || id == kArrayAgg || id == kJsonArrayAgg;
  });
}

struct Aggregator::Part {
  Call call;
  std::unique_ptr<Accumulator> accumulator;
  DistinctSet* set = nullptr;
  bool is_partial = false;
  Arguments arguments;
  std::vector<uint8_t> counts;
  ColumnPtr results;
};

Aggregator::Aggregator(std::vector<Call> calls, const Schema& input, Removal removal) {
  // The sets point at the parts.
  parts_.reserve(calls.size() + 1);
  AddPart({.function = CountFunction()}, input, removal);
  for (Call& call : calls) {
    outputs_.push_back(CountsEveryRow(call) ? 0 : parts_.size());
    if (outputs_.back() != 0) AddPart(std::move(call), input, removal);
  }
  for (const bool partial : {true, false}) {
    partial_size_ = size_;
    for (Part& part : parts_) {
      if (part.is_partial != partial) continue;
      part.accumulator->set_offset(size_);
      size_ += part.accumulator->size();
    }
  }
  for (const auto& set : sets_) {
    set->set_offset(size_);
    size_ += DistinctSet::kSize;
  }
}

Aggregator::Aggregator(Aggregator&&) noexcept = default;
Aggregator::~Aggregator() = default;

void Aggregator::AddPart(Call call, const Schema& input, Removal removal) {
  const Accumulator::Setup setup{call.function, TypesAt(input, call.args), removal,
                                 2 * static_cast<int>(parts_.size())};
  Part& part = parts_.emplace_back(Part{.call = std::move(call), .accumulator = MakeAccumulator(setup)});
  if (setup.function.distinct && !part.accumulator->has_items()) {
    for (const Part& other : parts_) {
      if (other.set != nullptr && other.call.args == part.call.args && other.set->has_room()) part.set = other.set;
    }
    if (part.set == nullptr) part.set = sets_.emplace_back(DistinctSet::Make(setup)).get();
    part.set->AddMember({part.accumulator.get(), &part.arguments, &part.results});
  }
  part.is_partial = part.set == nullptr && !part.accumulator->has_items();
  rows_without_items_ = std::min(rows_without_items_, part.set == nullptr ? part.accumulator->rows_without_items() : 0);
}

bool Aggregator::shows_rows() const { return std::ranges::count(outputs_, 0) > 0; }

Slices<KeyedState> Aggregator::DeclareSlices(StateSpace& space, std::string name, int64_t ttl_ms) const {
  const StateOptions options{.value_size = size_, .ttl_ms = ttl_ms};
  if (has_items()) return space.DeclareSlices<MapState>(std::move(name), options).AsKeyedState();
  return space.DeclareSlices<ValueState>(std::move(name), options).AsKeyedState();
}

void Aggregator::Load(const Batch& batch) {
  if (ones_.size() < batch.rows) ones_.resize(batch.rows, 1);
  for (Part& part : parts_) {
    LoadArguments(part, batch);
    if (part.set == nullptr) part.accumulator->Load(part.arguments);
  }
  for (const auto& set : sets_) set->Load();
}

void Aggregator::LoadArguments(Part& part, const Batch& batch) {
  const Call& call = part.call;
  const size_t rows = batch.rows;
  Arguments& arguments = part.arguments = {PickColumns(batch, call.args), rows, ones_.data()};
  const auto exclude_nulls = [&](const Column& column) {
    const uint8_t* nulls = column.nulls();
    if (nulls == nullptr) return;
    part.counts.resize(rows);
    const uint8_t* before = std::exchange(arguments.counts, part.counts.data());
    uint8_t* after = part.counts.data();
    for (size_t row = 0; row < rows; ++row) after[row] = before[row] & (nulls[row] ^ 1);
  };
  if (call.filter >= 0) {
    arguments.counts = batch.columns[call.filter]->values<uint8_t>();
    exclude_nulls(*batch.columns[call.filter]);
  }
  if (!call.function.keep_nulls) {
    for (const ColumnPtr& column : std::span(arguments.columns).subspan(call.function.id == kJsonObjectAgg ? 1 : 0)) {
      exclude_nulls(*column);
    }
  }
  for (size_t row = 0; call.function.id == kJsonObjectAgg && row < rows; ++row) {
    if (arguments.counts[row] != 0 && arguments.columns[0]->IsNull(row)) {
      Fail(Fault::kData, "JSON_OBJECTAGG found a key that is NULL. Leave such rows out with WHERE or FILTER");
    }
  }
}

std::vector<ColumnPtr> Aggregator::Run(Steps steps, KeyedState* state) {
  AddToPartials(steps);
  RunOutsidePartial(steps, state);
  return TakeResults();
}

void Aggregator::AddToPartials(Steps steps) {
  for (Part& part : parts_) {
    if (part.is_partial) part.results = part.accumulator->Run(steps, nullptr);
  }
}

void Aggregator::RunOutsidePartial(Steps steps, KeyedState* state) {
  for (Part& part : parts_) {
    if (!part.is_partial && part.set == nullptr) part.results = part.accumulator->Run(steps, state);
  }
  for (const auto& set : sets_) set->Run(steps, state);
}

void Aggregator::RunWithPartials(Steps steps, const Column& partials, KeyedState* state) {
  steps_.clear();
  mergers_.clear();
  const bool all_plain = partials.nulls() != nullptr && std::memchr(partials.nulls(), 0, partials.size()) == nullptr;
  for (const Step& step : all_plain ? Steps() : steps) {
    if (partials.IsNull(step.row)) {
      steps_.push_back(step);
    } else {
      mergers_.push_back({step.group, {const_cast<char*>(partials.text(step.row).data()), nullptr}});
    }
  }
  AddToPartials(all_plain ? steps : steps_);
  for (Part& part : parts_) {
    if (part.is_partial) part.accumulator->Merge(mergers_, nullptr);
  }
  RunOutsidePartial(steps, state);
}

std::vector<ColumnPtr> Aggregator::Read(std::span<const Group> groups) {
  steps_.resize(groups.size());
  for (size_t i = 0; i < groups.size(); ++i) steps_[i] = {groups[i], 0, Step::kRead};
  for (Part& part : std::span(parts_).subspan(shows_rows() ? 0 : 1)) {
    part.results = part.accumulator->Run(steps_, nullptr);
  }
  return TakeResults();
}

std::vector<ColumnPtr> Aggregator::TakeResults() {
  std::vector<ColumnPtr> results;
  results.reserve(outputs_.size());
  for (const size_t part : outputs_) results.push_back(parts_[part].results);
  for (Part& part : parts_) part.results.reset();
  return results;
}

void Aggregator::Merge(Mergers mergers, KeyedState* state) {
  for (Part& part : parts_) {
    if (part.set == nullptr) part.accumulator->Merge(mergers, state);
  }
  for (const auto& set : sets_) set->Merge(mergers, state);
}

std::vector<int> Aggregator::ColumnsOutsidePartial() const {
  std::vector<int> columns;
  for (const Part& part : parts_) {
    if (part.is_partial) continue;
    columns.insert(columns.end(), part.call.args.begin(), part.call.args.end());
    if (part.call.filter >= 0) columns.push_back(part.call.filter);
  }
  std::ranges::sort(columns);
  columns.erase(std::unique(columns.begin(), columns.end()), columns.end());
  return columns;
}

ScratchGroups::ScratchGroups(const Aggregator& aggregator, OperatorContext& context, std::string name)
    : size_(aggregator.size()), key_group_(KeyGroupsOf(context).begin) {
  if (aggregator.has_items()) state_ = &context.state().Declare<MapState>(std::move(name));
}

std::span<const Group> ScratchGroups::Make(size_t count) {
  bytes_.assign(count * size_, 0);
  groups_.resize(count);
  for (size_t i = 0; i < count; ++i) {
    const std::string_view name(reinterpret_cast<const char*>(&i), sizeof i);
    groups_[i] = {&bytes_[i * size_], state_ == nullptr ? nullptr : state_->FindOrInsert(KeyInGroup(key_group_, name))};
  }
  return groups_;
}

void ScratchGroups::Release() {
  if (state_ == nullptr) return;
  for (const Group& group : groups_) state_->Erase(group.entry);
}

}  // namespace millrace::aggregates
