#include "taskmanager/state/state_keeper.h"

#include <algorithm>

#include "common/base/error.h"

namespace millrace {
namespace {

constexpr size_t kScanEntries = 4096;

}  // namespace

StateKeeper::StateKeeper(StateSpace::Context& context, std::unique_ptr<KeyedState> state)
    : context_(context), state_(std::move(state)) {
  state_->keeper_ = this;
  state_->StartAfresh(context_.shared.meter);
}

StateKeeper::~StateKeeper() {
  if (state_->in_call_) std::erase(context_.in_call, this);
  DiscardPendingChanges();
  SetSpilledBytes(0);
  Account(0, 0, 0);
  if (store_) store_->Discard(spill_prefix_, spill_prefix_ + std::string(16, '\xff'));
}

void StateKeeper::BeginCall() {
  KeyedState& state = *state_;
  state.in_call_ = true;
  context_.in_call.push_back(this);
  // Nothing expires during a restore, where a later file may yet renew it.
  if (state.options_.ttl_ms == 0 || context_.restoring) return;
  state.now_millis_ = context_.shared.clock();
  state.now_second_ = static_cast<uint32_t>(state.now_millis_ / 1000);
}

void StateKeeper::EndCall() {
  KeyedState& state = *state_;
  state.in_call_ = false;
  for (const uint32_t index : state.erased_) {
    Entry* entry = state.entries_[index];
    constexpr uint8_t kTold = Entry::kErased | Entry::kSaved | Entry::kOnDisk;
    if (entry != nullptr && (entry->flags_ & kTold) == Entry::kErased) state.Unlink(entry);
  }
  state.erased_.clear();
  state.arena_->Reclaim();

  // The clock by which keys grow cold ticks as the state grows.
  const size_t live = state.arena_->live_bytes();
  if (live > live_at_tick_ + live_at_tick_ / 16 + 4096 && state.tick_ != UINT8_MAX) {
    ++state.tick_;
    live_at_tick_ = live;
  }
  const size_t tables = state.slots_.size() + state.entries_.capacity() * sizeof(void*) + spilled_hashes_.bytes();
  Account(static_cast<int64_t>(tables), static_cast<int64_t>(tables + state.arena_->reserved_bytes()),
          static_cast<int64_t>(live));
}

void StateKeeper::Account(int64_t table_bytes, int64_t reserved_bytes, int64_t live_bytes) {
  if (table_bytes != table_bytes_) *context_.shared.meter += table_bytes - std::exchange(table_bytes_, table_bytes);
  context_.reserved_bytes += reserved_bytes - std::exchange(reserved_bytes_, reserved_bytes);
  context_.live_bytes += live_bytes - std::exchange(live_bytes_, live_bytes);
}

void StateKeeper::Tidy(int64_t elapsed_millis) {
  constexpr int64_t kWorthShrinking = int64_t{16} << 20;
  BeginCall();
  if (state_->options_.ttl_ms != 0) Sweep(elapsed_millis);
  if (reserved_bytes_ > kWorthShrinking && live_bytes_ < reserved_bytes_ / 8 && state_->erased_.empty()) {
    std::vector<Entry*> kept = state_->entries_;
    std::erase(kept, nullptr);
    Rebuild(kept);
    reserved_after_eviction_ = 0;
  }
}

// Passes over all keys in half the time to live, or in a second if that is longer.
void StateKeeper::Sweep(int64_t elapsed_millis) {
  KeyedState& state = *state_;
  const size_t count = state.entries_.size();
  const int64_t ttl = state.options_.ttl_ms;
  const double share = static_cast<double>(elapsed_millis) / std::max(static_cast<double>(ttl) / 2, 1000.0);
  const auto written_before = static_cast<uint32_t>(std::max<int64_t>(state.now_millis_ - ttl, 0) / 1000);
  for (size_t left = std::min(count, static_cast<size_t>(static_cast<double>(count) * share) + 1); left != 0; --left) {
    if (sweep_position_ >= count) sweep_position_ = 0;
    Entry* entry = state.entries_[sweep_position_++];
    if (entry == nullptr || (entry->flags_ & Entry::kErased) != 0) continue;
    if (state.HasExpired(entry)) {
      state.Erase(entry);
    } else if (state.options_.rows_expire) {
      state.ExpireRows(entry, written_before);
    }
  }
}

// Copies entries into a new arena and table. The old ones go whole, so no gaps remain.
void StateKeeper::Rebuild(const std::vector<Entry*>& kept) {
  KeyedState& state = *state_;
  const std::unique_ptr<Arena> old_arena = std::move(state.arena_);
  state.StartAfresh(context_.shared.meter);
  state.tick_ = 0;
  for (const Entry* old : kept) {
    Entry* entry = state.AddResident(old->key());
    state.SetSize(entry, old->size());
    std::memcpy(entry->value_, old->data(), old->size());
    entry->set_written_millis(old->written_millis());
    rows_.clear();
    state.ListRows(old, rows_);
    for (const StoredRow* row : rows_) AdoptRow(entry, row->key(), row->value(), row->written_second());
    state.ForgetChanges(entry);
    const bool changed = (old->flags_ & Entry::kChanged) != 0;
    if (changed) state.NoteChange(entry);
    entry->flags_ = old->flags_ | (changed ? Entry::kRewrite : 0);
  }
  state.tick_ = 1;
  live_at_tick_ = state.arena_->live_bytes();
}

void StateKeeper::Scan(const std::function<void(std::span<Entry* const>)>& visit) {
  KeyedState& state = *state_;
  if (!state.in_call_) BeginCall();
  ++state.scans_;
  const std::unique_ptr<int, void (*)(int*)> scanning(&state.scans_, [](int* scans) { --*scans; });
  const size_t resident = state.entries_.size();
  std::vector<Entry*> entries;
  for (size_t begin = 0; begin < resident; begin += kScanEntries) {
    entries.clear();
    for (Entry* entry : std::span(state.entries_).subspan(begin, std::min(kScanEntries, resident - begin))) {
      if (entry != nullptr && (entry->flags_ & Entry::kErased) == 0 && !state.HasExpired(entry)) {
        entries.push_back(entry);
      }
    }
    if (!entries.empty()) visit(entries);
  }
  if (state.has_spilled_) ScanSpilled(resident, visit);
}

RecordHead StateKeeper::HeadOf(const Entry& entry, RecordKind kind) const {
  return {.hash = entry.hash_,
          .kind = static_cast<uint8_t>(kind),
          .written_millis = state_->options_.ttl_ms == 0 ? 0 : static_cast<uint64_t>(entry.written_millis()),
          .key_size = entry.key_size_,
          .value_size = kind == RecordKind::kErased ? 0 : entry.size_};
}

Section StateKeeper::Snapshot(bool full) {
  if (full) DiscardPendingChanges();
  context_.pending_files -= pending_.size();
  Section section = std::exchange(pending_, {});
  if (full && store_) section.push_back(SpilledRecords());
  if (std::unique_ptr<Capture> capture = CaptureEntries(full); !capture->empty()) section.push_back(std::move(capture));
  is_saved_ = !section.empty() || (is_saved_ && !full);
  return section;
}

void StateKeeper::DiscardPendingChanges() {
  context_.pending_files -= pending_.size();
  pending_.clear();
}

std::unique_ptr<Capture> StateKeeper::CaptureEntries(bool full) {
  KeyedState& state = *state_;
  if (!state.in_call_) BeginCall();
  auto capture = std::make_unique<Capture>(context_.shared.meter, state.arena_->Pin());
  std::vector<Entry*> entries;
  for (size_t word = 0; word < state.changed_.size(); ++word) {
    uint64_t bits = std::exchange(state.changed_[word], 0);
    if (full) bits = ~uint64_t{0} >> (64 - std::min<size_t>(64, state.entries_.size() - word * 64));
    for (; bits != 0; bits &= bits - 1) {
      if (Entry* entry = state.entries_[word * 64 + std::countr_zero(bits)]) entries.push_back(entry);
    }
    if (entries.size() < kScanEntries && word + 1 < state.changed_.size()) continue;
    for (size_t i = 0; i < entries.size(); ++i) {
      constexpr size_t kAhead = 12;
      if (i + kAhead < entries.size()) {
        __builtin_prefetch(reinterpret_cast<char*>(entries[i + kAhead]) - state.body_size_);
        __builtin_prefetch(entries[i + kAhead] + 1);
      }
      if (full || (entries[i]->flags_ & Entry::kChanged) != 0) CaptureEntry(entries[i], full, *capture);
    }
    entries.clear();
  }
  ++state.epoch_;
  return capture;
}

void StateKeeper::CaptureEntry(Entry* entry, bool full, Capture& capture) {
  KeyedState& state = *state_;
  const uint8_t flags = entry->flags_;
  const char* key = entry->key().bytes.data();
  if ((flags & Entry::kErased) != 0) {
    if ((flags & (full ? Entry::kOnDisk : Entry::kSaved)) != 0) {
      capture.Add(HeadOf(*entry, RecordKind::kErased), key, nullptr);
    }
    entry->flags_ &= ~(Entry::kChanged | Entry::kSaved);
    state.erased_.push_back(entry->index_);
    return;
  }
  if (full && (flags & (Entry::kOnDisk | Entry::kStale)) == Entry::kOnDisk) {
    // The snapshot takes it from the spill store.
  } else if (full || (flags & Entry::kRewrite) != 0) {
    rows_.clear();
    state.ListRows(entry, rows_);
    RecordHead head = HeadOf(*entry, RecordKind::kWhole);
    head.steps = static_cast<uint32_t>(rows_.size());
    Capture::Step* step = capture.Add(head, key, entry->data());
    for (const StoredRow* row : rows_) *step++ = reinterpret_cast<Capture::Step>(row);
  } else {
    changes_.steps.clear();
    state.ListChanges(entry, changes_);
    RecordHead head = HeadOf(*entry, RecordKind::kChanges);
    head.dropped_from_front = changes_.dropped_from_front;
    head.steps = static_cast<uint32_t>(changes_.steps.size());
    Capture::Step* step = capture.Add(head, key, entry->data());
    for (const auto& [row, removes] : changes_.steps)
      *step++ = reinterpret_cast<Capture::Step>(row) + (removes ? 1 : 0);
  }
  state.ForgetChanges(entry);
  entry->flags_ = (flags & ~(Entry::kChanged | Entry::kRewrite)) | Entry::kSaved;
}

void StateKeeper::AdoptRow(Entry* entry, std::string_view key, std::string_view value, uint32_t written_second) {
  StoredRow* row = state_->NewRow(key, value.size());
  CopyBytes(KeyedState::BytesOf(row), value.data(), value.size());
  // As a row that a snapshot holds, so that a change to it is noted.
  --row->epoch_;
  row->written_second_ = written_second;
  state_->AdoptRow(entry, row);
}

void StateKeeper::Apply(const Record& record, Entry* entry) {
  KeyedState& state = *state_;
  // What was stored without a time to live starts one now.
  const bool lacks_time = record.head.written_millis == 0 && state.options_.ttl_ms != 0;
  const int64_t written = lacks_time ? context_.shared.clock() : static_cast<int64_t>(record.head.written_millis);
  entry->set_written_millis(written);
  if (record.kind() != RecordKind::kMore) {
    state.SetSize(entry, record.value.size());
    CopyBytes(entry->value_, record.value.data(), record.value.size());
  }
  if (record.head.dropped_from_front != 0) state.ReplayRemoval(entry, record.head.dropped_from_front, {});
  const char* at = record.steps;
  for (uint32_t i = 0; i < record.head.steps; ++i) {
    const auto step = millrace::Load<StepHead>(at);
    const std::string_view value(at + sizeof(step), step.size == StepHead::kRemoves ? 0 : step.size);
    const std::string_view key(value.data() + value.size(), step.key_size);
    at = key.data() + key.size();
    if (step.size == StepHead::kRemoves) {
      state.ReplayRemoval(entry, 0, key);
    } else {
      AdoptRow(entry, key, value, lacks_time ? static_cast<uint32_t>(written / 1000) : step.written_second);
    }
  }
  state.ForgetChanges(entry);
}

void StateKeeper::Restore(std::string_view block) {
  KeyedState& state = *state_;
  std::vector<Record> records;
  ParseRecords(block, records);
  std::vector<Key> keys;
  for (const Record& record : records) keys.push_back(record.key);
  std::vector<Entry*> entries;
  state.FindOrInsert(keys, entries);
  for (size_t i = 0; i < records.size(); ++i) {
    Entry* entry = entries[i];
    if (records[i].kind() == RecordKind::kErased) {
      state.Erase(entry);
      entry->flags_ &= ~(Entry::kChanged | Entry::kSaved);
      continue;
    }
    if (records[i].kind() == RecordKind::kWhole) state.Reset(entry);
    Apply(records[i], entry);
    entry->flags_ = (entry->flags_ & Entry::kOnDisk) | Entry::kStale | Entry::kSaved;
  }
  is_saved_ = true;
}

bool StateKeeper::EraseKeyGroups(KeyGroupRange key_groups) {
  std::vector<std::pair<std::string, uint64_t>> keys;
  bool others = false;
  Scan([&](std::span<Entry* const> entries) {
    for (const Entry* entry : entries) {
      if (key_groups.Contains(KeyGroupOf(entry->hash_))) {
        keys.emplace_back(entry->key().bytes, entry->hash_);
      } else {
        others = true;
      }
    }
  });
  if (!others) return false;
  for (const auto& [bytes, hash] : keys) state_->Erase(state_->FindOrInsert({bytes, hash}));
  return true;
}

}  // namespace millrace
