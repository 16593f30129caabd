// The part of StateKeeper that moves keys to the spill store and back.
#include <algorithm>
#include <cstdio>

#include "taskmanager/state/state_keeper.h"

namespace millrace {
namespace {

// One value of the store holds all of a key, so a key larger than this stays in memory.
constexpr size_t kLargestSpilledKey = size_t{1} << 30;
constexpr size_t kScanBytes = size_t{1} << 20;
// During a restore a later file may yet renew a key.
constexpr int64_t kRestoreGraceMillis = int64_t{24} * 3600 * 1000;

void AppendBigEndian(std::string& out, uint64_t value) {
  value = __builtin_bswap64(value);
  out.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

// The order of the store.
bool ComesBefore(Key a, Key b) { return a.hash != b.hash ? a.hash < b.hash : a.bytes < b.bytes; }

class SpilledSource final : public RecordSource {
 public:
  SpilledSource(std::unique_ptr<DiskCursor> cursor, std::string prefix)
      : cursor_(std::move(cursor)), prefix_(std::move(prefix)) {}

  void Write(int key_group, RecordWriter& out) override {
    cursor_->ForEach(prefix_ + static_cast<char>(key_group), [&](std::string_view, std::string_view value) {
      out.AddBytes(value.substr(SpillStore::kDeadlineSize));
    });
  }

 private:
  std::unique_ptr<DiskCursor> cursor_;
  std::string prefix_;
};

// It holds the file open, so the file needs no name.
class FileSource final : public RecordSource {
 public:
  explicit FileSource(const std::string& path) : file_(path) { std::remove(path.c_str()); }

  void Write(int key_group, RecordWriter& out) override {
    file_.Read(key_group, [&](size_t, std::string_view block) { out.AddBytes(block); });
  }

 private:
  SnapshotFileReader file_;
};

}  // namespace

void StateKeeper::SetSpillKey(Key key, std::string& bytes) const {
  bytes = spill_prefix_;
  AppendBigEndian(bytes, key.hash);
  bytes += key.bytes;
}

std::unique_ptr<RecordSource> StateKeeper::SpilledRecords() const {
  return std::make_unique<SpilledSource>(store_->NewCursor(), spill_prefix_);
}

void StateKeeper::Load(std::vector<Key>& keys) {
  std::erase_if(keys, [&](Key key) { return !spilled_hashes_.MayHold(key.hash); });
  std::ranges::sort(keys, ComesBefore);
  std::vector<std::string> wanted;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (i == 0 || ComesBefore(keys[i - 1], keys[i])) SetSpillKey(keys[i], wanted.emplace_back());
  }
  store_->Get(wanted, [&](std::string_view value) {
    ParseRecords(value.substr(SpillStore::kDeadlineSize), records_);
    Entry* entry = state_->AddResident(records_[0].key);
    Apply(records_[0], entry);
    entry->flags_ = Entry::kOnDisk | Entry::kSaved;
  });
}

void StateKeeper::ScanSpilled(size_t resident, const std::function<void(std::span<Entry* const>)>& visit) {
  KeyedState& state = *state_;
  std::vector<Entry*> entries;
  size_t bytes = 0;
  const auto hand_over = [&] {
    if (!entries.empty()) visit(entries);
    for (Entry* entry : entries) state.Release(entry);
    state.arena_->Reclaim();
    entries.clear();
    bytes = 0;
  };
  store_->NewCursor()->ForEach(spill_prefix_, [&](std::string_view, std::string_view value) {
    ParseRecords(value.substr(SpillStore::kDeadlineSize), records_);
    const Entry* in_memory = state.FindResident(records_[0].key);
    if (in_memory != nullptr && in_memory->index_ < resident) return;
    Entry* entry = state.NewEntry(records_[0].key);
    Apply(records_[0], entry);
    if (state.HasExpired(entry)) return state.Release(entry);
    entries.push_back(entry);
    bytes += value.size();
    if (bytes >= kScanBytes || entries.size() >= 4096) hand_over();
  });
  hand_over();
}

int64_t StateKeeper::evictable_bytes() const {
  // What stayed the last time would stay again, and copying it at every call would take quadratic time.
  const bool has_grown = reserved_bytes_ > reserved_after_eviction_ + reserved_after_eviction_ / 2;
  return has_grown && !is_being_scanned() && state_->count_ != 0 ? reserved_bytes_ : 0;
}

void StateKeeper::Evict() {
  if (!store_) {
    store_ = context_.shared.store();
    AppendBigEndian(spill_prefix_, ++context_.shared.spill_ids);
  }
  BeginCall();
  if (!context_.next_snapshot_is_full && !context_.restoring) SetChangesAside();
  std::vector<Entry*> hot;
  std::vector<Entry*> cold;
  SplitByUse(hot, cold);
  WriteToStore(cold);
  state_->erased_.clear();
  Rebuild(hot);
  context_.in_call.pop_back();
  EndCall();
  reserved_after_eviction_ = reserved_bytes_;
}

// The next snapshot must not have to search the store for what has changed.
void StateKeeper::SetChangesAside() {
  std::unique_ptr<Capture> capture = CaptureEntries(false);
  if (capture->empty()) return;
  std::vector<Section> sections(1);
  sections[0].push_back(std::move(capture));
  const std::string path = store_->NewPath();
  WriteSnapshotFile(path, {.key_groups = context_.key_groups, .sections = {{}}}, sections, false);
  pending_.push_back(std::make_unique<FileSource>(path));
  ++context_.pending_files;
}

// Hot keys stay in memory. Of the others, `cold` gets those that the store must be told about.
void StateKeeper::SplitByUse(std::vector<Entry*>& hot, std::vector<Entry*>& cold) {
  KeyedState& state = *state_;
  const size_t live = state.arena_->live_bytes();
  std::array<size_t, 256> bytes_by_tick{};
  std::vector<bool> must_stay(state.entries_.size());
  for (const Entry* entry : state.entries_) {
    if (entry == nullptr) continue;
    size_t bytes = state.FootprintOf(entry->key_size_) + entry->size();
    rows_.clear();
    state.ListRows(entry, rows_);
    for (const StoredRow* row : rows_) bytes += row->footprint() + sizeof(void*);
    // A huge key that is in use would be read back at once.
    must_stay[entry->index_] =
        bytes > kLargestSpilledKey || (bytes > live / 16 && entry->used_tick_ + 1 >= state.tick_);
    if (!must_stay[entry->index_]) bytes_by_tick[entry->used_tick_] += bytes;
  }
  int newest_cold = state.tick_;
  for (size_t kept = 0; newest_cold > 0 && kept + bytes_by_tick[newest_cold] <= live / 4; --newest_cold) {
    kept += bytes_by_tick[newest_cold];
  }
  for (Entry* entry : state.entries_) {
    if (entry == nullptr) continue;
    if (state.HasExpired(entry)) entry->flags_ |= Entry::kErased;
    if ((entry->flags_ & Entry::kErased) != 0) {
      if ((entry->flags_ & Entry::kOnDisk) != 0) cold.push_back(entry);
    } else if (entry->used_tick_ > newest_cold || must_stay[entry->index_]) {
      hot.push_back(entry);
    } else if ((entry->flags_ & (Entry::kOnDisk | Entry::kStale)) != Entry::kOnDisk) {
      cold.push_back(entry);
    }
  }
}

void StateKeeper::WriteToStore(const std::vector<Entry*>& entries) {
  if (entries.empty()) return;
  std::vector<std::pair<uint64_t, const Entry*>> sorted;
  sorted.reserve(entries.size());
  for (const Entry* entry : entries) sorted.emplace_back(entry->hash_, entry);
  std::ranges::sort(sorted, [](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : ComesBefore(a.second->key(), b.second->key());
  });

  const auto is_new = [](const Entry* entry) { return (entry->flags_ & Entry::kOnDisk) == 0; };
  // What this state holds now is about its share of the budget.
  spilled_hashes_.Reserve(std::ranges::count_if(entries, is_new), reserved_bytes_ / 4);
  for (const Entry* entry : entries) {
    if (is_new(entry)) spilled_hashes_.Add(entry->hash_);
  }

  const int64_t ttl = state_->options_.ttl_ms;
  int64_t deadline = context_.shared.clock() + 1000 + (context_.restoring ? kRestoreGraceMillis : 0);
  if (ttl == 0 || __builtin_add_overflow(deadline, ttl, &deadline)) deadline = kEndOfTime;
  const std::string path = store_->NewPath();
  SortedFileWriter file(path, SortedFileWriter::Use::kSpill);
  std::string key;
  RecordWriter value(SIZE_MAX, [&](std::string_view bytes) { file.Put(key, bytes); });
  for (size_t i = 0; i < sorted.size(); ++i) {
    const Entry* far = sorted[std::min(i + 8, sorted.size() - 1)].second;
    __builtin_prefetch(reinterpret_cast<const char*>(far) - state_->body_size_);
    __builtin_prefetch(far + 1);
    const Entry* entry = sorted[i].second;
    SetSpillKey(entry->key(), key);
    if ((entry->flags_ & Entry::kErased) != 0) {
      file.Delete(key);
      continue;
    }
    value.AddBytes({reinterpret_cast<const char*>(&deadline), sizeof(deadline)});
    value.Begin(HeadOf(*entry, RecordKind::kWhole), entry->key().bytes.data(), entry->data());
    rows_.clear();
    state_->ListRows(entry, rows_);
    for (const StoredRow* row : rows_) value.AddStep(*row, false);
    value.Flush();
  }
  file.Finish();
  store_->Ingest(path);
  state_->has_spilled_ = true;
  SetSpilledBytes(static_cast<int64_t>(store_->SizeOf(spill_prefix_, spill_prefix_ + std::string(16, '\xff'))));
}

void StateKeeper::SetSpilledBytes(int64_t bytes) {
  const int64_t growth = bytes - std::exchange(spilled_bytes_, bytes);
  context_.live_bytes += growth;
  context_.shared.spilled_bytes += growth;
}

}  // namespace millrace
