#include <cmath>

#include "common/base/error.h"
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

// MIN or MAX of a frame that slides. It queues only the values that no later one beats, so the result is at the front
// and a row costs constant time. A short queue is in the group's bytes, and a longer one in an item.
template <typename T>
class SlidingExtreme final : public ItemAccumulator<SlidingExtreme<T>> {
 public:
  explicit SlidingExtreme(const Accumulator::Setup& setup)
      : ItemAccumulator<SlidingExtreme>(setup), results_(setup.function.type) {}

  size_t size() const override { return sizeof(Queue); }
  int64_t rows_without_items() const override { return kInlineValues; }
  void Load(const Arguments& arguments) override { this->arguments_ = &arguments; }

  void Add(Group group, RowIndex row, int64_t weight) {
    const AggregateId id = this->function_.id;
    const T value = this->arguments_->columns[0]->template values<T>()[row];
    Queue& queue = *reinterpret_cast<Queue*>(group.bytes);
    char* ring = queue.doublings == 0 ? queue.ring : this->map_->EditItem(group.entry, this->items_.prefix(), 0);
    if (weight > 0) {
      while (queue.size > 0 && Replaces(id, value, queue.At(ring, queue.size - 1))) --queue.size;
      if (queue.size == queue.capacity()) ring = Grow(group.entry, queue, ring);
      Store(ring + queue.OffsetOf(queue.size++), value);
    } else if (!Replaces(id, queue.At(ring, 0), value)) {
      ++queue.front;
      --queue.size;
    }
    Store(queue.best, queue.At(ring, 0));
  }
  void MergeGroup(Group /*into*/, Group /*from*/) { Fail(Fault::kBug, "frames are not merged"); }
  void Read(Group group) {
    const Queue& queue = *reinterpret_cast<const Queue*>(group.bytes);
    queue.size == 0 ? results_.AppendNull() : results_.Append(millrace::Load<T>(queue.best));
  }
  ColumnPtr TakeResults() { return results_.Finish(); }

 private:
  static constexpr uint32_t kInlineValues = 8;

  struct alignas(8) Queue {
    uint32_t front;
    uint32_t size;
    uint32_t doublings;
    char best[sizeof(T)];
    char ring[kInlineValues * sizeof(T)];

    size_t capacity() const { return size_t{kInlineValues} << doublings; }
    size_t OffsetOf(uint32_t index) const { return ((front + index) & (capacity() - 1)) * sizeof(T); }
    T At(const char* values, uint32_t index) const { return millrace::Load<T>(values + OffsetOf(index)); }
  };

  char* Grow(Entry* entry, Queue& queue, const char* ring) {
    const size_t size = queue.capacity() * sizeof(T);
    char* larger = this->map_->Put(entry, this->items_.prefix(), 2 * size);
    // With a copy in each half, every value is where the larger ring looks for it.
    std::memcpy(larger, ring, size);
    std::memcpy(larger + size, ring, size);
    ++queue.doublings;
    return larger;
  }

  ColumnBuilder results_;
};

template <typename T>
std::unique_ptr<Accumulator> MakeForValues(const Accumulator::Setup& setup) {
  if (setup.removal == Removal::kOldest) return std::make_unique<SlidingExtreme<T>>(setup);
  return MakeFlat(PickValue<T>{setup.function.id}, setup);
}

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
    if (is_encoded_) return Offer(group, rows_[row]);
    const StringRef& text = arguments_->columns[0]->values<StringRef>()[row];
    if (!text.is_inline() || !IsSet(group) || group.bytes[0] > char{StringRef::kInlineSize + 1})
      return Offer(group, text.view());
    if (Replaces(function_.id, OrderOf(text.data(), text.size()), OrderOf(group.bytes + 1, group.bytes[0] - 1))) {
      group.bytes[0] = static_cast<char>(text.size() + 1);
      std::memcpy(group.bytes + 1, text.data(), StringRef::kInlineSize);
    }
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
  // A number that sorts as a short string does, which is padded with zeros.
  static UInt128 OrderOf(const char* padded, uint32_t size) {
    return UInt128{__builtin_bswap64(millrace::Load<uint64_t>(padded))} << 64 |
           uint64_t{__builtin_bswap32(millrace::Load<uint32_t>(padded + 8))} << 32 | size;
  }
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
    std::memset(group.bytes, 0, kSize);
    group.bytes[0] = static_cast<char>(value.size() + 1);
    value.copy(group.bytes + 1, value.size());
  }

  bool is_encoded_;
  ColumnBuilder results_;
};

}  // namespace

std::unique_ptr<Accumulator> MakePickingAccumulator(const Accumulator::Setup& setup) {
  switch (setup.function.keep_nulls ? Layout::kStruct : setup.function.type.layout()) {
    case Layout::kByte:
      return MakeForValues<uint8_t>(setup);
    case Layout::kInt64:
      return MakeForValues<int64_t>(setup);
    case Layout::kDouble:
      return MakeForValues<double>(setup);
    case Layout::kInt128:
      return MakeForValues<Int128>(setup);
    default:
      return std::make_unique<PickBytes>(setup);
  }
}

}  // namespace millrace::aggregates
