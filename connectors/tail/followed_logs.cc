#include "connectors/tail/followed_logs.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "common/base/clock.h"
#include "connectors/sdk/roles.h"

namespace millrace::tail {
namespace {

std::string StemOf(const std::string& name) { return name.substr(0, name.rfind('.')); }

// Whether `name` is such as "app.log.1" or "app-2024.log" for "app.log".
bool IsNamedAfter(const std::string& name, const std::string& original) {
  return name.size() > original.size() && name.starts_with(StemOf(original));
}

void Update(Log& log, Entry entry) {
  if (entry.size != log.entry.size || entry.modified_ns != log.entry.modified_ns) {
    log.changed_at_ms = SteadyMillis();
    log.is_read_out = log.is_finished = false;
  }
  log.entry = std::move(entry);
}

// The end of the last whole line, or else the file's, where that line is then left out.
void JumpToEnd(Bookmark& bookmark, const Descriptor& file, int64_t size, bool keeps_partial_line) {
  const int64_t start = std::max<int64_t>(size - (1 << 20), 0);
  const size_t line_break = keeps_partial_line ? ReadAt(file, start, size - start).rfind('\n') : std::string::npos;
  const bool finds_line = line_break != std::string::npos || (keeps_partial_line && start == 0);
  bookmark.JumpTo(file, finds_line ? start + static_cast<int64_t>(line_break + 1) : size);
  bookmark.skips_line = bookmark.offset > 0 && !bookmark.last_bytes.ends_with('\n');
}

}  // namespace

FollowedLogs::FollowedLogs(const sdk::Table& table, const std::string& path)
    : table_(table), path_(path), folder_(path), rotation_wait_ms_(table.options().Integer("rotation-wait")) {}

std::string FollowedLogs::FirstBookmarks(bool from_end) const {
  std::vector<std::string> bookmarks = {folder_.is_whole() ? "folder" : "file"};
  for (const Entry& entry : folder_.List()) {
    const bool is_named = folder_.Names(entry.name);
    if (is_named ? !from_end : !folder_.NamesRotated(entry.name)) continue;
    Bookmark bookmark{.name = entry.name, .inode = entry.inode, .is_complete = !is_named};
    if (const Descriptor file = folder_.Open(entry)) JumpToEnd(bookmark, file, entry.size, is_named);
    if (bookmark.offset > 0) bookmarks.push_back(bookmark.Encode());
  }
  return sdk::Pack(bookmarks);
}

void FollowedLogs::Restore(const std::string& bookmarks) {
  const std::vector<std::string> parts = sdk::Unpack(bookmarks);
  // A folder that is missing now must be waited for, and not taken for a file.
  if (parts.at(0) == "folder" && !folder_.is_whole()) FailSystemCall("list", path_, ENOENT);
  for (size_t i = 1; i < parts.size(); ++i) logs_.push_back({Bookmark::Decode(parts[i])});
}

std::string FollowedLogs::Save() const {
  std::vector<std::string> bookmarks = {folder_.is_whole() ? "folder" : "file"};
  for (const Log& log : logs_) bookmarks.push_back(log.bookmark.Encode());
  return sdk::Pack(bookmarks);
}

bool FollowedLogs::Open(Log& log) const {
  if (!log.file) log.file = folder_.Open(log.entry);
  return static_cast<bool>(log.file);
}

bool FollowedLogs::IsQuiet(const Log& log) const { return SteadyMillis() - log.changed_at_ms >= rotation_wait_ms_; }

bool FollowedLogs::FindByInode(Log& log, const Entry* listed) const {
  if (struct stat status{}; log.file && fstat(log.file.get(), &status) == 0) {
    Update(log, folder_.EntryOf(listed != nullptr ? listed->name : "", status));
    return log.is_read_out || log.bookmark.Fits(log.file);
  }
  if (listed == nullptr) return false;
  // Where nothing has been read, only the name tells the file from another that has got its inode.
  if (log.bookmark.offset == 0 && !listed->name.starts_with(StemOf(log.bookmark.name))) return false;
  const bool is_unchanged = listed->size == log.entry.size && listed->modified_ns == log.entry.modified_ns;
  if (!is_unchanged) {
    const Descriptor file = folder_.Open(*listed);
    if (!file) return true;  // It is being renamed, and the next scan will tell.
    if (!log.bookmark.Fits(file)) return false;
  }
  Update(log, *listed);
  return true;
}

bool FollowedLogs::FindCopy(Log& log, Unclaimed& unclaimed, bool was_truncated) const {
  Bookmark& bookmark = log.bookmark;
  for (auto entry = unclaimed.rbegin(); bookmark.offset > 0 && entry != unclaimed.rend(); ++entry) {
    // Another log may start with the same lines, so the name must fit too. A restored job may see other inodes.
    const bool is_remounted = log.entry.inode == 0 && !was_truncated && entry->name == bookmark.name;
    if (!IsNamedAfter(entry->name, bookmark.name) && !is_remounted) continue;
    Descriptor file = folder_.Open(*entry);
    if (!file) continue;
    if (!bookmark.Fits(file)) {
      if (!was_truncated || !bookmark.FitsEarlierCopy(file, entry->size)) continue;
      JumpToEnd(bookmark, file, entry->size, false);
    }
    bookmark.inode = entry->inode;
    log.file = std::move(file);
    log.entry = {};
    Update(log, *entry);
    unclaimed.erase(std::next(entry).base());
    return true;
  }
  return false;
}

std::optional<Bookmark> FollowedLogs::FirstBookmark(const Entry& entry, const Descriptor& file) {
  // A shorter file may repeat another's start by chance, as with a header or a greeting.
  constexpr int64_t kShortestCopy = 256;
  Bookmark bookmark{entry.name, entry.inode};
  for (Log& log : logs_) {
    if (log.entry.name.empty() || !IsNamedAfter(entry.name, log.entry.name)) continue;
    // An original that has just been truncated is matched with its copy by the next scan.
    if (!Open(log) || !log.bookmark.Fits(log.file)) return std::nullopt;
    if (!RepeatsStartOf(file, entry.size, log.file)) continue;
    if (WallMillis() - entry.touched_ns / 1'000'000 < rotation_wait_ms_) return std::nullopt;
    const bool is_its_rotation = IsRotated(entry.name, [&](const std::string& name) { return name == log.entry.name; });
    if (is_its_rotation && entry.size >= kShortestCopy) JumpToEnd(bookmark, file, entry.size, false);
  }
  return bookmark;
}

void FollowedLogs::ReportLost(const Log& log, bool was_truncated) const {
  const bool was_restored = log.entry.inode == 0;
  if (was_truncated && !was_restored) table_.Count("tail_truncations", 1);
  if (was_restored ? log.bookmark.is_complete : log.entry.size <= log.bookmark.offset || was_truncated) return;
  table_.Count("tail_files_lost", 1);
  table_.Note("lost file", fmt::format("{}/{} was removed or overwritten; whatever followed its byte {} was not read",
                                       folder_.path(), log.bookmark.name, log.bookmark.offset));
}

void FollowedLogs::Scan() {
  // The path may have become a folder.
  if (logs_.empty() && !folder_.is_whole()) folder_ = LogFolder(path_);
  Adopt(Relocate());
  logs_.sort([](const Log& left, const Log& right) { return IsOlder(left.entry, right.entry); });
  Retire();
}

FollowedLogs::Unclaimed FollowedLogs::Relocate() {
  Unclaimed unclaimed = folder_.List();
  std::unordered_map<uint64_t, Entry> listed;
  for (const Entry& entry : unclaimed) listed.emplace(entry.inode, entry);

  // With whether the inode is still there.
  std::vector<std::pair<std::list<Log>::iterator, bool>> missing;
  for (auto log = logs_.begin(); log != logs_.end(); ++log) {
    const auto entry = listed.find(log->bookmark.inode);
    if (!FindByInode(*log, entry == listed.end() ? nullptr : &entry->second)) {
      missing.emplace_back(log, entry != listed.end());
    } else if (entry != listed.end()) {
      listed.erase(entry);
    }
  }
  // A copy, or a file that was renamed during the listing, may have appeared only since.
  if (!missing.empty()) unclaimed = folder_.List();
  std::unordered_set<uint64_t> claimed;
  for (const Log& log : logs_) claimed.insert(log.bookmark.inode);
  for (const auto& [log, was_truncated] : missing) claimed.erase(log->bookmark.inode);
  std::erase_if(unclaimed, [&](const Entry& entry) { return claimed.contains(entry.inode); });

  for (const auto& [log, was_truncated] : missing) {
    const auto late = std::ranges::find(unclaimed, log->bookmark.inode, &Entry::inode);
    if (!was_truncated && late != unclaimed.end() && FindByInode(*log, &*late)) {
      unclaimed.erase(late);
    } else if (!FindCopy(*log, unclaimed, was_truncated)) {
      ReportLost(*log, was_truncated);
      logs_.erase(log);
    }
  }
  return unclaimed;
}

void FollowedLogs::Adopt(const Unclaimed& unclaimed) {
  // Originals come first, since their copies are known by them.
  std::vector<const Entry*> fresh;
  for (const Entry& entry : unclaimed) {
    if (entry.size > 0 && (folder_.Names(entry.name) || folder_.NamesRotated(entry.name))) fresh.push_back(&entry);
  }
  std::ranges::stable_sort(fresh, {}, [](const Entry* entry) { return entry->name.size(); });
  for (const Entry* entry : fresh) {
    const Descriptor file = folder_.Open(*entry);
    if (const auto bookmark = file ? FirstBookmark(*entry, file) : std::nullopt)
      Update(logs_.emplace_back(Log{*bookmark}), *entry);
  }
}

void FollowedLogs::Retire() {
  constexpr size_t kMostOpenFiles = 256;
  std::unordered_set<std::string> names;
  for (const Log& log : logs_) names.insert(log.entry.name);
  size_t open_files = 0;
  for (auto log = logs_.rbegin(); log != logs_.rend(); ++log) {
    const std::string& name = log->entry.name;
    if (!log->is_finished && IsQuiet(*log)) {
      log->is_finished = name != log->bookmark.name || !folder_.Names(name) ||
                         IsRotated(name, [&](const std::string& original) { return names.contains(original); });
      log->is_read_out &= !log->is_finished;
    }
    const bool is_done = log->bookmark.offset >= log->entry.size;
    if (!is_done && log->is_read_out && IsQuiet(*log)) {
      table_.Note("unfinished line", fmt::format("{}/{} has waited for a line break after its byte {}", folder_.path(),
                                                 name, log->bookmark.offset));
    }
    log->bookmark.is_complete = log->is_finished && is_done;
    const bool is_spare = !name.empty() && log->file && ++open_files > kMostOpenFiles;
    if ((is_done && IsQuiet(*log)) || is_spare) log->file = Descriptor();
  }
}

}  // namespace millrace::tail
