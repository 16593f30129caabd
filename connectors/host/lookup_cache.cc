#include "connectors/host/lookup_cache.h"

namespace millrace {
namespace {

// A key with no rows takes room too.
size_t WeightOf(const LookupAnswer& answer) { return std::max<size_t>(answer.count, 1); }

}  // namespace

LookupCache::LookupCache(const sdk::Options& engine_options) {
  const sdk::Options options = engine_options.WithPrefix("lookup.partial-cache.");
  const auto lifetime = [&](std::string_view name) { return options.Has(name) ? options.Integer(name) : INT64_MAX; };
  after_write_ = lifetime("expire-after-write");
  after_access_ = lifetime("expire-after-access");
  max_rows_ = std::max<int64_t>(options.Integer("max-rows"), 0);
  keeps_misses_ = options.Boolean("cache-missing-key");
  // Older scripts ask for a cache by giving it a lifetime.
  enabled_ = engine_options.Has("lookup.cache") ? engine_options.String("lookup.cache") == "PARTIAL"
                                                : options.Has("expire-after-write");
}

bool LookupCache::Expired(const Entry& entry, int64_t now) const {
  return now - entry.written >= after_write_ || now - entry.accessed >= after_access_;
}

void LookupCache::Remove(Entries::iterator entry) {
  rows_ -= WeightOf(*entry->answer);
  by_key_.erase(entry->key);
  by_recency_.erase(entry);
}

LookupAnswerPtr LookupCache::Find(std::string_view key, int64_t now) {
  const auto found = by_key_.find(key);
  if (found == by_key_.end() || Expired(*found->second, now)) return nullptr;
  found->second->accessed = now;
  by_recency_.splice(by_recency_.begin(), by_recency_, found->second);
  return found->second->answer;
}

void LookupCache::Add(std::string_view key, LookupAnswerPtr answer, int64_t now) {
  if (!enabled_) return;
  if (const auto found = by_key_.find(key); found != by_key_.end()) Remove(found->second);
  if (answer->count == 0 && !keeps_misses_) return;
  rows_ += WeightOf(*answer);
  by_recency_.push_front({std::string(key), std::move(answer), now, now});
  by_key_.emplace(by_recency_.front().key, by_recency_.begin());
  while (!by_recency_.empty() && (rows_ > max_rows_ || Expired(by_recency_.back(), now)))
    Remove(std::prev(by_recency_.end()));
}

}  // namespace millrace
