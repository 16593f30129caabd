#include "connectors/formats/json/json_reader.h"

#include <algorithm>
#include <bit>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/types/field_index.h"
#include "common/values/json_text.h"
#include "common/values/numbers.h"

namespace millrace::formats {
namespace {

// As Jackson prints a tree, which holds a number with a fraction as a double.
void AppendCompact(const JsonToken& value, std::string& scratch, std::string& out) {
  double number = 0;
  if (value.kind == JsonKind::kString) {
    AppendJsonString(value.Unescaped(scratch), out);
  } else if (value.kind == JsonKind::kNumber && value.text.find_first_of(".eE") != std::string_view::npos &&
             ParseDouble(value.text, number) && number - number == 0) {
    char text[kMaxNumberText];
    out.append(text, FormatDouble(number, text));
  } else if (value.kind < JsonKind::kArray) {
    out += value.text;
  } else {
    out += value.text.front();
    bool is_key = false;
    for (const JsonToken* member = value.first(); member != value.next(); member = member->next()) {
      if (member != value.first()) out += is_key ? ':' : ',';
      is_key = value.kind == JsonKind::kObject && !is_key;
      AppendCompact(*member, scratch, out);
    }
    out += value.text.back();
  }
}

size_t CountMembers(const JsonToken& container) {
  size_t count = 0;
  for (const JsonToken* member = container.first(); member != container.next(); member = member->next()) ++count;
  return container.kind == JsonKind::kObject ? count / 2 : count;
}

bool HasOnlyTextKeys(const Type& type) {
  if ((type.id() == TypeId::kMap || type.id() == TypeId::kMultiset) && !type.key().IsText()) return false;
  for (const Field& field : type.fields()) {
    if (!HasOnlyTextKeys(field.type)) return false;
  }
  return true;
}

}  // namespace

JsonReader::Key::Key(std::string_view padded) : text(padded) {
  const size_t head_size = std::min(text.size(), sizeof(head));
  const uint64_t mask = head_size == 0 ? 0 : ~uint64_t{0} >> (64 - 8 * head_size);
  head = Load<uint64_t>(text.data()) & mask;
  tail = Load<uint64_t>(text.data() + text.size() - head_size) & mask;
}

size_t JsonReader::Key::Hash() const {
  constexpr uint64_t kLowerCase = 0x2020202020202020;
  constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
  const uint64_t hash = std::rotl(((head | kLowerCase) + text.size()) * kOdd, 32) ^ (tail | kLowerCase);
  return (hash ^ hash >> 32) * kOdd >> 40;
}

inline bool JsonReader::HasName(const Key& key) const {
  return name_head_ == key.head && name_tail_ == key.tail && name_.size() == key.text.size() &&
         (name_.size() <= 2 * sizeof(key.head) || name_ == key.text);
}

JsonReader::JsonReader(const Field& declared, const Type* wanted, SlotColumn* column, const Settings& settings)
    : name_(declared.name), id_(declared.type.id()), column_(column), requires_fields_(settings.requires_fields) {
  if (is_row()) {
    children_.reserve(declared.type.fields().size());
    const Schema none;
    const FieldIndex wanted_fields(wanted == nullptr ? none : wanted->fields());
    for (const Field& field : declared.type.fields()) {
      const int index = wanted_fields.Find(field.name);
      SlotColumn* child = index < 0 ? nullptr : &column->children()[index];
      children_.emplace_back(field, index < 0 ? nullptr : &child->type(), child, settings);
    }
    IndexFields();
  } else if (column == nullptr) {
    return;
  } else if (id_ == TypeId::kArray) {
    children_.emplace_back(declared.type.fields()[0], &wanted->element(), column->children().data(), settings);
  } else if (declared.type.IsNested()) {
    SlotColumn& value = column->children()[0].children()[1];
    children_.emplace_back(declared.type.element().fields()[1], &value.type(), &value, settings);
  } else {
    parser_.emplace(*column, settings.syntax);
  }
}

void JsonReader::IndexFields() {
  field_index_.assign(std::bit_ceil(4 * children_.size() + 1), -1);
  const size_t mask = field_index_.size() - 1;
  for (size_t field = 0; field < children_.size(); ++field) {
    JsonReader& child = children_[field];
    const std::string padded = child.name_ + std::string(sizeof(uint64_t), '\0');
    const Key key(std::string_view(padded).substr(0, child.name_.size()));
    child.name_head_ = key.head;
    child.name_tail_ = key.tail;
    size_t at = key.Hash();
    while (field_index_[at & mask] >= 0) ++at;
    field_index_[at & mask] = static_cast<int>(field);
  }
}

JsonReader* JsonReader::FindField(const Key& key) {
  JsonReader* loose = nullptr;
  const size_t mask = field_index_.size() - 1;
  for (size_t at = key.Hash(); field_index_[at & mask] >= 0; ++at) {
    JsonReader& field = children_[field_index_[at & mask]];
    if (field.HasName(key)) return &field;
    if (loose == nullptr && field.name_.size() == key.text.size() && EqualsIgnoreCase(field.name_, key.text))
      loose = &field;
  }
  return loose;
}

bool JsonReader::Read(const JsonToken& value, size_t slot, ValueFaults& faults) {
  if (value.kind == JsonKind::kNull) return true;
  if (parser_) return ReadScalar(value, slot, faults);
  const bool is_array = id_ == TypeId::kArray;
  if (value.kind != (is_array ? JsonKind::kArray : JsonKind::kObject)) {
    return faults.Add(value.text.data(), [&] {
      const std::string subject = column_->name().empty() ? "a row" : fmt::format("column `{}`", column_->name());
      return fmt::format("{} needs a JSON {}, not '{}'", subject, is_array ? "array" : "object", Excerpt(value.text));
    });
  }
  if (is_row()) return ReadRow(value, slot, faults, false);
  return is_array ? ReadArray(value, slot, faults) : ReadMap(value, slot, faults);
}

bool JsonReader::ReadScalar(const JsonToken& value, size_t slot, ValueFaults& faults) {
  const bool wants_text = id_ == TypeId::kVarchar || id_ == TypeId::kChar;
  const std::string_view text = value.Unescaped(scratch_);
  bool converts = false;
  if (value.kind == JsonKind::kNumber && !wants_text) {
    converts = parser_->ParseJsonNumber(text, slot);
  } else if (value.kind < JsonKind::kArray) {
    const bool is_word_for_bytes = value.kind == JsonKind::kBoolean && column_->type().IsBinary();
    converts = !is_word_for_bytes && parser_->Parse(text, !value.has_escapes, slot);
  } else if (wants_text) {
    std::string compact;
    compact.reserve(text.size());
    AppendCompact(value, scratch_, compact);
    converts = parser_->Parse(compact, false, slot);
  }
  return converts || faults.Add(value.text.data(), [&] { return parser_->Explain(text); });
}

bool JsonReader::ReadRow(const JsonToken& object, size_t slot, ValueFaults& faults, bool overwrites) {
  column_->nulls()[slot] = 0;
  visit_ += 2;
  JsonReader* const end = children_.data() + children_.size();
  JsonReader* expected = children_.data();
  for (const JsonToken* key = object.first(); key != object.next(); key = key->next_key()) {
    const Key name(key->Unescaped(scratch_));
    const bool is_expected = expected != end && expected->HasName(name);
    JsonReader* field = is_expected ? expected : FindField(name);
    if (field == nullptr) continue;
    expected = field + 1;
    if (field->column_ == nullptr) continue;
    // Of two keys for one field the exact one wins, else the later.
    const uint64_t rank = visit_ + (is_expected || field->HasName(name) ? 1 : 0);
    if (field->met_at_ > rank) continue;
    if (field->met_at_ >= visit_ || overwrites) field->column_->SetNull(slot);
    field->met_at_ = rank;
    if (!field->Read(key->value(), slot, faults)) return false;
  }
  return !requires_fields_ || CheckAllPresent(object, faults);
}

bool JsonReader::CheckAllPresent(const JsonToken& object, ValueFaults& faults) const {
  for (const JsonReader& field : children_) {
    if (field.column_ == nullptr || field.met_at_ >= visit_) continue;
    return faults.Add(object.text.data(), [&] { return fmt::format("column `{}` is missing", field.column_->name()); });
  }
  return true;
}

bool JsonReader::ReadArray(const JsonToken& array, size_t slot, ValueFaults& faults) {
  size_t next = column_->SetList(slot, CountMembers(array));
  for (const JsonToken* element = array.first(); element != array.next(); element = element->next()) {
    if (!children_[0].Read(*element, next++, faults)) return false;
  }
  return true;
}

bool JsonReader::ReadMap(const JsonToken& object, size_t slot, ValueFaults& faults) {
  size_t next = column_->SetList(slot, CountMembers(object));
  SlotColumn& keys = column_->children()[0].children()[0];
  for (const JsonToken* key = object.first(); key != object.next(); key = key->next_key()) {
    keys.SetText(next, key->Unescaped(scratch_), !key->has_escapes);
    if (!children_[0].Read(key->value(), next++, faults)) return false;
  }
  column_->DropRepeatedKeys(slot);
  return true;
}

void CheckJsonColumns(const std::string& table, const Schema& columns) {
  for (const Field& column : columns) {
    if (HasOnlyTextKeys(column.type)) continue;
    Fail(Fault::kUser, "table {}: column `{}` is {}, but the keys of a JSON object are strings", table, column.name,
         column.type.ToString());
  }
}

}  // namespace millrace::formats
