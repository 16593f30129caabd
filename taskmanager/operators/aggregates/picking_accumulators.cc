#include <cmath>

#include "taskmanager/operators/aggregates/flat_accumulator.h"
#include "taskmanager/operators/aggregates/item_accumulator.h"

namespace millrace::aggregates {
namespace {

using enum AggregateId;

template <typename T>
bool Precedes(const T& a, const T& b) {
  if constexpr (std::is_same_v<T, double>) return a < b || (std::isnan(b) && !std::isnan(a));
  return a < b;
}

template <typename T>
bool Replaces(AggregateId id, const T& value, const T& held) {
  return id == kMin ? Precedes(value, held) : id == kMax ? Precedes(held, value) : id == kLastValue;
}

template <typename T>
struct PickValue {
  using Value = T;
  struct __attribute__((packed, aligned(8))) State {
    T value;
    bool is_set;
  };

  void Add(State& state, Value value, int64_t weight) const {
    const T held = state.value;
    const bool takes = (weight != 0) & (!state.is_set | Replaces(id, value, held));
    state.value = takes ? value : held;
    state.is_set |= takes;
  }
  void Merge(State& state, const State& later) const { Add(state, later.value, later.is_set); }
  static void Read(const State& state, ColumnBuilder& out) {
    state.is_set ? out.Append(T{state.value}) : out.AppendNull();
  }

  AggregateId id;
};

// Picks a string; or an encoded row, which can stand for NULL or a nested value. Only a long one needs an item.
class PickBytes final : public ItemAccumulator<PickBytes> {
 public:
  explicit PickBytes(const Setup& setup)
      : ItemAccumulator(setup),
        is_encoded_(function_.keep_nulls || function_.type.layout() != Layout::kString),
        results_(Type::Bytes()) {}

  size_t size() const override { return kSize; }
  void Load(const Arguments& arguments) override {
    is_encoded_ ? LoadEncoded(arguments) : void(arguments_ = &arguments);
  }

  void Add(Group group, RowIndex row, int64_t /*weight*/) {
    Offer(group, is_encoded_ ? rows_[row] : arguments_->columns[0]->text(row));
  }
  void MergeGroup(Group into, Group from) {
    if (IsSet(from)) Offer(into, Held(from));
  }
  void Read(Group group) { IsSet(group) ? results_.AppendText(Held(group)) : results_.AppendNull(); }

  ColumnPtr TakeResults() {
    ColumnPtr bytes = results_.Finish();
    if (!is_encoded_) return bytes;
    std::vector<const char*> rows(bytes->size());
    for (size_t i = 0; i < rows.size(); ++i) rows[i] = bytes->IsNull(i) ? nullptr : bytes->text(i).data();
    return codec_.DecodeField(rows, 0);
  }

 private:
  // The first byte is 0 for no value, kLong for one in an item, and else 1 + the size of the bytes that follow.
  static constexpr size_t kSize = 32;
  static constexpr char kLong = kSize + 1;

  static bool IsSet(Group group) { return group.bytes[0] != 0; }
  std::string_view Held(Group group) const {
    if (group.bytes[0] == kLong) return MapState::Get(group.entry, items_.prefix())->value();
    return {group.bytes + 1, static_cast<size_t>(group.bytes[0] - 1)};
  }

  void Offer(Group group, std::string_view value) {
    if (IsSet(group) && !Replaces(function_.id, value, Held(group))) return;
    if (value.size() >= kSize) {
      map_->Put(group.entry, items_.prefix(), value);
      group.bytes[0] = kLong;
      return;
    }
    if (group.bytes[0] == kLong) map_->Remove(group.entry, items_.prefix());
    group.bytes[0] = static_cast<char>(value.size() + 1);
    value.copy(group.bytes + 1, value.size());
  }

  bool is_encoded_;
  ColumnBuilder results_;
};

}  // namespace

std::unique_ptr<Accumulator> MakePickingAccumulator(const Accumulator::Setup& setup) {
  const AggregateId id = setup.function.id;
  switch (setup.function.keep_nulls ? Layout::kStruct : setup.function.type.layout()) {
    case Layout::kByte:
      return MakeFlat(PickValue<uint8_t>{id}, setup);
    case Layout::kInt64:
      return MakeFlat(PickValue<int64_t>{id}, setup);
    case Layout::kDouble:
      return MakeFlat(PickValue<double>{id}, setup);
    case Layout::kInt128:
      return MakeFlat(PickValue<Int128>{id}, setup);
    default:
      return std::make_unique<PickBytes>(setup);
  }
}

}  // namespace millrace::aggregates
