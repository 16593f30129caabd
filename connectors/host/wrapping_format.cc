#include "connectors/host/wrapping_format.h"

#include "common/base/error.h"
#include "connectors/formats/records/bad_records.h"
#include "connectors/host/instance.h"

namespace millrace {
namespace {

using formats::Chunk;

// Valid until the wrapper's next call.
std::string_view Transform(const Instance& wrapper, bool encode, std::string_view bytes) {
  MrText result{};
  wrapper.Call(&MrExtension::transform, int32_t{encode}, sdk::ToAbi(bytes), &result);
  return sdk::View(result);
}

class UnwrappingDecoder final : public formats::Decoder {
 public:
  UnwrappingDecoder(std::shared_ptr<const CheckedTable> table, const formats::DecoderSpec& spec,
                    const TableFormat& inner)
      : wrapper_(std::move(table), {.role = MR_CALL}, *spec.context),
        inner_(inner.format.make_decoder(spec, inner.options)),
        bad_records_(spec, inner.options) {}

  void DecodeMessage(const Chunk& message) override { Decode(message, message.bytes); }

  size_t DecodeStream(const Chunk& chunk, bool at_end) override {
    std::string_view rest = chunk.bytes;
    while (!rest.empty()) {
      const size_t end = rest.find('\n');
      if (end == std::string_view::npos && !at_end) break;
      std::string_view line = rest.substr(0, end);
      rest.remove_prefix(std::min(rest.size(), line.size() + 1));
      if (line.ends_with('\r')) line.remove_suffix(1);
      if (!line.empty()) Decode(chunk, line);
      if (rows() >= kBatchRows) break;
    }
    return chunk.bytes.size() - rest.size();
  }

  size_t rows() const override { return inner_->rows(); }
  Batch TakeBatch() override { return inner_->TakeBatch(); }

 private:
  void Decode(const Chunk& outer, std::string_view message) {
    Chunk unwrapped;
    try {
      unwrapped = formats::CopyToChunk(Transform(wrapper_, false, message));
    } catch (const Error& error) {
      if (error.fault() != Fault::kData) throw;
      bad_records_.Enter(outer);
      return bad_records_.Report(message.data(), message, error.what());
    }
    unwrapped.locate = [&](size_t /*offset*/) { return outer.locate(message.data() - outer.bytes.data()); };
    inner_->DecodeMessage(unwrapped);
  }

  Instance wrapper_;
  std::unique_ptr<formats::Decoder> inner_;
  formats::BadRecords bad_records_;
};

class WrappingEncoder final : public formats::Encoder {
 public:
  WrappingEncoder(std::shared_ptr<const CheckedTable> table, const formats::EncoderSpec& spec, const TableFormat& inner)
      : wrapper_(std::move(table), {.role = MR_CALL}, DetachedContext()),
        inner_(inner.format.make_encoder({spec.table, inner.prefix, spec.columns, false}, inner.options)),
        as_stream_(spec.as_stream) {}

  void Encode(const Batch& batch, std::string& bytes, std::vector<size_t>& ends) override {
    std::string plain;
    std::vector<size_t> plain_ends;
    inner_->Encode(batch, plain, plain_ends);
    for (size_t row = 0, begin = 0; row < plain_ends.size(); begin = plain_ends[row++]) {
      const std::string_view wrapped =
          Transform(wrapper_, true, std::string_view(plain).substr(begin, plain_ends[row] - begin));
      if (as_stream_ && wrapped.find_first_of("\r\n") != std::string_view::npos) {
        wrapper_.Refuse(Fault::kData, "a message holds a line break, so it cannot be one line of a file");
      }
      bytes.append(wrapped).append(as_stream_ ? "\n" : "");
      ends.push_back(bytes.size());
    }
  }

 private:
  Instance wrapper_;
  std::unique_ptr<formats::Encoder> inner_;
  bool as_stream_;
};

}  // namespace

formats::Format WrapFormat(const Extension& wrapper, const TableFormat& inner, const SecretOptions& secrets) {
  const auto table_for = [&wrapper, secrets](const std::string& name, const Schema& columns,
                                             const sdk::Options& options) {
    return std::make_shared<const CheckedTable>(
        CheckedTable{.name = name, .columns = columns, .connector = &wrapper, .options = options, .secrets = secrets});
  };
  formats::Format format{
      .name = wrapper.name, .is_changelog = inner.format.is_changelog, .metadata = inner.format.metadata};
  format.make_decoder = [=](formats::DecoderSpec spec, const sdk::Options& options) {
    spec.option_prefix = inner.prefix;
    return std::make_unique<UnwrappingDecoder>(table_for(spec.table, spec.columns, options), spec, inner);
  };
  if (!inner.format.make_encoder) return format;
  format.make_encoder = [=](const formats::EncoderSpec& spec, const sdk::Options& options) {
    return std::make_unique<WrappingEncoder>(table_for(spec.table, spec.columns, options), spec, inner);
  };
  return format;
}

}  // namespace millrace
