#include "common/base/error.h"
#include "common/base/text.h"
#include "connectors/formats/built_in.h"
#include "connectors/formats/changelog/debezium_lines.h"
#include "connectors/formats/changelog/envelope.h"

namespace millrace::formats {
namespace {

std::vector<EnvelopeField> Metadata(bool includes_schema) {
  std::vector<EnvelopeField> fields = {
      {{"ingestion-timestamp", Type::TimestampLtz(3)}, {"ts_ms"}},
      {{"source.timestamp", Type::TimestampLtz(3)}, {"source", "ts_ms"}},
      {{"source.database", Type::String()}, {"source", "db"}},
      {{"source.schema", Type::String()}, {"source", "schema"}},
      {{"source.table", Type::String()}, {"source", "table"}},
      {{"source.properties", Type::Map(Type::String(), Type::String())}, {"source"}},
  };
  for (EnvelopeField& field : fields) {
    if (includes_schema) field.path.insert(field.path.begin(), "payload");
  }
  fields.push_back({{"schema", Type::String()}, {"schema"}});
  return fields;
}

class DebeziumDecoder final : public EnvelopeDecoder {
 public:
  DebeziumDecoder(const DecoderSpec& spec, const sdk::Options& options)
      : EnvelopeDecoder(spec, options, Metadata(options.Boolean("schema-include"))),
        includes_schema_(options.Boolean("schema-include")),
        reads_metadata_(!spec.metadata.empty()),
        lines_(spec, options) {}

  Batch TakeBatch() override {
    if (lines_.empty()) return EnvelopeDecoder::TakeBatch();
    const std::vector<RowIndex> kept(slots().kept().begin(), slots().kept().end());
    return lines_.Complete(EnvelopeDecoder::TakeBatch(), kept);
  }

 private:
  bool ExpectsLines() const override { return !reads_metadata_ && is_outside_arrays(); }

  void MatchLines(const LineBlock& block, size_t first_slot, LineFlags& matched) override {
    lines_.Match(block, slots().retained(), first_slot, matched, tape());
  }

  std::string ListChanges(const JsonToken& message) override {
    const JsonToken* event = includes_schema_ ? message.Find("payload") : &message;
    if (event == nullptr) return AdviseOnSchema("no", "false");
    if (event->kind == JsonKind::kNull) return {};  // A tombstone.
    const std::string_view op = TextOf(*event, "op");
    const bool adds = op == "c" || op == "r" || op == "u";
    const bool takes_away = op == "u" || op == "d";
    if (!adds && !takes_away) {
      if (!includes_schema_ && message.Find("payload") != nullptr) return AdviseOnSchema("a", "true");
      return fmt::format("\"op\" is '{}', and must be c, r, u or d", Excerpt(op));
    }
    if (takes_away) {
      const JsonToken* before = Member(*event, "before", JsonKind::kObject);
      if (before == nullptr) {
        return "an update or a deletion has no \"before\". For PostgreSQL, set the table's REPLICA IDENTITY to FULL.";
      }
      Add(adds ? Change::kUpdateBefore : Change::kDelete, *before);
    }
    if (adds) {
      const JsonToken* after = Member(*event, "after", JsonKind::kObject);
      if (after == nullptr) return "an insertion or an update has no \"after\"";
      Add(takes_away ? Change::kUpdateAfter : Change::kInsert, *after);
    }
    return {};
  }

  std::string AdviseOnSchema(std::string_view article, std::string_view setting) const {
    return fmt::format("the message has {} \"payload\". Set {} = '{}'.", article,
                       bad_records().OptionName("schema-include"), setting);
  }

  bool includes_schema_;
  bool reads_metadata_;
  DebeziumLines lines_;
};

std::unique_ptr<Encoder> MakeDebeziumEncoder(const EncoderSpec& spec, const sdk::Options& options) {
  if (options.Boolean("schema-include")) {
    Fail(Fault::kUser, "table {}: '{}schema-include' is only for reading", spec.table, spec.option_prefix);
  }
  const bool is_terse = options.Boolean("encode.ignore-null-fields");
  return std::make_unique<EnvelopeEncoder>(
      spec, options,
      EnvelopeEncoder::Wrapping{is_terse ? R"({"after":)" : R"({"before":null,"after":)", R"(,"op":"c"})"},
      EnvelopeEncoder::Wrapping{R"({"before":)", is_terse ? R"(,"op":"d"})" : R"(,"after":null,"op":"d"})"});
}

}  // namespace

Format DebeziumJsonFormat() {
  return EnvelopeFormat(
      {.name = "debezium-json",
       .description = "Debezium's change events.",
       .options = {sdk::Option::Boolean("schema-include", "Each event is under \"payload\", beside its schema.")
                       .Default("false")},
       .make_decoder = MakeDecoder<DebeziumDecoder>,
       .make_encoder = MakeDebeziumEncoder},
      Metadata(false));
}

}  // namespace millrace::formats
