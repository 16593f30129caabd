#pragma once

#include <string>
#include <string_view>

// Local files. Each function throws Error(kExternal) with the path and the system's reason.
namespace millrace {

std::string ReadFile(const std::string& path);
// Creates the folders above `path` too.
void WriteFile(const std::string& path, std::string_view content);
// Makes a file's content, or a folder's list of names, survive a power cut.
void SyncPath(const std::string& path);
// Moves `from` to `to`, across file systems too. Afterwards `to` is whole and durable; before, it is absent.
void MoveDurably(const std::string& from, const std::string& to);
// The local path of "file:///x", "file:/x" or "/x". Throws Error(kUser) for any other scheme.
std::string LocalPath(std::string_view uri);

// A fresh folder that only its user can read, removed with its content on destruction.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();
  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

// Makes the folder, for this user alone, and holds it until the process ends. Throws Error(kUser) if another has it.
void ClaimFolder(const std::string& folder);

// SQL must not reach the daemons' data folders, nor /proc, which holds their environment.
void ForbidToSql(const std::string& folder);
// Throws Error(kUser) if `path`, with links resolved, lies in a forbidden folder.
void CheckOpenToSql(const std::string& path);

}  // namespace millrace
