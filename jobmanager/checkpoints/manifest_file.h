#pragma once

#include "common/storage/checkpoint_storage.h"
#include "proto/checkpoint.pb.h"

// The file `_metadata` of a checkpoint or savepoint. A stored format: a line that names it, a line with the SHA-256 of
// the rest, and a Manifest.
namespace millrace {

inline constexpr int kManifestVersion = 1;
inline constexpr char kManifestName[] = "_metadata";

void WriteManifest(const proto::Manifest& manifest, CheckpointStorage& storage);
// Throws Error(kUser), naming `location`, if it is missing, damaged or of a later release.
proto::Manifest ReadManifest(CheckpointStorage& storage, const std::string& location);

std::vector<proto::StateFile> FilesOf(const proto::Manifest& manifest);

}  // namespace millrace
