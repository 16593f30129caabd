#pragma once

#include <string>

#include "common/base/error.h"
#include "common/columns/column_builder.h"
#include "taskmanager/operators/aggregates/accumulator.h"
#include "taskmanager/state/map_state.h"

namespace millrace::aggregates {

// The part of a group's map that belongs to one accumulator: the items whose keys start with its prefix.
class ItemRange {
 public:
  explicit ItemRange(int id) : key_(PrefixOf(id)), prefix_(key_), next_prefix_(PrefixOf(id + 1)) {}

  // The result holds until the next call.
  std::string_view KeyFor(std::string_view rest, std::string_view more = {}) {
    key_.resize(prefix_.size());
    return key_.append(rest).append(more);
  }
  const std::string& prefix() const { return prefix_; }

  // Positions are false outside the range.
  MapCursor Within(MapCursor at) const { return at && at->key().starts_with(prefix_) ? at : MapCursor(); }
  MapCursor First(const Entry* entry) const { return Within(MapState::LowerBound(entry, prefix_)); }
  MapCursor Last(const Entry* entry) const { return Before(entry, MapState::LowerBound(entry, next_prefix_)); }
  MapCursor After(MapCursor at) const {
    at.Next();
    return Within(at);
  }
  // `at` may be the end of the whole map.
  MapCursor Before(const Entry* entry, MapCursor at) const {
    if (!at) return Within(MapState::Last(entry));
    at.Previous();
    return Within(at);
  }

 private:
  // Short, because the map compares the first 8 bytes of keys fastest.
  static std::string PrefixOf(int id) {
    if (id < 255) return {static_cast<char>(id)};
    return {'\xff', static_cast<char>(id >> 16), static_cast<char>(id >> 8), static_cast<char>(id)};
  }

  std::string key_;
  std::string prefix_;
  std::string next_prefix_;
};

// Supplies the loops for an accumulator with items. `Self` has:
//   void Add(Group, RowIndex, int64_t weight)
//   void MergeGroup(Group into, Group from)
//   void Read(Group)
//   ColumnPtr TakeResults()
template <typename Self>
class ItemAccumulator : public Accumulator {
 public:
  bool has_items() const final { return true; }

  ColumnPtr Run(Steps steps, KeyedState* state) final {
    map_ = static_cast<MapState*>(state);
    bool has_read = false;
    for (const Step& step : steps) {
      if (step.weight == Step::kRead) {
        self().Read(Own(step.group));
        has_read = true;
      } else if (arguments_->counts[step.row] != 0) {
        self().Add(Own(step.group), step.row, step.weight);
      }
    }
    return has_read ? self().TakeResults() : nullptr;
  }

  void Merge(Mergers mergers, KeyedState* state) final {
    map_ = static_cast<MapState*>(state);
    for (const Merger& merger : mergers) self().MergeGroup(Own(merger.into), Own(merger.from));
  }

 protected:
  explicit ItemAccumulator(const Setup& setup)
      : function_(setup.function), codec_(setup.types), items_(setup.item_range) {}

  void LoadEncoded(const Arguments& arguments) {
    arguments_ = &arguments;
    codec_.Encode(arguments.columns, arguments.rows, rows_);
  }

  AggregateFunction function_;
  RowCodec codec_;
  ItemRange items_;
  const Arguments* arguments_ = nullptr;
  EncodedRows rows_;
  MapState* map_ = nullptr;

 private:
  Self& self() { return static_cast<Self&>(*this); }
  Group Own(Group group) const { return {group.bytes + offset_, group.entry}; }
};

// The stored rows that a number of reads found, each read's as one list.
struct FoundRows {
  static constexpr size_t kMostRows = 100'000'000;

  std::vector<const char*> rows;
  std::vector<ListRef> lists;

  void CloseList() {
    if (rows.size() > kMostRows) {
      Fail(Fault::kData,
           "the lists that an aggregate gives for one batch have over {} elements; make its groups or frames smaller",
           kMostRows);
    }
    const uint32_t first = lists.empty() ? 0 : lists.back().offset + lists.back().size;
    lists.push_back({first, static_cast<uint32_t>(rows.size() - first)});
  }
};

}  // namespace millrace::aggregates
