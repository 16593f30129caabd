#include "connectors/network/text_rows.h"

#include <unicode/ucnv.h>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/utf8.h"

namespace millrace::network {

std::vector<sdk::Option> TextRows::WithOptions(std::vector<sdk::Option> others) {
  others.push_back(sdk::Option::String("charset", "The encoding of what arrives: any that ICU knows, such as GBK.")
                       .Default("UTF-8"));
  others.push_back(sdk::Option::String("format", "Without one, the table has a single STRING or BYTES column."));
  return others;
}

TextRows::TextRows(sdk::Table& table) : table_(table) {
  if (!table.options().Has("format")) {
    if (table.columns().size() != 1)
      throw sdk::InvalidTable("it needs either the option 'format', or a single STRING or BYTES column");
    column_ = table.Bind<std::string_view>(table.columns()[0].name());
    is_binary_ = table.columns()[0].type() >= sdk::TypeId::kBinary;
  }
  const std::string charset = table.options().String("charset");
  UErrorCode status = U_ZERO_ERROR;
  converter_.reset(ucnv_open(charset.c_str(), &status), ucnv_close);
  if (U_FAILURE(status) || charset.empty())
    Fail(Fault::kUser, "option 'charset': there is no encoding '{}'", Excerpt(charset));
  if (ucnv_getType(converter_.get()) == UCNV_UTF8) converter_.reset();
}

// Anybody can send anything, so bytes that are no text must not end the job. They become U+FFFD, and are counted.
std::string_view TextRows::ToUtf8(std::string_view bytes) {
  if (is_binary_ || (!converter_ && (!column_ || IsValidUtf8(bytes)))) return bytes;
  if (converter_) {
    constexpr size_t kMostGrowth = 8;
    text_.resize(std::max(text_.size(), (bytes.size() + 1) * kMostGrowth));
    UErrorCode status = U_ZERO_ERROR;
    const int32_t size =
        ucnv_toAlgorithmic(UCNV_UTF8, converter_.get(), text_.data(), static_cast<int32_t>(text_.size()), bytes.data(),
                           static_cast<int32_t>(bytes.size()), &status);
    if (U_FAILURE(status))
      Fail(Fault::kData, "option 'charset': '{}' cannot be converted: {}", Excerpt(bytes), u_errorName(status));
    bytes = {text_.data(), static_cast<size_t>(size)};
  } else {
    bytes = text_ = RepairUtf8(bytes);
  }
  if (bytes.find("\uFFFD") != std::string_view::npos) {
    table_.Count("messages_not_in_charset", 1);
    table_.Note("charset", "some messages do not fit the option 'charset', such as: " + Excerpt(bytes, 60));
  }
  return bytes;
}

bool TextRows::HasAsciiLineBreaks() const {
  if (!converter_) return true;
  char bytes[16];
  UErrorCode status = U_ZERO_ERROR;
  return ucnv_fromUChars(converter_.get(), bytes, sizeof bytes, u"\n", 1, &status) == 1 && bytes[0] == '\n';
}

sdk::Row TextRows::Add(std::string_view bytes, sdk::Output& out) {
  const std::string_view text = ToUtf8(bytes);
  return column_ ? out.AddRow().Set(*column_, text) : out.AddMessage(text);
}

}  // namespace millrace::network
