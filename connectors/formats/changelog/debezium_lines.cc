#include "connectors/formats/changelog/debezium_lines.h"

#include <algorithm>

#include "common/base/text.h"

namespace millrace::formats {
namespace {

Schema MessageOf(const Schema& row, bool includes_schema) {
  const Schema event = {{"before", Type::Row(row)}, {"after", Type::Row(row)}, {"op", Type::String()}};
  return includes_schema ? Schema{{"payload", Type::Row(event)}} : event;
}

// JsonReader would take "OP" for "op", and an envelope's keys are exact.
bool SpellsExactly(const JsonToken& object, std::initializer_list<std::string_view> names) {
  for (const JsonToken* key = object.first(); key != object.next(); key = key->next_key()) {
    const auto is_misspelt = [&](std::string_view name) {
      return key->text != name && EqualsIgnoreCase(key->text, name);
    };
    if (key->has_escapes || std::ranges::any_of(names, is_misspelt)) return false;
  }
  return true;
}

}  // namespace

DebeziumLines::DebeziumLines(const DecoderSpec& spec, const sdk::Options& options)
    : includes_schema_(options.Boolean("schema-include")),
      events_(MessageOf(spec.projection, includes_schema_)),
      reader_({"", Type::Row(MessageOf(spec.columns, includes_schema_))}, &events_.root().type(), &events_.root(),
              {ValueSyntax(spec, options)}) {}

bool DebeziumLines::HasPlainKeys(const JsonToken& message) const {
  const JsonToken* event = includes_schema_ ? message.Find("payload") : &message;
  return event != nullptr && event->kind == JsonKind::kObject && SpellsExactly(message, {"payload"}) &&
         SpellsExactly(*event, {"before", "after", "op"});
}

bool DebeziumLines::IsWhole(size_t event) {
  std::vector<SlotColumn>& members = (includes_schema_ ? events_.root().children()[0] : events_.root()).children();
  const std::string_view op = members[kOp].values<StringRef>()[event].view();
  const bool has_before = members[kBefore].nulls()[event] == 0;
  const bool has_after = members[kAfter].nulls()[event] == 0;
  // Which of them comes next cannot be predicted.
  const char letter = op.size() == 1 ? op[0] : '?';
  return (((letter == 'c') | (letter == 'r')) & has_after) | ((letter == 'd') & has_before) |
         ((letter == 'u') & has_before & has_after);
}

void DebeziumLines::Match(const LineBlock& block, const Owner& text, size_t first_slot, LineFlags& matched,
                          JsonTape& tape) {
  events_.Retain(text);
  const size_t first_event = events_.Claim(block.size);
  events_.KeepRange(first_event, block.size);
  LineCursors others = shapes_.Match(block, first_event, matched, tape);
  event_of_slot_.resize(first_slot + block.size, kNullRow);
  for (size_t line = 0; line < block.size; ++line) {
    matched[line] = matched[line] != 0 && IsWhole(first_event + line) ? 1 : 0;
    if (matched[line] != 0) event_of_slot_[first_slot + line] = static_cast<RowIndex>(first_event + line);
  }
  for (const LineCursor cursor :
       shapes_.may_learn() ? std::span(others.begin(), others.end()) : std::span<LineCursor>()) {
    const JsonToken* message = ParseObjectLine(block.line(cursor.line), tape);
    ValueFaults faults;
    if (message != nullptr && HasPlainKeys(*message) && reader_.Read(*message, first_event + cursor.line, faults)) {
      return shapes_.Learn(block.line(cursor.line), *message, reader_);
    }
  }
}

Batch DebeziumLines::Complete(const Batch& decoded, RowIndices slots) {
  const Batch messages = events_.Take();
  const std::vector<ColumnPtr>& members = includes_schema_ ? messages.columns[0]->children() : messages.columns;
  // Among all that came before an event, then all that came after one, and then the decoded rows.
  const auto events = static_cast<RowIndex>(messages.rows);
  std::vector<RowIndex> rows(2 * slots.size());
  std::vector<Change> changes(rows.size());
  size_t count = 0;
  const auto add_if = [&](bool wanted, RowIndex row, Change change) {
    rows[count] = row;
    changes[count] = change;
    count += wanted ? 1 : 0;
  };
  for (RowIndex row = 0, others = 0; row < slots.size(); ++row) {
    const RowIndex event = slots[row] < event_of_slot_.size() ? event_of_slot_[slots[row]] : kNullRow;
    if (event == kNullRow) {
      add_if(true, 2 * events + row, decoded.change(others++));
      continue;
    }
    const char op = members[kOp]->text(event)[0];
    add_if((op == 'u') | (op == 'd'), event, op == 'u' ? Change::kUpdateBefore : Change::kDelete);
    add_if(op != 'd', events + event, op == 'u' ? Change::kUpdateAfter : Change::kInsert);
  }
  event_of_slot_.clear();
  Batch batch{.rows = count, .changes = ChangeColumn({changes.data(), count})};
  for (size_t i = 0; i < decoded.columns.size(); ++i) {
    const ColumnPtr parts[] = {members[kBefore]->children()[i], members[kAfter]->children()[i], decoded.columns[i]};
    batch.columns.push_back(Gather(*Concatenate(parts), {rows.data(), count}));
  }
  return batch;
}

}  // namespace millrace::formats
