#include <algorithm>
#include <utility>

#include "common/base/error.h"
#include "connectors/formats/built_in.h"
#include "connectors/formats/json/json_stream.h"
#include "connectors/formats/json/json_writer.h"
#include "connectors/formats/json/line_shape.h"
#include "connectors/formats/text/charset.h"

namespace millrace::formats {
namespace {

class JsonDecoder final : public JsonStreamDecoder {
 public:
  JsonDecoder(const DecoderSpec& spec, const sdk::Options& options) : JsonStreamDecoder(spec, options) {
    if (options.Boolean("fail-on-missing-field") && bad_records().ignores_errors()) {
      Fail(Fault::kUser, "table {}: {} and {} cannot both be true", spec.table,
           bad_records().OptionName("fail-on-missing-field"), bad_records().OptionName("ignore-parse-errors"));
    }
  }

 private:
  // Each order of keys needs a shape, and a line is tried on each in turn.
  static constexpr size_t kMostShapes = 4;
  // Learning a line takes as long as reading many. It is paid for by the lines read, so input with no shape loses
  // little.
  static constexpr int64_t kLessonPrice = 2048;
  static constexpr int64_t kMostCredit = 32 * kLessonPrice;

  void DecodeObject(const JsonToken& object) override {
    const size_t slot = slots().Claim();
    ValueFaults faults = bad_records().NewFaults();
    row_reader().Read(object, slot, faults);
    if (bad_records().Settle(faults, object.text)) slots().Keep(slot);
  }

  bool ExpectsLines() const override { return is_outside_arrays(); }
  bool ReadsMessagesAsLines() const override { return true; }

  void MatchLines(const LineBlock& block, size_t first_slot, LineFlags& matched) override {
    LineCursors lines;
    lines.size = block.size;
    for (uint32_t line = 0; line < block.size; ++line) lines.items[line] = {block.starts[line], line};
    for (size_t i = 0; i < shapes_.size() && lines.size > 0; ++i)
      shapes_[i].Match(block, first_slot, lines, matched, tape());
    credit_ = std::min<int64_t>(credit_ + static_cast<int64_t>(block.size), kMostCredit);

    bool may_learn = credit_ >= kLessonPrice;
    for (const LineCursor cursor : lines) {
      const std::string_view line = block.line(cursor.line);
      if (!ReadLine(line, first_slot + cursor.line)) continue;
      matched[cursor.line] = 1;
      if (std::exchange(may_learn, false)) Learn(std::string_view(line.data(), line.size() + 1));
    }
  }

  // Whether the line is one object with no fault. A shape may have filled some fields, with the same values.
  bool ReadLine(std::string_view line, size_t slot) {
    const JsonParse parse = tape().Parse(line);
    if (parse.status != JsonParse::Status::kOk || tape().root().kind != JsonKind::kObject ||
        !std::all_of(parse.stop, line.data() + line.size(), IsJsonSpace)) {
      return false;
    }
    ValueFaults faults;
    return row_reader().Read(tape().root(), slot, faults);
  }

  void Learn(std::string_view line) {
    credit_ -= kLessonPrice;
    for (LineShape& shape : shapes_) {
      if (shape.Learn(line, tape().root(), row_reader())) return;
    }
    LineShape shape;
    if (!shape.Learn(line, tape().root(), row_reader())) return;
    if (shapes_.size() == kMostShapes) shapes_.pop_back();
    shapes_.push_back(std::move(shape));
  }

  std::vector<LineShape> shapes_;
  int64_t credit_ = kMostCredit;
};

class JsonEncoder final : public Encoder {
 public:
  JsonEncoder(const EncoderSpec& spec, const sdk::Options& options)
      : writer_(spec, options), as_stream_(spec.as_stream) {}

  void Encode(const Batch& batch, std::string& bytes, std::vector<size_t>& ends) override {
    EncodeRows(batch, as_stream_, bytes, ends,
               [&](size_t row, Output& out) { writer_.WriteRow(batch.columns, row, out); });
  }

 private:
  JsonWriter writer_;
  bool as_stream_;
};

}  // namespace

Format JsonFormat() {
  Format format{.name = "json",
                .description = "One JSON object for each row.",
                .options = JsonWriter::Options(),
                .make_decoder = MakeDecoder<JsonDecoder>,
                .make_encoder = MakeEncoder<JsonEncoder>};
  format.options.push_back(
      sdk::Option::Boolean("fail-on-missing-field", "A missing key makes a record bad, and is not NULL.")
          .Default("false"));
  return WithCharset(std::move(format));
}

}  // namespace millrace::formats
