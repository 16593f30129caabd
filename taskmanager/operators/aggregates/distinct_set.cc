#include "taskmanager/operators/aggregates/distinct_set.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cmath>

#include "taskmanager/operators/aggregates/paged_set.h"

namespace millrace::aggregates {
namespace {

// A number or a short string is its own identity. Anything longer is known by 127 bits of its hash.
UInt128 IdentityOf(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return static_cast<UInt128>(hash.high64) << 64 | hash.low64 | uint64_t{1} << 31;
}

// `Tally` is a bit for each member where rows never leave, and else the count of rows for the only member.
// Identities that fit in 32 bits, as most numbers do, have a table of their own.
template <typename Identity, typename Tally>
class DistinctValues final : public DistinctSet {
  static constexpr bool kCounts = std::is_signed_v<Tally>;
  using Narrow = PagedSet<uint32_t, Tally>;
  using Wide = PagedSet<Identity, Tally>;

 public:
  explicit DistinctValues(const Accumulator::Setup& setup)
      : codec_(setup.types), narrow_(setup.item_range), wide_(setup.item_range + 1) {}

  bool has_room() const override { return members_.size() < (kCounts ? 1 : 8); }

  void Load() override {
    const Arguments& first = *members_[0].arguments;
    Identify(first);
    wanted_.assign(first.rows, 0);
    uint8_t* __restrict wanted = wanted_.data();
    for (size_t i = 0; i < members_.size(); ++i) {
      const uint8_t* counts = members_[i].arguments->counts;
      const auto bit = static_cast<uint8_t>(1 << i);
      for (size_t row = 0, rows = first.rows; row < rows; ++row) wanted[row] |= -counts[row] & bit;
      members_[i].accumulator->Load(*members_[i].arguments);
    }
  }

  // Each stage waits for the memory of many rows at once.
  void Run(Steps steps, KeyedState* state) override {
    map_ = static_cast<MapState*>(state);
    if (!kCounts) recent_.assign(std::clamp<size_t>(std::bit_ceil(steps.size() / 2), 2, kMostRecent), {});
    for (size_t first = 0; first < steps.size(); first += kStageRows) {
      const std::span<Pending> pending = Sift(steps.subspan(first, std::min(kStageRows, steps.size() - first)));
      for (const Pending& next : pending) MapState::PrefetchItems(next.step->group.entry);
      for (Pending& next : pending) {
        if (next.step->weight != Step::kRead)
          next.hint = Find(next.step->group, identities_[next.step->row], next.hash);
      }
      for (const auto& [step, hash, hint] : pending) {
        const auto change =
            static_cast<Tally>(kCounts || step->weight == Step::kRead ? step->weight : wanted_[step->row]);
        const unsigned members = change == 0 ? ~0U : Apply(step->group, hint, identities_[step->row], hash, change);
        if (members != 0) passed_.push_back({*step, members});
      }
    }
    RunMembers();
  }

  void Merge(Mergers mergers, KeyedState* state) override {
    map_ = static_cast<MapState*>(state);
    // Members read only numbers, which are their own identities.
    ColumnBuilder values(sizeof(Identity) == 8 ? Type::BigInt() : Type::Timestamp(9));
    for (const Merger& merger : mergers) {
      const auto add = [&](Identity identity, Tally tally) {
        const unsigned members = Apply(merger.into, {}, identity, HashIdentity(identity), tally);
        if (members == 0) return;
        passed_.push_back({{merger.into, static_cast<RowIndex>(values.size()), Step::kAdd}, members});
        values.Append(identity);
      };
      narrow_.ForEach(merger.from.entry, add);
      wide_.ForEach(merger.from.entry, add);
    }
    const std::vector<uint8_t> ones(values.size(), 1);
    const Arguments arguments{{values.Finish()}, ones.size(), ones.data()};
    for (const Member& member : members_) member.accumulator->Load(arguments);
    RunMembers();
  }

 private:
  static constexpr size_t kStageRows = 128;
  static constexpr size_t kMostRecent = 2048;

  struct Pending {
    const Step* step;
    uint64_t hash;
    SetHint hint;
  };
  struct Passed {
    Step step;
    unsigned members;
  };
  // A value that a group was just given, for these members.
  struct Recent {
    Identity identity;
    const Entry* entry;
    uint8_t members;
  };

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

  // Leaves out the rows that do not count, and most that repeat an earlier one.
  std::span<Pending> Sift(Steps steps) {
    Pending* end = pending_.data();
    Recent* recent = recent_.data();
    const size_t mask = recent_.size() - 1;
    for (const Step& step : steps) {
      end->step = &step;
      if (step.weight == Step::kRead) {
        ++end;
        continue;
      }
      const Identity identity = identities_[step.row];
      const uint8_t wanted = wanted_[step.row];
      const uint64_t hash = end->hash = HashIdentity(identity);
      uint8_t known = 0;
      if constexpr (!kCounts) {
        Recent& seen = recent[((hash >> 40) ^ (reinterpret_cast<uintptr_t>(step.group.entry) >> 4)) & mask];
        known = seen.members & -static_cast<uint8_t>((seen.identity == identity) & (seen.entry == step.group.entry));
        seen = {identity, step.group.entry, static_cast<uint8_t>(known | wanted)};
      }
      end += (wanted & ~known) != 0;
    }
    return {pending_.data(), end};
  }

  static bool IsNarrow(Identity identity) { return identity <= UINT32_MAX; }
  SetTarget TargetOf(Group group) const {
    return {map_, group.entry, reinterpret_cast<SetSummary*>(group.bytes + offset_)};
  }
  SetHint Find(Group group, Identity identity, uint64_t hash) {
    const SetTarget set = TargetOf(group);
    return IsNarrow(identity) ? narrow_.Find(set, hash) : wide_.Find(set, hash);
  }

  // Gives the members for which the value came or went.
  unsigned Apply(Group group, SetHint hint, Identity identity, uint64_t hash, Tally change) {
    const SetTarget set = TargetOf(group);
    const auto [before, after] = IsNarrow(identity)
                                     ? narrow_.Change(set, hint, static_cast<uint32_t>(identity), hash, change)
                                     : wide_.Change(set, hint, identity, hash, change);
    return kCounts ? (before == 0) != (after == 0) : after & ~before;
  }

  void RunMembers() {
    for (size_t i = 0; i < members_.size(); ++i) {
      member_steps_.resize(std::max(member_steps_.size(), passed_.size()));
      Step* end = member_steps_.data();
      for (const Passed& passed : passed_) {
        *end = passed.step;
        end += (passed.members >> i) & 1;
      }
      *members_[i].results = members_[i].accumulator->Run({member_steps_.data(), end}, map_);
    }
    passed_.clear();
  }

  RowCodec codec_;
  Narrow narrow_;
  Wide wide_;
  MapState* map_ = nullptr;
  EncodedRows rows_;
  std::vector<Identity> identities_;
  std::vector<uint8_t> wanted_;  // For each row, the members for which it counts.
  std::vector<Recent> recent_;
  std::array<Pending, kStageRows> pending_;
  std::vector<Passed> passed_;
  std::vector<Step> member_steps_;
};

template <typename Identity>
std::unique_ptr<DistinctSet> MakeSet(const Accumulator::Setup& setup) {
  if (setup.removal == Removal::kNone) return std::make_unique<DistinctValues<Identity, uint8_t>>(setup);
  return std::make_unique<DistinctValues<Identity, int64_t>>(setup);
}

}  // namespace

std::unique_ptr<DistinctSet> DistinctSet::Make(const Accumulator::Setup& setup) {
  const bool is_word = setup.types.size() == 1 && setup.types[0].layout() <= Layout::kDouble;
  return is_word ? MakeSet<uint64_t>(setup) : MakeSet<UInt128>(setup);
}

}  // namespace millrace::aggregates
