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
  void DecodeObject(const JsonToken& object) override {
    const size_t slot = slots().Claim();
    ValueFaults faults = bad_records().NewFaults();
    row_reader().Read(object, slot, faults);
    if (bad_records().Settle(faults, object.text)) slots().Keep(slot);
  }

  bool ExpectsLines() const override { return is_outside_arrays(); }
  bool ReadsMessagesAsLines() const override { return true; }

  void MatchLines(const LineBlock& block, size_t first_slot, LineFlags& matched) override {
    LineCursors others = shapes_.Match(block, first_slot, matched, tape());
    bool may_learn = shapes_.may_learn();
    for (const LineCursor cursor : others) {
      // A shape may have filled some fields, with the same values.
      const JsonToken* object = ParseObjectLine(block.line(cursor.line), tape());
      ValueFaults faults;
      if (object == nullptr || !row_reader().Read(*object, first_slot + cursor.line, faults)) continue;
      matched[cursor.line] = 1;
      if (std::exchange(may_learn, false)) shapes_.Learn(block.line(cursor.line), *object, row_reader());
    }
  }

  LineShapes shapes_;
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
