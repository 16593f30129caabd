#include "taskmanager/state/timers.h"

#include <algorithm>
#include <string>
#include <tuple>

#include "common/rows/sort_key.h"

namespace millrace {
namespace {

constexpr int kBucketBits = 14;

// A bucket maps the time and the key's bytes to the key's hash.
class BucketKey {
 public:
  BucketKey(int64_t time, int key_group)
      : hash_(ExtendHash(static_cast<uint64_t>(key_group) << (64 - kKeyGroupBits), time >> kBucketBits)),
        word_(static_cast<uint64_t>(time >> kBucketBits) << kKeyGroupBits | key_group) {}
  Key key() const { return {{reinterpret_cast<const char*>(&word_), sizeof(word_)}, hash_}; }

 private:
  uint64_t hash_;
  uint64_t word_;
};

std::string_view ItemKey(int64_t time, Key key) {
  thread_local std::string bytes;
  if (bytes.size() < 8 + key.bytes.size()) bytes.resize(8 + key.bytes.size());
  Store(bytes.data(), ToSortable(time));
  std::ranges::copy(key.bytes, bytes.data() + 8);
  return {bytes.data(), 8 + key.bytes.size()};
}

int64_t TimeOf(const StoredRow* item) { return FromSortable(Load<uint64_t>(item->key().data())); }

constexpr auto kLater = [](const auto& a, const auto& b) {
  return std::tie(a.time, a.key_group) > std::tie(b.time, b.key_group);
};

}  // namespace

void Timers::Set(int64_t time, Key key) {
  const int key_group = KeyGroupOf(key.hash);
  Entry* bucket = buckets_.FindOrInsert(BucketKey(time, key_group).key());
  // A bucket's value is a time that the heap holds for it, and is at most that of its first timer.
  if (MapState::Size(bucket) == 0 || time < Load<int64_t>(bucket->data())) {
    Store(buckets_.Edit(bucket), time);
    PushHead({time, key_group});
  }
  Store(buckets_.Put(bucket, ItemKey(time, key), sizeof(key.hash)), key.hash);
}

void Timers::Cancel(int64_t time, Key key) {
  Entry* bucket = buckets_.Find(BucketKey(time, KeyGroupOf(key.hash)).key());
  if (bucket == nullptr) return;
  buckets_.Remove(bucket, ItemKey(time, key));
  if (MapState::Size(bucket) == 0) buckets_.Erase(bucket);
}

bool Timers::PopDue(int64_t time, std::vector<Timer>& due, size_t limit) {
  due.clear();
  while (!heads_.empty() && earliest() <= time && due.size() < limit) {
    const Head head = heads_.front();
    PopHead();
    Entry* bucket = buckets_.Find(BucketKey(head.time, head.key_group).key());
    if (bucket == nullptr || Load<int64_t>(bucket->data()) != head.time) continue;
    const int64_t until = std::min(time, earliest());
    MapCursor first = MapState::First(bucket);
    for (; first && TimeOf(first.row()) <= until && due.size() < limit; first = MapState::First(bucket)) {
      const StoredRow* item = buckets_.Remove(bucket, first->key());
      due.push_back({TimeOf(item), {item->key().substr(8), Load<uint64_t>(item->data())}});
    }
    if (first) {
      // Other key groups come first, and meanwhile the next item arrives.
      MapCursor next = first;
      next.Next();
      if (next) __builtin_prefetch(next.row());
      Store(buckets_.Edit(bucket), TimeOf(first.row()));
      PushHead({TimeOf(first.row()), head.key_group});
    } else {
      buckets_.Erase(bucket);
    }
  }
  return !due.empty();
}

void Timers::PushHead(Head head) {
  heads_.push_back(head);
  std::ranges::push_heap(heads_, kLater);
  if (heads_.size() > 2 * heads_after_cleaning_ + 4096) DropOutdatedHeads();
}

void Timers::PopHead() {
  std::ranges::pop_heap(heads_, kLater);
  heads_.pop_back();
}

void Timers::DropOutdatedHeads() {
  // In rising order they are a heap too.
  std::ranges::sort(heads_, [](const Head& a, const Head& b) { return kLater(b, a); });
  const auto same = [](const Head& a, const Head& b) { return !kLater(b, a); };
  heads_.erase(std::unique(heads_.begin(), heads_.end(), same), heads_.end());
  std::erase_if(heads_, [&](const Head& head) {
    const Entry* bucket = buckets_.Find(BucketKey(head.time, head.key_group).key());
    return bucket == nullptr || Load<int64_t>(bucket->data()) != head.time;
  });
  heads_after_cleaning_ = heads_.size();
}

void Timers::FindHeads() {
  heads_.clear();
  buckets_.Scan([&](std::span<Entry* const> buckets) {
    for (const Entry* bucket : buckets)
      heads_.push_back({Load<int64_t>(bucket->data()), KeyGroupOf(bucket->key().hash)});
  });
  std::ranges::make_heap(heads_, kLater);
  heads_after_cleaning_ = heads_.size();
}

}  // namespace millrace
