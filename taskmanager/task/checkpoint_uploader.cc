#include "taskmanager/task/checkpoint_uploader.h"

#include <algorithm>
#include <filesystem>

#include "common/base/crash_point.h"
#include "common/base/error.h"
#include "common/values/utf8.h"

namespace millrace {

void CheckpointUploader::Track(int node, const proto::SubtaskCheckpoint* inherited) {
  if (inherited != nullptr) {
    chains_[node] = inherited->files();
  } else {
    needs_full_ = true;
  }
}

void CheckpointUploader::Upload(int64_t checkpoint, std::vector<NodeRunner::Snapshot> snapshots) {
  // With nothing to store it need not wait behind a file that is on its way, such as one that the job's end has
  // overtaken.
  if (std::ranges::all_of(snapshots, [](const auto& snapshot) { return !snapshot.state; }))
    return Acknowledge(checkpoint, snapshots);
  needs_full_ = false;
  loop_.Post([this, checkpoint, shared = std::make_shared<decltype(snapshots)>(std::move(snapshots))] {
    Acknowledge(checkpoint, *shared);
  });
}

void CheckpointUploader::Acknowledge(int64_t checkpoint, std::vector<NodeRunner::Snapshot>& snapshots) {
  proto::WorkerEvent event;
  proto::CheckpointAck& ack = *event.mutable_ack();
  ack.set_checkpoint(checkpoint);
  ack.set_subtask(subtask_);
  try {
    for (NodeRunner::Snapshot& snapshot : snapshots) {
      if (snapshot.state) {
        Store(checkpoint, snapshot.node, *snapshot.state);
        *snapshot.checkpoint.mutable_files() = chains_[snapshot.node];
      }
      (*ack.mutable_nodes())[snapshot.node] = std::move(snapshot.checkpoint);
    }
  } catch (...) {
    chains_.clear();
    needs_full_ = true;
    ack.clear_nodes();
    ack.set_declined(RepairUtf8(CurrentError().what()));
    ack.set_superseded(abandoned_);
  }
  environment_.Send(std::move(event));
}

void CheckpointUploader::Store(int64_t checkpoint, int node, StateSnapshot& snapshot) {
  if (snapshot.is_full()) chains_[node].Clear();
  if (!chains_.contains(node)) Fail(Fault::kExternal, "it builds on a snapshot that could not be stored");
  if (snapshot.empty()) return;
  proto::StateFile file;
  file.set_name(fmt::format("{}-{}-{}-{}.sst", checkpoint, environment_.attempt.number(), node, subtask_));
  const std::string path = environment_.scratch_folder + '/' + file.name();
  try {
    snapshot.WriteTo(path, abandoned_);
    file.set_size(static_cast<int64_t>(std::filesystem::file_size(path)));
    if (abandoned_) Fail(Fault::kExternal, "the task has ended");
    CrashPoint("before-upload");
    environment_.storage->Upload(path, file.name());
    CrashPoint("after-upload");
  } catch (...) {
    std::remove(path.c_str());
    throw;
  }
  chains_[node].Add(std::move(file));
}

}  // namespace millrace
