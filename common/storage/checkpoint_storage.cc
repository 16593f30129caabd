#include "common/storage/checkpoint_storage.h"

#include <filesystem>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/storage/s3_storage.h"

namespace millrace {
namespace {

namespace fs = std::filesystem;

class FolderStorage final : public CheckpointStorage {
 public:
  explicit FolderStorage(std::string folder) : folder_(std::move(folder)) {}

  void Upload(const std::string& local_path, const std::string& name) override {
    MoveDurably(local_path, PathOf(name));
  }

  void Download(const std::string& name, const std::string& local_path) override {
    std::error_code error;
    fs::remove(local_path, error);
    fs::create_hard_link(PathOf(name), local_path, error);
    if (error) fs::copy_file(PathOf(name), local_path, error);
    if (error) Fail(Fault::kExternal, "cannot read the checkpoint file {}: {}", PathOf(name), error.message());
  }

  void Put(const std::string& name, const std::string& content) override {
    WriteFile(PathOf(name) + ".new", content);
    MoveDurably(PathOf(name) + ".new", PathOf(name));
  }

  std::string Get(const std::string& name) override { return ReadFile(PathOf(name)); }

  std::vector<std::string> List() override {
    std::vector<std::string> names;
    if (!fs::exists(folder_)) return names;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
      const bool is_whole = entry.path().extension() != ".new" && entry.path().extension() != ".draft";
      if (is_whole) names.push_back(entry.path().filename());
    }
    return names;
  }

  void Remove(const std::string& name) override { fs::remove(PathOf(name)); }
  void RemoveAll() override { fs::remove_all(folder_); }

 private:
  std::string PathOf(const std::string& name) const { return folder_ + '/' + CheckedFileName(name); }

  const std::string folder_;
};

}  // namespace

const std::string& CheckedFileName(const std::string& name) {
  if (name.empty() || name.starts_with('.') || name.find('/') != std::string::npos) {
    Fail(Fault::kData, "'{}' is not the name of a checkpoint file", name);
  }
  return name;
}

std::unique_ptr<CheckpointStorage> OpenCheckpointStorage(const std::string& location, const StorageSettings& settings) {
  for (const std::string_view scheme : {"s3://", "s3a://", "s3p://"}) {
    if (location.starts_with(scheme)) return OpenS3Storage(location.substr(scheme.size()), settings);
  }
  return std::make_unique<FolderStorage>(LocalPath(location));
}

}  // namespace millrace
