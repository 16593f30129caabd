#include "connectors/formats/csv/csv_encoder.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/utf8.h"
#include "connectors/formats/csv/dialect.h"
#include "connectors/formats/records/output.h"
#include "connectors/formats/text/value_writer.h"

namespace millrace::formats {
namespace {

// Flink quotes any longer text, in UTF-16 units, without looking at it.
constexpr size_t kLongestBareText = 24;

struct ColumnWriter {
  ColumnWriter(const Field& field, ValueWriter::Style style)
      : name(field.name), type(field.type), writer(field.type, style) {
    for (const Field& part : type.fields()) parts.emplace_back(part, style);
  }

  std::string name;
  Type type;
  ValueWriter writer;
  std::vector<ColumnWriter> parts;
};

class CsvEncoder final : public Encoder {
 public:
  CsvEncoder(const EncoderSpec& spec, const sdk::Options& options)
      : spec_(spec),
        dialect_(spec.table, spec.option_prefix, spec.columns, options),
        null_text_(dialect_.null_literal.value_or("")),
        has_decimal_comma_(options.String("decimal-separator") == ","),
        escapes_formulas_(options.Boolean("escape-formulas")),
        writes_header_(dialect_.header == CsvDialect::Header::kPresent && spec.as_stream),
        quote_(dialect_.quote.value_or('"')),
        escape_(dialect_.escape.value_or(quote_)),
        least_safe_(std::max<uint8_t>({static_cast<uint8_t>(dialect_.delimiter[0]), quote_, '\r'}) + 1),
        are_numbers_bare_(!has_decimal_comma_ && dialect_.delimiter.find_first_of("0123456789+-.EINaefilnrstuy") != 0) {
    using enum ValueWriter::Decimals;
    const bool is_plain = options.String("write-bigdecimal-in-scientific-notation") == "false";
    for (const Field& column : spec.columns)
      columns_.emplace_back(column, ValueWriter::Style{is_plain ? kPlain : kShortest});
    // A line with nothing on it would be read as no row.
    const bool is_lone_string = spec.columns.size() == 1 && spec.columns[0].type.layout() == Layout::kString;
    marks_empty_rows_ = dialect_.quote && (writes_header_ || (spec.columns.size() == 1 && !is_lone_string));
  }

  void Encode(const Batch& batch, std::string& bytes, std::vector<size_t>& ends) override {
    const std::string delimiter = dialect_.delimiter;
    EncodeRows(batch, spec_.as_stream, bytes, ends, [&](size_t row, Output& out) {
      const size_t begin = out.size();
      for (size_t i = 0; i < columns_.size(); ++i) {
        if (i > 0) delimiter.size() == 1 ? out.Append(delimiter[0]) : out.Append(delimiter);
        WriteField(columns_[i], *batch.columns[i], row, out);
      }
      if (marks_empty_rows_ && out.size() - begin == (columns_.size() - 1) * delimiter.size()) WriteQuoted("", out);
    });
  }

  std::string FileHeader() const override {
    std::string header;
    std::vector<size_t> ends;
    EncodeRows(Batch{.rows = writes_header_ ? 1U : 0U}, true, header, ends, [&](size_t, Output& out) {
      for (const ColumnWriter& column : columns_) {
        if (&column != columns_.data()) out.Append(dialect_.delimiter);
        WriteText(column, column.name, out);
      }
    });
    return header;
  }

 private:
  void WriteField(ColumnWriter& column, const Column& values, size_t row, Output& out) {
    if (values.IsNull(row)) return out.Append(null_text_);
    if (column.type.IsText() && !escapes_formulas_) return WriteText(column, values.text(row), out);
    if (column.writer.is_bare() && are_numbers_bare_) {
      return out.Commit(column.writer.Write(values, row, out.Room(ValueWriter::kMaxText)));
    }
    WriteText(column, column.type.IsNested() ? JoinParts(column, values, row) : TextOf(column, values, row), out);
  }

  // It lasts until the next call.
  std::string_view TextOf(ColumnWriter& column, const Column& values, size_t row) {
    if (values.IsNull(row)) return null_text_;
    if (column.type.IsBinary()) return ToBase64(values.text(row), scratch_);
    if (column.type.IsText()) {
      const std::string_view text = values.text(row);
      return escapes_formulas_ && text.find_first_of("=+-@\t\r") == 0 ? scratch_.assign("'").append(text) : text;
    }
    char* end = column.writer.Write(values, row, digits_);
    if (has_decimal_comma_ && column.type.IsNumeric()) std::replace(digits_, end, '.', ',');
    return {digits_, end};
  }

  std::string_view JoinParts(ColumnWriter& column, const Column& values, size_t row) {
    const bool is_array = column.type.id() == TypeId::kArray;
    const ListRef list =
        is_array ? values.values<ListRef>()[row] : ListRef{0, static_cast<uint32_t>(column.parts.size())};
    joined_.clear();
    for (size_t i = 0; i < list.size; ++i) {
      const std::string_view text = is_array ? TextOf(column.parts[0], values.child(0), list.offset + i)
                                             : TextOf(column.parts[i], values.child(i), row);
      if (text.find(dialect_.element_delimiter) != std::string_view::npos) {
        Fail(Fault::kData,
             "table {}, column `{}`: '{}' would be read as several parts. Set '{}array-element-delimiter'.",
             spec_.table, column.name, Excerpt(text), spec_.option_prefix);
      }
      if (i > 0) joined_ += dialect_.element_delimiter;
      joined_ += text;
    }
    return joined_;
  }

  bool NeedsQuotes(std::string_view text) const {
    if (text.size() > kLongestBareText) {
      if (static_cast<uint8_t>(text[0] | text[kLongestBareText]) < 0x80 && IsAscii(text.substr(0, kLongestBareText)))
        return true;
      const auto starts_pair = [](uint8_t byte) { return byte >= 0xF0; };
      if (CountCharacters(text) + std::ranges::count_if(text, starts_pair) > kLongestBareText) return true;
    }
    const uint8_t least_safe = least_safe_;
    const uint8_t escape = escape_;
    return AnyByte(text, [=](ByteVector bytes) { return (bytes < least_safe) | (bytes == escape) | (bytes == '\\'); });
  }

  void WriteText(const ColumnWriter& column, std::string_view text, Output& out) const {
    if (!dialect_.quote) return WriteUnquoted(column, text, out);
    NeedsQuotes(text) ? WriteQuoted(text, out) : out.Append(text);
  }

  void WriteQuoted(std::string_view text, Output& out) const {
    const uint8_t quote = quote_;
    const uint8_t escape = escape_;
    const bool has_specials = AnyByte(text, [=](ByteVector bytes) { return (bytes == quote) | (bytes == escape); });
    char* at = out.Room((has_specials ? 2 : 1) * text.size() + 2);
    *at++ = static_cast<char>(quote);
    if (has_specials) {
      for (const uint8_t byte : text) {
        at[0] = at[1] = static_cast<char>(byte);
        at += byte == quote || byte == escape ? 2 : 1;
      }
    } else {
      CopyBytes(at, text.data(), text.size());
      at += text.size();
    }
    *at = static_cast<char>(quote);
    out.Commit(at + 1);
  }

  void WriteUnquoted(const ColumnWriter& column, std::string_view text, Output& out) const {
    for (size_t i = 0; i < text.size(); ++i) {
      const char byte = text[i];
      const bool is_delimiter = byte == dialect_.delimiter[0] && text.substr(i).starts_with(dialect_.delimiter);
      const bool is_special = is_delimiter || byte == '\n' || byte == '\r' || byte == dialect_.escape;
      if (is_special && !dialect_.escape) {
        Fail(Fault::kData,
             "table {}, column `{}`: '{}' holds the delimiter or a line break. Allow quotes, or set "
             "'{}escape-character'.",
             spec_.table, column.name, Excerpt(text), spec_.option_prefix);
      }
      if (is_special) out.Append(*dialect_.escape);
      out.Append(byte == '\n' ? 'n' : byte == '\r' ? 'r' : byte);
    }
  }

  EncoderSpec spec_;
  CsvDialect dialect_;
  std::string null_text_;
  bool has_decimal_comma_;
  bool escapes_formulas_;
  bool writes_header_;
  uint8_t quote_;
  uint8_t escape_;  // The quote, if there is none.
  // As in Flink, text with any lower byte is quoted.
  uint8_t least_safe_;
  bool are_numbers_bare_;
  bool marks_empty_rows_ = false;
  std::vector<ColumnWriter> columns_;
  char digits_[ValueWriter::kMaxText] = {};
  std::string scratch_;
  std::string joined_;
};

}  // namespace

std::unique_ptr<Encoder> MakeCsvEncoder(const EncoderSpec& spec, const sdk::Options& options) {
  return std::make_unique<CsvEncoder>(spec, options);
}

}  // namespace millrace::formats
