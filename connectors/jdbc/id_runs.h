#pragma once

#include <map>
#include <string>

#include "common/types/values.h"

namespace millrace::jdbc {

// A set of rows' identities in which consecutive ones take the room of one. Each run knows the last poll that saw it.
class IdRuns {
 public:
  IdRuns() = default;
  explicit IdRuns(std::string_view saved) {
    for (; saved.size() >= 2 * sizeof(int64_t); saved.remove_prefix(2 * sizeof(int64_t)))
      runs_[Load<int64_t>(saved.data() + sizeof(int64_t))] = {Load<int64_t>(saved.data()), 0};
  }

  size_t runs() const { return runs_.size(); }
  bool Contains(int64_t id) const {
    const auto run = runs_.lower_bound(id);
    return run != runs_.end() && run->second.first <= id;
  }
  // Notes that the poll has seen it, and says whether it is there.
  bool Touch(int64_t id, int64_t poll) {
    const auto run = runs_.lower_bound(id);
    if (run == runs_.end() || run->second.first > id) return false;
    run->second.poll = poll;
    return true;
  }
  void Add(int64_t id, int64_t poll) {
    auto before = runs_.extract(id == INT64_MIN ? id : id - 1);
    if (!before) {
      runs_[id] = {id, poll};
      return;
    }
    before.key() = id;
    before.mapped().poll = poll;
    runs_.insert(std::move(before));
  }
  // Also removes those before it in its run. Says whether it was there.
  bool RemoveThrough(int64_t id) {
    const auto run = runs_.lower_bound(id);
    if (run == runs_.end() || run->second.first > id) return false;
    if (run->first == id) {
      runs_.erase(run);
    } else {
      run->second.first = id + 1;
    }
    return true;
  }
  void RemoveOlderThan(int64_t poll) {
    std::erase_if(runs_, [&](const auto& run) { return run.second.poll < poll; });
  }

  std::string Save() const {
    std::string saved;
    for (const auto& [last, run] : runs_) {
      const int64_t bounds[] = {run.first, last};
      saved.append(reinterpret_cast<const char*>(bounds), sizeof bounds);
    }
    return saved;
  }

 private:
  struct Run {
    int64_t first;
    int64_t poll;
  };
  std::map<int64_t, Run> runs_;  // By their last.
};

}  // namespace millrace::jdbc
