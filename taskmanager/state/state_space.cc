#include "taskmanager/state/state_space.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "common/base/error.h"
#include "taskmanager/state/state_keeper.h"

namespace millrace {
namespace {

// Each holds a file open.
constexpr size_t kMostPendingFiles = 64;
constexpr int kLongestWaitMillis = 250;

}  // namespace

SliceSet::SliceSet(StateSpace& space, std::string name, const StateOptions& options, Factory make)
    : space_(space), name_(std::move(name)), options_(options), make_(make) {}

SliceSet::~SliceSet() = default;

void SliceSet::Drop(int64_t time) {
  auto slice = slices_.extract(time);
  if (!slice) return;
  if (slice.mapped()->is_saved()) dropped_.push_back(time);
  expected_keys_ = slice.mapped()->state().resident_keys();
  space_.dropped_.push_back(std::move(slice.mapped()));
}

int64_t SliceSet::FirstFrom(int64_t time) const {
  const auto slice = slices_.lower_bound(time);
  return slice == slices_.end() ? kEndOfTime : slice->first;
}

KeyedState* SliceSet::FindSlice(int64_t time) const {
  const auto slice = slices_.find(time);
  return slice == slices_.end() ? nullptr : &slice->second->state();
}

KeyedState& SliceSet::SliceAt(int64_t time) {
  if (KeyedState* slice = FindSlice(time)) return *slice;
  KeyedState& slice =
      slices_.emplace(time, std::make_unique<StateKeeper>(space_.context_, make_(options_))).first->second->state();
  slice.Reserve(std::exchange(expected_keys_, 0));
  return slice;
}

StateSpace::StateSpace(Context& context) : context_(context) {}

StateSpace::~StateSpace() {
  context_.in_call.clear();
  if (context_.is_large_holder) --context_.shared.large_holders;
}

SliceSet& StateSpace::AddSet(std::string name, const StateOptions& options, SliceSet::Factory make) {
  for (const auto& set : sets_) Check(set->name_ != name, "an operator declares two states of one name");
  return *sets_.emplace_back(std::make_unique<SliceSet>(*this, std::move(name), options, make));
}

Timers& StateSpace::DeclareTimers(std::string name) {
  return *timers_.emplace_back(std::make_unique<Timers>(Declare<MapState>(std::move(name), {.value_size = 8})));
}

std::vector<StateKeeper*> StateSpace::Keepers() const {
  std::vector<StateKeeper*> keepers;
  for (const auto& set : sets_) {
    for (const auto& [time, keeper] : set->slices_) keepers.push_back(keeper.get());
  }
  return keepers;
}

void StateSpace::FinishRestore() {
  EndCall();
  for (const auto& set : sets_) set->dropped_.clear();
  for (const auto& timers : timers_) timers->FindHeads();
  EndCall();
}

void StateSpace::EndCall() {
  std::erase_if(context_.in_call, [](StateKeeper* keeper) {
    if (keeper->is_being_scanned()) return false;
    keeper->EndCall();
    return true;
  });
  std::erase_if(dropped_, [](const auto& keeper) { return !keeper->is_being_scanned(); });
}

void StateSpace::ReleasePointers() {
  EndCall();
  StateBackend::Shared& shared = context_.shared;
  const bool is_large = context_.reserved_bytes > shared.limit() / 64;
  if (is_large != std::exchange(context_.is_large_holder, is_large)) shared.large_holders += is_large ? 1 : -1;
  if (shared.used() <= shared.limit()) return;
  // Each operator sheds its own keys, once it has over half of an even share.
  if (context_.reserved_bytes > shared.limit() / (2 * int64_t{std::max(shared.large_holders.load(), 1)})) Evict();
  // A snapshot holds on to the rows that it has yet to write, so the task slows down for it.
  for (int waited = 0; waited < kLongestWaitMillis; ++waited) {
    if (shared.used() <= shared.hard_limit() || *shared.snapshots_being_written == 0) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void StateSpace::Evict() {
  std::vector<StateKeeper*> keepers = Keepers();
  std::ranges::sort(keepers, std::greater(), &StateKeeper::evictable_bytes);
  const int64_t target = context_.reserved_bytes / 3 * 2;
  for (StateKeeper* keeper : keepers) {
    if (context_.reserved_bytes <= target || keeper->evictable_bytes() == 0) break;
    if (context_.pending_files >= kMostPendingFiles) {
      context_.next_snapshot_is_full = true;
      for (StateKeeper* each : keepers) each->DiscardPendingChanges();
    }
    keeper->Evict();
  }
}

}  // namespace millrace
