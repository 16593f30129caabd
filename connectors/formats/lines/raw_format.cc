#include <algorithm>
#include <bit>

#include "common/base/error.h"
#include "common/values/numbers.h"
#include "common/values/utf8.h"
#include "connectors/formats/built_in.h"
#include "connectors/formats/lines/line_decoder.h"
#include "connectors/formats/records/output.h"
#include "connectors/formats/text/charset.h"

namespace millrace::formats {
namespace {

// How the one column lies in a record.
struct RawLayout {
  RawLayout(const std::string& table, const std::string& option_prefix, const Schema& columns,
            const sdk::Options& options)
      : is_big_endian(options.String("endianness") != "little-endian"), charset(Charset::Of(options, option_prefix)) {
    if (columns.size() != 1) {
      Fail(Fault::kUser, "table {}: the raw format holds one column, not {}", table, columns.size());
    }
    column = columns[0];
    const Type& type = column.type;
    if (type.IsInteger()) width = 8 - SpareBits(type.id()) / 8;
    if (type.IsFloating()) width = type.id() == TypeId::kFloat ? 4 : 8;
    if (type.id() == TypeId::kBoolean) width = 1;
    if (width == 0 && type.layout() != Layout::kString) {
      Fail(Fault::kUser, "table {}: the raw format cannot hold `{}`, which is {}", table, column.name, type.ToString());
    }
    if (!type.IsText()) charset.reset();
  }

  // Between the machine's order and the record's, in the low `width` bytes.
  uint64_t Reorder(uint64_t bits) const { return is_big_endian ? __builtin_bswap64(bits) >> (64 - 8 * width) : bits; }

  Field column;
  size_t width = 0;  // 0 for strings.
  bool is_big_endian;
  std::unique_ptr<Charset> charset;
};

class RawDecoder final : public LineDecoder {
 public:
  RawDecoder(const DecoderSpec& spec, const sdk::Options& options)
      : RawDecoder(spec, options, RawLayout(spec.table, spec.option_prefix, spec.columns, options)) {}

 private:
  RawDecoder(const DecoderSpec& spec, const sdk::Options& options, RawLayout layout)
      : LineDecoder(spec, options, layout.column.type.IsText() && !layout.charset ? Content::kText : Content::kBinary),
        layout_(std::move(layout)),
        column_(spec.projection.empty() ? nullptr : slots().root().children().data()) {}

  bool ExpectsLines() const override { return layout_.width == 0 && !layout_.charset; }
  void MatchLines(const LineBlock& block, size_t first_slot, LineFlags& matched) override {
    std::fill_n(matched.begin(), block.size, 1);
    for (size_t line = 0; column_ != nullptr && line < block.size; ++line) {
      column_->Set(first_slot + line, StringRef(WithoutReturn(block.line(line))));
    }
  }

  void DecodeWholeMessage(std::string_view record) override {
    std::string_view value = record;
    if (layout_.charset) {
      scratch_.clear();
      layout_.charset->ReadMark(value);
      layout_.charset->Decode(value, true, scratch_);
      value = scratch_;
      if (!IsValidUtf8(value)) {
        return bad_records().Report(
            record.data(), record, fmt::format("the text is not in the given {}", bad_records().OptionName("charset")));
      }
    } else if (layout_.column.type.IsText() && !bad_records().CheckUtf8(record)) {
      return;
    }
    if (layout_.width != 0 && record.size() != layout_.width) {
      return bad_records().Report(record.data(), record,
                                  fmt::format("column `{}`: {} takes {} bytes, not {}", layout_.column.name,
                                              layout_.column.type.ToString(), layout_.width, record.size()));
    }
    const size_t slot = slots().Claim();
    slots().Keep(slot);
    if (column_ == nullptr) return;
    layout_.width == 0 ? column_->SetText(slot, value, !layout_.charset) : SetNumber(slot, record);
  }

  void SetNumber(size_t slot, std::string_view record) {
    uint64_t bits = 0;
    std::memcpy(&bits, record.data(), record.size());
    bits = layout_.Reorder(bits);
    switch (const TypeId id = layout_.column.type.id()) {
      case TypeId::kBoolean:
        return column_->Set<uint8_t>(slot, bits != 0 ? 1 : 0);
      case TypeId::kFloat:
        return column_->Set<double>(slot, std::bit_cast<float>(static_cast<uint32_t>(bits)));
      case TypeId::kDouble:
        return column_->Set(slot, std::bit_cast<double>(bits));
      default:
        return column_->Set(slot, WrapInteger(bits, SpareBits(id)));
    }
  }

  RawLayout layout_;
  SlotColumn* column_;
  std::string scratch_;
};

class RawEncoder final : public Encoder {
 public:
  RawEncoder(const EncoderSpec& spec, const sdk::Options& options)
      : spec_(spec), layout_(spec.table, spec.option_prefix, spec.columns, options) {}

  void Encode(const Batch& batch, std::string& bytes, std::vector<size_t>& ends) override {
    const Column& column = *batch.columns[0];
    EncodeRows(batch, spec_.as_stream, bytes, ends, [&](size_t row, Output& out) {
      if (column.IsNull(row)) {
        if (!spec_.as_stream) return;
        Fail(Fault::kData, "table {}: the raw format cannot write the NULL in column `{}`", spec_.table,
             layout_.column.name);
      } else if (layout_.width != 0) {
        char* at = out.Room(sizeof(uint64_t));
        Store(at, layout_.Reorder(BitsOf(column, row)));
        out.Commit(at + layout_.width);
      } else if (layout_.charset) {
        scratch_ = layout_.charset->byte_order_mark();
        layout_.charset->Encode(column.text(row), scratch_);
        out.Append(scratch_);
      } else {
        out.Append(column.text(row));
      }
    });
  }

 private:
  uint64_t BitsOf(const Column& column, size_t row) const {
    switch (layout_.column.type.id()) {
      case TypeId::kBoolean:
        return column.values<uint8_t>()[row];
      case TypeId::kFloat:
        return std::bit_cast<uint32_t>(static_cast<float>(column.values<double>()[row]));
      case TypeId::kDouble:
        return std::bit_cast<uint64_t>(column.values<double>()[row]);
      default:
        return column.values<int64_t>()[row];
    }
  }

  EncoderSpec spec_;
  RawLayout layout_;
  std::string scratch_;
};

}  // namespace

Format RawFormat() {
  using sdk::Option;
  return {.name = "raw",
          .description = "One column: a whole message, or a line of a file.",
          .options = {IgnoreParseErrorsOption(), Charset::Option(),
                      Option::Enum("endianness", {"big-endian", "little-endian"}, "The order of a number's bytes.")
                          .Default("big-endian")},
          .make_decoder = MakeDecoder<RawDecoder>,
          .make_encoder = MakeEncoder<RawEncoder>};
}

}  // namespace millrace::formats
