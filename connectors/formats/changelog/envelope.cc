#include "connectors/formats/changelog/envelope.h"

#include <algorithm>

#include "common/base/error.h"
#include "connectors/formats/text/charset.h"

namespace millrace::formats {

EnvelopeDecoder::EnvelopeDecoder(const DecoderSpec& spec, const sdk::Options& options,
                                 const std::vector<EnvelopeField>& metadata)
    : JsonStreamDecoder(spec, options) {
  SlotColumn* column = slots().root().children().data() + spec.projection.size();
  for (const Field& wanted : spec.metadata) {
    const auto found =
        std::ranges::find_if(metadata, [&](const EnvelopeField& known) { return known.field.name == wanted.name; });
    Check(found != metadata.end(), "a decoder is asked only for its format's metadata");
    JsonReader::Settings settings;
    settings.syntax.epoch_unit_nanos = found->unit_nanos;
    metadata_readers_.push_back({found->path, JsonReader(wanted, &wanted.type, column++, settings)});
  }
}

const JsonToken* EnvelopeDecoder::Member(const JsonToken& object, std::string_view key, JsonKind kind) {
  const JsonToken* value = object.Find(key);
  return value != nullptr && value->kind == kind ? value : nullptr;
}

std::string_view EnvelopeDecoder::TextOf(const JsonToken& object, std::string_view key) {
  const JsonToken* value = Member(object, key, JsonKind::kString);
  return value != nullptr ? value->Unescaped(scratch_) : "";
}

void EnvelopeDecoder::DecodeObject(const JsonToken& message) {
  listed_.clear();
  if (const std::string fault = ListChanges(message); !fault.empty()) {
    return bad_records().Report(message.text.data(), message.text, fault);
  }
  const size_t first = slots().Claim(listed_.size());
  ValueFaults faults = bad_records().NewFaults();
  for (size_t i = 0; i < listed_.size() && ReadChange(message, listed_[i], first + i, faults);) ++i;
  if (!bad_records().Settle(faults, message.text)) return;
  for (size_t i = 0; i < listed_.size(); ++i) {
    slots().Keep(first + i);
    changes_.push_back(listed_[i].change);
  }
}

bool EnvelopeDecoder::ReadChange(const JsonToken& message, const Listed& listed, size_t slot, ValueFaults& faults) {
  if (!row_reader().Read(*listed.row, slot, faults)) return false;
  if (listed.old != nullptr && !row_reader().Overwrite(*listed.old, slot, faults)) return false;
  for (MetadataReader& metadata : metadata_readers_) {
    const JsonToken* value = &message;
    for (const std::string& key : metadata.path) value = value != nullptr ? value->Find(key) : nullptr;
    if (value != nullptr && !metadata.reader.Read(*value, slot, faults)) return false;
  }
  return true;
}

Batch EnvelopeDecoder::TakeBatch() {
  Batch batch = JsonStreamDecoder::TakeBatch();
  batch.changes = ChangeColumn(changes_);
  changes_.clear();
  return batch;
}

void EnvelopeEncoder::Encode(const Batch& batch, std::string& bytes, std::vector<size_t>& ends) {
  EncodeRows(batch, as_stream_, bytes, ends, [&](size_t row, Output& out) {
    const Wrapping& wrapping = IsRetraction(batch.change(row)) ? deletion_ : insertion_;
    out.Append(wrapping.head);
    writer_.WriteRow(batch.columns, row, out);
    out.Append(wrapping.tail);
  });
}

Format EnvelopeFormat(Format format, const std::vector<EnvelopeField>& metadata) {
  format.is_changelog = true;
  for (const EnvelopeField& known : metadata) format.metadata.push_back(known.field);
  for (sdk::Option& option : JsonWriter::Options()) format.options.push_back(std::move(option));
  return WithCharset(std::move(format));
}

}  // namespace millrace::formats
