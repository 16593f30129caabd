#pragma once

#include "connectors/formats/json/json_stream.h"
#include "connectors/formats/json/json_writer.h"

// What the formats share whose JSON objects wrap changes to rows.
namespace millrace::formats {

// A metadata column, and where a message holds it.
struct EnvelopeField {
  Field field;
  std::vector<std::string> path;
  // For a timestamp.
  int64_t unit_nanos = kNanosPerMilli;
};

class EnvelopeDecoder : public JsonStreamDecoder {
 public:
  Batch TakeBatch() override;

 protected:
  EnvelopeDecoder(const DecoderSpec& spec, const sdk::Options& options, const std::vector<EnvelopeField>& metadata);

  // Calls Add for each change in the message. Returns what is wrong with it, or "".
  virtual std::string ListChanges(const JsonToken& message) = 0;
  // `old` holds those fields that differ from `row`'s.
  void Add(Change change, const JsonToken& row, const JsonToken* old = nullptr) {
    listed_.push_back({change, &row, old});
  }

  // The value of a member if it is of this kind, else nullptr.
  static const JsonToken* Member(const JsonToken& object, std::string_view key, JsonKind kind);
  // A string member, or "". It lasts until the next call.
  std::string_view TextOf(const JsonToken& object, std::string_view key);

 private:
  struct Listed {
    Change change;
    const JsonToken* row;
    const JsonToken* old;
  };
  struct MetadataReader {
    std::vector<std::string> path;
    JsonReader reader;
  };

  bool SkipsNull() const final { return true; }
  void DecodeObject(const JsonToken& message) final;
  bool ReadChange(const JsonToken& message, const Listed& listed, size_t slot, ValueFaults& faults);

  std::vector<MetadataReader> metadata_readers_;
  std::vector<Listed> listed_;
  std::vector<Change> changes_;
  std::string scratch_;
};

// Writes an update as a deletion and an insertion, as Flink does.
class EnvelopeEncoder final : public Encoder {
 public:
  // The text before and after a row.
  struct Wrapping {
    std::string_view head;
    std::string_view tail;
  };

  EnvelopeEncoder(const EncoderSpec& spec, const sdk::Options& options, Wrapping insertion, Wrapping deletion)
      : writer_(spec, options), as_stream_(spec.as_stream), insertion_(insertion), deletion_(deletion) {}

  void Encode(const Batch& batch, std::string& bytes, std::vector<size_t>& ends) override;

 private:
  JsonWriter writer_;
  bool as_stream_;
  Wrapping insertion_;
  Wrapping deletion_;
};

// Completes a format that has its name, its own options and its makers.
Format EnvelopeFormat(Format format, const std::vector<EnvelopeField>& metadata);

}  // namespace millrace::formats
