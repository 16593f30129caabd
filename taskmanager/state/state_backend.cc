#include "taskmanager/state/state_backend.h"

#include <algorithm>
#include <filesystem>

#include "common/base/error.h"
#include "taskmanager/state/state_keeper.h"

namespace millrace {
namespace {

constexpr int64_t kTidyIntervalMillis = 100;
// A full snapshot starts a new chain once the old one has this many files, or this many times the state's size.
constexpr int kLongestChain = 256;
constexpr int64_t kMostChainGrowth = 3;

using ByteCount = std::shared_ptr<std::atomic<int64_t>>;

class FileSnapshot final : public StateSnapshot {
 public:
  FileSnapshot(bool full, SnapshotIndex index, std::vector<Section> sections, ByteCount chain_bytes,
               std::shared_ptr<std::atomic<int>> being_written)
      : full_(full),
        index_(std::move(index)),
        sections_(std::move(sections)),
        chain_bytes_(std::move(chain_bytes)),
        being_written_(std::move(being_written)) {}

  bool is_full() const override { return full_; }
  bool empty() const override { return index_.sections.empty() && index_.dropped.empty(); }

  void WriteTo(const std::string& path, const std::atomic<bool>& abandoned) override {
    ++*being_written_;
    const std::unique_ptr<std::atomic<int>, void (*)(std::atomic<int>*)> writing(being_written_.get(),
                                                                                 [](auto* count) { --*count; });
    const std::vector<Section> sections = std::move(sections_);
    *chain_bytes_ += static_cast<int64_t>(WriteSnapshotFile(path, index_, sections, abandoned));
  }

 private:
  bool full_;
  SnapshotIndex index_;
  std::vector<Section> sections_;
  ByteCount chain_bytes_;
  std::shared_ptr<std::atomic<int>> being_written_;
};

}  // namespace

std::shared_ptr<SpillStore> StateBackend::Shared::store() {
  const std::lock_guard lock(mutex_);
  if (!store_) store_ = std::make_shared<SpillStore>(folder_, budget_ / 8, clock);
  return store_;
}

StateBackend::StateBackend(std::string folder, size_t memory_budget, std::function<int64_t()> clock)
    : shared_(
          std::make_unique<Shared>(std::move(folder), std::min<size_t>(memory_budget, INT64_MAX), std::move(clock))) {}

StateBackend::~StateBackend() = default;

size_t StateBackend::memory_bytes() const { return shared_->used(); }
size_t StateBackend::spilled_bytes() const { return shared_->spilled_bytes; }

class OperatorState::Impl {
 public:
  Impl(StateBackend::Shared& shared, KeyGroupRange key_groups) : context{shared, key_groups} {}

  StateSpace::Context context;
  StateSpace space{context};
  int64_t tidied_at = 0;
  ByteCount chain_bytes = std::make_shared<std::atomic<int64_t>>(0);
  int chain_files = 0;
  bool chain_has_other_groups = false;
};

OperatorState::OperatorState(StateBackend& backend, KeyGroupRange key_groups)
    : impl_(std::make_unique<Impl>(backend.shared(), key_groups)) {}

OperatorState::~OperatorState() = default;

StateSpace& OperatorState::space() { return impl_->space; }

void OperatorState::Restore(const std::string& path) {
  StateSpace& space = impl_->space;
  StateSpace::Context& context = impl_->context;
  const auto set_of = [&](const SliceName& slice) -> SliceSet& {
    const auto set = std::ranges::find_if(space.sets_, [&](const auto& each) { return each->name_ == slice.state; });
    if (set == space.sets_.end()) Fail(Fault::kData, "it has a state '{}' that this operator does not", slice.state);
    return **set;
  };
  try {
    SnapshotFileReader file(path);
    const SnapshotIndex& index = file.index();
    const KeyGroupRange mine = context.key_groups;
    const KeyGroupRange both{std::max(mine.begin, index.key_groups.begin), std::min(mine.end, index.key_groups.end)};
    context.restoring = true;
    for (const SliceName& name : index.dropped) {
      SliceSet& set = set_of(name);
      const auto slice = set.slices_.find(name.time);
      if (slice == set.slices_.end()) continue;
      // Another subtask of the old job may have kept its part of the slice.
      if ((both.begin == mine.begin && both.end == mine.end) || !slice->second->EraseKeyGroups(both))
        set.Drop(name.time);
    }
    for (int key_group = both.begin; key_group < both.end; ++key_group) {
      file.Read(key_group, [&](size_t section, std::string_view block) {
        const SliceName& name = index.sections[section];
        SliceSet& set = set_of(name);
        set.SliceAt(name.time);
        set.slices_.at(name.time)->Restore(block);
        space.ReleasePointers();
      });
    }
    space.FinishRestore();
    context.restoring = false;
    impl_->chain_has_other_groups |= index.key_groups.begin != mine.begin || index.key_groups.end != mine.end;
    context.next_snapshot_is_full = impl_->chain_has_other_groups;
    *impl_->chain_bytes += static_cast<int64_t>(std::filesystem::file_size(path));
    ++impl_->chain_files;
  } catch (const Error& error) {
    if (error.fault() != Fault::kData) throw;
    Fail(Fault::kData, "{} is damaged: {}", path, error.what());
  }
}

std::unique_ptr<StateSnapshot> OperatorState::Snapshot(bool full) {
  StateSpace& space = impl_->space;
  StateSpace::Context& context = impl_->context;
  space.EndCall();
  full = full || context.next_snapshot_is_full || impl_->chain_files >= kLongestChain ||
         (impl_->chain_files > 1 && *impl_->chain_bytes > kMostChainGrowth * context.live_bytes);
  context.next_snapshot_is_full = false;
  if (full) {
    impl_->chain_bytes = std::make_shared<std::atomic<int64_t>>(0);
    impl_->chain_files = 0;
  }
  SnapshotIndex index{context.key_groups};
  std::vector<Section> sections;
  for (const auto& set : space.sets_) {
    for (const int64_t time : std::exchange(set->dropped_, {})) {
      if (!full) index.dropped.push_back({set->name_, time});
    }
    for (const auto& [time, keeper] : set->slices_) {
      Section section = keeper->Snapshot(full);
      if (section.empty()) continue;
      index.sections.push_back({set->name_, time});
      sections.push_back(std::move(section));
    }
  }
  space.EndCall();
  auto snapshot = std::make_unique<FileSnapshot>(full, std::move(index), std::move(sections), impl_->chain_bytes,
                                                 context.shared.snapshots_being_written);
  if (!snapshot->empty()) ++impl_->chain_files;
  return snapshot;
}

void OperatorState::Maintain(int64_t wall_millis) {
  StateSpace& space = impl_->space;
  if (const int64_t elapsed = std::abs(wall_millis - impl_->tidied_at); elapsed >= kTidyIntervalMillis) {
    space.EndCall();
    impl_->tidied_at = wall_millis;
    // After a long pause the sweep is spread over several calls.
    for (StateKeeper* keeper : space.Keepers()) keeper->Tidy(std::min<int64_t>(elapsed, 10'000));
  }
  space.ReleasePointers();
}

size_t OperatorState::size_bytes() const { return impl_->context.live_bytes; }

}  // namespace millrace
