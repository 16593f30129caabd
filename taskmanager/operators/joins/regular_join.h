#pragma once

#include "taskmanager/operators/joins/band.h"
#include "taskmanager/operators/joins/matcher.h"
#include "taskmanager/operators/joins/runs.h"
#include "taskmanager/operators/joins/timeline.h"
#include "taskmanager/operators/operator.h"

namespace millrace::joins {

// A symmetric hash join of any kind: each batch is matched against what the opposite side has stored, and is stored.
//
// A row that will never change again is appended to its key's runs. One that may be retracted, or whose being matched
// may change, is an item in its key's map, from the row's bytes to a Tally.
//
// Where the condition has a Band, items are sorted by the low end of their range, a key's value is its widest range,
// and a key with long runs has them turned into items, so that a row is tested only against those near it.
class RegularJoin final : public Operator {
 public:
  // `name` sets its state apart from that of another join in the same operator.
  RegularJoin(JoinShape shape, std::array<bool, 2> updates, const std::string& name, OperatorContext& context,
              EmitBatch emit);

  void Process(int port, const Batch& batch) override;
  void OnInputEnd(int port) override;
  void OnWatermark(int64_t watermark) override;

  // Whether rows that lack a match are shown at once, and so may be retracted.
  bool shows_early() const { return !holds_back_; }

 private:
  // A stored format. A side that is not tracked stores only `copies`.
  struct Tally {
    int64_t copies;
    int64_t matches;
    int64_t unmatched;  // The copies that the output takes to have no match.
  };
  struct Side {
    Slices<ListState> runs;
    Slices<MapState> items;
    bool updates;
    bool expires;
    bool tracked;
    // The right side of a SEMI, ANTI or MARK join, where further copies of a row change nothing.
    bool is_set;
    bool ended = false;

    bool counts_first() const { return updates || is_set; }
    size_t tally_size() const { return tracked ? sizeof(Tally) : sizeof(int64_t); }
  };
  // Where a candidate's tally is. A row of a run has none.
  struct Item {
    Entry* entry = nullptr;
    MapCursor at;
  };
  struct Encoded {
    EncodedRows rows;
    std::vector<Band::Range> ranges;  // With a band, and once some item needs them.
  };
  struct Place {
    Entry* entry;
    std::string_view row;
  };

  Side DeclareSide(int side, bool updates, const std::string& name, OperatorContext& context) const;

  void MeasureRanges(int side);
  std::string_view ItemKeyOf(const Encoded& rows, RowIndex row);
  const char* RowOf(const MapCursor& item) const { return item->key().data() + (band_ ? sizeof(int64_t) : 0); }
  Tally& AddCopy(const Side& side, MapState& items, Entry* entry, const Encoded& rows, RowIndex row);
  void SortLongRuns(int side);

  void Count(Side& own);
  void Probe(int side);
  StoredRows FindCandidates(int side);
  void OutputOwn(int side, RowIndex row);
  void Retally(int side, const Item& item, bool retracts);
  void ShowOther(const char* row, bool matched, int64_t copies);
  void ShowOrphans(Side& other);
  void RemoveSpent(Side& other);
  void Keep(int side);
  Change ChangeOf(RowIndex row) const;

  JoinPlan plan_;
  std::unique_ptr<Band> band_;
  Matcher<StoredRows, Item> matcher_;
  std::array<Side, 2> sides_;
  // In batch mode a row is shown to lack a match only once the opposite input has ended.
  bool holds_back_;
  bool needs_update_before_;
  StateSpace& space_;

  // About the current batch.
  JoinInput input_;
  Encoded encoded_;
  ItemKey item_key_;
  std::vector<Tally*> tallies_;  // nullptr for a retraction of a row that is not there.
  std::vector<int64_t> matches_;
  std::vector<Entry*> own_entries_;
  std::vector<Entry*> run_entries_;
  std::vector<Entry*> item_entries_;
  std::vector<RowIndex> emptied_;
  std::vector<RowIndex> settled_;
  std::vector<RowIndex> unsettled_;
  std::vector<Item> orphans_;  // Opposite rows that lost their last match.
  std::vector<Place> spent_;   // Opposite rows that no longer matter.
  RunFiler filer_;
};

}  // namespace millrace::joins
