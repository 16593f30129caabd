#pragma once

#include <span>
#include <string_view>

namespace millrace {

struct SdkFile {
  std::string_view path;  // Below connectors/sdk.
  std::string_view content;
};

// The SDK's headers, its Python helper and its project templates, which the build copies into the program.
std::span<const SdkFile> SdkFiles();

}  // namespace millrace
