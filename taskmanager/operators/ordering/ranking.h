#pragma once

#include "taskmanager/operators/ordering/plans.h"
#include "taskmanager/operators/ordering/rows.h"
#include "taskmanager/state/map_state.h"

namespace millrace::ordering {

// Keeps each key's rows in a map, in the order of their ranks, and works out how the wanted ranks change.
//
// Over inserts a map has only the rows up to the last rank. Over an updating input it has all of them.
class Ranking {
 public:
  // A key's value.
  struct Standing {
    uint64_t arrivals;
    int64_t last_rank;     // The last one wanted.
    int64_t rank_of_last;  // Over inserts, that of the map's last row.
  };
  struct Arrival {
    std::string_view sort_key;
    std::string_view row;
    bool retracts;
  };

  // Changes go to `output`, if it is given. `ties` is needed for an updating input.
  Ranking(const RankPlan& plan, RowWriter* output, MapState* ties) : plan_(plan), output_(output), ties_(ties) {}

  // Starts the standing of a new key.
  static void Open(MapState& state, Entry* entry, int64_t last_rank);
  static Standing StandingOf(const Entry* entry) { return Load<Standing>(entry->data()); }

  // Over inserts: no row whose sort key has a higher prefix can be among the wanted.
  static uint64_t WorstPrefix(const Entry* entry);
  void Insert(MapState& state, Entry* entry, std::span<const Arrival> rows);
  void Update(MapState& state, Entry* entry, std::span<const Arrival> changes);
  // Adds the wanted rows as inserts.
  void ListFinal(const Entry* entry, RowWriter& output);

 private:
  struct Ranked {
    const StoredRow* row;
    int64_t rank;
  };

  struct Contender {
    uint64_t prefix;
    uint64_t tie;
    const Arrival* arrival;
  };

  void SortContenders(std::span<const Arrival> rows, const Standing& standing);
  int64_t RankAfter(int64_t rank, size_t rows_before, bool ties) const;
  void List(const Entry* entry, std::vector<Ranked>& rows) const;
  void EmitDifference();
  void EmitByPlace(std::span<const Ranked> before, std::span<const Ranked> after);
  void EmitByRow(std::span<const Ranked> before, std::span<const Ranked> after);

  uint64_t TieFor(uint64_t arrival) const { return plan_.latest_wins_ties ? ~arrival : arrival; }
  const StoredRow* OldestWith(const Entry* entry, std::string_view sort_key);
  std::string_view TieKey(std::string_view row, uint64_t arrival);
  void Add(MapState& state, Entry* entry, const Arrival& change, uint64_t arrival);
  void Retract(MapState& state, Entry* entry, const Arrival& change);

  const RankPlan& plan_;
  RowWriter* output_;
  // For each key, the hash and arrival of every row that came while another had its sort key. So a retraction finds its
  // row at once, however many tie.
  MapState* ties_;
  PlaceKey place_;
  PlaceKey tie_key_;
  std::vector<Contender> contenders_;
  std::vector<Ranked> before_;
  std::vector<Ranked> after_;
};

}  // namespace millrace::ordering
