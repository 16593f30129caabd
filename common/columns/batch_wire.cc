#include "common/columns/batch_wire.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/columns/column_access.h"

// A batch is its rows, its number of columns, whether it has changes, then each column. A column is its layout, whether
// it has NULLs, the NULL bytes, then its values; strings and lists give all sizes and then all contents.
namespace millrace {
namespace {

constexpr int kDeepestNesting = 256;

template <typename T>
void Put(std::string& out, T value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

char* Extend(std::string& out, size_t size) {
  out.resize(out.size() + size);
  return out.data() + out.size() - size;
}

void EncodeStrings(const Column& column, std::string& out) {
  const StringRef* strings = column.values<StringRef>();
  const auto size_at = [&](size_t row) { return column.IsNull(row) ? 0 : strings[row].size(); };
  size_t total = 0;
  for (size_t row = 0; row < column.size(); ++row) total += size_at(row);
  char* sizes = Extend(out, 4 * column.size() + total);
  char* text = sizes + 4 * column.size();
  for (size_t row = 0; row < column.size(); ++row) {
    const size_t size = size_at(row);
    Store(sizes + 4 * row, static_cast<uint32_t>(size));
    std::memcpy(text, strings[row].data(), size);
    text += size;
  }
}

void EncodeColumn(const Column& column, std::string& out) {
  Put(out, column.layout());
  Put(out, column.nulls() != nullptr);
  if (column.nulls() != nullptr) out.append(reinterpret_cast<const char*>(column.nulls()), column.size());
  if (column.layout() == Layout::kString) {
    EncodeStrings(column, out);
  } else if (column.layout() == Layout::kList) {
    std::vector<RowIndex> elements;
    for (size_t row = 0; row < column.size(); ++row) {
      const ListRef list = column.IsNull(row) ? ListRef{} : column.values<ListRef>()[row];
      Put(out, list.size);
      for (uint32_t i = 0; i < list.size; ++i) elements.push_back(list.offset + i);
    }
    EncodeColumn(*Gather(column.child(0), elements), out);
  } else if (column.layout() == Layout::kStruct) {
    Put(out, static_cast<uint32_t>(column.children().size()));
    for (const ColumnPtr& child : column.children()) EncodeColumn(*child, out);
  } else if (column.size() > 0) {
    out.append(column.values<char>(), column.size() * WidthOf(column.layout()));
  }
}

class BatchDecoder {
 public:
  explicit BatchDecoder(const std::shared_ptr<const std::string>& bytes) : owner_(bytes), rest_(*bytes) {}

  Batch Decode() {
    Batch batch{.rows = Take<uint32_t>()};
    const auto columns = Take<uint32_t>();
    const bool has_changes = Take<uint8_t>() != 0;
    for (uint32_t i = 0; i < columns; ++i) batch.columns.push_back(TakeColumn(batch.rows, 0));
    if (has_changes) {
      batch.changes = TakeColumn(batch.rows, 0);
      Require(batch.changes->layout() == Layout::kByte);
      const Change* changes = batch.changes->values<Change>();
      Require(std::all_of(changes, changes + batch.rows, [](Change change) { return change <= Change::kDelete; }));
    }
    Require(rest_.empty());
    return batch;
  }

 private:
  static void Require(bool holds) {
    if (!holds) Fail(Fault::kExternal, "an encoded batch is damaged");
  }

  const char* TakeBytes(size_t size) {
    Require(size <= rest_.size());
    rest_.remove_prefix(size);
    return rest_.data() - size;
  }

  template <typename T>
  T Take() {
    return Load<T>(TakeBytes(sizeof(T)));
  }

  ColumnPtr TakeColumn(size_t rows, int depth) {
    const auto layout = Take<Layout>();
    Require(layout <= Layout::kStruct && depth < kDeepestNesting);
    auto column = ColumnAccess::New(layout, rows);
    if (Take<uint8_t>() != 0) {
      const char* nulls = TakeBytes(rows);
      std::transform(nulls, nulls + rows, ColumnAccess::AllocateNulls(*column), [](char null) { return null & 1; });
    }
    if (layout == Layout::kString) {
      TakeStrings(*column);
    } else if (layout == Layout::kList) {
      TakeLists(*column, depth);
    } else if (layout == Layout::kStruct) {
      for (auto fields = Take<uint32_t>(); fields > 0; --fields) {
        ColumnAccess::children(*column).push_back(TakeColumn(rows, depth + 1));
      }
    } else {
      const char* values = TakeBytes(rows * WidthOf(layout));
      std::memcpy(ColumnAccess::AllocateValues(*column), values, rows * WidthOf(layout));
    }
    return column;
  }

  void TakeStrings(Column& column) {
    const char* sizes = TakeBytes(4 * column.size());
    auto* strings = reinterpret_cast<StringRef*>(ColumnAccess::AllocateValues(column));
    for (size_t row = 0; row < column.size(); ++row) {
      const auto size = Load<uint32_t>(sizes + 4 * row);
      strings[row] = StringRef(TakeBytes(size), size);
    }
    ColumnAccess::text_owners(column).push_back(owner_);
  }

  void TakeLists(Column& column, int depth) {
    const char* sizes = TakeBytes(4 * column.size());
    auto* lists = reinterpret_cast<ListRef*>(ColumnAccess::AllocateValues(column));
    uint32_t elements = 0;
    for (size_t row = 0; row < column.size(); ++row) {
      lists[row] = {elements, Load<uint32_t>(sizes + 4 * row)};
      Require(!__builtin_add_overflow(elements, lists[row].size, &elements));
    }
    ColumnAccess::children(column).push_back(TakeColumn(elements, depth + 1));
  }

  Owner owner_;
  std::string_view rest_;
};

}  // namespace

void EncodeBatch(const Batch& batch, std::string& out) {
  Put(out, static_cast<uint32_t>(batch.rows));
  Put(out, static_cast<uint32_t>(batch.columns.size()));
  Put(out, batch.changes != nullptr);
  for (const ColumnPtr& column : batch.columns) EncodeColumn(*column, out);
  if (batch.changes) EncodeColumn(*batch.changes, out);
}

Batch DecodeBatch(const std::shared_ptr<const std::string>& bytes) { return BatchDecoder(bytes).Decode(); }

}  // namespace millrace
