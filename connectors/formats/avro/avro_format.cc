#include <optional>

#include "common/values/utf8.h"
#include "connectors/formats/avro/container.h"
#include "connectors/formats/avro/datum_writer.h"
#include "connectors/formats/avro/json_encoding.h"
#include "connectors/formats/built_in.h"
#include "connectors/formats/records/binary_decoder.h"

namespace millrace::formats {
namespace {

std::string SchemaOf(const Schema& columns, const sdk::Options& options) {
  if (options.Has("schema")) return options.String("schema");
  return DeriveAvroSchema(columns, options.String("timestamp_mapping.legacy") != "false");
}

// A message is one datum of the table's schema. A stream is a container file, which has its own.
class AvroDecoder final : public BinaryDecoder {
 public:
  AvroDecoder(const DecoderSpec& spec, const sdk::Options& options)
      : BinaryDecoder(spec, options, "Avro"),
        is_json_(options.String("encoding") == "json"),
        message_source_(SchemaOf(spec.columns, options), wanted(), slots().root()) {}

  std::vector<Cut> CutFile(const FileBytes& file, std::span<const int64_t> near) override {
    constexpr size_t kLargestHeader = 1 << 20;
    std::vector<Cut> cuts;
    try {
      const std::string head = ReadWindow(file, 0, kLargestHeader);
      AvroInput header(head);
      container_ = AvroContainer::ReadHeader(header);
      for (int64_t offset = header.at() - head.data(); !near.empty() && offset < file.size;) {
        if (offset >= near.front()) cuts.push_back(CutAt(offset));
        while (!near.empty() && near.front() <= offset) near = near.subspan(1);
        const std::string start = ReadWindow(file, offset, 2 * kMaxVarintBytes);
        AvroInput counts(start);
        counts.Varint();
        const int64_t size = counts.Zigzag();
        if (size < 0 || size > file.size) return {};
        offset += counts.at() - start.data() + size + static_cast<int64_t>(AvroContainer::kMarkerSize);
      }
    } catch (const Error& error) {
      if (error.fault() != Fault::kData) throw;
      return {};  // The file's reader will report it.
    }
    return cuts;
  }

 private:
  std::string Learnt() const override { return container_ ? container_->Header() : std::string(); }
  void Recall(std::string_view learnt) override {
    container_.reset();
    AvroInput header(learnt);
    if (!learnt.empty()) ReadHeader(header);
  }

  void ReadHeader(AvroInput& input) {
    container_ = AvroContainer::ReadHeader(input);
    file_source_.emplace(container_->schema, wanted(), slots().root());
  }

  void DecodeWholeMessage(std::string_view message) override {
    AddRow(message, [&](size_t slot, ValueFaults& faults) {
      AvroInput input(is_json_ ? FromJson(message) : message);
      message_source_.reader.Read(input, slot, faults);
      // Other bytes that follow are taken for fields that were added later, as in Flink.
      if (!input.empty() && message.starts_with(std::string_view("\0\0", 2))) {
        Fail(Fault::kData, "bytes follow the row. If a schema's id comes first, use the format 'avro-confluent'.");
      }
    });
  }

  std::string_view FromJson(std::string_view message) {
    if (!IsValidUtf8(message) || tape_.Parse(message).status != JsonParse::Status::kOk)
      Fail(Fault::kData, "it is not JSON");
    std::string binary;
    {
      Output out(binary);
      AvroFromJson(message_source_.schema.root(), tape_.root(), out);
    }
    return Keep(std::move(binary));
  }

  // Lets strings point into the result.
  std::string_view Keep(std::string bytes) {
    const auto kept = std::make_shared<const std::string>(std::move(bytes));
    slots().Retain(latest_bytes_ = kept);
    return *kept;
  }

  size_t DecodeRecord(std::string_view text, bool at_end) override {
    AvroInput input(text);
    std::optional<AvroContainer::Block> block;
    try {
      if (container_) {
        block = container_->ReadBlock(input);
      } else {
        ReadHeader(input);
      }
    } catch (const Error& error) {
      if (input.ran_out() && !at_end) return 0;
      bad_records().Refuse(text.data(), fmt::format("the file is not Avro, or is damaged: {}", error.what()));
    }
    if (block) ReadRows(*block);
    return input.at() - text.data();
  }

  void ReadRows(const AvroContainer::Block& block) {
    std::optional<AvroInput> input;
    const bool opens = Attempt(block.stored, [&] {
      input.emplace(container_->codec == "null" ? block.stored : Keep(container_->Decompress(block.stored)));
      input->Spend(block.rows);
    });
    for (uint64_t row = 0; opens && row < block.rows; ++row) {
      const auto read = [&](size_t slot, ValueFaults& faults) { file_source_->reader.Read(*input, slot, faults); };
      if (!AddRow(std::string_view(input->at(), input->at()), read)) return;
    }
  }

  bool is_json_;
  JsonTape tape_;
  AvroRowReader message_source_;
  std::optional<AvroContainer> container_;
  std::optional<AvroRowReader> file_source_;
  Owner latest_bytes_;
};

class AvroEncoder final : public Encoder {
 public:
  AvroEncoder(const EncoderSpec& spec, const sdk::Options& options)
      : schema_(SchemaOf(spec.columns, options)),
        writer_(schema_.root(), {"", Type::Row(spec.columns)}),
        is_json_(options.String("encoding") == "json") {
    if (spec.as_stream) container_ = AvroContainer::New(schema_.json(), options.String("codec"));
  }

  std::string FileHeader() const override { return container_ ? container_->Header() : std::string(); }
  bool writes_blocks() const override { return container_.has_value(); }

  void Encode(const Batch& batch, std::string& bytes, std::vector<size_t>& ends) override {
    const auto write = [&](size_t row, Output& out) { writer_.WriteRow(batch.columns, row, out); };
    if (!container_ && !is_json_) return EncodeRows(batch, false, bytes, ends, write);
    datums_.clear();
    datum_ends_.clear();
    EncodeRows(batch, false, datums_, datum_ends_, write);
    container_ ? WriteBlocks(bytes, ends) : WriteJson(bytes, ends);
  }

 private:
  void WriteBlocks(std::string& bytes, std::vector<size_t>& ends) const {
    constexpr size_t kBlockBytes = 64 << 10;
    for (size_t row = 0, first = 0, begin = 0; row < datum_ends_.size(); ++row) {
      if (const size_t end = datum_ends_[row]; end - begin >= kBlockBytes || row + 1 == datum_ends_.size()) {
        container_->WriteBlock(row + 1 - first, std::string_view(datums_).substr(begin, end - begin), bytes);
        first = row + 1;
        begin = end;
      }
      ends.push_back(bytes.size());
    }
  }

  void WriteJson(std::string& bytes, std::vector<size_t>& ends) const {
    AvroInput input(datums_);
    for (size_t row = 0; row < datum_ends_.size(); ++row) {
      AvroToJson(schema_.root(), input, bytes);
      ends.push_back(bytes.size());
    }
  }

  AvroSchema schema_;
  DatumWriter writer_;
  bool is_json_;
  std::optional<AvroContainer> container_;
  std::string datums_;
  std::vector<size_t> datum_ends_;
};

}  // namespace

Format AvroFormat() {
  using sdk::Option;
  return {
      .name = "avro",
      .description = "Avro datums as messages, and Avro's container files.",
      .options = {IgnoreParseErrorsOption(),
                  Option::String("schema", "The schema, in JSON. By default it is derived from the columns."),
                  Option::Enum("encoding", {"binary", "json"}, "How messages are encoded.").Default("binary"),
                  Option::Enum("codec", AvroContainer::Codecs(), "How files are compressed.").Default("snappy"),
                  Option::Boolean("timestamp_mapping.legacy", "Declare a TIMESTAMP as an instant, not a local time.")
                      .Default("true")},
      .make_decoder = MakeDecoder<AvroDecoder>,
      .make_encoder = MakeEncoder<AvroEncoder>};
}

}  // namespace millrace::formats
