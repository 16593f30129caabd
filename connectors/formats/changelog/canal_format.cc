#include <fmt/core.h>

#include "common/base/text.h"
#include "common/values/regex.h"
#include "connectors/formats/built_in.h"
#include "connectors/formats/changelog/envelope.h"

namespace millrace::formats {
namespace {

std::vector<EnvelopeField> Metadata() {
  return {{{"database", Type::String()}, {"database"}},
          {{"table", Type::String()}, {"table"}},
          {{"sql-type", Type::Map(Type::String(), Type::Int())}, {"sqlType"}},
          {{"pk-names", Type::Array(Type::String())}, {"pkNames"}},
          {{"ingestion-timestamp", Type::TimestampLtz(3)}, {"ts"}},
          {{"event-timestamp", Type::TimestampLtz(3)}, {"es"}}};
}

class CanalDecoder final : public EnvelopeDecoder {
 public:
  CanalDecoder(const DecoderSpec& spec, const sdk::Options& options) : EnvelopeDecoder(spec, options, Metadata()) {
    for (const std::string key : {"database", "table"}) {
      if (options.Has(key + ".include"))
        filters_.push_back({key, Regex(options.String(key + ".include"), Regex::Extent::kWhole)});
    }
  }

 private:
  struct Filter {
    std::string key;
    Regex pattern;
  };

  std::string ListChanges(const JsonToken& message) override {
    for (Filter& filter : filters_) {
      if (!filter.pattern.Find(TextOf(message, filter.key))) return {};
    }
    const std::string_view type = TextOf(message, "type");
    if (type != "INSERT" && type != "UPDATE" && type != "DELETE") {
      const bool keeps_rows =
          type == "CREATE" || type == "ALTER" || type == "CINDEX" || type == "DINDEX" || type == "QUERY";
      return keeps_rows ? "" : fmt::format("\"type\" is '{}', and must be INSERT, UPDATE or DELETE", Excerpt(type));
    }
    const JsonToken* rows = Member(message, "data", JsonKind::kArray);
    if (rows == nullptr) return "the message has no array under \"data\"";
    const JsonToken* olds = Member(message, "old", JsonKind::kArray);
    const JsonToken* old = olds != nullptr ? olds->first() : nullptr;
    for (const JsonToken* row = rows->first(); row != rows->next(); row = row->next()) {
      if (row->kind != JsonKind::kObject) return "\"data\" must hold only objects";
      if (type != "UPDATE") {
        Add(type == "INSERT" ? Change::kInsert : Change::kDelete, *row);
        continue;
      }
      if (old == nullptr || old == olds->next() || old->kind != JsonKind::kObject) {
        return "an update needs an object under \"old\" for each under \"data\"";
      }
      Add(Change::kUpdateBefore, *row, old);
      Add(Change::kUpdateAfter, *row);
      old = old->next();
    }
    return {};
  }

  std::vector<Filter> filters_;
};

std::unique_ptr<Encoder> MakeCanalEncoder(const EncoderSpec& spec, const sdk::Options& options) {
  return std::make_unique<EnvelopeEncoder>(spec, options,
                                           EnvelopeEncoder::Wrapping{R"({"data":[)", R"(],"type":"INSERT"})"},
                                           EnvelopeEncoder::Wrapping{R"({"data":[)", R"(],"type":"DELETE"})"});
}

}  // namespace

Format CanalJsonFormat() {
  using sdk::Option;
  return EnvelopeFormat(
      {.name = "canal-json",
       .description = "Canal's change events.",
       .options = {Option::String("database.include", "Read only the databases whose whole name matches this pattern."),
                   Option::String("table.include", "Read only the tables whose whole name matches this pattern.")},
       .make_decoder = MakeDecoder<CanalDecoder>,
       .make_encoder = MakeCanalEncoder},
      Metadata());
}

}  // namespace millrace::formats
