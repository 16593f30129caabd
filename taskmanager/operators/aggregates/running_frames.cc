#include "taskmanager/operators/aggregates/running_frames.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/values/calendar.h"
#include "taskmanager/operators/aggregates/frames.h"

namespace millrace::aggregates {
namespace {

// Longer than any partition or stretch of time, and still safe to add.
constexpr int64_t kLongestReach = int64_t{1} << 60;

}  // namespace

// The rows that a partition kept and then its new ones, by position. A kept row is its time, then the used columns.
class RunningFrames::Partition {
 public:
  Partition(RunningFrames& owner, size_t group, std::span<const int64_t> times)
      : entry(owner.groups_.entry(group)),
        value(owner.state_.Edit(entry)),
        rows(owner.groups_.rows(group)),
        kept(ListState::Rows(entry)),
        times_(times),
        recalled_(owner.recalled_) {}

  Header& header() const { return *reinterpret_cast<Header*>(value); }
  int64_t& RowsIn(const RunningFrame& frame) const { return *reinterpret_cast<int64_t*>(value + frame.offset); }

  int64_t TimeAt(size_t position) const {
    return position < kept.size() ? Load<int64_t>(kept[position]->data()) : times_[rows[position - kept.size()]];
  }
  RowIndex RowAt(size_t position) {
    if (position >= kept.size()) return rows[position - kept.size()];
    recalled_.push_back(kept[position]->data() + sizeof(int64_t));
    return static_cast<RowIndex>(times_.size() + recalled_.size() - 1);
  }

  Entry* const entry;
  char* const value;
  const RowIndices rows;
  const std::span<const StoredRow* const> kept;

 private:
  std::span<const int64_t> times_;
  std::vector<const char*>& recalled_;
};

RunningFrames::RunningFrames(const OverPlan& plan, std::vector<int> peer_columns, OperatorContext& context)
    : context_(context),
      key_columns_(plan.partition_keys),
      peer_columns_(std::move(peer_columns)),
      results_(plan.results),
      state_(context.state().Declare<ListState>("partitions", {AddFrames(plan), context.state_ttl_ms(0)})),
      expiries_(context.state().DeclareTimers("expiries")),
      encoder_(TypesAt(context.input_schema(0), key_columns_)),
      codec_(TypesAt(context.input_schema(0), used_columns_)) {}

// Gives the size of a partition's value.
size_t RunningFrames::AddFrames(const OverPlan& plan) {
  for (PositionCall position : plan.position_calls) {
    const AggregateFunction& function = position.call.function;
    if (function.id == AggregateId::kLag) longest_lag_ = std::max<size_t>(longest_lag_, *AsInt64(*function.constant));
    UseColumns(position.call);
    positions_.push_back({std::move(position)});
    slides_ = false;
    expiry_delay_ = -1;
  }
  size_t size = sizeof(Header);
  for (FramePlan frame : plan.frames) {
    for (Call& call : frame.calls) UseColumns(call);
    Schema used;
    for (const int column : used_columns_) used.push_back(context_.input_schema(0)[column]);
    Aggregator aggregator(frame.calls, used, frame.removal());
    const bool is_bounded = frame.removal() != Removal::kNone;
    const int64_t reach = frame.lower.offset ? std::min(*AsInt64(*frame.lower.offset), kLongestReach) : 0;
    slides_ &= is_bounded;
    // Flink waits as long, and takes a late row as the first of its partition afterwards.
    expiry_delay_ = expiry_delay_ < 0 || !is_bounded || frame.rows ? -1 : std::max(expiry_delay_, reach * 3 / 2 + 1);
    // The items must not expire before their partition does.
    const StateOptions options{.ttl_ms =
                                   context_.state_ttl_ms(0) == 0 ? 0 : context_.state_ttl_ms(0) + kMillisPerMinute};
    const std::string name = fmt::format("frame {}", frames_.size());
    MapState* items = aggregator.has_items() ? &context_.state().Declare<MapState>(name, options) : nullptr;
    const size_t offset = std::exchange(size, size + sizeof(int64_t) + aggregator.size());
    frames_.push_back({std::move(frame), std::move(aggregator), reach, offset, items});
  }
  return size;
}

void RunningFrames::UseColumns(Call& call) {
  const auto use = [&](int& column) {
    if (std::ranges::count(used_columns_, column) == 0) used_columns_.push_back(column);
    column = static_cast<int>(std::ranges::find(used_columns_, column) - used_columns_.begin());
  };
  std::ranges::for_each(call.args, use);
  if (call.filter >= 0) use(call.filter);
}

const Keys& RunningFrames::Encode(const Batch& batch) {
  encoder_.Encode(PickColumns(batch, key_columns_), batch.rows, keys_);
  return keys_;
}

void RunningFrames::Run(const Batch& batch, std::span<const int64_t> times) {
  state_.FindOrInsert(Encode(batch), entries_);
  groups_.Build(entries_);
  const Batch arguments{batch.rows, PickColumns(batch, used_columns_)};
  const auto keeps_rows = [](const RunningFrame& frame) { return frame.plan.removal() != Removal::kNone; };
  if (longest_lag_ > 0 || std::ranges::any_of(frames_, keeps_rows))
    codec_.Encode(arguments.columns, batch.rows, encoded_);
  recalled_.clear();
  read_of_row_.resize(batch.rows);
  for (Position& position : positions_) {
    position.plan.call.function.id == AggregateId::kLag ? position.sources.resize(batch.rows)
                                                        : position.ranks.resize(batch.rows);
  }

  for (RunningFrame& frame : frames_) FindItems(frame);

  RowIndex reads = 0;
  for (size_t group = 0; group < groups_.size(); ++group) {
    Partition partition(*this, group, times);
    FindPeers(batch, partition.rows);
    for (RunningFrame& frame : frames_) Slide(frame, partition);
    for (Position& position : positions_) Place(position, partition);
    for (const RowIndex row : partition.rows) read_of_row_[row] = reads++;
    Retain(partition);
  }
  Emit(batch, arguments);
}

bool RunningFrames::NeedsItems(const RunningFrame& frame, const Entry* partition, size_t new_rows) const {
  return Load<Header>(partition->data()).rows + static_cast<int64_t>(new_rows) > frame.aggregator.rows_without_items();
}

void RunningFrames::FindItems(RunningFrame& frame) {
  if (frame.items == nullptr) return;
  some_keys_.clear();
  for (size_t group = 0; group < groups_.size(); ++group) {
    if (NeedsItems(frame, groups_.entry(group), groups_.rows(group).size()))
      some_keys_.push_back(groups_.entry(group)->key());
  }
  frame.items->FindOrInsert(some_keys_, frame.item_entries);
  frame.used_entries = 0;
}

void RunningFrames::FindPeers(const Batch& batch, RowIndices rows) {
  peers_end_.resize(rows.size());
  for (size_t i = rows.size(); i-- > 0;) {
    const auto agree = [&](int column) {
      return CompareValues(*batch.columns[column], rows[i], *batch.columns[column], rows[i + 1]) == 0;
    };
    const bool has_next_peer =
        i + 1 < rows.size() && !peer_columns_.empty() && std::ranges::all_of(peer_columns_, agree);
    peers_end_[i] = has_next_peer ? peers_end_[i + 1] : i + 1;
  }
}

void RunningFrames::Slide(RunningFrame& frame, Partition& partition) {
  Group group{partition.value + frame.offset + sizeof(int64_t), nullptr};
  if (NeedsItems(frame, partition.entry, partition.rows.size())) {
    group.entry = frame.item_entries[frame.used_entries++];
    // They are left from a partition that has expired.
    if (!NeedsItems(frame, partition.entry, 0) && MapState::Size(group.entry) > 0) frame.items->Erase(group.entry);
    frame.items->Edit(group.entry);
  }
  const bool is_bounded = frame.plan.removal() != Removal::kNone;
  const size_t first_new = partition.kept.size();
  size_t begin = first_new - partition.RowsIn(frame);
  size_t added = 0;
  for (size_t i = 0; i < partition.rows.size(); ++i) {
    for (const size_t end = frame.plan.rows ? i + 1 : peers_end_[i]; added < end; ++added) {
      frame.steps.push_back({group, partition.rows[added], Step::kAdd});
    }
    const size_t current = first_new + i;
    while (is_bounded && frame.reach < (frame.plan.rows ? static_cast<int64_t>(current - begin)
                                                        : partition.TimeAt(current) - partition.TimeAt(begin))) {
      frame.steps.push_back({group, partition.RowAt(begin++), Step::kRemove});
    }
    frame.steps.push_back({group, 0, Step::kRead});
  }
  if (is_bounded) partition.RowsIn(frame) = static_cast<int64_t>(first_new + added - begin);
}

void RunningFrames::Place(Position& position, Partition& partition) {
  const AggregateFunction& function = position.plan.call.function;
  if (function.id == AggregateId::kLag) {
    const auto lag = static_cast<size_t>(function.constant->literal->values<int64_t>()[0]);
    for (size_t i = 0; i < partition.rows.size(); ++i) {
      const size_t current = partition.kept.size() + i;
      position.sources[partition.rows[i]] = current < lag ? kNullRow : partition.RowAt(current - lag);
    }
    return;
  }
  const Header& before = partition.header();
  int64_t rank = function.id == AggregateId::kDenseRank ? before.peer_runs : 0;
  for (size_t i = 0; i < partition.rows.size(); ++i) {
    if (function.id == AggregateId::kRowNumber || i == 0 || peers_end_[i - 1] == i) {
      rank = function.id == AggregateId::kDenseRank ? rank + 1 : before.rows + static_cast<int64_t>(i) + 1;
    }
    position.ranks[partition.rows[i]] = rank;
  }
}

// Ends the partition's turn.
void RunningFrames::Retain(Partition& partition) {
  const size_t first_new = partition.kept.size();
  const size_t end = first_new + partition.rows.size();
  Header& header = partition.header();
  header.latest_time = partition.TimeAt(end - 1);
  if (header.rows == 0 && expiry_delay_ >= 0) expiries_.Set(header.latest_time + expiry_delay_, partition.entry->key());
  header.rows += static_cast<int64_t>(partition.rows.size());
  for (size_t i = 0; i < partition.rows.size(); i = peers_end_[i]) ++header.peer_runs;

  size_t needed = std::min(longest_lag_, end);
  for (const RunningFrame& frame : frames_) needed = std::max<size_t>(needed, partition.RowsIn(frame));
  if (const size_t dropped = std::min(end - needed, first_new); dropped > 0) state_.DropFront(partition.entry, dropped);
  for (size_t position = std::max(end - needed, first_new); position < end; ++position) {
    const std::string_view row = encoded_[partition.rows[position - first_new]];
    char* kept = state_.Append(partition.entry, sizeof(int64_t) + row.size());
    Store(kept, partition.TimeAt(position));
    row.copy(kept + sizeof(int64_t), row.size());
  }
}

void RunningFrames::Emit(Batch batch, Batch arguments) {
  if (!recalled_.empty()) {
    const Batch parts[] = {arguments, {recalled_.size(), codec_.Decode(recalled_)}};
    arguments = Concatenate(parts);
  }
  const size_t first_result = batch.columns.size();
  batch.columns.resize(first_result + results_);
  for (RunningFrame& frame : frames_) {
    frame.aggregator.Load(arguments);
    const std::vector<ColumnPtr> results = frame.aggregator.Run(frame.steps, frame.items);
    frame.steps.clear();
    for (size_t i = 0; i < results.size(); ++i) {
      batch.columns[first_result + frame.plan.outputs[i]] = Gather(*results[i], read_of_row_);
    }
  }
  for (const Position& position : positions_) {
    ColumnBuilder ranks(Type::BigInt(), position.ranks.size());
    for (const int64_t rank : position.ranks) ranks.Append(rank);
    batch.columns[first_result + position.plan.output] =
        position.ranks.empty() ? Shifted(position.plan.call, arguments, position.sources) : ranks.Finish();
  }
  context_.Emit(batch);
}

int64_t RunningFrames::LatestTime(Key key) {
  const Entry* entry = state_.Find(key);
  return entry == nullptr ? kNoWatermark : Load<Header>(entry->data()).latest_time;
}

void RunningFrames::Expire(int64_t time) {
  std::vector<Timer> due;
  while (expiries_.PopDue(time, due)) {
    some_keys_.resize(due.size());
    std::ranges::transform(due, some_keys_.begin(), &Timer::key);
    state_.Find(some_keys_, entries_);
    for (Entry* entry : entries_) {
      if (entry == nullptr) continue;
      if (const int64_t expiry = Load<Header>(entry->data()).latest_time + expiry_delay_; expiry > time) {
        expiries_.Set(expiry, entry->key());
        continue;
      }
      for (const RunningFrame& frame : frames_) {
        if (Entry* items = NeedsItems(frame, entry, 0) ? frame.items->Find(entry->key()) : nullptr)
          frame.items->Erase(items);
      }
      state_.Erase(entry);
    }
    context_.state().ReleasePointers();
  }
}

}  // namespace millrace::aggregates
