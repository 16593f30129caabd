#include <algorithm>

#include "common/values/simd_targets.h"
#include "connectors/formats/csv/field_reader.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "connectors/formats/csv/match_lines.cc"
#include <hwy/foreach_target.h>

#include "connectors/formats/records/scan-inl.h"

HWY_BEFORE_NAMESPACE();
namespace millrace::formats::HWY_NAMESPACE {
namespace {

struct IsByteOrLineBreak {
  template <typename Tag, typename Vector>
  HWY_INLINE auto operator()(Tag tag, Vector bytes, size_t /*offset*/) const {
    return hn::Or(hn::Eq(bytes, hn::Set(tag, wanted)),
                  hn::Or(hn::Eq(bytes, hn::Set(tag, '\n')), hn::Eq(bytes, hn::Set(tag, '\r'))));
  }
  uint8_t wanted;
};

// Finds one field of lines that hold no escape character. Its functions return the next field's start, or nullptr.
struct FieldScanner {
  // `end` is where the field's text, with any quotes, ends.
  HWY_INLINE const char* Close(const char* end) const {
    if (HWY_LIKELY(*end == terminator)) return end + 1;
    if (terminator != '\n') return nullptr;
    end += *end == delimiter ? 1 : 0;
    end += *end == '\r' ? 1 : 0;
    return *end == '\n' ? end + 1 : nullptr;
  }

  HWY_INLINE const char* Scan(const char* at, CsvField& field) const {
    if (HWY_LIKELY(*at != quote)) {
      const char* end = FindFirst(at, IsByteOrLineBreak{static_cast<uint8_t>(delimiter)}, is_likely_short);
      field.text = std::string_view(at, end - at);
      return Close(end);
    }
    field.is_quoted = true;
    for (const char* end = at + 1;; end += 2) {
      end = FindFirst(end, IsByteOrLineBreak{static_cast<uint8_t>(quote)}, is_likely_short);
      if (HWY_UNLIKELY(*end != quote)) return nullptr;
      field.text = std::string_view(at + 1, end - at - 1);
      if (HWY_LIKELY(end[1] != quote)) return Close(end + 1);
      field.has_escapes = true;
    }
  }

  char delimiter;
  char terminator;
  int quote;  // Beyond a char's range if there is none.
  bool is_likely_short = false;
};

// Leaves out the lines that may be no plain record: blank ones, comments, bare delimiters and those with escapes.
void ChooseLines(const CsvDialect& dialect, const LineBlock& block, LineCursors& lines) {
  const char delimiter = dialect.delimiter[0];
  const bool allows_comments = dialect.allows_comments;
  const std::optional<char> escape = dialect.escape;
  LineCursor* next = lines.begin();
  for (uint32_t index = 0; index < block.size; ++index) {
    const std::string_view line = block.line(index);
    const char first = *line.data();
    if (HWY_UNLIKELY(first == delimiter || first == ' ' || (first >= '\t' && first <= '\r') || first == '#')) {
      const char blanks[] = {delimiter, ' ', '\t', '\r'};
      const bool is_blank = line.find_first_not_of(std::string_view(blanks, 4)) == std::string_view::npos;
      if (is_blank || (allows_comments && (first == ' ' || first == '#'))) continue;
    }
    if (escape && line.find(*escape) != std::string_view::npos) continue;
    *next++ = {block.starts[index], index};
  }
  lines.size = next - lines.begin();
}

// Reads the usual spellings of the usual types.
void ReadQuickly(const CsvDialect& dialect, CsvFieldReader& reader, FieldScanner scanner, const LineBlock& block,
                 size_t first, LineCursors& from, LineCursors& to) {
  const char* base = block.base;
  SlotColumn& column = reader.column();
  const Type& type = column.type();
  const auto may_be_in_number = [](char c) { return IsDigit(c) || c == '-' || c == '.'; };
  const std::string null_literal = dialect.null_literal.value_or("");
  const bool are_digits_plain = std::ranges::none_of(null_literal, IsDigit) && !may_be_in_number(scanner.delimiter) &&
                                !may_be_in_number(static_cast<char>(scanner.quote));
  if (type.IsText()) {
    const size_t null_size = dialect.null_literal ? null_literal.size() : std::string_view::npos;
    Advance(base, from, to,
            [=, slots = LineSlots<StringRef>(column, first)](const char* at, size_t line) HWY_ATTR -> const char* {
              CsvField field;
              const char* next = scanner.Scan(at, field);
              if (HWY_UNLIKELY(next == nullptr || field.has_escapes)) return nullptr;
              if (field.text.size() == null_size) return null_size == 0 ? next : nullptr;
              StorePaddedText(field.text.data(), field.text.size(), slots.Fill(line));
              return next;
            });
  } else if (type.IsNumeric() && are_digits_plain &&
             (type.IsInteger() || reader.parser().syntax().has_plain_numbers())) {
    // What is stored for a field that goes on is replaced, or its line is dropped.
    WithNumberScanner(column, first, block.size, [&](const auto& scan_number) HWY_ATTR {
      Advance(base, from, to, [scanner, scan_number](const char* at, size_t line) HWY_ATTR {
        const char* end = scan_number(at, line);
        return scanner.Close(HWY_LIKELY(end != nullptr) ? end : at);  // An empty field is NULL.
      });
    });
  } else if (type.IsTimestamp() && are_digits_plain &&
             std::string_view(" :+TZzUC").find(scanner.delimiter) == std::string_view::npos) {
    Advance(base, from, to,
            [scanner, slots = LineSlots<Int128>(column, first), memo = reader.parser().timestamp_memo()](
                const char* at, size_t line) HWY_ATTR -> const char* {
              const size_t quotes = *at == scanner.quote ? 1 : 0;
              Int128 value = 0;
              if (!memo.Read(at + quotes, value) || (quotes != 0 && at[memo.size() + 1] != *at)) return nullptr;
              const char* next = scanner.Close(at + memo.size() + 2 * quotes);
              if (HWY_LIKELY(next != nullptr)) *slots.Fill(line) = value;
              return next;
            });
  }
}

}  // namespace

void MatchLines(const CsvDialect& dialect, std::span<CsvFieldReader* const> readers, const LineBlock& block,
                size_t first_slot, LineFlags& matched) {
  LineCursors lists[2];
  ChooseLines(dialect, block, lists[0]);
  FieldScanner scanner{dialect.delimiter[0], dialect.delimiter[0], dialect.quote ? *dialect.quote : 256};
  ValueFaults faults;
  for (size_t index = 0; index < readers.size(); ++index) {
    LineCursors& from = lists[index % 2];
    LineCursors& to = lists[1 - index % 2];
    to.size = 0;
    if (index + 1 == readers.size()) scanner.terminator = '\n';
    if (dialect.skips_spaces && index > 0) {
      for (LineCursor& cursor : from) {
        while (block.base[cursor.offset] == ' ') ++cursor.offset;
      }
    }
    if (CsvField sample; from.size > 0) {
      scanner.Scan(block.base + from.begin()->offset, sample);
      scanner.is_likely_short = sample.text.size() <= LineBlock::kShortValue;
    }
    CsvFieldReader* reader = readers[index];
    if (reader == nullptr) {
      Advance(block.base, from, to, [scanner](const char* at, size_t) HWY_ATTR {
        CsvField field;
        return scanner.Scan(at, field);
      });
      continue;
    }
    ReadQuickly(dialect, *reader, scanner, block, first_slot, from, to);
    if (from.size == 0) continue;
    Advance(block.base, from, to, [=, &faults](const char* at, size_t line) HWY_ATTR {
      CsvField field;
      const char* next = scanner.Scan(at, field);
      return next != nullptr && reader->Read(field, first_slot + line, faults) ? next : nullptr;
    });
  }
  for (const LineCursor cursor : lists[readers.size() % 2]) matched[cursor.line] = 1;
}

}  // namespace millrace::formats::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace millrace::formats {

HWY_EXPORT(MatchLines);

void MatchCsvLines(const CsvDialect& dialect, std::span<CsvFieldReader* const> readers, const LineBlock& block,
                   size_t first_slot, LineFlags& matched) {
  HWY_DYNAMIC_DISPATCH(MatchLines)(dialect, readers, block, first_slot, matched);
}

}  // namespace millrace::formats
#endif
