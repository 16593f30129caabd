#pragma once

#include <algorithm>
#include <span>
#include <string_view>

namespace millrace {

// A text file that the build has copied into the program, with millrace_embed.
struct EmbeddedFile {
  std::string_view path;
  std::string_view content;
};

// The file must be among them.
inline std::string_view ContentOf(std::span<const EmbeddedFile> files, std::string_view path) {
  return std::ranges::find(files, path, &EmbeddedFile::path)->content;
}

}  // namespace millrace
