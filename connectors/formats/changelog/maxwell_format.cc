#include <fmt/core.h>

#include "common/base/text.h"
#include "connectors/formats/built_in.h"
#include "connectors/formats/changelog/envelope.h"

namespace millrace::formats {
namespace {

std::vector<EnvelopeField> Metadata() {
  return {{{"database", Type::String()}, {"database"}},
          {{"table", Type::String()}, {"table"}},
          {{"primary-key-columns", Type::Array(Type::String())}, {"primary_key_columns"}},
          {{"ingestion-timestamp", Type::TimestampLtz(3)}, {"ts"}, kNanosPerSecond}};
}

class MaxwellDecoder final : public EnvelopeDecoder {
 public:
  MaxwellDecoder(const DecoderSpec& spec, const sdk::Options& options) : EnvelopeDecoder(spec, options, Metadata()) {}

 private:
  std::string ListChanges(const JsonToken& message) override {
    const std::string_view type = TextOf(message, "type");
    if (type != "insert" && type != "update" && type != "delete") {
      return fmt::format("\"type\" is '{}', and must be insert, update or delete", Excerpt(type));
    }
    const JsonToken* row = Member(message, "data", JsonKind::kObject);
    if (row == nullptr) return "the message has no object under \"data\"";
    if (type != "update") {
      Add(type == "insert" ? Change::kInsert : Change::kDelete, *row);
      return {};
    }
    const JsonToken* old = Member(message, "old", JsonKind::kObject);
    if (old == nullptr) return "an update has no object under \"old\"";
    Add(Change::kUpdateBefore, *row, old);
    Add(Change::kUpdateAfter, *row);
    return {};
  }
};

std::unique_ptr<Encoder> MakeMaxwellEncoder(const EncoderSpec& spec, const sdk::Options& options) {
  return std::make_unique<EnvelopeEncoder>(spec, options,
                                           EnvelopeEncoder::Wrapping{R"({"data":)", R"(,"type":"insert"})"},
                                           EnvelopeEncoder::Wrapping{R"({"data":)", R"(,"type":"delete"})"});
}

}  // namespace

Format MaxwellJsonFormat() {
  return EnvelopeFormat({.name = "maxwell-json",
                         .description = "Maxwell's change events.",
                         .make_decoder = MakeDecoder<MaxwellDecoder>,
                         .make_encoder = MakeMaxwellEncoder},
                        Metadata());
}

}  // namespace millrace::formats
