#include "common/base/error.h"
#include "taskmanager/operators/aggregates/item_accumulator.h"

namespace millrace::aggregates {
namespace {

using enum AggregateId;

// Counts a group's values, in bytes that sort.
struct Serial {
  static constexpr size_t kSize = 7;

  explicit Serial(uint64_t number) : big_endian(__builtin_bswap64(number << 8)) {}
  std::string_view bytes() const { return {reinterpret_cast<const char*>(&big_endian), kSize}; }

  uint64_t big_endian;
};

// The values in the order of their arrival, under their serials. Its bytes are the next serial.
// Where a value must be found again there is an index: its keys are value and serial, and with DISTINCT it counts.
class Sequence final : public ItemAccumulator<Sequence> {
 public:
  explicit Sequence(const Setup& setup)
      : ItemAccumulator(setup),
        index_(setup.item_range + 1),
        is_indexed_(function_.distinct || setup.removal == Removal::kAny) {}

  size_t size() const override { return sizeof(uint64_t); }
  void Load(const Arguments& arguments) override { LoadEncoded(arguments); }

  void Add(Group group, RowIndex row, int64_t weight) {
    weight > 0 ? Append(group, rows_[row], 1) : Remove(group.entry, rows_[row]);
  }
  void MergeGroup(Group into, Group from) {
    for (MapCursor at = items_.First(from.entry); at; at = items_.After(at)) {
      Append(into, at->value(), function_.distinct ? CountOf(FindOldest(from.entry, at->value())) : 1);
    }
  }

  void Read(Group group) {
    if (!ReadsOneValue()) {
      for (MapCursor at = items_.First(group.entry); at; at = items_.After(at)) found_.rows.push_back(at->data());
      return found_.CloseList();
    }
    const MapCursor at = function_.id == kLastValue ? items_.Last(group.entry) : items_.First(group.entry);
    if (function_.id == kSingleValue && at && items_.After(at)) {
      Fail(Fault::kData, "A subquery that stands for one value gave several rows. Aggregate them, or add LIMIT 1");
    }
    found_.rows.push_back(at ? at->data() : nullptr);
  }

  ColumnPtr TakeResults() {
    const FoundRows found = std::exchange(found_, {});
    ColumnPtr values = codec_.DecodeField(found.rows, 0);
    if (ReadsOneValue()) return values;
    if (function_.id != kArrayAgg) return Texts(found.lists, *values);
    std::vector<uint8_t> nulls;
    for (const ListRef list : found.lists) nulls.push_back(list.size == 0);
    return ListColumn(found.lists, std::move(values), nulls.data());
  }

 private:
  bool ReadsOneValue() const { return function_.id <= kSingleValue; }
  static int64_t CountOf(MapCursor indexed) { return millrace::Load<int64_t>(indexed->data()); }

  // No encoded row is the start of another.
  MapCursor FindOldest(const Entry* entry, std::string_view value) {
    const std::string_view start = index_.KeyFor(value);
    const MapCursor at = MapState::LowerBound(entry, start);
    return at && at->key().starts_with(start) ? at : MapCursor();
  }

  void Append(Group group, std::string_view value, int64_t count) {
    if (const MapCursor known = function_.distinct ? FindOldest(group.entry, value) : MapCursor()) {
      count += CountOf(known);
      return Store(map_->EditItem(group.entry, known), count);
    }
    const auto number = millrace::Load<uint64_t>(group.bytes);
    Store(group.bytes, number + 1);
    const Serial serial(number);
    map_->Put(group.entry, items_.KeyFor(serial.bytes()), value);
    if (is_indexed_) Store(map_->Put(group.entry, index_.KeyFor(value, serial.bytes()), sizeof count), count);
  }

  void Remove(Entry* entry, std::string_view value) {
    if (!is_indexed_) return void(map_->Remove(entry, items_.First(entry)->key()));
    const MapCursor oldest = FindOldest(entry, value);
    if (!oldest) return;
    if (const int64_t count = CountOf(oldest); count > 1) return Store(map_->EditItem(entry, oldest), count - 1);
    const std::string_view key = map_->Remove(entry, oldest->key())->key();
    map_->Remove(entry, items_.KeyFor(key.substr(key.size() - Serial::kSize)));
  }

  // LISTAGG and JSON_ARRAYAGG, whose values are JSON already.
  ColumnPtr Texts(std::span<const ListRef> lists, const Column& values) const {
    const bool is_json = function_.id == kJsonArrayAgg;
    const std::string_view separator = is_json ? "," : *AsText(*function_.constant);
    ColumnBuilder texts(Type::String(), lists.size());
    std::string text;
    for (const ListRef list : lists) {
      text = is_json ? "[" : "";
      for (size_t i = list.offset; i < list.offset + list.size; ++i) {
        if (i > list.offset) text += separator;
        text += values.IsNull(i) ? "null" : values.text(i);
      }
      if (is_json) text += ']';
      is_json || list.size > 0 ? texts.AppendText(text) : texts.AppendNull();
    }
    return texts.Finish();
  }

  ItemRange index_;
  bool is_indexed_;
  FoundRows found_;
};

}  // namespace

std::unique_ptr<Accumulator> MakeSequenceAccumulator(const Accumulator::Setup& setup) {
  return std::make_unique<Sequence>(setup);
}

}  // namespace millrace::aggregates
