#include "connectors/mysql_cdc/charsets.h"

#include <numeric>

#include "common/base/error.h"
#include "common/values/utf8.h"

namespace millrace::mysql_cdc {

std::optional<std::string> Charsets::Convert(const std::string& charset, std::string_view bytes) {
  databases::Statement(connection_)
      .Add("SELECT CONVERT(CONVERT(CAST(")
      .Bind({.family = databases::Family::kBytes}, std::string(bytes))
      .Add(fmt::format(" AS BINARY) USING {}) USING utf8mb4)", charset))
      .Start(databases::Connection::Fetch::kWhole);
  std::optional<std::string> text;
  if (connection_.Next() && !databases::IsNull(connection_.row()[0])) text = connection_.row()[0];
  connection_.SkipRest();
  return text;
}

const Charsets::Charset& Charsets::Find(uint64_t collation) {
  if (const auto found = known_.find(collation); found != known_.end()) return found->second;
  const auto ask = [&](std::string_view view) {
    return connection_.Ask(
        fmt::format("SELECT character_set_name, maxlen FROM information_schema.{} "
                    "JOIN information_schema.character_sets USING (character_set_name) WHERE id = {}",
                    view, collation));
  };
  databases::Connection::Answer answer = ask("collations");
  if (answer.empty()) answer = ask("collation_character_set_applicability");  // For MariaDB's newer ones.
  if (answer.empty()) Fail(Fault::kData, "the binary log has text in the unknown collation {}", collation);

  Charset charset{answer[0][0]};
  std::string bytes(256, '\0');
  std::iota(bytes.begin(), bytes.end(), 0);
  const std::string ascii = bytes.substr(0, 128);
  charset.keeps_ascii = Convert(charset.name, ascii) == ascii;
  for (size_t i = 0; answer[0][1] == "1" && i < bytes.size(); ++i)
    charset.letters.push_back(Convert(charset.name, bytes.substr(i, 1)).value_or("?"));
  return known_[collation] = std::move(charset);
}

void Charsets::AppendAsUtf8(uint64_t collation, std::string_view bytes, std::string& text) {
  const Charset& charset = Find(collation);
  if (charset.keeps_ascii && IsAscii(bytes)) {
    text += bytes;
  } else if (charset.letters.empty()) {
    const std::optional<std::string> converted = Convert(charset.name, bytes);
    if (!converted) Fail(Fault::kData, "the binary log has text that is not in its character set {}", charset.name);
    text += *converted;
  } else {
    for (const char byte : bytes) text += charset.letters[static_cast<uint8_t>(byte)];
  }
}

}  // namespace millrace::mysql_cdc
