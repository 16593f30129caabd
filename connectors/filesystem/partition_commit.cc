#include "connectors/filesystem/partition_commit.h"

#include <absl/strings/str_replace.h>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/temporal.h"
#include "connectors/filesystem/layout.h"

namespace millrace::filesystem {

PartitionCommit::PartitionCommit(const sdk::Table& table) {
  const sdk::Options options = table.options().WithPrefix("sink.partition-commit.");
  const sdk::Options extractor = table.options().WithPrefix("partition.time-extractor.");
  const std::vector<std::string> keys = table.partition_keys();
  for (const std::string& kind : Split(options.String("policy.kind"), ',')) {
    if (Trim(kind).empty()) continue;
    if (!EqualsIgnoreCase(Trim(kind), "success-file")) {
      Fail(Fault::kUser, "'sink.partition-commit.policy.kind' can only be 'success-file', not '{}'", Excerpt(kind));
    }
    enabled_ = !keys.empty();
  }
  by_watermark_ = options.String("trigger") == "partition-time";
  delay_ = options.Integer("delay");
  zone_ = TimeZone::Named(options.String("watermark-time-zone"));
  pattern_ = extractor.Has("timestamp-pattern") || keys.empty() ? extractor.String("timestamp-pattern") : '$' + keys[0];
  if (extractor.Has("timestamp-formatter"))
    formatter_.emplace(extractor.String("timestamp-formatter"), TimePattern::Dialect::kStrict);
}

int64_t PartitionCommit::TimeOf(const std::string& folder) {
  std::vector<std::pair<std::string, std::string>> values;
  for (const auto& [column, value] : PartitionOf(folder)) values.emplace_back('$' + column, value);
  const std::string text = absl::StrReplaceAll(pattern_, values);
  ParsedTimestamp time{};
  if (!(formatter_ ? formatter_->Parse(text, time) : ParseTimestamp(text, time))) {
    Fail(Fault::kData,
         "'{}', of partition {}, is no time. Set 'partition.time-extractor.timestamp-pattern' or "
         "'partition.time-extractor.timestamp-formatter'",
         Excerpt(text), folder);
  }
  return zone_.ToInstant(MillisOf(time.wall_clock));
}

void PartitionCommit::NoteWrite(const std::string& folder) {
  if (enabled_ && !waiting_.contains(folder)) waiting_.emplace(folder, by_watermark_ ? TimeOf(folder) : WallMillis());
}

std::vector<std::string> PartitionCommit::TakeDue(int64_t watermark) {
  const int64_t now = by_watermark_ ? watermark : WallMillis() + 1;
  std::vector<std::string> due;
  for (const auto& [folder, time] : waiting_) {
    if (watermark == kEndOfTime || (now > time && now - time > delay_)) due.push_back(folder);
  }
  for (const std::string& folder : due) waiting_.erase(folder);
  return due;
}

}  // namespace millrace::filesystem
