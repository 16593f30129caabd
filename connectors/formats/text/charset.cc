#include "connectors/formats/text/charset.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/digits.h"

namespace millrace::formats {
namespace {

// Appends what converts, takes it off `from`, and returns why it stopped: 0, EINVAL or EILSEQ.
int Convert(iconv_t converter, std::string_view& from, std::string& to) {
  for (;;) {
    const size_t used = to.size();
    size_t room = 2 * std::min<size_t>(from.size(), 2048) + 16;
    to.resize(used + room);
    char* in = const_cast<char*>(from.data());
    char* out = to.data() + used;
    size_t left = from.size();
    const int stop = left > 0 && iconv(converter, &in, &left, &out, &room) == static_cast<size_t>(-1) ? errno : 0;
    from.remove_prefix(from.size() - left);
    to.resize(to.size() - room);
    if (stop != E2BIG) return stop;
  }
}

// Consumes whatever it converts, so the text of a record that is not yet whole is part of its state.
class ConvertingDecoder final : public Decoder {
 public:
  ConvertingDecoder(std::unique_ptr<Decoder> inner, std::unique_ptr<Charset> charset)
      : inner_(std::move(inner)), charset_(std::move(charset)) {}

  void DecodeMessage(const Chunk& message) override {
    std::string_view bytes = message.bytes;
    std::string text;
    charset_->ReadMark(bytes);
    charset_->Decode(bytes, true, text);
    Chunk converted = CopyToChunk(text);
    if (message.locate) converted.locate = [&](size_t) { return message.locate(0); };
    inner_->DecodeMessage(converted);
  }

  size_t DecodeStream(const Chunk& chunk, bool at_end) override {
    constexpr size_t kPiece = 32 << 10;
    if (!is_started_ && chunk.bytes.size() < 2 && !at_end) return 0;
    const std::string_view piece = chunk.bytes.substr(0, std::max(kPiece, pending_.size()));
    at_end = at_end && piece.size() == chunk.bytes.size();
    std::string_view rest = piece;
    if (!std::exchange(is_started_, true)) charset_->ReadMark(rest);
    const size_t carried = pending_.size();
    charset_->Decode(rest, at_end, pending_);

    Chunk text = CopyToChunk(pending_);
    size_t done = 0;
    // Finds the same line in the bytes as they came.
    const auto locate = [&](size_t offset) {
      size_t line_start = 0;
      for (size_t i = carried; i < done + offset; ++i) {
        if (pending_[i] == '\n') line_start = piece.find('\n', line_start) + 1;
      }
      return chunk.locate(line_start);
    };
    if (chunk.locate) text.locate = locate;
    for (size_t consumed = 1; consumed > 0 && (done == 0 || !text.bytes.empty()); done += consumed) {
      consumed = inner_->DecodeStream(text, at_end);
      text.bytes.remove_prefix(consumed);
    }
    pending_.erase(0, done);
    return piece.size() - rest.size();
  }

  size_t rows() const override { return inner_->rows(); }
  Batch TakeBatch() override { return inner_->TakeBatch(); }

  std::string SaveState() const override {
    if (!is_started_) return {};
    return fmt::format("{}{}:{}{}", charset_->is_little_endian() ? 'L' : 'B', pending_.size(), pending_,
                       inner_->SaveState());
  }

  void RestoreState(std::string_view state) override {
    is_started_ = !state.empty();
    charset_->set_little_endian(Consume(state, 'L'));
    Consume(state, 'B');
    size_t size = 0;
    ConsumeDigits(state, 0, 18, size);
    Consume(state, ':');
    pending_ = state.substr(0, size);
    inner_->RestoreState(state.substr(pending_.size()));
  }

 private:
  std::unique_ptr<Decoder> inner_;
  std::unique_ptr<Charset> charset_;
  bool is_started_ = false;
  std::string pending_;
};

class ConvertingEncoder final : public Encoder {
 public:
  ConvertingEncoder(std::unique_ptr<Encoder> inner, std::unique_ptr<Charset> charset, bool as_stream)
      : inner_(std::move(inner)), charset_(std::move(charset)), as_stream_(as_stream) {}

  void Encode(const Batch& batch, std::string& bytes, std::vector<size_t>& ends) override {
    text_.clear();
    text_ends_.clear();
    inner_->Encode(batch, text_, text_ends_);
    size_t begin = 0;
    for (const size_t end : text_ends_) {
      if (!as_stream_) bytes += charset_->byte_order_mark();
      charset_->Encode(std::string_view(text_).substr(begin, end - begin), bytes);
      ends.push_back(bytes.size());
      begin = end;
    }
  }

  std::string FileHeader() const override {
    std::string header(charset_->byte_order_mark());
    charset_->Encode(inner_->FileHeader(), header);
    return header;
  }

 private:
  std::unique_ptr<Encoder> inner_;
  std::unique_ptr<Charset> charset_;
  bool as_stream_;
  std::string text_;
  std::vector<size_t> text_ends_;
};

}  // namespace

sdk::Option Charset::Option() {
  return sdk::Option::String("charset", "The text's encoding, such as windows-1252 or GBK.").Default("UTF-8");
}

Charset::Converter Charset::Open(const char* to, const char* from) {
  iconv_t converter = iconv_open(to, from);
  return Converter(reinterpret_cast<intptr_t>(converter) == -1 ? nullptr : converter);
}

std::unique_ptr<Charset> Charset::Of(const sdk::Options& options, const std::string& option_prefix) {
  const std::string name = options.String("charset");
  if (!options.Has("charset") || EqualsIgnoreCase(name, "UTF-8") || EqualsIgnoreCase(name, "UTF8")) return nullptr;
  auto charset = std::make_unique<Charset>();
  charset->name_ = name;
  charset->is_marked_ = EqualsIgnoreCase(name, "UTF-16") || EqualsIgnoreCase(name, "UTF16");
  const char* exact_name = charset->is_marked_ ? "UTF-16BE" : name.c_str();
  charset->decoder_ = Open("UTF-8", exact_name);
  charset->encoder_ = Open(exact_name, "UTF-8");
  // iconv gives a meaning to the empty name, and to what follows a slash.
  if (!charset->decoder_ || !charset->encoder_ || name.empty() || name.find('/') != std::string::npos) {
    Fail(Fault::kUser, "'{}charset' names '{}', which is not a known charset", option_prefix, Excerpt(name));
  }
  return charset;
}

void Charset::ReadMark(std::string_view& bytes) {
  if (!is_marked_) return;
  set_little_endian(bytes.starts_with("\xFF\xFE"));
  if (is_little_endian_ || bytes.starts_with(byte_order_mark())) bytes.remove_prefix(2);
}

void Charset::set_little_endian(bool is_little_endian) {
  if (std::exchange(is_little_endian_, is_little_endian) == is_little_endian) return;
  decoder_ = Open("UTF-8", is_little_endian ? "UTF-16LE" : "UTF-16BE");
}

void Charset::Decode(std::string_view& bytes, bool at_end, std::string& utf8) {
  const size_t unit = AsciiUpper(name_).starts_with("UTF-16") ? 2 : 1;
  for (int stop = 0; (stop = Convert(decoder_.get(), bytes, utf8)) != 0 && (stop != EINVAL || at_end);) {
    utf8 += '\xFF';
    bytes.remove_prefix(std::min(unit, bytes.size()));
  }
}

void Charset::Encode(std::string_view utf8, std::string& bytes) {
  if (Convert(encoder_.get(), utf8, bytes) == 0) return;
  Fail(Fault::kData, "the charset {} lacks the first character of '{}'", name_, Excerpt(utf8, 40));
}

Format WithCharset(Format format) {
  format.make_decoder = [make = format.make_decoder](const DecoderSpec& spec,
                                                     const sdk::Options& options) -> std::unique_ptr<Decoder> {
    auto charset = Charset::Of(options, spec.option_prefix);
    if (!charset) return make(spec, options);
    return std::make_unique<ConvertingDecoder>(make(spec, options), std::move(charset));
  };
  if (!format.make_encoder) return format;
  format.make_encoder = [make = format.make_encoder](const EncoderSpec& spec,
                                                     const sdk::Options& options) -> std::unique_ptr<Encoder> {
    auto charset = Charset::Of(options, spec.option_prefix);
    if (!charset) return make(spec, options);
    return std::make_unique<ConvertingEncoder>(make(spec, options), std::move(charset), spec.as_stream);
  };
  return format;
}

}  // namespace millrace::formats
