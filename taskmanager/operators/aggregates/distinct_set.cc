#include "taskmanager/operators/aggregates/distinct_set.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cmath>

#include "taskmanager/operators/aggregates/item_accumulator.h"

// A group's set is a hash table cut into pages, which are items of its map under the lowest hash that they take. So a
// value costs little more than its own bytes, a snapshot holds the pages that changed, and growth never stalls.
namespace millrace::aggregates {
namespace {

uint64_t HashOf(uint64_t word) {
  const UInt128 product = static_cast<UInt128>(word ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;
  return (static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64)) * 0xd6e8feb86659fd93;
}
uint64_t HashOf(UInt128 words) {
  return HashOf(HashOf(static_cast<uint64_t>(words >> 64)) ^ static_cast<uint64_t>(words));
}

// A number or a short string is its own identity. Anything longer is known by 127 bits of its hash.
UInt128 IdentityOf(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return static_cast<UInt128>(hash.high64) << 64 | hash.low64 | uint64_t{1} << 31;
}

// `Tally` is a bit for each member where rows never leave, and else the count of rows for the only member.
template <typename Identity, typename Tally>
class PagedSet final : public DistinctSet {
  static constexpr bool kCounts = std::is_signed_v<Tally>;
  static constexpr uint32_t kFirstSlots = 4;
  static constexpr uint32_t kMostSlots = 2048;
  static constexpr uint32_t kDeepest = 24;
  static constexpr size_t kLookAhead = 8;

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
    static uint32_t Home(uint64_t hash, uint32_t mask) { return static_cast<uint32_t>(hash >> 8) & mask; }
    // The identity's slot, or the empty one for it.
    uint32_t Probe(Identity identity, uint64_t hash) {
      uint32_t index = Home(hash, mask);
      while (slots()[index].tally != 0 && slots()[index].identity != identity) index = (index + 1) & mask;
      return index;
    }
    void Vacate(uint32_t hole) {
      for (uint32_t next = (hole + 1) & mask; slots()[next].tally != 0; next = (next + 1) & mask) {
        if (((next - Home(HashOf(Identity{slots()[next].identity}), mask)) & mask) < ((next - hole) & mask)) continue;
        slots()[hole] = slots()[next];
        hole = next;
      }
      slots()[hole] = {};
      --size;
    }
  };
  // In the group's own bytes.
  struct Summary {
    uint32_t pages;
    uint32_t mask;  // Of the newest page, to prefetch by.
  };

 public:
  explicit PagedSet(const Accumulator::Setup& setup) : codec_(setup.types), items_(setup.item_range) {
    page_key_ = items_.KeyFor(std::string(sizeof(uint32_t), '\0'));
  }

  bool has_room() const override { return members_.size() < (kCounts ? 1 : 8); }

  void Load() override {
    const Arguments& first = *members_[0].arguments;
    Identify(first);
    wanted_.assign(first.rows, 0);
    uint8_t* __restrict wanted = wanted_.data();
    for (size_t i = 0; i < members_.size(); ++i) {
      const uint8_t* counts = members_[i].arguments->counts;
      for (size_t row = 0, rows = first.rows; row < rows; ++row) wanted[row] |= counts[row] << i;
      members_[i].accumulator->Load(*members_[i].arguments);
    }
  }

  void Run(Steps steps, KeyedState* state) override {
    map_ = static_cast<MapState*>(state);
    for (size_t i = 0; i < steps.size(); ++i) {
      const Step& step = steps[i];
      if (step.weight == Step::kRead) {
        Pass(step, (1 << members_.size()) - 1);
        continue;
      }
      Prefetch(steps, i);
      if (wanted_[step.row] == 0) continue;
      Pass(step,
           Apply(step.group, identities_[step.row], static_cast<Tally>(kCounts ? step.weight : wanted_[step.row])));
    }
    RunMembers();
  }

  void Merge(Mergers mergers, KeyedState* state) override {
    map_ = static_cast<MapState*>(state);
    // Members read only numbers, which are their own identities.
    ColumnBuilder values(sizeof(Identity) == 8 ? Type::BigInt() : Type::Timestamp(9));
    for (const Merger& merger : mergers) {
      for (MapCursor at = items_.First(merger.from.entry); at; at = items_.After(at)) {
        Page& page = PageOf(at);
        // Slots come in the order of their homes, and would pile up in a table that is still smaller.
        for (uint32_t i = 0; i <= page.mask; ++i) {
          const Slot slot = page.slots()[i * kScatter & page.mask];
          const unsigned members = slot.tally == 0 ? 0 : Apply(merger.into, slot.identity, slot.tally);
          if (members == 0) continue;
          Pass({merger.into, static_cast<RowIndex>(values.size()), Step::kAdd}, members);
          values.Append(Identity{slot.identity});
        }
      }
    }
    const std::vector<uint8_t> ones(values.size(), 1);
    const Arguments arguments{{values.Finish()}, ones.size(), ones.data()};
    for (const Member& member : members_) member.accumulator->Load(arguments);
    RunMembers();
  }

 private:
  static constexpr uint32_t kScatter = 1265;

  void Identify(const Arguments& arguments) {
    identities_.resize(arguments.rows);
    const Column& column = *arguments.columns[0];
    const auto fill = [&](auto identity_at) {
      for (size_t row = 0; row < arguments.rows; ++row) identities_[row] = static_cast<Identity>(identity_at(row));
    };
    switch (arguments.columns.size() == 1 ? column.layout() : Layout::kStruct) {
      case Layout::kByte:
        return fill([&](size_t row) { return column.values<uint8_t>()[row]; });
      case Layout::kInt64:
        return fill([&](size_t row) { return column.values<uint64_t>()[row]; });
      case Layout::kDouble:
        return fill([&](size_t row) {
          const double value = column.values<double>()[row];
          return std::bit_cast<uint64_t>(std::isnan(value) ? double{NAN} : value);
        });
      case Layout::kInt128:
        return fill([&](size_t row) { return column.values<UInt128>()[row]; });
      case Layout::kString:
        return fill([&](size_t row) {
          const StringRef& text = column.values<StringRef>()[row];
          return text.is_inline() ? millrace::Load<UInt128>(&text) : IdentityOf(text.view());
        });
      default:
        codec_.Encode(arguments.columns, arguments.rows, rows_);
        return fill([&](size_t row) { return IdentityOf(rows_[row]); });
    }
  }

  Summary& SummaryOf(Group group) const { return *reinterpret_cast<Summary*>(group.bytes + offset_); }
  // To be changed only after EditItem.
  static Page& PageOf(MapCursor at) { return *reinterpret_cast<Page*>(const_cast<char*>(at->data())); }
  std::string_view PageKey(uint32_t top_bits) {
    Store(page_key_.data() + page_key_.size() - sizeof top_bits, __builtin_bswap32(top_bits));
    return page_key_;
  }
  MapCursor FindPage(Group group, uint64_t hash) { return MapState::Floor(group.entry, PageKey(hash >> 32)); }

  void Prefetch(Steps steps, size_t current) {
    if (current + 2 * kLookAhead >= steps.size()) return;
    MapState::PrefetchItems(steps[current + 2 * kLookAhead].group.entry);
    const Step& soon = steps[current + kLookAhead];
    if (soon.weight == Step::kRead || SummaryOf(soon.group).pages == 0) return;
    const uint64_t hash = HashOf(identities_[soon.row]);
    Page& page = PageOf(FindPage(soon.group, hash));
    __builtin_prefetch(&page);
    __builtin_prefetch(page.slots() + Page::Home(hash, SummaryOf(soon.group).mask));
  }

  // Gives the members for which the value came or went.
  unsigned Apply(Group group, Identity identity, Tally change) {
    const uint64_t hash = HashOf(identity);
    if (SummaryOf(group).pages == 0) {
      NewPage(group, 0, 0, kFirstSlots);
      SummaryOf(group).pages = 1;
    }
    const MapCursor at = FindPage(group, hash);
    const uint32_t index = PageOf(at).Probe(identity, hash);
    const Tally before = PageOf(at).slots()[index].tally;
    const auto after = static_cast<Tally>(kCounts ? std::max<int64_t>(before + change, 0) : before | change);
    if (after == before) return 0;

    Page& page = *reinterpret_cast<Page*>(map_->EditItem(group.entry, at));
    page.slots()[index] = {identity, after};
    if (after == 0) page.Vacate(index);
    if (before == 0 && ++page.size > page.mask - page.mask / 4) Grow(group, page);
    return kCounts ? before == 0 || after == 0 : after & ~before;
  }

  Page& NewPage(Group group, uint32_t lowest, uint32_t depth, uint32_t slots) {
    const size_t size = sizeof(Page) + slots * sizeof(Slot);
    auto* page = static_cast<Page*>(std::memset(map_->Put(group.entry, PageKey(lowest), size), 0, size));
    SummaryOf(group).mask = slots - 1;
    return *page = {lowest, depth, slots - 1, 0};
  }

  // Doubles a small page, and splits a large one. The old one stays readable.
  void Grow(Group group, Page& old) {
    const uint32_t slots = old.mask + 1;
    const bool splits = slots >= kMostSlots && old.depth < kDeepest;
    const uint32_t bit = splits ? 1U << (31 - old.depth) : 0;
    Page& low = NewPage(group, old.lowest, old.depth + splits, splits ? slots : 2 * slots);
    Page& high = splits ? NewPage(group, old.lowest | bit, old.depth + 1, slots) : low;
    SummaryOf(group).pages += splits;
    for (const Slot& slot : std::span(old.slots(), slots)) {
      if (slot.tally == 0) continue;
      const uint64_t hash = HashOf(Identity{slot.identity});
      Page& page = ((hash >> 32) & bit) != 0 ? high : low;
      page.slots()[page.Probe(slot.identity, hash)] = slot;
      ++page.size;
    }
  }

  void Pass(const Step& step, unsigned members) {
    for (; members != 0; members &= members - 1) passed_[std::countr_zero(members)].push_back(step);
  }
  void RunMembers() {
    for (size_t i = 0; i < members_.size(); ++i) {
      *members_[i].results = members_[i].accumulator->Run(passed_[i], map_);
      passed_[i].clear();
    }
  }

  RowCodec codec_;
  ItemRange items_;
  std::string page_key_;
  MapState* map_ = nullptr;
  EncodedRows rows_;
  std::vector<Identity> identities_;
  std::vector<uint8_t> wanted_;  // For each row, the members for which it counts.
  std::array<std::vector<Step>, 8> passed_;
};

template <typename Identity>
std::unique_ptr<DistinctSet> MakeSet(const Accumulator::Setup& setup) {
  if (setup.removal == Removal::kNone) return std::make_unique<PagedSet<Identity, uint8_t>>(setup);
  return std::make_unique<PagedSet<Identity, int64_t>>(setup);
}

}  // namespace

std::unique_ptr<DistinctSet> DistinctSet::Make(const Accumulator::Setup& setup) {
  const bool is_word = setup.types.size() == 1 && setup.types[0].layout() <= Layout::kDouble;
  return is_word ? MakeSet<uint64_t>(setup) : MakeSet<UInt128>(setup);
}

}  // namespace millrace::aggregates
