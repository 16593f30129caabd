#pragma once

#include "taskmanager/operators/aggregates/item_accumulator.h"

namespace millrace::aggregates {

inline uint64_t HashIdentity(UInt128 identity) {
  const auto low = static_cast<uint64_t>(identity) + static_cast<uint64_t>(identity >> 64) * 0xc2b2ae3d27d4eb4f;
  const UInt128 product = static_cast<UInt128>(low ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;
  return (static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64)) * 0xd6e8feb86659fd93;
}

// In a group's own bytes, for a table of 32-bit identities and one of wider ones.
struct SetSummary {
  uint32_t version;  // How many pages were ever made.
  uint8_t bits[2];   // Those of the newest page's size, to prefetch by; 0 while the table has none.
};
struct SetTarget {
  MapState* map;
  Entry* entry;
  SetSummary* summary;
};
// The page for a hash, for as long as the version is the summary's.
struct SetHint {
  MapCursor page;
  uint32_t version = 0;
};

// A hash table for each group, from unsigned integers to tallies. It is cut into pages, which are items of the group's
// map under the lowest hash that they take. So a value costs little more than its own bytes, a snapshot holds the pages
// that changed, and growth never stalls. A tally is a set of bits, or a count if it is signed.
template <typename Identity, typename Tally>
class PagedSet {
 public:
  explicit PagedSet(int item_range) : items_(item_range) {
    items_.prefix().copy(reinterpret_cast<char*>(&key_start_), 4);
  }

  // Also starts to fetch the memory that Change will need.
  SetHint Find(SetTarget set, uint64_t hash) {
    if (BitsOf(set) == 0) return {};
    const MapCursor at = MapState::Floor(set.entry, PageKey(hash >> 32));
    __builtin_prefetch(at.row());
    __builtin_prefetch(&PageOf(at));
    const Slot* home = PageOf(at).slots() + Home(hash, (1U << BitsOf(set)) - 1);
    __builtin_prefetch(home);
    __builtin_prefetch(reinterpret_cast<const char*>(home) + 48);
    return {at, set.summary->version};
  }

  // Gives the tally before and after.
  std::pair<Tally, Tally> Change(SetTarget set, SetHint hint, Identity identity, uint64_t hash, Tally change) {
    if (BitsOf(set) == 0) NewPage(set, 0, 0, kFirstSlots);
    const MapCursor at = (hint.version == set.summary->version ? hint : Find(set, hash)).page;
    const uint32_t index = PageOf(at).Probe(identity, hash);
    const Tally before = PageOf(at).slots()[index].tally;
    const auto after =
        static_cast<Tally>(std::is_signed_v<Tally> ? std::max<int64_t>(before + change, 0) : before | change);
    if (after != before) {
      Page& page = *reinterpret_cast<Page*>(set.map->EditItem(set.entry, at));
      page.slots()[index] = {identity, after};
      if (after == 0) page.Vacate(index);
      if (before == 0 && ++page.size > page.mask - page.mask / 4) Grow(set, page);
    }
    return {before, after};
  }

  // Calls visit(Identity, Tally).
  template <typename Visit>
  void ForEach(const Entry* entry, Visit visit) const {
    for (MapCursor at = items_.First(entry); at; at = items_.After(at)) {
      Page& page = PageOf(at);
      // In the order of their homes, they would pile up in a table that is still smaller.
      for (uint32_t i = 0; i <= page.mask; ++i) {
        const Slot slot = page.slots()[i * kScatter & page.mask];
        if (slot.tally != 0) visit(Identity{slot.identity}, Tally{slot.tally});
      }
    }
  }

 private:
  static constexpr uint32_t kFirstSlots = 4;
  static constexpr uint32_t kMostSlots = 2048;
  static constexpr uint32_t kDeepest = 24;
  static constexpr uint32_t kScatter = 1265;

  static uint8_t& BitsOf(SetTarget set) { return set.summary->bits[sizeof(Identity) > 4]; }
  static uint32_t Home(uint64_t hash, uint32_t mask) { return static_cast<uint32_t>(hash >> 8) & mask; }

  struct __attribute__((packed)) Slot {
    Identity identity;
    Tally tally;  // 0 in an empty slot.
  };
  struct Page {
    uint32_t lowest;  // It takes the hashes whose top `depth` bits are these.
    uint32_t depth;
    uint32_t mask;
    uint32_t size;

    Slot* slots() { return reinterpret_cast<Slot*>(this + 1); }
    // The identity's slot, or the empty one for it.
    uint32_t Probe(Identity identity, uint64_t hash) {
      uint32_t index = Home(hash, mask);
      while (slots()[index].tally != 0 && slots()[index].identity != identity) index = (index + 1) & mask;
      return index;
    }
    void Vacate(uint32_t hole) {
      for (uint32_t next = (hole + 1) & mask; slots()[next].tally != 0; next = (next + 1) & mask) {
        if (((next - Home(HashIdentity(slots()[next].identity), mask)) & mask) < ((next - hole) & mask)) continue;
        slots()[hole] = slots()[next];
        hole = next;
      }
      slots()[hole] = {};
      --size;
    }
  };

  // To be changed only after EditItem.
  static Page& PageOf(MapCursor at) { return *reinterpret_cast<Page*>(const_cast<char*>(at->data())); }
  std::string_view PageKey(uint32_t top_bits) {
    page_key_ = key_start_ | __builtin_bswap64(top_bits);
    return {reinterpret_cast<const char*>(&page_key_), sizeof page_key_};
  }

  Page& NewPage(SetTarget set, uint32_t lowest, uint32_t depth, uint32_t slots) {
    const size_t size = sizeof(Page) + slots * sizeof(Slot);
    auto* page = static_cast<Page*>(std::memset(set.map->Put(set.entry, PageKey(lowest), size), 0, size));
    ++set.summary->version;
    BitsOf(set) = static_cast<uint8_t>(std::countr_zero(slots));
    return *page = {lowest, depth, slots - 1, 0};
  }

  // Enlarges a small page, and splits a large one. The old one stays readable.
  [[gnu::noinline]] void Grow(SetTarget set, Page& old) {
    const uint32_t slots = old.mask + 1;
    const bool splits = slots >= kMostSlots && old.depth < kDeepest;
    const uint32_t bit = splits ? 1U << (31 - old.depth) : 0;
    Page& low = NewPage(set, old.lowest, old.depth + splits, splits ? slots : (slots < 64 ? 4 : 2) * slots);
    Page& high = splits ? NewPage(set, old.lowest | bit, old.depth + 1, slots) : low;
    // Whether a slot is taken cannot be predicted, so they are listed without a branch.
    taken_.resize(slots);
    uint32_t* end = taken_.data();
    for (uint32_t i = 0; i < slots; ++i) {
      *end = i;
      end += old.slots()[i].tally != 0;
    }
    for (const uint32_t index : std::span(taken_.data(), end)) {
      const Slot slot = old.slots()[index];
      const uint64_t hash = HashIdentity(slot.identity);
      Page& page = ((hash >> 32) & bit) != 0 ? high : low;
      page.slots()[page.Probe(slot.identity, hash)] = slot;
      ++page.size;
    }
  }

  ItemRange items_;
  uint64_t key_start_ = 0;  // A page's key is the range's prefix in 4 bytes, then the top of its lowest hash.
  uint64_t page_key_ = 0;
  std::vector<uint32_t> taken_;
};

}  // namespace millrace::aggregates
