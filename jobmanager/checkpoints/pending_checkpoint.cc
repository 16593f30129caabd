#include "jobmanager/checkpoints/pending_checkpoint.h"

#include <algorithm>

#include "common/base/clock.h"
#include "common/values/utf8.h"
#include "jobmanager/checkpoints/manifest_file.h"

namespace millrace {

PendingCheckpoint::PendingCheckpoint(proto::Manifest outline, int64_t id, int tasks)
    : manifest_(std::move(outline)), started_at_(SteadyMillis()), missing_tasks_(tasks) {
  manifest_.set_format_version(kManifestVersion);
  manifest_.set_checkpoint(id);
  manifest_.set_taken_at_ms(WallMillis());
}

void PendingCheckpoint::Acknowledge(proto::CheckpointAck ack) {
  for (auto& [node, part] : *ack.mutable_nodes()) {
    *manifest_.mutable_nodes(node)->mutable_subtasks(ack.subtask()) = std::move(part);
  }
  --missing_tasks_;
}

bool PendingCheckpoint::HasUnpublishedOutput() const {
  return std::ranges::any_of(manifest_.nodes(), [](const proto::NodeCheckpoint& node) {
    return std::ranges::any_of(node.subtasks(), [](const auto& subtask) { return !subtask.staged().empty(); });
  });
}

proto::CheckpointStatus PendingCheckpoint::Status(const std::string& failure) const {
  proto::CheckpointStatus status;
  status.set_id(id());
  status.set_started_at_ms(manifest_.taken_at_ms());
  status.set_duration_ms(SteadyMillis() - started_at_);
  status.set_failure(RepairUtf8(failure));
  auto size = static_cast<int64_t>(manifest_.ByteSizeLong());
  for (const proto::StateFile& file : FilesOf(manifest_)) size += file.size();
  status.set_size_bytes(size);
  return status;
}

}  // namespace millrace
