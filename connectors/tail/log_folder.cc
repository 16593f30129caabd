#include "connectors/tail/log_folder.h"

#include <fcntl.h>
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "common/base/files.h"

namespace millrace::tail {
namespace {

bool IsCompressed(std::string_view name) {
  constexpr std::string_view kEndings[] = {".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip", ".Z"};
  return std::ranges::any_of(kEndings, [&](std::string_view ending) { return name.ends_with(ending); });
}

}  // namespace

LogFolder::LogFolder(const std::string& path) : folder_(path), pattern_("*") {
  if (std::error_code ignored; !std::filesystem::is_directory(path, ignored) || path.ends_with('/')) {
    folder_ = std::filesystem::path(path).parent_path();
    if (!path.ends_with('/')) pattern_ = std::filesystem::path(path).filename();
  }
  if (struct stat status{}; stat(folder_.c_str(), &status) == 0) device_ = status.st_dev;
}

Entry LogFolder::EntryOf(std::string name, const struct stat& status) const {
  const auto nanos = [](timespec time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; };
  // Devices have other numbers on another host, so only those that links lead to are told apart.
  const uint64_t device = status.st_dev == device_ ? 0 : status.st_dev << 40;
  return {std::move(name), status.st_ino ^ device, status.st_size, nanos(status.st_mtim), nanos(status.st_ctim)};
}

bool LogFolder::Names(const std::string& name) const {
  return name == pattern_ || fnmatch(pattern_.c_str(), name.c_str(), 0) == 0;
}

bool IsOlder(const Entry& left, const Entry& right) {
  return std::tie(left.modified_ns, right.name) < std::tie(right.modified_ns, left.name);
}

bool IsRotated(const std::string& name, const std::function<bool(const std::string&)>& is_original) {
  for (size_t mark = 0; (mark = name.find_first_of(".-_", mark + 1)) != std::string::npos;) {
    const bool is_suffix =
        mark + 1 < name.size() && name.find_first_not_of("0123456789.-_T", mark) == std::string::npos;
    if (is_suffix && is_original(name.substr(0, mark))) return true;
  }
  return false;
}

std::vector<Entry> LogFolder::List() const {
  CheckOpenToSql(folder_);
  std::error_code error;
  std::map<uint64_t, Entry> by_inode;
  for (std::filesystem::directory_iterator next(folder_, error); !error && next != end(next); next.increment(error)) {
    const std::string name = next->path().filename();
    struct stat status {};
    if ((name.starts_with('.') && !pattern_.starts_with('.')) || IsCompressed(name) ||
        stat(next->path().c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
      continue;
    }
    // Of a file and a link to it, one name stands for both.
    const Entry entry = EntryOf(name, status);
    const auto [known, is_new] = by_inode.try_emplace(entry.inode, entry);
    if (!is_new && std::pair(Names(name), name) > std::pair(Names(known->second.name), known->second.name))
      known->second.name = name;
  }
  if (error) FailSystemCall("list", folder_, error.value());
  std::vector<Entry> entries;
  for (auto& [inode, entry] : by_inode) entries.push_back(std::move(entry));
  std::ranges::sort(entries, IsOlder);
  return entries;
}

Descriptor LogFolder::Open(const Entry& entry) const {
  const std::string path = folder_ + '/' + entry.name;
  CheckOpenToSql(path);
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file && errno != ENOENT) FailSystemCall("open", path);
  struct stat status {};
  return file && fstat(file.get(), &status) == 0 && EntryOf("", status).inode == entry.inode ? std::move(file)
                                                                                             : Descriptor();
}

std::string ReadAt(const Descriptor& file, int64_t offset, size_t size) {
  std::string bytes(size, '\0');
  const ssize_t count = TEMP_FAILURE_RETRY(pread(file.get(), bytes.data(), size, offset));
  if (count < 0) FailSystemCall("read", "a log file");
  bytes.resize(count);
  return bytes;
}

}  // namespace millrace::tail
