#include "jobmanager/checkpoints/manifest_file.h"

#include "common/base/error.h"
#include "common/base/secrets.h"

namespace millrace {
namespace {

constexpr std::string_view kFirstLine = "millrace checkpoint\n";
constexpr size_t kDigestLineSize = 65;

}  // namespace

void WriteManifest(const proto::Manifest& manifest, CheckpointStorage& storage) {
  const std::string body = manifest.SerializeAsString();
  storage.Put(kManifestName, std::string(kFirstLine) + Sha256Hex(body) + '\n' + body);
}

proto::Manifest ReadManifest(CheckpointStorage& storage, const std::string& location) {
  std::string content;
  try {
    content = storage.Get(kManifestName);
  } catch (const Error& error) {
    Fail(Fault::kUser, "there is no checkpoint or savepoint at {}: {}", location, error.what());
  }
  if (!content.starts_with(kFirstLine)) {
    Fail(Fault::kUser, "{} is not a Millrace checkpoint or savepoint; Flink's cannot be restored", location);
  }
  const std::string body = content.substr(std::min(content.size(), kFirstLine.size() + kDigestLineSize));
  proto::Manifest manifest;
  if (content.substr(kFirstLine.size(), kDigestLineSize) != Sha256Hex(body) + '\n' || !manifest.ParseFromString(body)) {
    Fail(Fault::kUser, "{}/{} is damaged: its checksum does not match", location, kManifestName);
  }
  if (manifest.format_version() > kManifestVersion) {
    Fail(Fault::kUser, "{} was written by a later release of Millrace (format {})", location,
         manifest.format_version());
  }
  return manifest;
}

std::vector<proto::StateFile> FilesOf(const proto::Manifest& manifest) {
  std::vector<proto::StateFile> files;
  for (const proto::NodeCheckpoint& node : manifest.nodes()) {
    for (const proto::SubtaskCheckpoint& subtask : node.subtasks()) {
      files.insert(files.end(), subtask.files().begin(), subtask.files().end());
    }
  }
  return files;
}

}  // namespace millrace
