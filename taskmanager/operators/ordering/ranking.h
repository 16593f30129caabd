#pragma once

#include "taskmanager/operators/ordering/ranker.h"
#include "taskmanager/state/map_state.h"

namespace millrace::ordering {

// Each key's rows are a map from their sort keys. Over inserts it has only the rows up to the last rank. Over an
// updating input it has all of them.
class Ranking final : public Ranker {
 public:
  Ranking(const RankPlan& plan, OperatorContext& context, int64_t ttl_ms, RowWriter* output);

  Slices<KeyedState> slices() const override { return slices_.AsKeyedState(); }
  void FindPrefixes(const Batch& batch, std::vector<uint64_t>& prefixes) override;
  void Prefetch(const Entry* entry) const override { MapState::PrefetchItems(entry); }
  Bar BarOf(KeyedState& state, Entry* entry, const Batch& batch, RowIndex row) override;
  void Receive(const Batch& batch, const EncodedRows& rows) override;
  void Apply(KeyedState& state, Entry* entry, size_t begin, size_t end) override;
  void ListFinal(const Entry* entry, RowWriter& output) override;

 private:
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

  struct Ranked {
    const StoredRow* row;
    int64_t rank;
  };

  // Rows with one sort key, where they share a rank.
  struct Peers {
    std::string_view sort_key;
    int64_t rank;
  };

  struct Contender {
    uint64_t prefix;
    uint64_t tie;
    const Arrival* arrival;
  };

  static Standing StandingOf(const Entry* entry) { return Load<Standing>(entry->data()); }
  int64_t LastRankFor(const Batch& batch, RowIndex row) const;
  void Insert(MapState& state, Entry* entry, std::span<const Arrival> rows);
  void Update(MapState& state, Entry* entry, std::span<const Arrival> changes);
  void SortContenders(std::span<const Arrival> rows, const Standing& standing);
  int64_t RankAfter(int64_t rank, size_t rows_before, bool ties) const;
  void List(const Entry* entry, std::vector<Ranked>& rows) const;
  void ChangePeers(MapState& state, Entry* entry, std::span<const Arrival> changes, const Standing& standing);
  void ListPeers(const Entry* entry, std::vector<Peers>& groups);
  void ListAffected(const Entry* entry, std::span<const Peers> groups, std::span<const Peers> others,
                    std::span<const StoredRow* const> only_here, std::span<const StoredRow* const> only_there,
                    std::vector<Ranked>& rows);
  void EmitDifference();
  void EmitByPlace(std::span<const Ranked> before, std::span<const Ranked> after);
  void EmitByRow(std::span<const Ranked> before, std::span<const Ranked> after);

  uint64_t TieFor(uint64_t arrival) const { return plan_.latest_wins_ties ? ~arrival : arrival; }
  const StoredRow* OldestWith(const Entry* entry, std::string_view sort_key);
  std::string_view TieKey(std::string_view row, uint64_t arrival);
  // Each gives the row, or nullptr.
  const StoredRow* Add(MapState& state, Entry* entry, const Arrival& change, uint64_t arrival);
  const StoredRow* Retract(MapState& state, Entry* entry, const Arrival& change);

  const RankPlan& plan_;
  RowWriter* output_;
  bool expires_;
  Slices<MapState> slices_;
  // For each key, the hash and arrival of every row that came while another had its sort key. So a retraction finds its
  // row at once, however many tie.
  MapState* ties_;
  EncodedRows sort_keys_;
  std::vector<Arrival> arrivals_;
  PlaceKey place_;
  PlaceKey tie_key_;
  std::vector<Contender> contenders_;
  std::vector<Ranked> before_;
  std::vector<Ranked> after_;
  std::vector<Peers> peers_before_;
  std::vector<Peers> peers_after_;
  std::vector<const StoredRow*> added_;
  std::vector<const StoredRow*> removed_;
};

}  // namespace millrace::ordering
