#include "common/base/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <mutex>
#include <vector>

#include "common/base/error.h"

namespace millrace {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void FailOn(const char* action, const std::string& path, int code = errno) {
  Fail(Fault::kExternal, "cannot {} {}: {}", action, path, std::strerror(code));
}

class OpenFile {
 public:
  OpenFile(const std::string& path, int flags) : descriptor_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {
    if (descriptor_ < 0) FailOn("open", path);
  }
  OpenFile(const OpenFile&) = delete;
  ~OpenFile() { close(descriptor_); }
  int get() const { return descriptor_; }

 private:
  int descriptor_;
};

void CreateFoldersAbove(const std::string& path) {
  const fs::path folder = fs::absolute(path).parent_path();
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) FailOn("create", folder, error.value());
}

fs::path Resolved(const std::string& path) {
  std::error_code unreadable;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(path), unreadable);
  return (unreadable ? fs::absolute(path) : resolved).lexically_normal() / "";
}

std::mutex forbidden_mutex;
std::vector<std::string> forbidden_folders = {"/proc/"};

}  // namespace

std::string ReadFile(const std::string& path) {
  const OpenFile file(path, O_RDONLY);
  std::string content;
  char block[1 << 16];
  while (const ssize_t size = read(file.get(), block, sizeof block)) {
    if (size < 0 && errno != EINTR) FailOn("read", path);
    if (size > 0) content.append(block, size);
  }
  return content;
}

void WriteFile(const std::string& path, std::string_view content) {
  CreateFoldersAbove(path);
  const OpenFile file(path, O_WRONLY | O_CREAT | O_TRUNC);
  while (!content.empty()) {
    const ssize_t size = write(file.get(), content.data(), content.size());
    if (size < 0 && errno != EINTR) FailOn("write", path);
    if (size > 0) content.remove_prefix(size);
  }
}

void SyncPath(const std::string& path) {
  if (fsync(OpenFile(path, O_RDONLY).get()) != 0) FailOn("sync", path);
}

void MoveDurably(const std::string& from, const std::string& to) {
  CreateFoldersAbove(to);
  const std::string draft = to + ".draft";
  if (rename(from.c_str(), draft.c_str()) != 0) {
    if (errno != EXDEV) FailOn("move", from);
    std::error_code error;
    if (!fs::copy_file(from, draft, fs::copy_options::overwrite_existing, error)) FailOn("write", draft, error.value());
    unlink(from.c_str());
  }
  SyncPath(draft);
  if (rename(draft.c_str(), to.c_str()) != 0) FailOn("move", draft);
  SyncPath(fs::absolute(to).parent_path());
}

std::string LocalPath(std::string_view uri) {
  if (uri.starts_with("file://")) return std::string(uri.substr(7));
  if (uri.starts_with("file:/")) return std::string(uri.substr(5));
  if (const size_t end = uri.find("://"); end != std::string_view::npos && uri.find('/') > end) {
    Fail(Fault::kUser, "the scheme '{}' of '{}' is not supported; use a local path or file://", uri.substr(0, end),
         uri);
  }
  return std::string(uri);
}

TemporaryFolder::TemporaryFolder() : path_(fs::temp_directory_path() / "millrace-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) FailOn("create", path_);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void ClaimFolder(const std::string& folder) {
  if (!fs::exists(folder)) {
    CreateFoldersAbove(folder + "/.");
    fs::permissions(folder, fs::perms::owner_all);
  }
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) FailOn("open", folder);
  if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(descriptor);
    Fail(Fault::kUser, "the data folder {} is in use by another Millrace process", folder);
  }
}

void ForbidToSql(const std::string& folder) {
  const std::lock_guard lock(forbidden_mutex);
  forbidden_folders.push_back(Resolved(folder));
}

void CheckOpenToSql(const std::string& path) {
  const std::string resolved = Resolved(path);
  const std::lock_guard lock(forbidden_mutex);
  if (std::ranges::any_of(forbidden_folders, [&](const std::string& folder) { return resolved.starts_with(folder); })) {
    Fail(Fault::kUser, "'{}' is closed to SQL: it belongs to Millrace's own data or processes", path);
  }
}

}  // namespace millrace
