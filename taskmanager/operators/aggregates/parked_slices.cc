#include "taskmanager/operators/aggregates/parked_slices.h"

#include <algorithm>
#include <numeric>

#include "common/values/calendar.h"

namespace millrace::aggregates {
namespace {

constexpr int64_t kSlicesInLot = 1024;

int64_t LotLength(const WindowPlan& window) {
  if (window.kind == WindowPlan::Kind::kAttached) return kMillisPerHour;
  const int64_t slice = std::gcd(window.size, window.step);
  return slice > kEndOfTime / (4 * kSlicesInLot) ? slice : slice * kSlicesInLot;
}

}  // namespace

ParkedSlices::ParkedSlices(const WindowPlan& window, Grouping& grouping, StateSpace& space)
    : window_(window),
      lot_length_(LotLength(window)),
      grouping_(grouping),
      space_(space),
      lots_(grouping.aggregator().DeclareSlices(space, "parked")) {}

void ParkedSlices::Park(int64_t lot, RowIndices rows, const Keys& keys, std::span<const int64_t> slice_of_row) {
  bytes_.clear();
  for (const RowIndex row : rows) {
    const Suffix suffix{keys.hashes[row], slice_of_row[row]};
    bytes_.append(keys.rows[row]).append(reinterpret_cast<const char*>(&suffix), sizeof suffix);
  }
  keys_.clear();
  const char* next = bytes_.data();
  for (const RowIndex row : rows) {
    keys_.push_back({{next, keys.rows[row].size() + sizeof(Suffix)}, ExtendHash(keys.hashes[row], slice_of_row[row])});
    next += keys_.back().bytes.size();
  }
  grouping_.ApplyRows(rows, keys_, lots_.At(lot));
}

void ParkedSlices::TakeFirstLot(SliceMerger& merger, const std::function<KeyedState&(int64_t)>& slice_at) {
  const auto suffix_of = [](const Entry* entry) { return Load<Suffix>(entry->key().bytes.end() - sizeof(Suffix)); };
  const auto slice_of = [&](const Entry* entry) { return suffix_of(entry).slice; };
  const int64_t lot = first_lot();
  lots_.At(lot).Scan([&](std::span<Entry* const> scanned) {
    std::vector<Entry*> entries(scanned.begin(), scanned.end());
    std::ranges::sort(entries, {}, slice_of);
    for (auto first = entries.begin(), next = first; first != entries.end(); first = next) {
      for (keys_.clear(); next != entries.end() && slice_of(*next) == slice_of(*first); ++next) {
        const std::string_view bytes = (*next)->key().bytes;
        keys_.push_back({bytes.substr(0, bytes.size() - sizeof(Suffix)), suffix_of(*next).hash});
      }
      merger.Merge({first, next}, keys_, slice_at(slice_of(*first)));
    }
    space_.ReleasePointers();
  });
  lots_.Drop(lot);
}

}  // namespace millrace::aggregates
