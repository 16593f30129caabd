#include "taskmanager/state/keyed_state.h"

#include "common/base/error.h"
#include "taskmanager/state/state_keeper.h"

namespace millrace {
namespace {

constexpr size_t kFewestSlots = 16;
// Up to here a table stays in the cache, and short probes matter more than its size.
constexpr size_t kCachedSlots = size_t{1} << 15;
// Prefetching reads this many slots from a key's home, so the table has as many after its end.
constexpr size_t kSlotsAhead = 3;
constexpr size_t kLargestInlineValue = 255 * size_t{8};
// A value that has outgrown its entry lies after its capacity.
constexpr size_t kValueHead = 16;

size_t KeysFor(size_t slots) { return slots < kCachedSlots ? slots / 4 : slots / 8 * 5; }

[[gnu::always_inline]] inline bool SameBytes(std::string_view a, std::string_view b) {
  const size_t size = a.size();
  if (size != b.size()) return false;
  if (size < 8 || size > 48) return a == b;
  const auto differ = [&](size_t at) { return Load<uint64_t>(a.data() + at) ^ Load<uint64_t>(b.data() + at); };
  if (size <= 24) return (differ(0) | differ(size / 2 - 4) | differ(size - 8)) == 0;
  return (differ(0) | differ(8) | differ(16) | differ(size - 24) | differ(size - 16) | differ(size - 8)) == 0;
}

}  // namespace

KeyedState::KeyedState(const StateOptions& options, size_t body_size)
    : options_(options),
      body_size_(body_size),
      inline_words_(options.value_size > kLargestInlineValue ? 0 : (options.value_size + 7) / 8) {}

KeyedState::~KeyedState() = default;

void KeyedState::StartAfresh(const MemoryMeter& meter) {
  arena_ = std::make_unique<Arena>(meter);
  slots_ = Block();
  count_ = 0;
  entries_ = std::vector<Entry*>();
  free_indices_ = std::vector<uint32_t>();
  changed_ = std::vector<uint64_t>();
  ResizeSlots(kFewestSlots);
}

[[gnu::always_inline]] inline KeyedState::Slot* KeyedState::Probe(Key key) const {
  for (uint32_t at = HomeOf(key.hash);; at = (at + 1) & slot_mask_) {
    Slot* slot = slots() + at;
    if (slot->entry == nullptr) return slot;
    if (slot->tag == static_cast<uint32_t>(key.hash) && SameBytes(slot->entry->key().bytes, key.bytes)) return slot;
  }
}

Entry* KeyedState::FindResident(Key key) const { return Probe(key)->entry; }

Entry* KeyedState::AddResident(Key key) {
  Entry* entry = NewEntry(key);
  Link(entry, Probe(key));
  return entry;
}

template <bool Insert>
[[gnu::always_inline]] inline Entry* KeyedState::LookUpInMemory(Key key) {
  Slot* slot = Probe(key);
  Entry* entry = slot->entry;
  if (entry != nullptr) {
    entry->used_tick_ = tick_;
    return (entry->flags_ & Entry::kErased) != 0 || HasExpired(entry) ? Vet(entry, Insert) : entry;
  }
  if constexpr (Insert) {
    entry = NewEntry(key);
    Link(entry, slot);
    Rewrite(entry);
    Touch(entry);
  }
  return entry;
}

template <typename KeyList>
void KeyedState::LoadSpilled(const KeyList& keys) {
  std::vector<Key> missing;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (FindResident(keys[i]) == nullptr) missing.push_back(keys[i]);
  }
  if (!missing.empty()) keeper_->Load(missing);
}

// GCC drops the call of a function that only prefetches, unless it is inlined first.
template <typename KeyList>
[[gnu::always_inline]] inline void KeyedState::PrefetchSlots(const KeyList& keys, size_t begin, size_t end) const {
  for (size_t i = begin; i < end; ++i) {
    const Slot* home = slots() + HomeOf(keys[i].hash);
    __builtin_prefetch(home);
    __builtin_prefetch(home + kSlotsAhead);
  }
}

template <typename KeyList>
[[gnu::always_inline]] inline void KeyedState::PrefetchEntries(const KeyList& keys, size_t begin, size_t end) const {
  const size_t key_end = sizeof(Entry) + inline_words_ * size_t{8} + 8;
  for (size_t i = begin; i < end; ++i) {
    const auto tag = static_cast<uint32_t>(keys[i].hash);
    const Slot* home = slots() + HomeOf(tag);
    // Without branches, which would be mispredicted. Where no slot matches, it fetches what is cached anyway.
    auto wanted = reinterpret_cast<uintptr_t>(home);
    for (size_t at = 0; at < kSlotsAhead; ++at) {
      wanted ^= (wanted ^ reinterpret_cast<uintptr_t>(home[at].entry)) & -static_cast<uintptr_t>(home[at].tag == tag);
    }
    __builtin_prefetch(reinterpret_cast<const char*>(wanted - body_size_));
    __builtin_prefetch(reinterpret_cast<const char*>(wanted + sizeof(Entry) / 2));
    __builtin_prefetch(reinterpret_cast<const char*>(wanted + key_end));
  }
}

template <bool Insert, typename KeyList>
void KeyedState::LookUp(const KeyList& keys, Entry** entries) {
  if (!in_call_) keeper_->BeginCall();
  if (has_spilled_) LoadSpilled(keys);
  const size_t count = keys.size();
  const bool prefetches = count > 1 && count_ + count > kCachedSlots / 8;
  // Each step's slots are fetched two steps ahead, and the entries that they name one step ahead.
  constexpr size_t kStep = 32;
  if (prefetches) PrefetchSlots(keys, 0, std::min(2 * kStep, count));
  if (prefetches) PrefetchEntries(keys, 0, std::min(kStep, count));
  for (size_t begin = 0; begin < count; begin += kStep) {
    if (prefetches) {
      PrefetchEntries(keys, begin + kStep, std::min(begin + 2 * kStep, count));
      PrefetchSlots(keys, begin + 2 * kStep, std::min(begin + 3 * kStep, count));
    }
    for (size_t i = begin; i < std::min(begin + kStep, count); ++i) entries[i] = LookUpInMemory<Insert>(keys[i]);
  }
}

void KeyedState::Find(const Keys& keys, std::vector<Entry*>& entries) {
  entries.resize(keys.size());
  LookUp<false>(keys, entries.data());
}

void KeyedState::Find(std::span<const Key> keys, std::vector<Entry*>& entries) {
  entries.resize(keys.size());
  LookUp<false>(keys, entries.data());
}

Entry* KeyedState::Find(Key key) {
  Entry* entry = nullptr;
  LookUp<false>(std::span<const Key, 1>(&key, 1), &entry);
  return entry;
}

void KeyedState::FindOrInsert(const Keys& keys, std::vector<Entry*>& entries) {
  entries.resize(keys.size());
  LookUp<true>(keys, entries.data());
}

void KeyedState::FindOrInsert(std::span<const Key> keys, std::vector<Entry*>& entries) {
  entries.resize(keys.size());
  LookUp<true>(keys, entries.data());
}

Entry* KeyedState::FindOrInsert(Key key) {
  Entry* entry = nullptr;
  LookUp<true>(std::span<const Key, 1>(&key, 1), &entry);
  return entry;
}

// For an entry that is erased or has expired.
Entry* KeyedState::Vet(Entry* entry, bool insert) {
  Erase(entry);
  if (!insert) return nullptr;
  Touch(entry);
  return entry;
}

Entry* KeyedState::NewEntry(Key key) {
  if (key.bytes.size() > kLargestRow) RefuseSize(key.bytes.size());
  char* bytes = arena_->Allocate(FootprintOf(key.bytes.size()));
  const size_t zeros = FootprintOf(0);
  // Three stores cover the usual sizes, and spare a call.
  if (zeros <= 96) {
    std::memset(bytes, 0, 32);
    std::memset(bytes + zeros / 2 - 16, 0, 32);
    std::memset(bytes + zeros - 32, 0, 32);
  } else {
    std::memset(bytes, 0, zeros);
  }
  if (!key.bytes.empty()) CopyBytes(bytes + zeros, key.bytes.data(), key.bytes.size());
  auto* entry = reinterpret_cast<Entry*>(bytes + body_size_);
  entry->hash_ = key.hash;
  entry->value_ = const_cast<char*>(entry->inline_value());
  entry->key_size_ = static_cast<uint32_t>(key.bytes.size());
  entry->used_tick_ = tick_;
  entry->inline_words_ = inline_words_;
  if (options_.value_size <= kLargestInlineValue) {
    entry->size_ = static_cast<uint32_t>(options_.value_size);
  } else {
    SetSize(entry, options_.value_size);
  }
  return entry;
}

void KeyedState::Link(Entry* entry, Slot* slot) {
  *slot = {entry, static_cast<uint32_t>(entry->hash_)};
  // A scan tells the entries that came after its start by their indices.
  if (free_indices_.empty() || scans_ != 0) {
    entry->index_ = static_cast<uint32_t>(entries_.size());
    if (entry->index_ % 64 == 0) changed_.push_back(0);
    entries_.push_back(entry);
  } else {
    entry->index_ = free_indices_.back();
    free_indices_.pop_back();
    entries_[entry->index_] = entry;
  }
  if (++count_ > count_limit_) ResizeSlots((size_t{slot_mask_} + 1) * 2);
}

void KeyedState::Unlink(Entry* entry) {
  uint32_t hole = HomeOf(entry->hash_);
  while (slots()[hole].entry != entry) hole = (hole + 1) & slot_mask_;
  // Later slots of the run move back, unless that would put them before their homes.
  for (uint32_t at = (hole + 1) & slot_mask_; slots()[at].entry != nullptr; at = (at + 1) & slot_mask_) {
    if (((at - HomeOf(slots()[at].tag)) & slot_mask_) >= ((at - hole) & slot_mask_)) {
      slots()[hole] = slots()[at];
      hole = at;
    }
  }
  slots()[hole] = {};
  entries_[entry->index_] = nullptr;
  free_indices_.push_back(entry->index_);
  --count_;
  Release(entry);
}

void KeyedState::Reserve(size_t keys) {
  if (keys <= count_limit_) return;
  size_t slots = kFewestSlots;
  while (KeysFor(slots) < keys) slots *= 2;
  ResizeSlots(slots);
}

void KeyedState::ResizeSlots(size_t count) {
  if (count > size_t{1} << 31) Fail(Fault::kData, "one subtask's state has too many keys; raise the parallelism");
  const Block old = std::exchange(slots_, Block::Zeroed((count + kSlotsAhead) * sizeof(Slot)));
  slot_mask_ = static_cast<uint32_t>(count - 1);
  slot_shift_ = 32 - std::countr_zero(count);
  count_limit_ = KeysFor(count);
  for (const Slot& slot : std::span(reinterpret_cast<const Slot*>(old.data()), old.size() / sizeof(Slot))) {
    if (slot.entry == nullptr) continue;
    uint32_t at = HomeOf(slot.tag);
    while (slots()[at].entry != nullptr) at = (at + 1) & slot_mask_;
    slots()[at] = slot;
  }
}

void KeyedState::RetireValue(Entry* entry) {
  if (entry->value_ == entry->inline_value()) return;
  const char* chunk = entry->value_ - kValueHead;
  arena_->Retire(chunk, kValueHead + Load<size_t>(chunk));
}

void KeyedState::Release(Entry* entry) {
  ReleaseRows(entry);
  RetireValue(entry);
  arena_->Retire(reinterpret_cast<char*>(entry) - body_size_, FootprintOf(entry->key_size_));
}

void KeyedState::Reset(Entry* entry) {
  ReleaseRows(entry);
  std::memset(reinterpret_cast<char*>(entry) - body_size_, 0, body_size_);
  RetireValue(entry);
  entry->value_ = const_cast<char*>(entry->inline_value());
  entry->size_ = 0;
  SetSize(entry, options_.value_size);
}

void KeyedState::SetSize(Entry* entry, size_t size) {
  const bool is_inline = entry->value_ == entry->inline_value();
  const size_t capacity = is_inline ? inline_words_ * size_t{8} : Load<size_t>(entry->value_ - kValueHead);
  const size_t kept = std::min<size_t>(size, entry->size_);
  if (size > capacity || (!is_inline && size + 64 < capacity / 4)) {
    if (size > kLargestRow) RefuseSize(size);
    const size_t new_capacity = (std::max(size, kept + kept / 2) + 15) & ~size_t{15};
    char* chunk = arena_->Allocate(kValueHead + new_capacity);
    Store(chunk, new_capacity);
    std::memcpy(chunk + kValueHead, entry->value_, kept);
    RetireValue(entry);
    entry->value_ = chunk + kValueHead;
  }
  if (size > kept) std::memset(entry->value_ + kept, 0, size - kept);
  entry->size_ = static_cast<uint32_t>(size);
}

char* KeyedState::Resize(Entry* entry, size_t size) {
  Touch(entry);
  SetSize(entry, size);
  return entry->value_;
}

void KeyedState::Assign(Entry* entry, std::string_view value) {
  char* bytes = Resize(entry, value.size());
  if (!value.empty()) std::memmove(bytes, value.data(), value.size());
}

void KeyedState::Erase(Entry* entry) {
  if ((entry->flags_ & Entry::kErased) != 0) return;
  NoteChange(entry);
  Reset(entry);
  entry->flags_ |= Entry::kErased | Entry::kRewrite;
  erased_.push_back(entry->index_);
}

void KeyedState::NoteChange(Entry* entry) {
  entry->flags_ = (entry->flags_ | Entry::kChanged | Entry::kStale) & ~Entry::kErased;
  changed_[entry->index_ / 64] |= uint64_t{1} << (entry->index_ % 64);
}

StoredRow* KeyedState::CopyRow(const StoredRow& row) {
  StoredRow* copy = NewRow(row.key(), row.size());
  CopyBytes(BytesOf(copy), row.data(), row.size());
  return copy;
}

void KeyedState::Scan(const std::function<void(std::span<Entry* const>)>& visit) { keeper_->Scan(visit); }

void KeyedState::AdoptRow(Entry*, const StoredRow*) { Fail(Fault::kData, "it has rows for a state without any"); }

void KeyedState::ReplayRemoval(Entry*, uint32_t, std::string_view) {
  Fail(Fault::kData, "it removes rows from a state without any");
}

void KeyedState::RefuseSize(size_t size) {
  Fail(Fault::kData, "a row, key or accumulator of {} bytes is over the limit of 1 GiB", size);
}

void RowState::ListRows(const Entry* entry, std::vector<const StoredRow*>& rows) const {
  if (const StoredRow* row = Get(entry)) rows.push_back(row);
}

void RowState::ReleaseRows(Entry* entry) { AdoptRow(entry, nullptr); }

void EntryGroups::Build(std::span<Entry* const> entries) {
  entries_.clear();
  // Until the rows are placed, a group's figure is two places after its own: first its size, then its start.
  starts_.assign(entries.size() + 2, 0);
  for (Entry* entry : entries) {
    if (entry == nullptr) continue;
    if (entry->mark() == 0) {
      entries_.push_back(entry);
      entry->mark() = static_cast<uint32_t>(entries_.size());
    }
    ++starts_[entry->mark() + 1];
  }
  for (size_t group = 1; group <= entries_.size(); ++group) starts_[group + 1] += starts_[group];
  rows_.resize(starts_[entries_.size() + 1]);
  for (size_t row = 0; row < entries.size(); ++row) {
    if (entries[row] != nullptr) rows_[starts_[entries[row]->mark()]++] = static_cast<RowIndex>(row);
  }
  for (Entry* entry : entries_) entry->mark() = 0;
}

}  // namespace millrace
