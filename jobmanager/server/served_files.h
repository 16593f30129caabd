#pragma once

#include "common/base/embedded_file.h"

namespace millrace {

// The web UI's bundle and the API's description, by name.
std::span<const EmbeddedFile> ServedFiles();

}  // namespace millrace
