#include "taskmanager/operators/joins/regular_join.h"

#include <utility>

namespace millrace::joins {
namespace {

// Each state is one slice, so that it can be dropped whole when the opposite input ends.
constexpr int64_t kSlice = 0;
// Sorting a row costs as much as testing it some dozens of times.
constexpr size_t kLongRuns = 2048;

}  // namespace

RegularJoin::RegularJoin(JoinShape shape, std::array<bool, 2> updates, const std::string& name,
                         OperatorContext& context, EmitBatch emit)
    : plan_(std::move(shape), context.eval(), std::move(emit)),
      band_(Band::Of(plan_, context.eval())),
      matcher_(plan_),
      sides_{DeclareSide(kLeft, updates[kLeft], name + "left", context),
             DeclareSide(kRight, updates[kRight], name + "right", context)},
      holds_back_(context.batch_mode() && !updates[kLeft] && !updates[kRight]),
      needs_update_before_(context.needs_update_before()),
      space_(context.state()) {}

RegularJoin::Side RegularJoin::DeclareSide(int side, bool updates, const std::string& name,
                                           OperatorContext& context) const {
  const StateOptions options{.ttl_ms = context.state_ttl_ms(side), .rows_expire = true};
  StateOptions item_options = options;
  item_options.value_size = band_ ? sizeof(uint64_t) : 0;
  return {.runs = context.state().DeclareSlices<ListState>(name + "-runs", options),
          .items = context.state().DeclareSlices<MapState>(name + "-items", item_options),
          .updates = updates,
          .expires = options.ttl_ms != 0,
          .tracked = plan_.Tracks(side),
          .is_set = side == kRight && !plan_.outputs_pairs()};
}

void RegularJoin::Process(int port, const Batch& batch) {
  Side& own = sides_[port];
  plan_.Prepare(port, batch, input_);
  encoded_.ranges.clear();
  if (own.counts_first()) {
    plan_.kept(port).Encode(input_.rows, encoded_.rows);
    MeasureRanges(port);
    Count(own);
  }
  Probe(port);
  if (!own.counts_first() && !sides_[Opposite(port)].ended) Keep(port);
  input_.rows = {};
}

void RegularJoin::MeasureRanges(int side) {
  if (band_ && encoded_.ranges.empty()) band_->Measure(side, input_.rows, encoded_.ranges);
}

// It holds until the next call.
std::string_view RegularJoin::ItemKeyOf(const Encoded& rows, RowIndex row) {
  return band_ ? item_key_.Clear().Add(rows.ranges[row].low).Add(rows.rows[row]).view() : rows.rows[row];
}

RegularJoin::Tally& RegularJoin::AddCopy(const Side& side, MapState& items, Entry* entry, const Encoded& rows,
                                         RowIndex row) {
  auto& tally = *reinterpret_cast<Tally*>(items.EditItem(entry, ItemKeyOf(rows, row), side.tally_size()));
  ++tally.copies;
  if (band_) Store(items.Edit(entry), std::max(Load<uint64_t>(entry->data()), rows.ranges[row].width()));
  return tally;
}

// Applies the batch to its own side, and stops the rows that change nothing from seeking matches. An item that loses
// its last copy stays until the end, so that a set which gets it back in the same batch has not changed.
void RegularJoin::Count(Side& own) {
  MapState& items = own.items.At(kSlice);
  input_.keys.FindOrInsert(items, own_entries_);
  tallies_.assign(input_.rows.rows, nullptr);
  emptied_.clear();
  for (RowIndex row = 0; row < input_.rows.rows; ++row) {
    PrefetchItems(own_entries_, row);
    Entry* entry = own_entries_[row];
    if (!IsRetraction(input_.rows.change(row))) {
      const size_t distinct = MapState::Size(entry);
      tallies_[row] = &AddCopy(own, items, entry, encoded_, row);
      if (own.is_set && MapState::Size(entry) == distinct) input_.seeks[row] = 0;
      continue;
    }
    const std::string_view key = ItemKeyOf(encoded_, row);
    const MapCursor at = MapState::LowerBound(entry, key);
    if (at && at->key() == key && Load<int64_t>(at->data()) > 0) {
      tallies_[row] = reinterpret_cast<Tally*>(items.EditItem(entry, at));
      --tallies_[row]->copies;
    }
    if (tallies_[row] == nullptr || tallies_[row]->copies == 0) {
      emptied_.push_back(row);
    } else if (own.is_set) {
      input_.seeks[row] = 0;
    }
  }
  // From the back, so that the last retraction of a row is the one that takes it out of a set.
  for (auto row = emptied_.rbegin(); row != emptied_.rend(); ++row) {
    Entry* entry = own_entries_[*row];
    const Tally* tally = tallies_[*row];
    const bool removed =
        tally != nullptr && tally->copies == 0 && items.Remove(entry, ItemKeyOf(encoded_, *row)) != nullptr;
    // A row that is unknown may have expired, and its deletion should still reach the sink.
    if (own.is_set ? !removed : tally == nullptr && !own.expires) input_.seeks[*row] = 0;
    if (MapState::Size(entry) == 0) items.Erase(entry);
  }
}

// Of the keys that the batch has just found in this side's runs.
void RegularJoin::SortLongRuns(int side) {
  const Side& other = sides_[side];
  const RowCodec& codec = plan_.kept(side).codec();
  const std::span<Entry* const> entries = input_.keys.found();
  for (size_t index = 0; index < entries.size(); ++index) {
    PrefetchRuns(entries, index);
    Entry* entry = entries[index];
    if (entry == nullptr || !HasRows(entry, kLongRuns)) continue;
    MapState& items = other.items.At(kSlice);
    Entry* sorted = items.FindOrInsert(entry->key());
    Encoded encoded;
    std::vector<const char*> rows;
    for (const StoredRow* run : ListState::Rows(entry)) {
      ListRun(codec, run->data(), rows);
      if (rows.size() < kBatchRows && run != ListState::Rows(entry).back()) continue;
      const Batch batch{.rows = rows.size(), .columns = codec.Decode(rows)};
      plan_.kept(side).Encode(batch, encoded.rows);
      band_->Measure(side, batch, encoded.ranges);
      for (RowIndex row = 0; row < batch.rows; ++row) AddCopy(other, items, sorted, encoded, row);
      rows.clear();
    }
    other.runs.At(kSlice).Erase(entry);
  }
}

StoredRows RegularJoin::FindCandidates(int side) {
  const auto find = [&](KeyedState* state, std::vector<Entry*>& entries) {
    entries.clear();
    if (state == nullptr) return Owner();
    input_.keys.Find(*state, entries);
    return state->PinRows();
  };
  const Side& other = sides_[Opposite(side)];
  Owner runs = find(other.runs.Find(kSlice), run_entries_);
  if (band_ && runs) SortLongRuns(Opposite(side));
  Owner items = find(other.items.Find(kSlice), item_entries_);
  if (items) MeasureRanges(side);
  if (!runs || !items) return {runs ? runs : items};
  return {std::make_shared<std::pair<Owner, Owner>>(std::move(runs), std::move(items))};
}

void RegularJoin::Probe(int side) {
  const Side& own = sides_[side];
  Side& other = sides_[Opposite(side)];
  const RowCodec& codec = plan_.kept(Opposite(side)).codec();
  const bool outputs_pairs = plan_.outputs_pairs();
  // A left row that has a match in a set that only grows has it for good.
  const bool skips_matched = own.is_set && !own.updates;

  const auto candidates = [&](RowIndex row, auto&& offer) {
    if (input_.seeks[row] == 0) return;
    if (!run_entries_.empty()) {
      PrefetchRuns(run_entries_, row);
      VisitRuns(codec, run_entries_[row], offer);
    }
    if (item_entries_.empty() || item_entries_[row] == nullptr) return;
    PrefetchItems(item_entries_, row);
    if (!spent_.empty() && !matcher_.has_untested()) RemoveSpent(other);
    Entry* entry = item_entries_[row];
    const Band::Range* range = band_ ? &encoded_.ranges[row] : nullptr;
    if (range != nullptr) item_key_.Clear().Add(range->LowestOverlapping(Load<uint64_t>(entry->data())));
    MapCursor at = range != nullptr ? MapState::LowerBound(entry, item_key_.view()) : MapState::First(entry);
    for (; at && (range == nullptr || NumberAt(at->key().data()) <= range->high); at.Next()) {
      if (skips_matched && Load<Tally>(at->data()).unmatched == 0) continue;
      if (!offer(RowOf(at), Item{entry, at})) return;
    }
  };

  matches_.assign(input_.rows.rows, 0);
  matcher_.Begin(side, input_.rows, FindCandidates(side));
  if (other.is_set && !other.updates) {
    std::ranges::copy(matcher_.FindAny(candidates), matches_.begin());
    for (RowIndex row = 0; row < input_.rows.rows; ++row) OutputOwn(side, row);
  } else {
    matcher_.Match(
        candidates,
        [&](RowIndex row, const char* match, const Item& item) {
          const Change change = ChangeOf(row);
          int64_t copies = 1;
          if (item.entry != nullptr) {
            if (!other.is_set) copies = Load<int64_t>(item.at->data());
            if (other.tracked) Retally(side, item, IsRetraction(change));
          }
          matches_[row] += copies;
          while (outputs_pairs && copies-- > 0) matcher_.Output(row, match, change);
        },
        [&](RowIndex row) {
          if (own.tracked) OutputOwn(side, row);
        });
  }
  ShowOrphans(other);
  RemoveSpent(other);
  matcher_.End();
}

Change RegularJoin::ChangeOf(RowIndex row) const {
  const Change change = input_.rows.change(row);
  if (change == Change::kInsert) return change;
  // The two halves of an update stay a pair only where no other change comes between them.
  const bool keeps_updates = plan_.shape().kind == JoinKind::kInner || plan_.shape().kind == JoinKind::kSemi;
  if (IsRetraction(change)) return keeps_updates && needs_update_before_ ? change : Change::kDelete;
  return keeps_updates ? change : Change::kInsert;
}

// Shows a row of the batch on its own, now that its matches are known.
void RegularJoin::OutputOwn(int side, RowIndex row) {
  const Change change = ChangeOf(row);
  bool matched = matches_[row] > 0;
  Tally* tally = sides_[side].updates ? tallies_[row] : nullptr;
  if (sides_[side].updates && tally == nullptr && !sides_[side].expires) return;
  if (tally != nullptr) {
    if (IsRetraction(change)) {
      matched = tally->unmatched == 0;  // As it was shown, though its matches may have expired since.
      tally->unmatched -= !matched;
    } else {
      tally->matches = matches_[row];
      tally->unmatched += !matched;
    }
  }
  if (matched || !holds_back_ || input_.seeks[row] == 0 || sides_[Opposite(side)].ended) {
    matcher_.OutputAlone(row, nullptr, matched, change);
  }
}

// An opposite row gains or loses a match, which is a row of `side`.
void RegularJoin::Retally(int side, const Item& item, bool retracts) {
  const bool final = !sides_[side].updates;
  if (final && Load<Tally>(item.at->data()).unmatched == 0) return;
  Side& other = sides_[Opposite(side)];
  auto& tally = *reinterpret_cast<Tally*>(other.items.At(kSlice).EditItem(item.entry, item.at));
  if (retracts) {
    if (tally.matches > 0 && --tally.matches == 0) orphans_.push_back(item);
    return;
  }
  ++tally.matches;
  ShowOther(RowOf(item.at), true, std::exchange(tally.unmatched, 0));
  if (final && !other.updates && !plan_.outputs_pairs()) spent_.push_back({item.entry, item.at->key()});
}

// Copies of an opposite row have come to have a match, or to have none.
void RegularJoin::ShowOther(const char* row, bool matched, int64_t copies) {
  for (; copies > 0; --copies) {
    if (!holds_back_) matcher_.OutputAlone(kNullRow, row, !matched, Change::kDelete);
    matcher_.OutputAlone(kNullRow, row, matched, Change::kInsert);
  }
}

// This waits for the end of the batch, since an update usually gives back the match that it took.
void RegularJoin::ShowOrphans(Side& other) {
  for (const Item& item : orphans_) {
    if (Load<Tally>(item.at->data()).matches > 0) continue;
    auto& tally = *reinterpret_cast<Tally*>(other.items.At(kSlice).EditItem(item.entry, item.at));
    ShowOther(RowOf(item.at), false, tally.copies - tally.unmatched);
    tally.unmatched = tally.copies;
  }
  orphans_.clear();
}

void RegularJoin::RemoveSpent(Side& other) {
  if (spent_.empty()) return;
  MapState& items = other.items.At(kSlice);
  for (const auto& [entry, row] : spent_) {
    items.Remove(entry, row);
    if (MapState::Size(entry) == 0) items.Erase(entry);
  }
  spent_.clear();
}

// Stores a batch of inserts.
void RegularJoin::Keep(int side) {
  const Side& own = sides_[side];
  const bool matches_last = !sides_[Opposite(side)].updates;
  settled_.clear();
  unsettled_.clear();
  for (RowIndex row = 0; row < input_.rows.rows; ++row) {
    if (input_.seeks[row] == 0) continue;
    if (own.tracked && (matches_[row] == 0 || !matches_last)) {
      unsettled_.push_back(row);
    } else if (plan_.outputs_pairs()) {
      settled_.push_back(row);
    }
  }
  if (settled_.empty() && unsettled_.empty()) return;
  plan_.kept(side).Encode(input_.rows, encoded_.rows);
  if (!settled_.empty()) filer_.Append(own.runs.At(kSlice), input_.keys, encoded_.rows, settled_);
  if (unsettled_.empty()) return;

  MeasureRanges(side);
  MapState& items = own.items.At(kSlice);
  input_.keys.FindOrInsert(items, unsettled_, own_entries_);
  for (size_t i = 0; i < unsettled_.size(); ++i) {
    PrefetchItems(own_entries_, i);
    const RowIndex row = unsettled_[i];
    Tally& tally = AddCopy(own, items, own_entries_[i], encoded_, row);
    tally.matches = matches_[row];
    tally.unmatched += matches_[row] == 0;
  }
}

// Nothing will look for the opposite side's rows again.
void RegularJoin::OnInputEnd(int port) {
  sides_[port].ended = true;
  const Side& other = sides_[Opposite(port)];
  if (other.counts_first()) return;
  MapState* items = other.items.Find(kSlice);
  if (holds_back_ && items != nullptr && plan_.ShowsAlone(false)) {
    const Batch none;
    items->Scan([&](std::span<Entry* const> entries) {
      matcher_.Begin(port, none, {items->PinRows()});
      for (const Entry* entry : entries) {
        for (MapCursor at = MapState::First(entry); at; at.Next()) {
          ShowOther(RowOf(at), false, Load<Tally>(at->data()).unmatched);
        }
      }
      matcher_.End();
      space_.ReleasePointers();
    });
  }
  other.runs.Drop(kSlice);
  other.items.Drop(kSlice);
}

void RegularJoin::OnWatermark(int64_t watermark) {
  if (!holds_back_ || watermark != kEndOfTime) return;
  OnInputEnd(kRight);
  OnInputEnd(kLeft);
}

}  // namespace millrace::joins
