#include <filesystem>
#include <set>
#include <utility>

#include "common/base/clock.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "common/values/utf8.h"
#include "connectors/network/text_rows.h"
#include "connectors/sdk/plugin.h"
#include "connectors/tail/followed_logs.h"

namespace millrace {
namespace {

using tail::Log;

// One split for each path, whose position counts lines and holds a bookmark for each file.
class TailSource final : public sdk::Source {
 public:
  explicit TailSource(sdk::Table& table)
      : table_(table),
        text_(table),
        path_column_(table.BindMetadata<std::string_view>("file.path", "STRING NOT NULL")),
        offset_column_(table.BindMetadata<int64_t>("file.offset", "BIGINT NOT NULL")),
        longest_line_(table.options().Integer("max-line-size")) {
    for (const std::string& path : table.options().List("path"))
      paths_.insert(std::filesystem::absolute(LocalPath(path)));
    if (paths_.empty()) throw sdk::InvalidTable("option 'path' is empty");
    if (!text_.HasAsciiLineBreaks()) throw sdk::InvalidTable("option 'charset' must end lines as ASCII does");
    table.traits().summary = Join({paths_.begin(), paths_.end()}, ", ");
    table.traits().discovery_interval = std::chrono::hours(24);  // So that a restore finds paths that were added.
    table.traits().max_parallelism = static_cast<int>(paths_.size());
  }

  void Verify() override {
    for (const std::string& path : paths_) tail::LogFolder(path).List();
  }

  std::vector<sdk::Split> ListSplits(int /*parallelism*/) override {
    const bool from_end = table_.options().String("scan.startup.mode") == "latest";
    std::vector<sdk::Split> splits;
    for (const std::string& path : paths_)
      splits.push_back({path, tail::FollowedLogs(table_, path).FirstBookmarks(from_end)});
    return splits;
  }

  void Open(const sdk::Split& split, const sdk::Position& position) override {
    if (!paths_.contains(split.id)) return;  // The table of a restored job has been edited.
    followed_.emplace(table_, split.id);
    followed_->Restore(position.cursor.empty() ? split.description : position.cursor);
    lines_ = position.offset;
  }

  sdk::Progress Read(const sdk::Split& /*split*/, sdk::Position& position, sdk::Output& out) override {
    if (!followed_) return sdk::Progress::kEnd;
    const int64_t wait_ms = next_scan_ms_ - SteadyMillis();
    if (is_idle_ && !table_.Sleep(std::chrono::milliseconds(wait_ms))) return sdk::Progress::kMore;
    const bool scans = is_idle_ || wait_ms <= 0;
    if (scans) {
      followed_->Scan();
      next_scan_ms_ = SteadyMillis() + table_.options().Integer("poll-interval");
    }
    // The oldest file first, so that lines keep their order across a rotation.
    size_t bytes = 0;
    for (Log& log : followed_->logs()) {
      while (bytes < kChunk && HasNews(log)) bytes += ReadLines(log, out);
    }
    is_idle_ = bytes < kChunk;
    if (scans || bytes > 0) position = {lines_, followed_->Save()};
    return sdk::Progress::kMore;
  }

 private:
  static constexpr size_t kChunk = 256 << 10;

  static bool HasNews(const Log& log) { return !log.is_read_out && log.bookmark.offset < log.entry.size; }

  // Enough for one line at least, unless it is too long.
  std::string ReadChunk(const Log& log) const {
    const size_t left = log.entry.size - log.bookmark.offset;
    for (size_t size = kChunk;; size *= 4) {
      std::string bytes = tail::ReadAt(log.file, log.bookmark.offset, std::min(size, left));
      if (size >= left || size > longest_line_ || bytes.starts_with('\0') || bytes.find('\n') != std::string::npos)
        return bytes;
    }
  }

  // Returns how many bytes it has passed.
  size_t ReadLines(Log& log, sdk::Output& out) {
    tail::Bookmark& bookmark = log.bookmark;
    const std::string chunk = followed_->Open(log) ? ReadChunk(log) : "";
    // The file may have been truncated and written again since the scan.
    if (chunk.empty() || !bookmark.Fits(log.file)) {
      log.is_read_out = true;
      log.entry.modified_ns = 0;
      return 0;
    }
    const std::string path = RepairUtf8(followed_->folder().path() + '/' + bookmark.name);
    const bool ends_file = bookmark.offset + std::ssize(chunk) == log.entry.size && log.is_finished;
    size_t start = 0;
    // A writer that does not append leaves NULs up to its old offset after a truncation.
    while ((start = std::min(chunk.find_first_not_of('\0', start), chunk.size())) < chunk.size()) {
      const size_t line_break = chunk.find('\n', start);
      std::string_view line = std::string_view(chunk).substr(start, line_break - start);
      const bool is_whole = line_break != std::string::npos || ends_file;
      if (!bookmark.skips_line && line.size() > longest_line_) SkipLine(bookmark, path, start);
      if (!is_whole && !bookmark.skips_line) break;
      const int64_t offset = bookmark.offset + static_cast<int64_t>(start);
      start = std::min(start + line.size() + 1, chunk.size());
      if (std::exchange(bookmark.skips_line, !is_whole)) continue;
      if (line.ends_with('\r')) line.remove_suffix(1);
      if (offset == 0 && line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
      ++lines_;
      text_.Add(line, out).Set(path_column_, path).Set(offset_column_, offset);
    }
    bookmark.Advance(std::string_view(chunk).substr(0, start));
    log.is_read_out = start == 0;
    return start;
  }

  void SkipLine(tail::Bookmark& bookmark, const std::string& path, size_t start) const {
    bookmark.skips_line = true;
    table_.Count("tail_lines_too_long", 1);
    table_.Note("lines left out",
                fmt::format("{} has a line longer than 'max-line-size' at byte {}", path, bookmark.offset + start));
  }

  const sdk::Table& table_;
  network::TextRows text_;
  const sdk::Column<std::string_view> path_column_;
  const sdk::Column<int64_t> offset_column_;
  const size_t longest_line_;
  std::set<std::string> paths_;
  std::optional<tail::FollowedLogs> followed_;
  int64_t lines_ = 0;
  int64_t next_scan_ms_ = 0;
  bool is_idle_ = false;
};

}  // namespace

void RegisterTail(sdk::Registry& registry) {
  using sdk::Option;
  registry.AddConnector<TailSource>(
      "tail", "Follows growing log files through rotation. Each line is a row or a message.",
      network::TextRows::WithOptions(
          {Option::List("path", "A folder, or a file whose name may have wildcards. Several are read in parallel.")
               .Required(),
           Option::Enum("scan.startup.mode", {"earliest", "latest"},
                        "Where the files that exist at first are read from.")
               .Default("earliest"),
           Option::Duration("poll-interval", "How often to look at the folder.").Default("100ms").Range(1),
           Option::Duration("rotation-wait",
                            "How long a file that has been rotated must be left alone to count as finished.")
               .Default("30s"),
           Option::Size("max-line-size", "A longer line is left out, and counted.")
               .Default("16mb")
               .Range(1, 64 << 20)}));
}

}  // namespace millrace
