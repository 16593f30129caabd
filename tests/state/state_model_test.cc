// Drives the state layer and a plain model with the same random steps, through snapshots, restores at other
// parallelisms, spilling and expiry, and requires that they always agree.
#include <gtest/gtest.h>

#include <deque>
#include <random>
#include <set>

#include "common/base/error.h"
#include "common/base/files.h"
#include "taskmanager/state/state_backend.h"
#include "taskmanager/state/state_space.h"

namespace millrace {
namespace {

enum Kind { kValue, kRow, kList, kMap, kSlicedList, kKinds };
constexpr size_t kValueSize = 8;

struct ModelEntry {
  std::string value = std::string(kValueSize, '\0');
  std::deque<std::string> rows;
  std::map<std::string, std::string> items;
  int64_t written = 0;

  bool operator==(const ModelEntry& other) const {
    return value == other.value && rows == other.rows && items == other.items;
  }
};

struct Model {
  // By kind and slice, then by key.
  std::map<std::pair<int, int64_t>, std::map<std::string, ModelEntry>> states;
  std::set<std::pair<int64_t, std::string>> timers;
};

Key KeyOf(const std::string& bytes) { return {bytes, HashBytes(bytes)}; }

struct Subtask {
  Subtask(StateBackend& backend, KeyGroupRange range, int64_t ttl_ms)
      : key_groups(range), options{.value_size = kValueSize, .ttl_ms = ttl_ms}, state(backend, range) {}

  KeyedState& Of(int kind, int64_t slice) {
    KeyedState* const plain[] = {&values, &rows, &lists, &maps};
    return kind == kSlicedList ? slices.At(slice) : *plain[kind];
  }

  KeyGroupRange key_groups;
  StateOptions options;
  OperatorState state;
  ValueState& values = state.space().Declare<ValueState>("values", options);
  RowState& rows = state.space().Declare<RowState>("rows", options);
  ListState& lists = state.space().Declare<ListState>("lists", options);
  MapState& maps = state.space().Declare<MapState>("maps", options);
  Slices<ListState> slices = state.space().DeclareSlices<ListState>("slices", options);
  Timers& timers = state.space().DeclareTimers("timers");
};

ModelEntry Read(int kind, const Entry* entry) {
  ModelEntry read{.value = std::string(entry->value())};
  if (kind == kRow && RowState::Get(entry) != nullptr) read.rows.emplace_back(RowState::Get(entry)->value());
  if (kind == kList || kind == kSlicedList) {
    for (const StoredRow* row : ListState::Rows(entry)) read.rows.emplace_back(row->value());
  }
  if (kind != kMap) return read;
  for (MapCursor at = MapState::First(entry); at; at.Next()) {
    Check(read.items.empty() || read.items.rbegin()->first < at->key(), "a map is in order");
    read.items.emplace(at->key(), at->value());
  }
  return read;
}

struct Scenario {
  const char* name;
  size_t budget;
  int64_t ttl_ms;
  size_t keys;
};

class Simulation {
 public:
  Simulation(const Scenario& scenario, int seed)
      : scenario_(scenario),
        random_(seed),
        backend_(folder_.path() + "/spill", scenario.budget, [this] { return now_; }) {
    Deploy(1 + Below(3));
  }

  void Run() {
    for (int step = 0; step < (GTEST_FLAG_GET(shuffle) ? 1000 : 250); ++step) {
      now_ += 4 * static_cast<int64_t>(Below(20));
      const size_t choice = Below(100);
      if (choice < 8) StartSnapshot();
      if (choice >= 8 && choice < 16) FinishSnapshot();
      if (choice == 16) Recover();
      if (choice == 17) DropSlice();
      if (choice == 18) FireTimers();
      if (choice == 19) CompareAll();
      Call();
      for (const auto& subtask : subtasks_) subtask->state.Maintain(now_);
      spilled_ |= backend_.spilled_bytes() != 0;
    }
    StartSnapshot();
    FinishSnapshot();
    Recover();
    FireTimers();
    Check(spilled_ == (scenario_.budget < 10'000'000), "keys spill only beyond the budget");
    subtasks_.clear();
    Check(backend_.memory_bytes() == 0 && backend_.spilled_bytes() == 0, "all memory is given back");
  }

 private:
  size_t Below(size_t limit) { return random_() % limit; }
  std::string Text(size_t limit) {
    std::string text(Below(limit), static_cast<char>(random_()));
    return text + std::to_string(Below(1000));
  }
  std::string SomeKey() {
    return std::string(Below(2) * 20, 'k') + std::to_string(Below(Below(2) == 0 ? 2 : scenario_.keys));
  }
  Subtask& OwnerOf(const std::string& key) {
    return *subtasks_[SubtaskOf(KeyGroupOf(HashBytes(key)), static_cast<int>(subtasks_.size()))];
  }
  bool HasExpired(const ModelEntry& entry) const {
    return scenario_.ttl_ms != 0 && now_ - entry.written >= scenario_.ttl_ms;
  }

  void Deploy(size_t parallelism) {
    subtasks_.clear();
    for (size_t i = 0; i < parallelism; ++i) {
      const auto range = KeyGroupRange::Of(static_cast<int>(i), static_cast<int>(parallelism));
      subtasks_.push_back(std::make_unique<Subtask>(backend_, range, scenario_.ttl_ms));
    }
    if (chains_.empty()) chains_.resize(parallelism);
  }

  // One call of an operator: a batch of keys, some of them repeated.
  void Call() {
    const int kind = static_cast<int>(Below(kKinds));
    const int64_t slice = kind == kSlicedList ? static_cast<int64_t>(Below(3)) : 0;
    auto& model = model_.states[{kind, slice}];
    std::erase_if(model, [&](const auto& each) { return HasExpired(each.second); });
    std::map<Subtask*, std::vector<std::string>> batches;
    for (size_t count = Below(120); count != 0; --count) {
      const std::string key = SomeKey();
      batches[&OwnerOf(key)].push_back(key);
    }
    for (const auto& subtask : subtasks_) {
      const std::vector<std::string>& names = batches[subtask.get()];
      std::vector<Key> keys;
      for (const std::string& name : names) keys.push_back(KeyOf(name));
      KeyedState& state = subtask->Of(kind, slice);
      std::vector<Entry*> entries;
      state.Find(keys, entries);
      for (size_t i = 0; i < names.size(); ++i) {
        Check((entries[i] != nullptr) == model.contains(names[i]), "a key is found if it is there");
        if (entries[i] != nullptr && i % 8 == 0) Check(Read(kind, entries[i]) == model[names[i]], "a key reads back");
      }
      state.FindOrInsert(keys, entries);
      for (const std::string& name : names) model.try_emplace(name, ModelEntry{.written = now_});
      for (size_t i = 0; i < names.size(); ++i) {
        SetOrCancelTimer(*subtask, names[i]);
        if (Below(names[i].back() < '2' ? 600 : 6) == 0) {
          state.Erase(entries[i]);
          model.erase(names[i]);
        } else {
          model[names[i]].written = now_;
          Change(kind, state, entries[i], model[names[i]]);
        }
      }
    }
  }

  void Change(int kind, KeyedState& state, Entry* entry, ModelEntry& model) {
    if (kind == kValue || Below(10) == 0) {
      model.value.resize(1 + Below(Below(4) == 0 ? 300 : kValueSize));
      const size_t at = Below(model.value.size());
      state.Resize(entry, model.value.size())[at] = model.value[at] = static_cast<char>(random_());
    } else if (kind == kRow) {
      model.rows = {Text(Below(500) == 0 ? 200'000 : 100)};
      static_cast<RowState&>(state).Set(entry, model.rows[0]);
    } else if (kind == kMap) {
      ChangeMap(static_cast<MapState&>(state), entry, model.items);
    } else {
      ChangeList(static_cast<ListState&>(state), entry, model.rows);
    }
  }

  void ChangeList(ListState& state, Entry* entry, std::deque<std::string>& rows) {
    const size_t choice = rows.empty() ? 1000 : Below(1000);
    const size_t index = rows.empty() ? 0 : Below(rows.size());
    if (choice < 100) {
      const size_t count = std::min<size_t>(index + 1, 3);
      state.DropFront(entry, count);
      rows.erase(rows.begin(), rows.begin() + static_cast<int>(count));
    } else if (choice < 110) {
      state.Remove(entry, index);
      rows.erase(rows.begin() + static_cast<int>(index));
    } else if (choice < 120) {
      *state.EditRow(entry, index) = rows[index][0] = static_cast<char>(random_());
    } else if (choice > 120 && choice < 140) {
      state.Insert(entry, index, *rows.insert(rows.begin() + static_cast<int>(index), Text(300)));
    } else {
      state.Append(entry, rows.emplace_back(Text(300)));
      if (choice != 120) return;
      state.RemoveIf(entry, [](const StoredRow& row) { return row.size() % 5 == 0; });
      std::erase_if(rows, [](const std::string& row) { return row.size() % 5 == 0; });
    }
  }

  void ChangeMap(MapState& state, Entry* entry, std::map<std::string, std::string>& items) {
    const std::string key = std::string(Below(3) * 4, 'p') + std::to_string(Below(2000));
    const auto next = items.lower_bound(key);
    const MapCursor at = MapState::LowerBound(entry, key);
    Check(next == items.end() ? !at : at && at->key() == next->first, "LowerBound agrees");
    const auto above = items.upper_bound(key);
    const MapCursor floor = MapState::Floor(entry, key);
    Check(above == items.begin() ? !floor : floor && floor->key() == std::prev(above)->first, "Floor agrees");
    const size_t choice = at ? Below(10) : 9;
    if (choice < 3) {
      state.Remove(entry, next->first);
      items.erase(next);
    } else if (choice < 5) {
      *state.EditItem(entry, at) = next->second[0] = static_cast<char>(random_());
    } else {
      state.Put(entry, key, items[key] = Text(100));
    }
  }

  void SetOrCancelTimer(Subtask& subtask, const std::string& key) {
    const int64_t time = static_cast<int64_t>(Below(40)) * 3000 - 20'000;
    if (Below(3) == 0) {
      subtask.timers.Cancel(time, KeyOf(key));
      model_.timers.erase({time, key});
    } else {
      subtask.timers.Set(time, KeyOf(key));
      model_.timers.emplace(time, key);
    }
  }

  void FireTimers() {
    const int64_t until = static_cast<int64_t>(Below(150'000)) - 20'000;
    for (const auto& subtask : subtasks_) {
      int64_t last = kNoWatermark;
      for (std::vector<Timer> due; subtask->timers.PopDue(until, due, 50); subtask->state.space().ReleasePointers()) {
        for (const Timer& timer : due) {
          Check(timer.time >= std::exchange(last, timer.time) && timer.time <= until, "timers fire in order");
          Check(model_.timers.erase({timer.time, std::string(timer.key.bytes)}) == 1, "a timer fires once");
        }
      }
    }
    Check(model_.timers.empty() || model_.timers.begin()->first > until, "every due timer fires");
  }

  // Subtasks reach a watermark at different times, so only some drop it.
  void DropSlice() {
    const auto slice = static_cast<int64_t>(Below(3));
    Subtask& subtask = *subtasks_[Below(subtasks_.size())];
    subtask.slices.Drop(slice);
    std::erase_if(model_.states[{kSlicedList, slice}],
                  [&](const auto& each) { return &OwnerOf(each.first) == &subtask; });
  }

  void CompareAll() {
    for (auto& [name, model] : model_.states) {
      std::erase_if(model, [&](const auto& each) { return HasExpired(each.second); });
      std::map<std::string, ModelEntry> found;
      const auto [kind, slice] = name;
      for (const auto& subtask : subtasks_) {
        subtask->Of(kind, slice).Scan([&, kind = kind](std::span<Entry* const> entries) {
          for (const Entry* entry : entries) {
            Check(found.emplace(entry->key().bytes, Read(kind, entry)).second, "a scan visits a key once");
          }
          subtask->state.space().ReleasePointers();
        });
        subtask->state.Maintain(now_);
      }
      Check(found == model, "a scan gives every key");
    }
  }

  // The file is written some calls later, as in the background.
  void StartSnapshot() {
    FinishSnapshot();
    for (const auto& subtask : subtasks_) taken_.push_back(subtask->state.Snapshot(Below(12) == 0));
    taken_model_ = model_;
  }

  void FinishSnapshot() {
    if (taken_.empty()) return;
    const bool rescaled = chains_.size() != taken_.size();
    chains_.resize(taken_.size());
    for (size_t i = 0; i < taken_.size(); ++i) {
      Check(!rescaled || taken_[i]->is_full(), "the first snapshot after rescaling is full");
      if (taken_[i]->is_full()) chains_[i].clear();
      if (taken_[i]->empty()) continue;
      taken_[i]->WriteTo(chains_[i].emplace_back(folder_.path() + "/" + std::to_string(++files_)), false);
    }
    taken_.clear();
    saved_model_ = taken_model_;
  }

  void Recover() {
    taken_.clear();
    Deploy(Below(2) == 0 ? chains_.size() : 1 + Below(4));
    for (const auto& subtask : subtasks_) {
      for (size_t old = 0; old < chains_.size(); ++old) {
        const auto theirs = KeyGroupRange::Of(static_cast<int>(old), static_cast<int>(chains_.size()));
        if (theirs.end <= subtask->key_groups.begin || theirs.begin >= subtask->key_groups.end) continue;
        for (const std::string& path : chains_[old]) subtask->state.Restore(path);
      }
    }
    model_ = saved_model_;
    CompareAll();
  }

  Scenario scenario_;
  std::mt19937_64 random_;
  TemporaryFolder folder_;
  int64_t now_ = 1'700'000'000'000;
  StateBackend backend_;
  std::vector<std::unique_ptr<Subtask>> subtasks_;
  std::vector<std::unique_ptr<StateSnapshot>> taken_;
  std::vector<std::vector<std::string>> chains_;
  Model model_;
  Model taken_model_;
  Model saved_model_;
  int files_ = 0;
  bool spilled_ = false;
};

TEST(State, AgreesWithItsModel) {
  const Scenario scenarios[] = {{"in memory", 1 << 30, 0, 3000},
                                {"few keys", 1 << 30, 0, 10},
                                {"expiring", 1 << 30, 2000, 300},
                                {"spilling", 1'200'000, 0, 600},
                                {"spilling and expiring", 800'000, 4000, 600}};
  // --gtest_shuffle with --gtest_repeat tries other seeds.
  const int seed = GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 1;
  for (const Scenario& scenario : scenarios) {
    EXPECT_NO_THROW(Simulation(scenario, seed).Run()) << scenario.name << ", seed " << seed;
  }
}

TEST(State, RefusesADamagedFileByName) {
  const TemporaryFolder folder;
  StateBackend backend(folder.path() + "/spill", 1 << 30);
  const std::string path = folder.path() + "/snapshot";
  Subtask before(backend, {}, 0);
  for (int i = 0; i < 1000; ++i)
    before.rows.Set(before.rows.FindOrInsert(KeyOf(std::to_string(i))), std::string(100, 'x'));
  before.state.Snapshot(false)->WriteTo(path, false);
  const std::string good = ReadFile(path);
  std::string flipped = good;
  flipped[good.size() / 2] ^= 1;
  for (const std::string& bad : {flipped, good.substr(0, good.size() - 1), std::string()}) {
    WriteFile(path, bad);
    try {
      Subtask(backend, {}, 0).state.Restore(path);
      ADD_FAILURE() << "a damaged file was restored";
    } catch (const Error& error) {
      EXPECT_TRUE(error.fault() == Fault::kData && std::string(error.what()).starts_with(path)) << error.what();
    }
  }
}

TEST(State, ExpiresRowsOfABusyKeyAndStoresOnlyChanges) {
  const TemporaryFolder folder;
  int64_t now = 1'700'000'000'000;
  StateBackend backend(folder.path() + "/spill", 1 << 30, [&] { return now; });
  OperatorState state(backend, {});
  auto& lists = state.space().Declare<ListState>("lists", {.ttl_ms = 10'000, .rows_expire = true});
  auto& maps = state.space().Declare<MapState>("maps", {.ttl_ms = 10'000, .rows_expire = true});
  for (int second = 0; second < 100; ++second) {
    lists.Append(lists.FindOrInsert(kOnlyKey), std::string(10'000, 'x'));
    maps.Put(maps.FindOrInsert(kOnlyKey), std::to_string(second), std::string(10'000, 'x'));
    state.Maintain(now += 1000);
    if (second >= 98) state.Snapshot(false)->WriteTo(folder.path() + "/last", false);
  }
  EXPECT_EQ(ListState::Rows(lists.Find(kOnlyKey)).size(), 10U);
  EXPECT_EQ(MapState::Size(maps.Find(kOnlyKey)), 10U);
  EXPECT_LT(ReadFile(folder.path() + "/last").size(), 25'000U);
  state.Maintain(now += 20'000);
  state.Snapshot(false);
  EXPECT_EQ(state.size_bytes(), 0U);
}

}  // namespace
}  // namespace millrace
