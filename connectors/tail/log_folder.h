#pragma once

#include <sys/stat.h>

#include <functional>
#include <string>
#include <vector>

#include "common/base/descriptor.h"

namespace millrace::tail {

// A regular file as the folder shows it now.
struct Entry {
  std::string name;
  uint64_t inode = 0;
  int64_t size = 0;
  int64_t modified_ns = 0;
  int64_t touched_ns = 0;  // Also by a rename, or by a copy that keeps the original's times.
};

// Within one tick of the clock, "a.log.2" is older than "a.log.1", which is older than "a.log".
bool IsOlder(const Entry& left, const Entry& right);
// Whether the name is an original's, followed by such as ".1" or "-20240131".
bool IsRotated(const std::string& name, const std::function<bool(const std::string&)>& is_original);

// The folder of a table's path, and which of its files the path names.
class LogFolder {
 public:
  // `path` is a folder, or a file whose name may have wildcards.
  explicit LogFolder(const std::string& path);

  const std::string& path() const { return folder_; }
  bool is_whole() const { return pattern_ == "*"; }
  Entry EntryOf(std::string name, const struct stat& status) const;
  // All but hidden and compressed files, each once, those written longest ago first. Throws if there is no folder.
  std::vector<Entry> List() const;
  bool Names(const std::string& name) const;
  bool NamesRotated(const std::string& name) const {
    return IsRotated(name, [this](const std::string& original) { return Names(original); });
  }
  // None if the name no longer leads to that file.
  Descriptor Open(const Entry& entry) const;

 private:
  std::string folder_;
  std::string pattern_;
  uint64_t device_ = 0;
};

// Fewer bytes at the file's end.
std::string ReadAt(const Descriptor& file, int64_t offset, size_t size);

}  // namespace millrace::tail
