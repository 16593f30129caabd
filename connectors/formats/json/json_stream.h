#pragma once

#include "common/values/json_tape.h"
#include "connectors/formats/json/json_reader.h"
#include "connectors/formats/records/record_decoder.h"

namespace millrace::formats {

// Finds the objects in JSON text, however it is laid out: on a line each or on many, alone or in arrays of any length.
class JsonStreamDecoder : public RecordDecoder {
 public:
  std::vector<Cut> CutFile(const FileBytes& file, std::span<const int64_t> near) final;

 protected:
  JsonStreamDecoder(const DecoderSpec& spec, const sdk::Options& options);

  // Adds the rows of one object, which is valid UTF-8.
  virtual void DecodeObject(const JsonToken& object) = 0;
  // Whether a record that is just `null` is passed over, and is not bad.
  virtual bool SkipsNull() const { return false; }

  bool is_outside_arrays() const { return place_ == Place::kOutside; }
  JsonTape& tape() { return tape_; }
  // Reads an object into the wanted columns.
  JsonReader& row_reader() { return row_reader_; }

 private:
  // The values are part of the state.
  enum class Place : char { kOutside = 'o', kBeforeElement = 'b', kAfterElement = 'a' };

  size_t DecodeRecord(std::string_view text, bool at_end) final;
  void DecodeWholeMessage(std::string_view message) final;
  void EndStream(const char* end) final;
  std::string Learnt() const final;
  void Recall(std::string_view learnt) final;

  // These three are as DecodeRecord.
  size_t OpenArray(std::string_view text, bool at_end);
  size_t ReadObject(std::string_view text, bool at_end);
  size_t SkipMalformed(std::string_view text, bool at_end, const char* at, std::string_view fault);

  JsonTape tape_;
  JsonReader row_reader_;
  Place place_ = Place::kOutside;
  bool array_spans_lines_ = false;
  bool is_in_message_ = false;
};

}  // namespace millrace::formats
