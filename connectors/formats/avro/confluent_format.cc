#include <map>

#include "connectors/formats/avro/datum_reader.h"
#include "connectors/formats/avro/datum_writer.h"
#include "connectors/formats/avro/schema_registry.h"
#include "connectors/formats/built_in.h"
#include "connectors/formats/records/binary_decoder.h"

// A message is a zero byte, the big-endian id of its schema in the registry, and a datum.
namespace millrace::formats {
namespace {

[[noreturn]] void RefuseFiles() {
  Fail(Fault::kUser, "the format 'avro-confluent' is for messages. For files, use 'avro'.");
}

class ConfluentDecoder final : public BinaryDecoder {
 public:
  ConfluentDecoder(const DecoderSpec& spec, const sdk::Options& options)
      : BinaryDecoder(spec, options, "Avro"), registry_(options, spec.option_prefix) {}

 private:
  size_t DecodeRecord(std::string_view /*text*/, bool /*at_end*/) override { RefuseFiles(); }

  void DecodeWholeMessage(std::string_view message) override {
    AddRow(message, [&](size_t slot, ValueFaults& faults) {
      AvroInput input(message);
      if (input.Fixed<uint8_t>() != 0) {
        Fail(Fault::kData,
             "the message does not start with a zero byte. If it has no schema id, use the format 'avro'.");
      }
      ReaderOf(__builtin_bswap32(input.Fixed<uint32_t>())).Read(input, slot, faults);
    });
  }

  DatumReader& ReaderOf(uint32_t id) {
    auto source = sources_.find(id);
    if (source == sources_.end()) {
      std::optional<std::string> schema = registry_.Fetch(id);
      if (!schema) Fail(Fault::kData, "the Schema Registry has no schema with the id {}", id);
      source = sources_.try_emplace(id, std::move(*schema), wanted(), slots().root()).first;
    }
    return source->second.reader;
  }

  SchemaRegistry registry_;
  std::map<uint32_t, AvroRowReader> sources_;
};

class ConfluentEncoder final : public Encoder {
 public:
  ConfluentEncoder(const EncoderSpec& spec, const sdk::Options& options)
      : registry_(options, spec.option_prefix),
        subject_(options.Has("subject") ? options.String("subject") : spec.subject),
        schema_(options.Has("schema") ? options.String("schema") : DeriveAvroSchema(spec.columns, true)),
        writer_(schema_.root(), {"", Type::Row(spec.columns)}) {
    if (spec.as_stream) RefuseFiles();
    if (subject_.empty()) Fail(Fault::kUser, "table {}: writing needs '{}subject'", spec.table, spec.option_prefix);
  }

  void Encode(const Batch& batch, std::string& bytes, std::vector<size_t>& ends) override {
    if (!id_) id_ = registry_.Register(subject_, schema_.json());
    EncodeRows(batch, false, bytes, ends, [&](size_t row, Output& out) {
      out.Append('\0');
      AppendFixed(__builtin_bswap32(*id_), out);
      writer_.WriteRow(batch.columns, row, out);
    });
  }

 private:
  SchemaRegistry registry_;
  std::string subject_;
  AvroSchema schema_;
  DatumWriter writer_;
  std::optional<uint32_t> id_;
};

}  // namespace

Format AvroConfluentFormat() {
  using sdk::Option;
  Format format{.name = "avro-confluent",
                .description = "Avro messages whose schemas are in a Schema Registry.",
                .options = SchemaRegistry::Options(),
                .make_decoder = MakeDecoder<ConfluentDecoder>,
                .make_encoder = MakeEncoder<ConfluentEncoder>};
  format.options.insert(
      format.options.end(),
      {IgnoreParseErrorsOption(),
       Option::String("subject", "Where the schema is registered. By default the topic, then -key or -value.")
           .Alias("schema-registry.subject"),
       Option::String("schema", "The schema to write, in JSON. By default it is derived from the columns.")});
  return format;
}

}  // namespace millrace::formats
