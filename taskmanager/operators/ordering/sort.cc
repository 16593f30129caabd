// ORDER BY and LIMIT, at parallelism 1.
#include <algorithm>

#include "taskmanager/operators/ordering/plans.h"
#include "taskmanager/operators/ordering/rows.h"
#include "taskmanager/state/state_space.h"

namespace millrace::ordering {
namespace {

// A merge sort over pages of rows. Each page is a key of the state, so that it can move to disk.
//
// Rows are added to the open run as they come. Once it is large enough, it is rewritten in order.
class Sort final : public Operator {
 public:
  Sort(std::vector<SortColumn> order, OperatorContext& context)
      : order_(std::move(order)),
        context_(context),
        progress_(context.state().Declare<ValueState>("progress", {sizeof(Progress)})),
        pages_(context.state().Declare<RowState>("pages")),
        output_(context, false) {}

  void Process(int, const Batch& batch) override {
    EncodeSortKeys(batch.columns, batch.rows, order_, sort_keys_);
    const EncodedRows& rows = output_.Encode(batch);
    Entry* entry = progress_.FindOrInsert(kOnlyKey);
    auto progress = Load<Progress>(entry->data());
    for (size_t row = 0; row < batch.rows; ++row) {
      const uint32_t sizes[] = {static_cast<uint32_t>(sort_keys_[row].size()), static_cast<uint32_t>(rows[row].size())};
      page_.append(reinterpret_cast<const char*>(sizes), sizeof(sizes)).append(sort_keys_[row]).append(rows[row]);
      if (page_.size() < kPageSize && row + 1 < batch.rows) continue;
      progress.open_bytes += page_.size();
      StorePage({kOpenRun, progress.open_pages++});
    }
    if (progress.open_bytes >= kRunSize) CloseRun(progress);
    Store(progress_.Edit(entry), progress);
  }

  void Finish() override {
    auto progress = Load<Progress>(progress_.FindOrInsert(kOnlyKey)->data());
    CloseRun(progress);
    std::vector<Reader> readers(progress.runs);
    std::vector<Head> heads;
    for (uint32_t run = 0; run < progress.runs; ++run) {
      readers[run].next_page = {run, 0};
      if (Advance(readers[run])) heads.push_back(readers[run].head);
      context_.state().ReleasePointers();
    }
    std::sort(heads.begin(), heads.end(), kComesBefore);
    while (!heads.empty()) {
      Reader& reader = readers[heads[0].source];
      output_.Add(Change::kInsert, RowOf(heads[0].item));
      if (Advance(reader)) {
        heads[0] = reader.head;
      } else {
        heads[0] = heads.back();
        heads.pop_back();
      }
      SiftDown(heads);
      if (output_.size() < kBatchRows && !heads.empty()) continue;
      output_.Emit(nullptr);
      read_pages_.clear();
      context_.state().ReleasePointers();
    }
  }

 private:
  static constexpr size_t kPageSize = size_t{28} << 10;
  static constexpr size_t kRunSize = size_t{8} << 20;
  static constexpr uint32_t kOpenRun = UINT32_MAX;

  struct Progress {
    uint32_t runs;
    uint32_t open_pages;
    uint64_t open_bytes;
  };
  struct PageName {
    uint32_t run;
    uint32_t page;

    Key key() const {
      return {{reinterpret_cast<const char*>(this), sizeof(*this)}, ExtendHash(0, Load<uint64_t>(this))};
    }
  };
  // A page is items: the sizes of a sort key and of a row, then their bytes.
  struct Head {
    UInt128 prefix;
    const char* item;
    uint32_t source;  // Its position or its run, which settles ties.
  };
  struct Reader {
    PageName next_page;
    std::vector<char> page;
    size_t position = 0;
    Head head;
  };

  static std::string_view SortKeyOf(const char* item) { return {item + 8, Load<uint32_t>(item)}; }
  static const char* RowOf(const char* item) { return item + 8 + Load<uint32_t>(item); }
  static size_t SizeOf(const char* item) { return size_t{8} + Load<uint32_t>(item) + Load<uint32_t>(item + 4); }
  static Head HeadOf(const char* item, size_t source) {
    const std::string_view key = SortKeyOf(item);
    const uint64_t low = key.size() > 8 ? RowTree::PrefixOf(key.substr(8)) : 0;
    return {UInt128{RowTree::PrefixOf(key)} << 64 | low, item, static_cast<uint32_t>(source)};
  }
  static constexpr auto kComesBefore = [](const Head& a, const Head& b) {
    if (a.prefix != b.prefix) return a.prefix < b.prefix;
    const int order = SortKeyOf(a.item).compare(SortKeyOf(b.item));
    return order != 0 ? order < 0 : a.source < b.source;
  };

  static void SiftDown(std::vector<Head>& heap) {
    for (size_t at = 0, child = 1; child < heap.size(); at = child, child = 2 * at + 1) {
      if (child + 1 < heap.size() && kComesBefore(heap[child + 1], heap[child])) ++child;
      if (!kComesBefore(heap[child], heap[at])) return;
      std::swap(heap[at], heap[child]);
    }
  }

  void StorePage(PageName name) {
    pages_.Set(pages_.FindOrInsert(name.key()), page_);
    page_.clear();
  }

  // Empty if there is none. It stays readable for this call.
  std::string_view TakePage(PageName name) {
    Entry* entry = pages_.Find(name.key());
    if (entry == nullptr) return {};
    const std::string_view page = RowState::Get(entry)->value();
    pages_.Erase(entry);
    return page;
  }

  void CloseRun(Progress& progress) {
    std::vector<Head> items;
    for (uint32_t index = 0; index < progress.open_pages; ++index) {
      const std::string_view page = TakePage({kOpenRun, index});
      for (size_t at = 0; at < page.size(); at += SizeOf(&page[at])) items.push_back(HeadOf(&page[at], items.size()));
    }
    std::sort(items.begin(), items.end(), kComesBefore);
    uint32_t pages = 0;
    for (size_t i = 0; i < items.size(); ++i) {
      __builtin_prefetch(items[std::min(i + 8, items.size() - 1)].item);
      page_.append(items[i].item, SizeOf(items[i].item));
      if (page_.size() >= kPageSize || i + 1 == items.size()) StorePage({progress.runs, pages++});
    }
    progress = {.runs = progress.runs + 1};
  }

  bool Advance(Reader& reader) {
    if (reader.position == reader.page.size()) {
      const std::string_view page = TakePage(reader.next_page);
      ++reader.next_page.page;
      read_pages_.push_back(std::exchange(reader.page, {page.begin(), page.end()}));
      reader.position = 0;
      if (page.empty()) return false;
    }
    reader.head = HeadOf(&reader.page[reader.position], reader.next_page.run);
    reader.position += SizeOf(reader.head.item);
    return true;
  }

  std::vector<SortColumn> order_;
  OperatorContext& context_;
  ValueState& progress_;
  RowState& pages_;
  RowWriter output_;
  EncodedRows sort_keys_;
  std::string page_;
  std::vector<std::vector<char>> read_pages_;  // Their rows have yet to be emitted.
};

class EventTimeSort final : public Operator {
 public:
  EventTimeSort(std::vector<SortColumn> order, OperatorContext& context)
      : order_(std::move(order)),
        context_(context),
        waiting_(context.state().Declare<MapState>("waiting", {sizeof(Progress)})),
        output_(context, false) {}

  void Process(int, const Batch& input) override {
    Entry* entry = waiting_.FindOrInsert(kOnlyKey);
    auto progress = Load<Progress>(entry->data());
    if (progress.arrivals == 0) progress.emitted_time = kNoWatermark;
    // As in Flink, a row is late only if it can no longer come out in order.
    const Batch batch = DropRowsUpTo(progress.emitted_time, order_[0].column, input, context_);
    EncodeSortKeys(batch.columns, batch.rows, order_, sort_keys_);
    const EncodedRows& rows = output_.Encode(batch);
    for (size_t row = 0; row < batch.rows; ++row) {
      char* value = waiting_.Put(entry, place_.Make(sort_keys_[row], progress.arrivals++), 8 + rows[row].size());
      Store(value, TimeAt(*batch.columns[order_[0].column], row));
      CopyBytes(value + 8, rows[row].data(), rows[row].size());
    }
    Store(waiting_.Edit(entry), progress);
  }

  void OnWatermark(int64_t watermark) override {
    Entry* entry = waiting_.Find(kOnlyKey);
    if (entry == nullptr) return;
    for (MapCursor at; (at = MapState::First(entry)) && Load<int64_t>(at->data()) <= watermark;) {
      const StoredRow* row = waiting_.Remove(entry, at->key());
      Store(waiting_.Edit(entry) + offsetof(Progress, emitted_time), Load<int64_t>(row->data()));
      output_.Add(Change::kInsert, row->data() + 8);
    }
    output_.Emit(waiting_.PinRows());
  }

 private:
  struct Progress {
    uint64_t arrivals;
    int64_t emitted_time;
  };

  std::vector<SortColumn> order_;
  OperatorContext& context_;
  MapState& waiting_;  // From a row's place to its time and its bytes.
  RowWriter output_;
  EncodedRows sort_keys_;
  PlaceKey place_;
};

class Limit final : public Operator {
 public:
  Limit(int64_t offset, int64_t count, OperatorContext& context)
      : begin_(offset),
        end_(offset + std::min(count, INT64_MAX - offset)),
        context_(context),
        seen_(context.state().Declare<ValueState>("seen", {sizeof(int64_t)})) {}

  void Process(int, const Batch& batch) override {
    Entry* entry = seen_.FindOrInsert(kOnlyKey);
    const auto seen = Load<int64_t>(entry->data());
    if (seen >= end_) return;
    const auto rows = static_cast<int64_t>(batch.rows);
    Store(seen_.Edit(entry), seen + rows);
    const int64_t first = std::clamp<int64_t>(begin_ - seen, 0, rows);
    context_.Emit(Slice(batch, first, std::min(end_ - seen, rows) - first));
  }

 private:
  int64_t begin_;
  int64_t end_;
  OperatorContext& context_;
  ValueState& seen_;
};

}  // namespace

std::unique_ptr<Operator> MakeSort(std::vector<SortColumn> order, OperatorContext& context) {
  return std::make_unique<Sort>(std::move(order), context);
}

std::unique_ptr<Operator> MakeEventTimeSort(std::vector<SortColumn> order, OperatorContext& context) {
  return std::make_unique<EventTimeSort>(std::move(order), context);
}

std::unique_ptr<Operator> MakeLimit(int64_t offset, int64_t count, OperatorContext& context) {
  return std::make_unique<Limit>(offset, count, context);
}

}  // namespace millrace::ordering
