#include "connectors/host/abi_rows.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/functions/bind.h"
#include "common/values/decimal.h"
#include "common/values/numbers.h"
#include "common/values/temporal.h"
#include "common/values/utf8.h"

namespace millrace {
namespace {

bool IsText(const StringRef& text) {
  constexpr uint64_t kHighBits = 0x8080'8080'8080'8080;
  return (text.is_inline() && ((text.head() | text.tail()) & kHighBits) == 0) || IsValidUtf8(text.view());
}

// Brings values into the form that columns promise, and returns the fault of one that cannot be, or "".
std::string Conform(const Type& type, ColumnBuilder& column) {
  const auto values = [&]<typename T>(T) { return std::span(column.values<T>(), column.size()); };
  const int precision = type.precision();
  if (type.IsText()) {
    for (const StringRef& text : values(StringRef())) {
      if (!IsText(text)) return fmt::format("'{}' is not UTF-8; a BYTES column takes any bytes", Excerpt(text.view()));
    }
  } else if (type.IsInteger() && type.id() != TypeId::kBigInt) {
    for (const int64_t number : values(int64_t())) {
      if (!FitsInteger(number, type.id())) return fmt::format("{} is out of range", number);
    }
  } else if (type.id() == TypeId::kFloat) {
    for (double& number : values(double())) number = static_cast<float>(number);
  } else if (type.id() == TypeId::kDecimal) {
    for (const Int128 number : values(Int128())) {
      if (!FitsDecimal(number, precision)) return "a number has too many digits";
    }
  } else if (type.id() == TypeId::kTime) {
    for (int64_t& nanos : values(int64_t())) {
      if (nanos < 0 || nanos >= kNanosPerDay) return fmt::format("{} nanoseconds is no time of day", nanos);
      nanos = TruncateTime(nanos, precision);
    }
  } else if (type.IsTimestamp()) {
    for (Int128& time : values(Int128())) {
      const int64_t nanos = NanosOfMilli(time);
      if (nanos == 0 && precision >= 3) continue;
      time = MakeTimestamp(MillisOf(time), FloorMod(nanos, kNanosPerMilli)) +
             MakeTimestamp(FloorDiv(nanos, kNanosPerMilli));
      time = TruncateTimestamp(time, precision);
    }
  }
  return {};
}

}  // namespace

struct RowWriter::Node {
  Type type;
  ColumnBuilder* builder = nullptr;
  MrColumn* column = nullptr;
  std::vector<Node> children;

  void Reserve(size_t capacity) {
    builder->ResizeNull(capacity);
    column->values = builder->values<char>();
    column->nulls = builder->nulls();
    column->capacity = capacity;
    if (type.layout() != Layout::kStruct) return;
    for (Node& child : children) child.Reserve(capacity);
  }

  void GrowIfHolding(const MrColumn* elements) {
    if (column == elements) return Reserve(std::max<size_t>(16, 2 * column->capacity));
    for (Node& child : children) child.GrowIfHolding(elements);
  }

  void Clear() {
    builder->Truncate(0);
    column->size = column->capacity = 0;
    for (Node& child : children) child.Clear();
  }
};

RowWriter::RowWriter(const Instance& instance) : instance_(instance), columns_(instance.bindings().size()) {
  for (size_t slot = 0; slot < columns_.size(); ++slot) {
    const Binding& binding = instance.bindings()[slot];
    if (!binding.used || binding.what == MR_BIND_KEY) continue;
    nodes_.push_back(MakeNode(binding.carried, binding.field, builders_.emplace_back(binding.carried), columns_[slot]));
  }
  rows_.columns = columns_.data();
  rows_.engine = this;
  rows_.grow = [](MrRows* rows, MrColumn* elements) { static_cast<RowWriter*>(rows->engine)->Grow(elements); };
  rows_.add_text = [](MrRows* rows, size_t size) { static_cast<RowWriter*>(rows->engine)->AddText(size); };
}

RowWriter::~RowWriter() = default;

RowWriter::Node RowWriter::MakeNode(const Type& type, const MrField* field, ColumnBuilder& builder, MrColumn& column) {
  Node node{type, &builder, &column};
  column.field = field;
  column.children = children_.emplace_back(type.fields().size()).data();
  for (size_t i = 0; i < type.fields().size(); ++i) {
    node.children.push_back(MakeNode(type.fields()[i].type, field->fields + i, builder.child(i), column.children[i]));
  }
  return node;
}

void RowWriter::Grow(MrColumn* elements) {
  if (elements != nullptr) {
    for (Node& node : nodes_) node.GrowIfHolding(elements);
    return;
  }
  rows_.capacity = std::max({size_t{16}, usual_rows_, 2 * rows_.capacity});
  for (Node& node : nodes_) node.Reserve(rows_.capacity);
  changes_.resize(rows_.capacity);
  rows_.changes = reinterpret_cast<uint8_t*>(changes_.data());
}

void RowWriter::AddText(size_t at_least) {
  constexpr size_t kLargestBlock = 64 << 10;
  const size_t size = std::max(at_least, std::clamp(std::max(usual_text_, text_size_), size_t{256}, kLargestBlock));
  const auto block = std::make_shared_for_overwrite<char[]>(size + formats::kChunkPadding);
  text_.emplace_back(block, block.get());
  text_size_ += size;
  rows_.text_next = block.get();
  rows_.text_end = block.get() + size;
}

MrRows* RowWriter::Start() {
  for (Node& node : nodes_) node.Clear();
  rows_.size = rows_.capacity = text_size_ = 0;
  rows_.text_next = rows_.text_end = nullptr;
  text_.clear();
  return &rows_;
}

void RowWriter::Close(Node& node, size_t size, const std::string& name) {
  node.builder->Truncate(size);
  if (const std::string fault = Conform(node.type, *node.builder); !fault.empty()) {
    instance_.Refuse(Fault::kData, fmt::format("column '{}' is {}: {}", name, node.type.ToString(), fault));
  }
  if (node.type.layout() == Layout::kString) {
    for (const Owner& block : text_) node.builder->Retain(block);
  }
  for (Node& child : node.children) Close(child, node.type.layout() == Layout::kList ? child.column->size : size, name);
}

Batch RowWriter::Finish() {
  const size_t size = usual_rows_ = rows_.size;
  usual_text_ = text_size_ - (rows_.text_end - rows_.text_next);
  ColumnBuilder unused(Type(), size);
  unused.ResizeNull(size);
  Batch batch{.rows = size, .columns = std::vector<ColumnPtr>(columns_.size(), unused.Finish())};
  const std::span<const Change> changes(changes_.data(), size);
  if (std::ranges::count(changes, Change::kInsert) != std::ssize(changes)) {
    if (instance_.traits().changes == sdk::Changes::kInserts) {
      instance_.Refuse(Fault::kUser, "the connector gives updates or deletes, but its traits say that it only inserts");
    }
    batch.changes = ChangeColumn(changes);
  }
  for (Node& node : nodes_) {
    const size_t slot = node.column - columns_.data();
    const std::string& name = instance_.bindings()[slot].name;
    Close(node, size, name);
    const Column& column = *(batch.columns[slot] = node.builder->Finish());
    for (size_t row = 0; row < size && !node.type.nullable() && column.nulls() != nullptr; ++row) {
      if (column.IsNull(row) && changes[row] != Change::kDelete) {
        instance_.Refuse(Fault::kData, fmt::format("column '{}' is NOT NULL, but a row has no value for it", name));
      }
    }
  }
  return batch;
}

RowViewer::RowViewer(const Instance& instance, const std::vector<int>& sources)
    : instance_(instance),
      sources_(sources),
      evaluation_{.time_zone = instance.info().time_zone},
      columns_(sources.size()) {
  std::vector<ExprPtr> casts;
  for (size_t slot = 0; slot < sources.size(); ++slot) {
    const Binding& binding = instance.bindings()[slot];
    if (sources[slot] >= 0 && binding.type != binding.carried) {
      casts.push_back(BindCast(ColumnRef(sources[slot], binding.type), binding.carried));
    }
  }
  if (!casts.empty()) casts_.emplace(casts, evaluation_);
}

MrColumn RowViewer::ViewOf(const MrField* field, const Column& column) {
  std::vector<MrColumn> children;
  for (size_t i = 0; i < column.children().size(); ++i) children.push_back(ViewOf(field->fields + i, column.child(i)));
  return {.field = field,
          .values = const_cast<char*>(column.values<char>()),
          .nulls = const_cast<uint8_t*>(column.nulls()),
          .children = children.empty() ? nullptr : children_.emplace_back(std::move(children)).data()};
}

MrRows* RowViewer::View(const Batch& batch) {
  children_.clear();
  if (casts_) cast_ = casts_->Evaluate(batch);
  auto cast = cast_.begin();
  for (size_t slot = 0; slot < sources_.size(); ++slot) {
    if (sources_[slot] < 0) continue;
    const Binding& binding = instance_.bindings()[slot];
    columns_[slot] = ViewOf(binding.field, binding.type != binding.carried ? **cast++ : *batch.columns[sources_[slot]]);
  }
  rows_ = {.size = batch.rows,
           .columns = columns_.data(),
           .changes = batch.changes ? const_cast<uint8_t*>(batch.changes->values<uint8_t>()) : nullptr};
  return &rows_;
}

}  // namespace millrace
