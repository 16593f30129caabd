#include "common/rows/row_codec.h"

#include <cmath>
#include <limits>

#include "common/base/copy_text.h"
#include "common/columns/column_builder.h"

namespace millrace {
namespace {

// Every NaN is one value.
double Canonical(double value) { return std::isnan(value) ? std::numeric_limits<double>::quiet_NaN() : value; }

template <typename T>
void Put(std::string& out, T value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

// A value inside a list or struct: a NULL byte, and unless it is 1, the value.
void EncodeNested(const Column& column, size_t row, std::string& out) {
  out += static_cast<char>(column.IsNull(row));
  if (column.IsNull(row)) return;
  switch (column.layout()) {
    case Layout::kDouble:
      return Put(out, Canonical(column.values<double>()[row]));
    case Layout::kString:
      Put(out, static_cast<uint32_t>(column.text(row).size()));
      out += column.text(row);
      return;
    case Layout::kList: {
      const ListRef list = column.values<ListRef>()[row];
      Put(out, list.size);
      for (uint32_t i = 0; i < list.size; ++i) EncodeNested(column.child(0), list.offset + i, out);
      return;
    }
    case Layout::kStruct:
      for (const ColumnPtr& child : column.children()) EncodeNested(*child, row, out);
      return;
    default:
      out.append(column.values<char>() + row * WidthOf(column.layout()), WidthOf(column.layout()));
  }
}

template <typename T>
T Take(const char*& bytes) {
  bytes += sizeof(T);
  return Load<T>(bytes - sizeof(T));
}

void DecodeNested(const Type& type, const char*& bytes, ColumnBuilder& out) {
  if (Take<uint8_t>(bytes) != 0) return out.AppendNull();
  switch (out.layout()) {
    case Layout::kByte:
      return out.Append(Take<uint8_t>(bytes));
    case Layout::kInt64:
      return out.Append(Take<int64_t>(bytes));
    case Layout::kDouble:
      return out.Append(Take<double>(bytes));
    case Layout::kInt128:
      return out.Append(Take<Int128>(bytes));
    case Layout::kString: {
      const auto size = Take<uint32_t>(bytes);
      out.AppendText({bytes, size});
      bytes += size;
      return;
    }
    case Layout::kList: {
      const size_t first = out.child(0).size();
      for (auto size = Take<uint32_t>(bytes); size > 0; --size) DecodeNested(type.element(), bytes, out.child(0));
      return out.CloseList(first);
    }
    case Layout::kStruct:
      for (size_t i = 0; i < type.fields().size(); ++i) DecodeNested(type.fields()[i].type, bytes, out.child(i));
      return out.CloseStruct();
  }
}

// A list or struct column as the strings that stand for its values.
ColumnPtr Flatten(const Column& column, size_t rows) {
  ColumnBuilder strings(Type::Bytes(), rows);
  std::string bytes;
  for (size_t row = 0; row < rows; ++row) {
    bytes.clear();
    if (!column.IsNull(row)) EncodeNested(column, row, bytes);
    column.IsNull(row) ? strings.AppendNull() : strings.AppendText(bytes);
  }
  return strings.Finish();
}

// Fills one slot of every row.
template <typename T, typename Convert>
void StoreSlots(const Column& column, size_t rows, char* slot, const size_t* offsets, Convert convert) {
  const T* values = column.values<T>();
  if (const uint8_t* nulls = column.nulls()) {
    for (size_t row = 0; row < rows; ++row) Store(slot + offsets[row], convert(nulls[row] != 0 ? T{} : values[row]));
  } else {
    for (size_t row = 0; row < rows; ++row) Store(slot + offsets[row], convert(values[row]));
  }
}

// After a shuffle, a long string's bytes are in another core's cache or in none.
constexpr size_t kPrefetchAhead = 32;
void Prefetch(const StringRef& text) {
  if (text.is_inline()) return;
  __builtin_prefetch(text.data());
  __builtin_prefetch(text.data() + std::min<size_t>(text.size() - 1, 64));
  __builtin_prefetch(text.data() + text.size() - 1);
}

constexpr auto kUnchanged = [](auto value) { return value; };

}  // namespace

char* EncodedRows::Allocate() {
  const size_t size = offsets_.back();
  if (size + kPadding > capacity_) {
    capacity_ = 2 * size + kPadding;
    bytes_ = std::make_unique_for_overwrite<char[]>(capacity_);
  }
  std::memset(bytes_.get() + size, 0, kPadding);
  return bytes_.get();
}

RowCodec::RowCodec(std::vector<Type> types) : types_(std::move(types)) {
  for (const Type& type : types_) {
    Slot slot{Form::kNested, static_cast<uint32_t>(nulls_offset_), last_variable_slot_};
    const Layout layout = type.layout();
    if (layout >= Layout::kString) {
      if (layout == Layout::kString) slot.form = Form::kText;
      last_variable_slot_ = static_cast<int>(slot.offset);
      nulls_offset_ += 4;
    } else if (type.IsTimestamp() && type.precision() <= 3) {
      slot.form = Form::kMillis;
      nulls_offset_ += 8;
    } else {
      slot.form = layout == Layout::kByte ? Form::kByte : layout == Layout::kInt128 ? Form::kWide : Form::kWord;
      nulls_offset_ += WidthOf(layout);
    }
    slots_.push_back(slot);
  }
  fixed_size_ = nulls_offset_ + (types_.size() + 7) / 8;
}

void RowCodec::Encode(std::span<const ColumnPtr> columns, size_t rows, EncodedRows& out) const {
  struct Variable {
    ColumnPtr strings;
    uint32_t slot;
  };
  std::vector<Variable> variables;
  for (size_t field = 0; field < slots_.size(); ++field) {
    const Slot& slot = slots_[field];
    if (slot.form == Form::kText) variables.push_back({columns[field], slot.offset});
    if (slot.form == Form::kNested) variables.push_back({Flatten(*columns[field], rows), slot.offset});
  }

  out.offsets().resize(rows + 1);
  size_t* __restrict offsets = out.offsets().data();
  std::fill_n(offsets + 1, rows, fixed_size_);
  for (const Variable& variable : variables) {
    const StringRef* strings = variable.strings->values<StringRef>();
    const uint8_t* nulls = variable.strings->nulls();
    for (size_t row = 0; row < rows; ++row) offsets[row + 1] += nulls && nulls[row] ? 0 : strings[row].size();
  }
  for (size_t row = 0; row < rows; ++row) offsets[row + 1] += offsets[row];
  char* bytes = out.Allocate();

  // Strings go first and in the order of memory, since a short one is copied as 12 bytes whatever its size.
  for (size_t row = 0; row < rows && !variables.empty(); ++row) {
    char* start = bytes + offsets[row];
    size_t end = fixed_size_;
    for (const Variable& variable : variables) {
      if (row + kPrefetchAhead < rows) Prefetch(variable.strings->values<StringRef>()[row + kPrefetchAhead]);
      if (!variable.strings->IsNull(row)) {
        const StringRef& text = variable.strings->values<StringRef>()[row];
        if (text.is_inline()) {
          std::memcpy(start + end, text.data(), StringRef::kInlineSize);
        } else {
          CopyTextBytes(start + end, text.data(), text.size());
        }
        end += text.size();
      }
      Store(start + variable.slot, static_cast<uint32_t>(end));
    }
  }

  for (size_t field = 0; field < slots_.size(); ++field) {
    const Column& column = *columns[field];
    char* slot = bytes + slots_[field].offset;
    const Form form = slots_[field].form;
    if (form == Form::kByte) StoreSlots<uint8_t>(column, rows, slot, offsets, kUnchanged);
    if (form == Form::kWide) StoreSlots<Int128>(column, rows, slot, offsets, kUnchanged);
    if (form == Form::kMillis) StoreSlots<Int128>(column, rows, slot, offsets, [](Int128 t) { return MillisOf(t); });
    if (column.layout() == Layout::kInt64) StoreSlots<int64_t>(column, rows, slot, offsets, kUnchanged);
    if (column.layout() == Layout::kDouble) StoreSlots<double>(column, rows, slot, offsets, Canonical);

    char* null_bits = bytes + nulls_offset_ + field / 8;
    if (field % 8 == 0) {
      for (size_t row = 0; row < rows; ++row) null_bits[offsets[row]] = 0;
    }
    if (const uint8_t* nulls = column.nulls()) {
      for (size_t row = 0; row < rows; ++row) null_bits[offsets[row]] |= static_cast<char>(nulls[row] << (field % 8));
    }
  }
}

std::string_view RowCodec::BytesOf(const char* row, const Slot& slot) const {
  const size_t start =
      slot.previous_variable_slot < 0 ? fixed_size_ : Load<uint32_t>(row + slot.previous_variable_slot);
  return {row + start, Load<uint32_t>(row + slot.offset) - start};
}

int RowCodec::Compare(const char* a, const char* b, size_t field) const {
  const Slot& slot = slots_[field];
  const auto order = [](auto x, auto y) { return int{y < x} - int{x < y}; };
  const auto compare = [&]<typename T>(T) { return order(Load<T>(a + slot.offset), Load<T>(b + slot.offset)); };
  if (slot.form == Form::kText) return BytesOf(a, slot).compare(BytesOf(b, slot));
  if (slot.form == Form::kByte) return compare(uint8_t{});
  if (slot.form == Form::kWide) return compare(Int128{});
  if (types_[field].layout() != Layout::kDouble) return compare(int64_t{});
  const int by_nan = order(std::isnan(Load<double>(a + slot.offset)), std::isnan(Load<double>(b + slot.offset)));
  return by_nan != 0 ? by_nan : compare(double{});
}

std::vector<ColumnPtr> RowCodec::Decode(std::span<const char* const> rows, const Owner& owner) const {
  std::vector<ColumnPtr> columns;
  columns.reserve(slots_.size());
  for (size_t field = 0; field < slots_.size(); ++field) columns.push_back(DecodeField(rows, field, owner));
  return columns;
}

ColumnPtr RowCodec::DecodeField(std::span<const char* const> rows, size_t field, const Owner& owner) const {
  const Slot slot = slots_[field];
  ColumnBuilder out(types_[field], rows.size());
  if (slot.form == Form::kNested) {
    for (const char* row : rows) {
      const char* bytes = row == nullptr || IsNull(row, field) ? nullptr : BytesOf(row, slot).data();
      bytes == nullptr ? out.AppendNull() : DecodeNested(types_[field], bytes, out);
    }
    return out.Finish();
  }

  out.Resize(rows.size());
  const auto fill = [&, null_byte = nulls_offset_ + field / 8, null_bit = field % 8](auto read) {
    using T = decltype(read(nullptr));
    T* __restrict values = out.values<T>();
    uint8_t* __restrict nulls = out.nulls();
    for (size_t i = 0; i < rows.size(); ++i) {
      const char* row = rows[i];
      nulls[i] = row == nullptr ? 1 : (row[null_byte] >> null_bit) & 1;
      values[i] = row == nullptr ? T{} : read(row);
    }
  };
  if (slot.form == Form::kByte) fill([&](const char* row) { return Load<uint8_t>(row + slot.offset); });
  if (slot.form == Form::kWord) fill([&](const char* row) { return Load<ListRef>(row + slot.offset); });
  if (slot.form == Form::kWide) fill([&](const char* row) { return Load<Int128>(row + slot.offset); });
  if (slot.form == Form::kMillis)
    fill([&](const char* row) { return MakeTimestamp(Load<int64_t>(row + slot.offset)); });
  if (slot.form == Form::kText && owner) {
    out.Retain(owner);
    fill([&](const char* row) { return StringRef(BytesOf(row, slot)); });
  } else if (slot.form == Form::kText) {
    size_t total = 0;
    for (const char* row : rows) {
      const size_t size = row == nullptr ? 0 : BytesOf(row, slot).size();
      total += size > StringRef::kInlineSize ? size : 0;
    }
    char* next = out.AllocateText(total);
    fill([&](const char* row) {
      const std::string_view text = BytesOf(row, slot);
      if (text.size() <= StringRef::kInlineSize) return StringRef(text);
      CopyTextBytes(next, text.data(), text.size());
      next += text.size();
      return StringRef(next - text.size(), text.size());
    });
  }
  return out.Finish();
}

}  // namespace millrace
