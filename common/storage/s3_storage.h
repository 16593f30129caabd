#pragma once

#include "common/storage/checkpoint_storage.h"

namespace millrace {

// `path` is "bucket/folder".
std::unique_ptr<CheckpointStorage> OpenS3Storage(const std::string& path, const StorageSettings& settings);

}  // namespace millrace
