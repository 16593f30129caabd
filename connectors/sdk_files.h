#pragma once

#include "common/base/embedded_file.h"

namespace millrace {

// The SDK's headers, its Python helper and its project templates, by their paths below connectors/sdk.
std::span<const EmbeddedFile> SdkFiles();

}  // namespace millrace
