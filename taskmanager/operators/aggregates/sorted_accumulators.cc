#include <cmath>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/rows/sort_key.h"
#include "common/values/json_text.h"
#include "taskmanager/operators/aggregates/item_accumulator.h"

namespace millrace::aggregates {
namespace {

using enum AggregateId;

// An item's key is a value's sort key. It holds how often the value occurs, then the value as a row.
int64_t CountOf(MapCursor at) { return Load<int64_t>(at->data()); }
const char* RowOf(MapCursor at) { return at->data() + sizeof(int64_t); }

// An integer's sort key without its leading zeros or ones, after a byte that says how many are left. A map compares the
// first bytes of keys fastest, and those of most integers and decimals are all alike.
std::string_view Shorten(std::string_view sort_key, char* out) {
  const bool is_negative = (sort_key[0] & 0x80) == 0;
  out[1] = static_cast<char>(sort_key[0] ^ 0x80);
  sort_key.substr(1).copy(out + 2, sort_key.size());
  size_t skipped = 0;
  while (skipped < sort_key.size() && out[1 + skipped] == (is_negative ? '\xff' : '\0')) ++skipped;
  const size_t left = sort_key.size() - skipped;
  out[skipped] = static_cast<char>(is_negative ? 0x7f - left : 0x80 + left);
  return {out + skipped, left + 1};
}

// A multiset of values in their order. `Self` reads it, and may follow its changes with Changed.
template <typename Self>
class SortedValues : public ItemAccumulator<Self> {
 public:
  void Load(const Arguments& arguments) override {
    this->LoadEncoded(arguments);
    EncodeSortKeys(arguments.columns, arguments.rows, order_, sort_keys_);
  }

  // The first byte of a sort key only places NULL, and the first argument is never that.
  void Add(Group group, RowIndex row, int64_t weight) {
    char shortened[1 + sizeof(Int128)];
    const std::string_view key = sort_keys_[row].substr(1);
    Change(group, this->items_.KeyFor(is_integer_ ? Shorten(key, shortened) : key), this->rows_[row], weight);
  }
  void MergeGroup(Group into, Group from) {
    for (MapCursor at = this->items_.First(from.entry); at; at = this->items_.After(at)) {
      Change(into, at->key(), at->value().substr(sizeof(int64_t)), CountOf(at));
    }
  }
  void Changed(Group /*group*/, std::string_view /*key*/, int64_t /*amount*/) {}

 protected:
  SortedValues(const Accumulator::Setup& setup, size_t sorted_arguments)
      : ItemAccumulator<Self>(setup),
        is_integer_(setup.types[0].layout() == Layout::kInt64 || setup.types[0].layout() == Layout::kInt128) {
    for (size_t i = 0; i < sorted_arguments; ++i) order_.push_back({.column = static_cast<int>(i)});
  }

  int64_t Visible(int64_t count) const { return this->function_.distinct ? std::min<int64_t>(count, 1) : count; }

 private:
  void Change(Group group, std::string_view key, std::string_view row, int64_t amount) {
    MapState& map = *this->map_;
    int64_t before = 0;
    if (amount > 0) {
      char* item = map.EditItem(group.entry, key, sizeof(int64_t) + row.size());
      before = millrace::Load<int64_t>(item);
      if (before == 0) row.copy(item + sizeof(int64_t), row.size());
      Store(item, before + amount);
    } else if (const MapCursor at = MapState::LowerBound(group.entry, key); at && at->key() == key) {
      before = CountOf(at);
      before + amount > 0 ? Store(map.EditItem(group.entry, at), before + amount) : void(map.Remove(group.entry, key));
    }
    static_cast<Self*>(this)->Changed(group, key, Visible(std::max<int64_t>(before + amount, 0)) - Visible(before));
  }

  bool is_integer_;
  std::vector<SortColumn> order_;
  EncodedRows sort_keys_;
};

// MIN and MAX of rows that may leave.
class Extreme final : public SortedValues<Extreme> {
 public:
  explicit Extreme(const Setup& setup) : SortedValues(setup, 1) {}
  size_t size() const override { return 0; }

  void Read(Group group) {
    const MapCursor at = function_.id == kMin ? items_.First(group.entry) : items_.Last(group.entry);
    found_.push_back(at ? RowOf(at) : nullptr);
  }
  ColumnPtr TakeResults() { return codec_.DecodeField(std::exchange(found_, {}), 0); }

 private:
  std::vector<const char*> found_;
};

// COLLECT and JSON_OBJECTAGG.
class Collection final : public SortedValues<Collection> {
 public:
  explicit Collection(const Setup& setup) : SortedValues(setup, setup.types.size()), counts_(Type::Int()) {}
  size_t size() const override { return 0; }

  void Read(Group group) {
    for (MapCursor at = items_.First(group.entry); at; at = items_.After(at)) {
      found_.rows.push_back(RowOf(at));
      counts_.Append(Visible(CountOf(at)));
    }
    found_.CloseList();
  }

  ColumnPtr TakeResults() {
    const FoundRows found = std::exchange(found_, {});
    std::vector<ColumnPtr> columns = codec_.Decode(found.rows);
    columns.push_back(counts_.Finish());
    if (function_.id == kCollect) return ListColumn(found.lists, StructColumn(std::move(columns), found.rows.size()));
    return JsonObjects(found.lists, *columns[0], *columns[1], columns[2]->values<int64_t>());
  }

 private:
  static ColumnPtr JsonObjects(std::span<const ListRef> lists, const Column& keys, const Column& values,
                               const int64_t* counts) {
    ColumnBuilder objects(Type::String(), lists.size());
    std::string text;
    for (const ListRef list : lists) {
      text = "{";
      for (size_t i = list.offset; i < list.offset + list.size; ++i) {
        if (counts[i] > 1 || (i > list.offset && keys.text(i) == keys.text(i - 1))) {
          Fail(Fault::kData, "JSON_OBJECTAGG found the key '{}' twice in one group", Excerpt(keys.text(i)));
        }
        if (i > list.offset) text += ',';
        AppendJsonString(keys.text(i), text);
        text.append(":").append(values.IsNull(i) ? "null" : values.text(i));
      }
      objects.AppendText(text += '}');
    }
    return objects.Finish();
  }

  FoundRows found_;
  ColumnBuilder counts_;
};

// Its bytes are the number of values, then a bookmark for each fraction. A read starts there, so it costs as much as
// the percentile has moved, however large the group is.
class Percentile final : public SortedValues<Percentile> {
 public:
  explicit Percentile(const Setup& setup) : SortedValues(setup, 1), results_(function_.type) {
    const Column& literal = *function_.constant->literal;
    if (literal.layout() == Layout::kDouble) {
      fractions_.push_back(literal.values<double>()[0]);
    } else {
      const ListRef list = literal.values<ListRef>()[0];
      const double* first = literal.child(0).values<double>() + list.offset;
      fractions_.assign(first, first + list.size);
    }
  }
  size_t size() const override { return sizeof(int64_t) + fractions_.size() * sizeof(Bookmark); }

  void Add(Group group, RowIndex row, int64_t weight) {
    const int64_t frequency = arguments_->columns.size() > 1 ? arguments_->columns[1]->values<int64_t>()[row] : 1;
    if (frequency > 0) SortedValues::Add(group, row, weight * std::min(frequency, kHighestFrequency));
  }
  void Changed(Group group, std::string_view key, int64_t amount) {
    Store(group.bytes, millrace::Load<int64_t>(group.bytes) + amount);
    for (size_t i = 0; i < fractions_.size(); ++i) {
      Bookmark& mark = BookmarkOf(group, i);
      if (key.substr(items_.prefix().size()) < mark.key()) mark.values_before += amount;
    }
  }

  void Read(Group group) {
    const auto total = millrace::Load<int64_t>(group.bytes);
    if (total == 0 || fractions_.empty()) return results_.AppendNull();
    const bool many = results_.layout() == Layout::kList;
    ColumnBuilder& values = many ? results_.child(0) : results_;
    const size_t first = values.size();
    for (size_t i = 0; i < fractions_.size(); ++i) {
      const double position = fractions_[i] * static_cast<double>(total - 1) + 1;
      const double lower = std::floor(position);
      const double higher = std::ceil(position);
      const auto value_at = [&](double place) {
        return ValueAt(group.entry, BookmarkOf(group, i), std::min(static_cast<int64_t>(place), total) - 1);
      };
      const double low = value_at(lower);
      const double high = value_at(higher);
      values.Append(low == high ? low : (higher - position) * low + (position - lower) * high);
    }
    if (many) results_.CloseList(first);
  }
  ColumnPtr TakeResults() { return results_.Finish(); }

 private:
  static constexpr int64_t kHighestFrequency = int64_t{1} << 53;

  struct Bookmark {
    char sort_key[8];
    int64_t values_before;

    std::string_view key() const { return {sort_key, sizeof sort_key}; }
  };
  static Bookmark& BookmarkOf(Group group, size_t index) {
    return reinterpret_cast<Bookmark*>(group.bytes + sizeof(int64_t))[index];
  }

  // Any bookmark is as right as another, so moving one is no change that a snapshot needs.
  double ValueAt(const Entry* entry, Bookmark& mark, int64_t index) {
    MapCursor at = MapState::LowerBound(entry, items_.KeyFor(mark.key()));
    while (mark.values_before > index) {
      at = items_.Before(entry, at);
      mark.values_before -= Visible(CountOf(at));
    }
    for (; mark.values_before + Visible(CountOf(at)) <= index; at.Next()) mark.values_before += Visible(CountOf(at));
    at->key().substr(items_.prefix().size()).copy(mark.sort_key, sizeof mark.sort_key);
    return millrace::Load<double>(RowOf(at));
  }

  std::vector<double> fractions_;
  ColumnBuilder results_;
};

}  // namespace

std::unique_ptr<Accumulator> MakeSortedAccumulator(const Accumulator::Setup& setup) {
  const AggregateId id = setup.function.id;
  if (id == kPercentile) return std::make_unique<Percentile>(setup);
  if (id == kMin || id == kMax) return std::make_unique<Extreme>(setup);
  return std::make_unique<Collection>(setup);
}

}  // namespace millrace::aggregates
