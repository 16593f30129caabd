#include "connectors/filesystem/staged_parts.h"

#include <fcntl.h>
#include <sys/sendfile.h>

#include <filesystem>
#include <set>

#include "common/base/descriptor.h"
#include "common/base/files.h"
#include "connectors/filesystem/layout.h"
#include "connectors/sdk/roles.h"

namespace millrace::filesystem {

std::string StagedParts::Encode() const {
  std::vector<std::string> entries;
  const auto add = [&](const char* kind, const PartFile& part) {
    entries.push_back(sdk::Pack({kind, part.folder, part.name, std::to_string(part.size)}));
  };
  for (const PartFile& part : closed) add("closed", part);
  for (const PartFile& part : open) add("open", part);
  for (const std::string& folder : complete_partitions) add("complete", {folder});
  for (const auto& [folder, time] : waiting_partitions) add("waiting", {folder, "", time});
  for (const std::string& folder : overwritten) add("overwritten", {folder});
  return sdk::Pack(entries);
}

StagedParts StagedParts::Decode(const std::string& encoded) {
  StagedParts staged;
  for (const std::string& entry : sdk::Unpack(encoded)) {
    const std::vector<std::string> fields = sdk::Unpack(entry);
    const std::string& kind = fields.at(0);
    const PartFile part{fields.at(1), fields.at(2), std::stoll(fields.at(3))};
    if (kind == "closed") staged.closed.push_back(part);
    if (kind == "open") staged.open.push_back(part);
    if (kind == "complete") staged.complete_partitions.push_back(part.folder);
    if (kind == "waiting") staged.waiting_partitions[part.folder] = part.size;
    if (kind == "overwritten") staged.overwritten.push_back(part.folder);
  }
  return staged;
}

void Publisher::Show(const std::string& hidden, const PartFile& part) const {
  CheckOpenToSql(root_ + '/' + part.folder);
  std::filesystem::create_directories(root_ + '/' + part.folder);
  if (rename(hidden.c_str(), part.VisiblePath(root_).c_str()) != 0 && errno != ENOENT) FailSystemCall("move", hidden);
}

void Publisher::Publish(const StagedParts& staged) const {
  std::set<std::string> changed;
  for (const PartFile& part : staged.closed) {
    const std::string hidden = part.HiddenPath(root_);
    if (access(hidden.c_str(), F_OK) != 0 && errno == ENOENT) continue;
    Show(hidden, part);
    changed.insert("");
    for (size_t slash = 0; (slash = part.folder.find('/', slash + 1)) != std::string::npos;)
      changed.insert(part.folder.substr(0, slash));
  }
  for (const std::string& folder : changed) SyncPath(root_ + '/' + folder);
  for (const std::string& folder : staged.overwritten) Clear(root_ + '/' + folder);
  for (const std::string& folder : staged.complete_partitions) {
    WriteFile(root_ + '/' + folder + success_file_, "");
    SyncPath(root_ + '/' + folder);
  }
}

void Publisher::Clear(const std::string& folder) const {
  std::filesystem::create_directories(folder);
  for (const std::string& name : NamesIn(folder)) {
    if (IsHidden(name) || name.starts_with(own_prefix_)) continue;
    const std::string path = folder + name;
    if (std::filesystem::is_directory(std::filesystem::symlink_status(path))) {
      CheckOpenToSql(path);
      Clear(path + '/');
      rmdir(path.c_str());
    } else if (unlink(path.c_str()) != 0 && errno != ENOENT) {
      FailSystemCall("remove", path);
    }
  }
  // Another subtask may have removed the folder by now.
  if (const Descriptor cleared(open(folder.c_str(), O_RDONLY | O_CLOEXEC)); cleared) fsync(cleared.get());
}

// A worker that was cut off may still be appending, so the part is copied and not truncated.
void Publisher::PublishCutBack(const PartFile& part) const {
  const std::string hidden = part.HiddenPath(root_);
  if (access(part.VisiblePath(root_).c_str(), F_OK) == 0) return;
  const Descriptor source(open(hidden.c_str(), O_RDONLY | O_CLOEXEC));
  if (!source && errno == ENOENT) return;
  if (!source) FailSystemCall("open", hidden);
  const std::string draft = hidden + ".cut";
  const Descriptor copy(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!copy) FailSystemCall("create", draft);
  for (off_t copied = 0; copied < part.size;) {
    const ssize_t size = sendfile(copy.get(), source.get(), &copied, part.size - copied);
    if (size < 0) FailSystemCall("copy", hidden);
    if (size == 0) Fail(Fault::kData, "{} is shorter than it was at the checkpoint", hidden);
  }
  if (fsync(copy.get()) != 0) FailSystemCall("sync", draft);
  Show(draft, part);
  SyncPath(root_ + '/' + part.folder);
  unlink(hidden.c_str());
}

void Publisher::DiscardAttemptsBefore(int attempt) const {
  const std::string prefix = '.' + own_prefix_;
  for (const std::string& name : NamesIn(root_)) {
    if (name.starts_with(prefix) && std::atoi(name.c_str() + prefix.size()) < attempt)
      unlink((root_ + '/' + name).c_str());
  }
}

}  // namespace millrace::filesystem
