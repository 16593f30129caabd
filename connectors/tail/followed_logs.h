#pragma once

#include <list>
#include <optional>

#include "connectors/sdk/table.h"
#include "connectors/tail/bookmark.h"

namespace millrace::tail {

struct Log {
  Bookmark bookmark;
  Entry entry;  // At the last scan. With no name if the file has been removed, and with no inode after a restore.
  Descriptor file{-1};  // Open while it is being written, so that a removal loses nothing.
  int64_t changed_at_ms = 0;
  bool is_read_out = false;  // Since it last changed, all of its whole lines have been read.
  bool is_finished = false;  // It has been rotated and then left alone, so its last line needs no line break.
};

// Keeps each bookmark with its content while files are renamed, copied, truncated and removed.
class FollowedLogs {
 public:
  FollowedLogs(const sdk::Table& table, const std::string& path);

  // For the files that exist now. Those that are rotated already are at their ends, as all are `from_end`.
  std::string FirstBookmarks(bool from_end) const;
  void Restore(const std::string& bookmarks);
  std::string Save() const;

  // Looks at the folder again.
  void Scan();
  // A log comes before the one that has taken its name.
  std::list<Log>& logs() { return logs_; }
  const LogFolder& folder() const { return folder_; }
  // Returns false if it has moved since the scan.
  bool Open(Log& log) const;

 private:
  using Unclaimed = std::vector<Entry>;

  // Gives the files that no bookmark belongs to.
  Unclaimed Relocate();
  void Adopt(const Unclaimed& unclaimed);
  void Retire();
  bool IsQuiet(const Log& log) const;
  // Each returns whether it has found the log's content.
  bool FindByInode(Log& log, const Entry* listed) const;
  bool FindCopy(Log& log, Unclaimed& unclaimed, bool was_truncated) const;
  // Nothing while it may be a copy whose original is about to be truncated.
  std::optional<Bookmark> FirstBookmark(const Entry& entry, const Descriptor& file);
  void ReportLost(const Log& log, bool was_truncated) const;

  const sdk::Table& table_;
  const std::string path_;
  LogFolder folder_;
  const int64_t rotation_wait_ms_;
  std::list<Log> logs_;
};

}  // namespace millrace::tail
