#include "connectors/filesystem/layout.h"

#include <dirent.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "common/base/descriptor.h"
#include "common/base/files.h"
#include "common/base/text.h"

namespace millrace::filesystem {
namespace {

std::string Unescape(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    unsigned char byte = text[i];
    const char* digits = text.data() + i + 1;
    unsigned char code = 0;
    if (byte == '%' && i + 2 < text.size() && std::from_chars(digits, digits + 2, code, 16).ptr == digits + 2) {
      byte = code;
      i += 2;
    }
    plain += static_cast<char>(byte);
  }
  return plain;
}

}  // namespace

std::string RootOf(const sdk::Table& table) {
  const std::string given = LocalPath(table.options().String("path"));
  if (given.empty()) throw sdk::InvalidTable("option 'path' is empty");
  std::string root = std::filesystem::absolute(given).lexically_normal();
  if (root.size() > 1 && root.back() == '/') root.pop_back();
  CheckOpenToSql(root);
  return root;
}

std::vector<std::string> NamesIn(const std::string& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  if (!listing && errno != ENOENT) FailSystemCall("list", folder);
  std::vector<std::string> names;
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  std::ranges::sort(names);
  return names;
}

void AppendEscaped(std::string_view text, std::string& out) {
  constexpr std::string_view kSpecial = "\"#%'*/:=?\\{}[]^\x7F";
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  for (const char letter : text) {
    if (static_cast<unsigned char>(letter) >= ' ' && kSpecial.find(letter) == std::string_view::npos) {
      out += letter;
    } else {
      out += {'%', kDigits[letter >> 4], kDigits[letter & 15]};
    }
  }
}

sdk::Options::Values PartitionOf(std::string_view path) {
  sdk::Options::Values values;
  for (const std::string& folder : Split(path, '/')) {
    const size_t equals = folder.find('=');
    if (equals != std::string::npos) values[Unescape(folder.substr(0, equals))] = Unescape(folder.substr(equals + 1));
  }
  return values;
}

}  // namespace millrace::filesystem
