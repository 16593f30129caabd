#include "taskmanager/operators/ordering/ranking.h"

#include <algorithm>

namespace millrace::ordering {
namespace {

std::string_view SortKeyOf(const StoredRow* row) { return PlaceKey::SortKeyOf(row->key()); }

}  // namespace

Ranking::Ranking(const RankPlan& plan, OperatorContext& context, int64_t ttl_ms, RowWriter* output)
    : plan_(plan),
      output_(output),
      expires_(ttl_ms != 0),
      slices_(context.state().DeclareSlices<MapState>("ranked", {sizeof(Standing), ttl_ms})),
      ties_(context.input_updates(0) ? &context.state().Declare<MapState>("ties", {.ttl_ms = ttl_ms}) : nullptr) {}

void Ranking::FindPrefixes(const Batch& batch, std::vector<uint64_t>& prefixes) {
  EncodeSortKeys(batch.columns, batch.rows, std::span(plan_.order).first(plan_.order.empty() ? 0 : 1), sort_keys_);
  prefixes.resize(batch.rows);
  for (size_t row = 0; row < batch.rows; ++row) prefixes[row] = RowTree::PrefixOf(sort_keys_[row]);
}

int64_t Ranking::LastRankFor(const Batch& batch, RowIndex row) const {
  if (plan_.last_rank_column < 0) return plan_.last_rank;
  const Column& limits = *batch.columns[plan_.last_rank_column];
  return limits.IsNull(row) ? 0 : limits.values<int64_t>()[row];
}

Ranker::Bar Ranking::BarOf(KeyedState& state, Entry* entry, const Batch& batch, RowIndex row) {
  if (StandingOf(entry).arrivals == 0)
    Store(state.Edit(entry), Standing{.arrivals = 1, .last_rank = LastRankFor(batch, row)});
  const Standing standing = StandingOf(entry);
  const bool has_room = ties_ != nullptr || standing.rank_of_last < standing.last_rank || MapState::Size(entry) == 0;
  return {has_room ? UINT64_MAX : MapState::Last(entry).prefix(), standing.last_rank};
}

void Ranking::Receive(const Batch& batch, const EncodedRows& rows) {
  EncodeSortKeys(batch.columns, batch.rows, plan_.order, sort_keys_);
  arrivals_.resize(batch.rows);
  for (size_t row = 0; row < batch.rows; ++row)
    arrivals_[row] = {sort_keys_[row], rows[row], IsRetraction(batch.change(row))};
}

void Ranking::Apply(KeyedState& state, Entry* entry, size_t begin, size_t end) {
  const std::span<const Arrival> rows(&arrivals_[begin], end - begin);
  if (ties_ == nullptr) return Insert(static_cast<MapState&>(state), entry, rows);
  Update(static_cast<MapState&>(state), entry, rows);
  // A key's ties live as long as its rows.
  if (Entry* ties = expires_ ? ties_->Find(entry->key()) : nullptr) ties_->Edit(ties);
}

// Best first, and no more than can get a rank.
void Ranking::SortContenders(std::span<const Arrival> rows, const Standing& standing) {
  contenders_.clear();
  for (const Arrival& row : rows) {
    contenders_.push_back({RowTree::PrefixOf(row.sort_key), TieFor(standing.arrivals + contenders_.size()), &row});
  }
  const auto ranks_before = [](const Contender& a, const Contender& b) {
    if (a.prefix != b.prefix) return a.prefix < b.prefix;
    const int order = a.arrival->sort_key.compare(b.arrival->sort_key);
    return order != 0 ? order < 0 : a.tie < b.tie;
  };
  const int64_t room = std::max<int64_t>(standing.last_rank, 1);
  if (plan_.function == RankFunction::kRowNumber && std::ssize(contenders_) / 2 > room) {
    std::partial_sort(contenders_.begin(), contenders_.begin() + room, contenders_.end(), ranks_before);
    contenders_.resize(room);
  } else {
    std::sort(contenders_.begin(), contenders_.end(), ranks_before);
  }
}

// The rank of a row that follows one of rank `rank`.
int64_t Ranking::RankAfter(int64_t rank, size_t rows_before, bool ties) const {
  if (ties) return rank;
  return plan_.function == RankFunction::kDenseRank ? rank + 1 : static_cast<int64_t>(rows_before) + 1;
}

// Lists the rows up to the last wanted rank.
void Ranking::List(const Entry* entry, std::vector<Ranked>& rows) const {
  rows.clear();
  const int64_t last_rank = StandingOf(entry).last_rank;
  const bool shares_ranks = plan_.function != RankFunction::kRowNumber;
  int64_t rank = 0;
  for (MapCursor at = MapState::First(entry); at; at.Next()) {
    rank = RankAfter(rank, rows.size(), shares_ranks && rank != 0 && SortKeyOf(at.row()) == SortKeyOf(rows.back().row));
    if (rank > last_rank) break;
    rows.push_back({at.row(), rank});
  }
}

void Ranking::Insert(MapState& state, Entry* entry, std::span<const Arrival> rows) {
  Standing standing = StandingOf(entry);
  const bool shares_ranks = plan_.function != RankFunction::kRowNumber;
  SortContenders(rows, standing);
  const auto place_of = [&](const Contender& row) { return place_.Make(row.arrival->sort_key, row.tie); };
  // The prefixes mostly decide, which spares a visit to the last row.
  const auto comes_last = [&](const Contender& row) {
    const MapCursor last = MapState::Last(entry);
    if (!last) return true;
    const bool prefixes_decide = row.arrival->sort_key.size() >= 8 && row.prefix != last.prefix();
    return prefixes_decide ? row.prefix > last.prefix() : place_of(row) > last->key();
  };

  if (comes_last(contenders_[0])) {
    // No other row moves, however many there are.
    for (const Contender& row : contenders_) {
      const bool ties =
          shares_ranks && MapState::Size(entry) != 0 && row.arrival->sort_key == SortKeyOf(MapState::Last(entry).row());
      const int64_t rank = RankAfter(standing.rank_of_last, MapState::Size(entry), ties);
      if (rank > standing.last_rank) break;
      const StoredRow* stored = state.Put(entry, place_of(row), row.arrival->row);
      standing.rank_of_last = rank;
      if (output_ != nullptr && rank >= plan_.first_rank) output_->Add(Change::kInsert, stored->data(), rank);
    }
  } else if (shares_ranks) {
    ChangePeers(state, entry, rows, standing);
    standing.rank_of_last = peers_after_.back().rank;
    const std::string_view last_wanted = peers_after_.back().sort_key;
    while (SortKeyOf(MapState::Last(entry).row()) != last_wanted) state.Remove(entry, MapState::Last(entry)->key());
  } else {
    if (output_ != nullptr) {
      List(entry, before_);
      // Most of a short list will shift, and be emitted.
      for (const Ranked& old : std::span(before_).last(std::min<size_t>(before_.size(), 16))) {
        __builtin_prefetch(old.row);
        __builtin_prefetch(old.row->data() + 48);
      }
    }
    for (const Contender& row : contenders_) {
      if (static_cast<int64_t>(MapState::Size(entry)) == standing.last_rank) {
        if (comes_last(row)) break;
        state.Remove(entry, MapState::Last(entry)->key());
      }
      state.Put(entry, place_of(row), row.arrival->row);
    }
    standing.rank_of_last = static_cast<int64_t>(MapState::Size(entry));
    if (output_ != nullptr) List(entry, after_);
    EmitDifference();
  }
  standing.arrivals += rows.size();
  Store(state.Edit(entry), standing);
}

// Lists the groups up to the last wanted rank, without a walk through a large one.
void Ranking::ListPeers(const Entry* entry, std::vector<Peers>& groups) {
  groups.clear();
  const int64_t last_rank = StandingOf(entry).last_rank;
  MapCursor at = MapState::First(entry);
  for (int64_t rank = 1; at && rank <= last_rank;) {
    const std::string_view sort_key = SortKeyOf(at.row());
    groups.push_back({sort_key, rank});
    const auto is_peer = [&] { return at && SortKeyOf(at.row()) == sort_key; };
    do {
      at.Next();
      ++rank;
    } while (plan_.function == RankFunction::kRank && rank <= last_rank && is_peer());
    if (rank <= last_rank && is_peer()) at = MapState::LowerBound(entry, place_.Make(sort_key, UINT64_MAX));
  }
}

// Any number of rows may share a rank. So only the groups' ranks are compared, and a group's unchanged rows are visited
// only if its rank has changed.
void Ranking::ChangePeers(MapState& state, Entry* entry, std::span<const Arrival> changes, const Standing& standing) {
  if (output_ != nullptr) ListPeers(entry, peers_before_);
  added_.clear();
  removed_.clear();
  uint64_t arrival = standing.arrivals;
  for (const Arrival& change : changes) {
    const StoredRow* row = change.retracts ? Retract(state, entry, change) : Add(state, entry, change, arrival++);
    if (row != nullptr) (change.retracts ? removed_ : added_).push_back(row);
  }
  ListPeers(entry, peers_after_);
  if (output_ == nullptr) return;

  std::ranges::sort(added_);
  std::ranges::sort(removed_);
  const std::vector<const StoredRow*> all_added = added_;
  std::erase_if(added_, [&](const StoredRow* row) { return std::ranges::binary_search(removed_, row); });
  std::erase_if(removed_, [&](const StoredRow* row) { return std::ranges::binary_search(all_added, row); });
  ListAffected(entry, peers_before_, peers_after_, removed_, added_, before_);
  ListAffected(entry, peers_after_, peers_before_, added_, removed_, after_);
  EmitDifference();
}

// Of the rows before or after a change, those that may differ from the other side's. The map has the rows after it.
void Ranking::ListAffected(const Entry* entry, std::span<const Peers> groups, std::span<const Peers> others,
                           std::span<const StoredRow* const> only_here, std::span<const StoredRow* const> only_there,
                           std::vector<Ranked>& rows) {
  const auto rank_in = [](std::span<const Peers> list, std::string_view sort_key) -> int64_t {
    const auto group = std::ranges::lower_bound(list, sort_key, {}, &Peers::sort_key);
    return group != list.end() && group->sort_key == sort_key ? group->rank : 0;
  };
  rows.clear();
  for (const StoredRow* row : only_here) {
    if (const int64_t rank = rank_in(groups, SortKeyOf(row))) rows.push_back({row, rank});
  }
  for (const auto& [sort_key, rank] : groups) {
    const int64_t other_rank = rank_in(others, sort_key);
    if (rank < plan_.first_rank || (plan_.emit_rank ? other_rank == rank : other_rank >= plan_.first_rank)) continue;
    for (MapCursor at = MapState::LowerBound(entry, sort_key); at && SortKeyOf(at.row()) == sort_key; at.Next()) {
      const bool has_changed =
          std::ranges::binary_search(only_here, at.row()) || std::ranges::binary_search(only_there, at.row());
      if (!has_changed) rows.push_back({at.row(), rank});
    }
  }
  std::ranges::sort(rows, {}, [](const Ranked& ranked) { return ranked.row->key(); });
}

void Ranking::Update(MapState& state, Entry* entry, std::span<const Arrival> changes) {
  Standing standing = StandingOf(entry);
  if (plan_.function != RankFunction::kRowNumber) {
    ChangePeers(state, entry, changes, standing);
    standing.arrivals += changes.size();
  } else {
    if (output_ != nullptr) List(entry, before_);
    for (const Arrival& change : changes) {
      change.retracts ? Retract(state, entry, change) : Add(state, entry, change, standing.arrivals++);
    }
    if (output_ != nullptr) List(entry, after_);
    EmitDifference();
  }
  if (MapState::Size(entry) == 0 && plan_.last_rank_column < 0) {
    state.Erase(entry);
  } else {
    Store(state.Edit(entry), standing);
  }
}

const StoredRow* Ranking::OldestWith(const Entry* entry, std::string_view sort_key) {
  const std::string_view place = place_.Make(sort_key, TieFor(0));
  const MapCursor at = plan_.latest_wins_ties ? MapState::Floor(entry, place) : MapState::LowerBound(entry, place);
  return at && SortKeyOf(at.row()) == sort_key ? at.row() : nullptr;
}

std::string_view Ranking::TieKey(std::string_view row, uint64_t arrival) {
  const uint64_t hash = HashBytes(row);
  return tie_key_.Make({reinterpret_cast<const char*>(&hash), sizeof(hash)}, arrival);
}

const StoredRow* Ranking::Add(MapState& state, Entry* entry, const Arrival& change, uint64_t arrival) {
  if (ties_ != nullptr && OldestWith(entry, change.sort_key) != nullptr) {
    ties_->Put(ties_->FindOrInsert(entry->key()), TieKey(change.row, arrival), 0);
  }
  return state.Put(entry, place_.Make(change.sort_key, TieFor(arrival)), change.row);
}

// Of equal rows the oldest goes. A row that is not there has expired.
const StoredRow* Ranking::Retract(MapState& state, Entry* entry, const Arrival& change) {
  const StoredRow* row = OldestWith(entry, change.sort_key);
  if (row == nullptr) return nullptr;
  Entry* ties = ties_->Find(entry->key());
  if (row->value() != change.row && ties != nullptr) {
    const std::string_view first = TieKey(change.row, 0);
    for (MapCursor at = MapState::LowerBound(ties, first); at && SortKeyOf(at.row()) == PlaceKey::SortKeyOf(first);
         at.Next()) {
      row = MapState::Get(entry, place_.Make(change.sort_key, TieFor(PlaceKey::TieOf(at->key()))));
      if (row != nullptr && row->value() == change.row) break;
    }
  }
  if (row == nullptr || row->value() != change.row) return nullptr;
  state.Remove(entry, row->key());
  if (ties == nullptr) return row;
  ties_->Remove(ties, TieKey(change.row, TieFor(PlaceKey::TieOf(row->key()))));
  if (MapState::Size(ties) == 0) ties_->Erase(ties);
  return row;
}

void Ranking::ListFinal(const Entry* entry, RowWriter& output) {
  List(entry, after_);
  for (const auto& [row, rank] : after_) {
    if (rank >= plan_.first_rank) output.Add(Change::kInsert, row->data(), rank);
  }
}

void Ranking::EmitDifference() {
  if (output_ == nullptr) return;
  const auto wanted = [&](const std::vector<Ranked>& rows) {
    return std::span(std::ranges::lower_bound(rows, plan_.first_rank, {}, &Ranked::rank), rows.end());
  };
  if (ChangesByPlace(plan_)) {
    EmitByPlace(wanted(before_), wanted(after_));
  } else {
    EmitByRow(wanted(before_), wanted(after_));
  }
}

void Ranking::EmitByPlace(std::span<const Ranked> before, std::span<const Ranked> after) {
  for (size_t i = after.size(); i < before.size(); ++i)
    output_->Add(Change::kDelete, before[i].row->data(), before[i].rank);
  for (size_t i = 0; i < after.size(); ++i) {
    const auto [row, rank] = after[i];
    if (i >= before.size()) {
      output_->Add(Change::kInsert, row->data(), rank);
    } else if (before[i].row != row && (ties_ == nullptr || before[i].row->value() != row->value())) {
      if (plan_.emit_update_before) output_->Add(Change::kUpdateBefore, before[i].row->data(), rank);
      output_->Add(Change::kUpdateAfter, row->data(), rank);
    }
  }
}

// Deletions come first, since a consumer may know the rows by a key of the input.
void Ranking::EmitByRow(std::span<const Ranked> before, std::span<const Ranked> after) {
  const auto emit_missing = [&](Change change, std::span<const Ranked> rows, std::span<const Ranked> others) {
    auto other = others.begin();
    for (const auto& [row, rank] : rows) {
      while (other != others.end() && other->row != row && other->row->key() < row->key()) ++other;
      const bool remains = other != others.end() && other->row == row;
      if (!remains || (plan_.emit_rank && other->rank != rank)) output_->Add(change, row->data(), rank);
      if (remains) ++other;
    }
  };
  emit_missing(Change::kDelete, before, after);
  emit_missing(Change::kInsert, after, before);
}

std::unique_ptr<Ranker> MakeTreeRanking(const RankPlan& plan, OperatorContext& context, int64_t ttl_ms,
                                        RowWriter* output) {
  return std::make_unique<Ranking>(plan, context, ttl_ms, output);
}

}  // namespace millrace::ordering
