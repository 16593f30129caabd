#pragma once

#include <absl/container/flat_hash_map.h>

#include <list>
#include <memory>

#include "connectors/sdk/options.h"

namespace millrace {

// The rows of one key, encoded back to back.
struct LookupAnswer {
  std::string rows;
  size_t count = 0;
};
using LookupAnswerPtr = std::shared_ptr<const LookupAnswer>;

// The answers for the keys that were used last, by Flink's 'lookup.partial-cache' options. Times are in milliseconds.
class LookupCache {
 public:
  explicit LookupCache(const sdk::Options& engine_options);

  // nullptr if it has none.
  LookupAnswerPtr Find(std::string_view key, int64_t now);
  void Add(std::string_view key, LookupAnswerPtr answer, int64_t now);

 private:
  struct Entry {
    std::string key;
    LookupAnswerPtr answer;
    int64_t written = 0;
    int64_t accessed = 0;
  };
  using Entries = std::list<Entry>;

  bool Expired(const Entry& entry, int64_t now) const;
  void Remove(Entries::iterator entry);

  bool enabled_;
  bool keeps_misses_;
  size_t max_rows_;
  int64_t after_write_;
  int64_t after_access_;
  size_t rows_ = 0;
  Entries by_recency_;
  absl::flat_hash_map<std::string_view, Entries::iterator> by_key_;
};

}  // namespace millrace
