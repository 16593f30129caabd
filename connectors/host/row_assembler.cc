#include "connectors/host/row_assembler.h"

#include <algorithm>
#include <numeric>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/columns/column_builder.h"
#include "common/functions/bind.h"

namespace millrace {
namespace {

// Drops the fields of ROWs that `wanted` lacks.
ColumnPtr Project(const ColumnPtr& column, const Type& type, const Type& wanted) {
  if (!type.IsNested() || type == wanted) return column;
  if (type.id() != TypeId::kRow) {
    return ListColumn({column->values<ListRef>(), column->size()},
                      Project(column->children()[0], type.element(), wanted.element()), column->nulls());
  }
  std::vector<ColumnPtr> fields;
  const FieldIndex given(type.fields());
  for (const Field& field : wanted.fields()) {
    const int index = given.Find(field.name);
    fields.push_back(Project(column->children()[index], type.fields()[index].type, field.type));
  }
  return StructColumn(std::move(fields), column->size(), column->nulls());
}

// Hands the strings of a column to a decoder. Those that sit inline are copied to padded memory first.
class MessageFeed {
 public:
  MessageFeed(const ColumnPtr& messages, const std::string& origin) : held_(std::make_shared<Held>(Held{messages})) {
    chunk_.owner = held_;
    chunk_.locate = [this, &origin](size_t /*offset*/) { return fmt::format("{}, message {}", origin, row_ + 1); };
  }

  void Feed(size_t row, formats::Decoder& decoder) {
    row_ = row;
    const StringRef& message = held_->messages->values<StringRef>()[row];
    chunk_.bytes = message.view();
    if (message.is_inline()) {
      std::string& copies = held_->copies;
      if (copies.empty()) copies.resize(held_->messages->size() * StringRef::kInlineSize + formats::kChunkPadding);
      char* copy = copies.data() + row * StringRef::kInlineSize;
      chunk_.bytes = {copy, chunk_.bytes.copy(copy, StringRef::kInlineSize)};
    }
    decoder.DecodeMessage(chunk_);
  }

 private:
  struct Held {
    ColumnPtr messages;
    std::string copies;
  };
  std::shared_ptr<Held> held_;
  formats::Chunk chunk_;
  size_t row_ = 0;
};

int Append(Schema& schema, Field field) {
  schema.push_back(std::move(field));
  return static_cast<int>(schema.size() - 1);
}

// For each row, `first[first_rows[i]]`, or else `second[i]`.
ColumnPtr FirstOrElse(const ColumnPtr& first, RowIndices first_rows, const ColumnPtr& second) {
  std::vector<RowIndex> rows(first_rows.begin(), first_rows.end());
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i] == kNullRow) rows[i] = static_cast<RowIndex>(first->size() + i);
  }
  return Gather(*Concatenate(std::vector{first, second}), rows);
}

}  // namespace

RowAssembler::RowAssembler(const Instance& instance, Schema columns, const Schema& metadata, HostContext& context)
    : format_(instance.table().format), evaluation_{.time_zone = context.info().time_zone} {
  const CheckedTable& table = instance.table();
  const MessageLayout layout(instance);
  CheckAllFilled(instance, layout);
  value_spec_ = {.table = table.name,
                 .option_prefix = format_ ? format_->prefix : "",
                 .columns = layout.value,
                 .context = &context};
  key_spec_ = {.table = table.name, .columns = layout.key, .context = &context};
  const FieldIndex in_value(layout.value);
  for (const Field& column : columns) {
    sources_.push_back(PlanColumn(instance, layout, column, in_value.Find(column.name) >= 0));
  }
  for (const Field& field : metadata) {
    Source& source =
        sources_.emplace_back(Source{field.type, field.type, instance.SlotOf(MR_BIND_METADATA, field.name)});
    if (source.slot >= 0) continue;
    const int offered = FindField(layout.metadata, field.name);
    if (offered < 0) instance.Refuse(Fault::kUser, fmt::format("there is no metadata '{}'", field.name));
    source.in_value = static_cast<int>(value_spec_.projection.size()) +
                      Append(value_spec_.metadata, format_->format.metadata[offered]);
  }

  if (format_) value_decoder_ = MakeDecoder();
  if (!key_spec_.projection.empty()) {
    key_spec_.option_prefix = table.key_format->prefix;
    key_decoder_ = table.key_format->format.make_decoder(key_spec_, table.key_format->options);
  }
  if (format_ && instance.traits().simulates_format) {
    simulator_ = MakeEncoder(instance, *format_, layout.value);
    for (const Field& column : layout.value) simulated_slots_.push_back(instance.SlotOf(MR_BIND_COLUMN, column.name));
  }
  std::vector<ExprPtr> casts;
  for (int slot = 0; slot < std::ssize(instance.bindings()); ++slot) {
    const Binding& binding = instance.bindings()[slot];
    if (!binding.used || binding.what == MR_BIND_KEY || binding.type == binding.carried) continue;
    casts.push_back(BindCast(ColumnRef(slot, binding.carried), binding.type));
    cast_slots_.push_back(slot);
  }
  if (!casts.empty()) casts_.emplace(casts, evaluation_);
}

void RowAssembler::CheckAllFilled(const Instance& instance, const MessageLayout& layout) const {
  std::vector<std::string> offered;
  for (const Binding& binding : instance.bindings()) {
    if (binding.what == MR_BIND_COLUMN || binding.what == MR_BIND_KEY) offered.push_back(binding.name);
  }
  std::vector<std::string> problems;
  const FieldIndex in_value(layout.value);
  for (const Field& column : instance.table().columns) {
    if (in_value.Find(column.name) >= 0 || std::ranges::count(layout.key_columns, column.name) > 0 ||
        instance.SlotOf(MR_BIND_COLUMN, column.name) >= 0 || instance.SlotOf(MR_BIND_KEY, column.name) >= 0) {
      continue;
    }
    problems.push_back(fmt::format("{} has no column '{}'.{}", instance.table().connector->Title(), column.name,
                                   DidYouMean(column.name, offered)));
  }
  if (problems.empty()) return;
  instance.Refuse(Fault::kUser, Join(problems, "\n  ") + (offered.empty() ? " Is the option 'format' missing?"
                                                                          : " It has: " + Join(offered, ", ") + "."));
}

RowAssembler::Source RowAssembler::PlanColumn(const Instance& instance, const MessageLayout& layout,
                                              const Field& wanted, bool in_value) {
  Source source{.type = wanted.type};
  const auto in_key = std::ranges::find(layout.key_columns, wanted.name);
  const int slot = instance.SlotOf(MR_BIND_COLUMN, wanted.name);
  if (slot < 0 && instance.SlotOf(MR_BIND_KEY, wanted.name) >= 0) return source;
  if (in_value) {
    source.in_value = Append(value_spec_.projection, wanted);
  } else if (slot >= 0) {
    source.slot = slot;
    source.bound_type = instance.bindings()[slot].type;
  }
  if (in_key != layout.key_columns.end()) {
    source.in_key = Append(key_spec_.projection, {layout.key[in_key - layout.key_columns.begin()].name, wanted.type});
  }
  return source;
}

std::unique_ptr<formats::Decoder> RowAssembler::MakeDecoder() const {
  return format_->format.make_decoder(value_spec_, format_->options);
}

Batch RowAssembler::Cast(Batch slots) {
  if (!casts_) return slots;
  std::vector<ColumnPtr> cast = casts_->Evaluate(slots);
  for (size_t i = 0; i < cast.size(); ++i) slots.columns[cast_slots_[i]] = std::move(cast[i]);
  return slots;
}

Batch RowAssembler::FromFile(const Batch& decoded, const Batch& constants) const {
  Batch batch{.rows = decoded.rows, .changes = decoded.changes};
  batch.columns.reserve(sources_.size());
  for (const Source& source : sources_) {
    batch.columns.push_back(
        source.slot < 0
            ? decoded.columns[source.in_value]
            : Repeat(*Project(constants.columns[source.slot], source.bound_type, source.type), 0, decoded.rows));
  }
  return batch;
}

ColumnPtr RowAssembler::Decoded::Pick(int column) const {
  return in_step ? batch.columns[column] : GatherOrNull(*batch.columns[column], rows);
}

// A row with no message stays one row.
RowAssembler::Decoded RowAssembler::DecodeValues(const ColumnPtr& messages, const std::string& origin) {
  Decoded decoded;
  MessageFeed feed(messages, origin);
  RowIndex next = 0;
  RowIndex unaccounted = 0;
  // The fast path gives one row for each message.
  const auto account_until = [&](RowIndex end) {
    for (RowIndex row = unaccounted; row < end; ++row) {
      source_rows_.push_back(row);
      decoded.rows.push_back(next++);
    }
    unaccounted = end + 1;
  };
  std::vector<StringRef> texts(messages->values<StringRef>(), messages->values<StringRef>() + messages->size());
  int64_t bytes = 0;
  for (size_t row = 0; row < texts.size(); ++row) {
    if (messages->IsNull(row)) texts[row] = StringRef();
    bytes += std::ssize(texts[row].view());
  }
  value_spec_.context->Count("read_bytes", bytes);
  value_decoder_->DecodeMessages(texts, [&](size_t index) {
    const auto row = static_cast<RowIndex>(index);
    account_until(row);
    if (messages->IsNull(row)) {
      source_rows_.push_back(row);
      decoded.rows.push_back(kNullRow);
      decoded.in_step = false;
      return;
    }
    feed.Feed(row, *value_decoder_);
    for (const size_t end = value_decoder_->rows(); next < end; ++next) {
      source_rows_.push_back(row);
      decoded.rows.push_back(next);
    }
  });
  account_until(static_cast<RowIndex>(messages->size()));
  decoded.batch = value_decoder_->TakeBatch();
  return decoded;
}

RowAssembler::Decoded RowAssembler::DecodeKeys(const ColumnPtr& keys, const std::string& origin) {
  Decoded decoded;
  MessageFeed feed(keys, origin);
  for (const RowIndex row : source_rows_) {
    const size_t before = key_decoder_->rows();
    if (!keys->IsNull(row)) feed.Feed(row, *key_decoder_);
    decoded.in_step &= key_decoder_->rows() == before + 1;
    decoded.rows.push_back(key_decoder_->rows() > before ? static_cast<RowIndex>(before) : kNullRow);
  }
  decoded.batch = key_decoder_->TakeBatch();
  return decoded;
}

ColumnPtr RowAssembler::Simulate(const Batch& slots) {
  const auto bytes = std::make_shared<std::string>();
  std::vector<size_t> ends;
  simulator_->Encode({.rows = slots.rows, .columns = PickColumns(slots, simulated_slots_)}, *bytes, ends);
  bytes->append(formats::kChunkPadding, '\0');
  ColumnBuilder messages(Type::Bytes(), ends.size());
  messages.Retain(bytes);
  for (size_t row = 0, begin = 0; row < ends.size(); begin = ends[row++]) {
    messages.Append(StringRef(bytes->data() + begin, ends[row] - begin));
  }
  return messages.Finish();
}

Batch RowAssembler::FromSlots(const Batch& uncast, const std::string& origin) {
  Batch slots = Cast(uncast);
  source_rows_.clear();
  Decoded value;
  if (value_decoder_) {
    value = DecodeValues(simulator_ ? Simulate(slots) : slots.columns[MR_SLOT_MESSAGE], origin);
  } else {
    source_rows_.resize(slots.rows);
    std::iota(source_rows_.begin(), source_rows_.end(), 0);
  }
  const Decoded key = key_decoder_ ? DecodeKeys(slots.columns[MR_SLOT_MESSAGE_KEY], origin) : Decoded();
  const bool one_to_one = !value_decoder_ || (source_rows_.size() == slots.rows &&
                                              std::ranges::adjacent_find(source_rows_) == source_rows_.end());
  const auto spread = [&](const ColumnPtr& column) {
    return one_to_one || !column ? column : Gather(*column, source_rows_);
  };

  Batch batch{.rows = source_rows_.size(), .changes = spread(slots.changes)};
  if (value.batch.changes) {
    std::vector<Change> changes(batch.rows);
    for (size_t i = 0; i < batch.rows; ++i)
      changes[i] = value.rows[i] == kNullRow ? batch.change(i) : value.batch.change(value.rows[i]);
    batch.changes = ChangeColumn(changes);
  }
  for (const Source& source : sources_) {
    ColumnPtr& column = batch.columns.emplace_back();
    if (source.slot >= 0) {
      column = spread(Project(slots.columns[source.slot], source.bound_type, source.type));
    } else if (source.in_value >= 0 && (source.in_key < 0 || value.in_step)) {
      column = value.Pick(source.in_value);
    } else if (source.in_key >= 0) {
      column = key.Pick(source.in_key);
      if (source.in_value >= 0) column = FirstOrElse(value.batch.columns[source.in_value], value.rows, column);
    }
  }
  return batch;
}

}  // namespace millrace
