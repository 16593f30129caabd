#include "connectors/filesystem/file_sink.h"

#include <fcntl.h>

#include <filesystem>
#include <set>

#include "common/base/clock.h"
#include "common/base/descriptor.h"
#include "common/base/files.h"
#include "connectors/filesystem/layout.h"

namespace millrace::filesystem {
namespace {

constexpr size_t kWriteBytes = 64 << 10;
constexpr size_t kMostBuffered = 32 << 20;
constexpr int64_t kWritebackBytes = 4 << 20;

std::string PartPrefix(const sdk::Table& table) {
  return fmt::format("part-{}-{}-", table.subtask().job_id, table.subtask().node);
}

}  // namespace

FileSink::FileSink(sdk::Table& table)
    : table_(table),
      rolling_(table.options().WithPrefix("sink.rolling-policy.")),
      root_(RootOf(table)),
      default_name_(table.options().String("partition.default-name")),
      partition_keys_(table.partition_keys()),
      commit_(table),
      publisher_(root_, PartPrefix(table), table.options().String("sink.partition-commit.success-file.name")) {
  const sdk::Options& options = table.options();
  for (const std::string& key : partition_keys_) partition_columns_.emplace_back(table, key);
  if (options.String("sink.partition-commit.success-file.name").find('/') != std::string::npos) {
    throw sdk::InvalidTable("'sink.partition-commit.success-file.name' is a file's name, with no '/'");
  }
  // With one writer for each partition, a checkpoint leaves one file there, and that writer knows when it is complete.
  const bool compacts = options.Boolean("auto-compaction");
  part_size_ = compacts && options.Has("compaction.file-size") ? options.Integer("compaction.file-size")
                                                               : rolling_.Integer("file-size");
  sdk::Traits& traits = table.traits();
  traits.shuffle_by_partition = !partition_keys_.empty() &&
                                (compacts || commit_.enabled() || options.Boolean("sink.shuffle-by-partition.enable"));
  traits.max_parallelism = compacts && partition_keys_.empty() ? 1 : 0;
  traits.summary = root_;
  traits.guarantee = sdk::Guarantee::kExactlyOnce;
  traits.writes_files = traits.supports_overwrite = traits.supports_partitions = true;
}

// What has been staged may be part of a completed checkpoint, and is left for Recover.
FileSink::~FileSink() {
  for (auto& [folder, part] : open_) closed_.push_back(std::move(part));
  for (const Part& part : closed_) {
    if (part.exists && part.staged_size == 0) unlink(part.file.HiddenPath(root_).c_str());
  }
}

void FileSink::Verify() {
  std::error_code missing;
  if (std::filesystem::is_regular_file(root_, missing))
    Fail(Fault::kUser, "{} is a file, and a table is written into a folder", root_);
}

void FileSink::Recover(const std::vector<std::string>& staged) {
  Verify();
  std::filesystem::create_directories(root_);
  std::map<std::string, PartFile> open;
  std::vector<StagedParts> stages;
  for (const std::string& encoded : staged) {
    const StagedParts& stage = stages.emplace_back(StagedParts::Decode(encoded));
    for (const PartFile& part : stage.open) open[part.name] = part;
    for (const PartFile& part : stage.closed) open.erase(part.name);
    for (const std::string& folder : stage.complete_partitions) commit_.waiting().erase(folder);
    commit_.waiting().insert(stage.waiting_partitions.begin(), stage.waiting_partitions.end());
  }
  for (const auto& [name, part] : open) publisher_.PublishCutBack(part);
  for (const StagedParts& stage : stages) publisher_.Publish(stage);
  publisher_.DiscardAttemptsBefore(table_.subtask().attempt);
}

void FileSink::AppendFolder(size_t key, std::string_view value, std::string& folder) const {
  constexpr size_t kLongestName = 255;
  const size_t start = folder.size();
  AppendEscaped(partition_keys_[key], folder);
  folder += '=';
  AppendEscaped(value.empty() ? default_name_ : value, folder);
  if (folder.size() - start > kLongestName) {
    Fail(Fault::kData, "a value of partition column '{}' is too long for the name of a folder", partition_keys_[key]);
  }
  folder += '/';
}

void FileSink::Write(const sdk::Input& rows) {
  now_ = SteadyMillis();
  std::string folder;
  for (size_t begin = 0, end = 0; begin < rows.size(); begin = end) {
    end = rows.size();
    for (const PartitionColumn& column : partition_columns_) end = column.EndOfRun(rows, begin, end);
    folder.clear();
    for (size_t key = 0; key < partition_keys_.size(); ++key)
      AppendFolder(key, partition_columns_[key].Text(rows, begin), folder);
    commit_.NoteWrite(folder);
    WriteRun(folder, rows, begin, end);
  }
  if (buffered_ < kMostBuffered) return;
  for (auto& [name, part] : open_) {
    Drain(part);
    part.buffer.shrink_to_fit();
  }
}

void FileSink::WriteRun(const std::string& folder, const sdk::Input& rows, size_t begin, size_t end) {
  while (begin < end) {
    const auto entry = OpenPart(folder);
    Part& part = entry->second;
    const auto has_room_after = [&](size_t row) {
      return part.file.size + std::ssize(rows.Encoded(begin, row + 1)) < part_size_;
    };
    size_t last = begin;  // The first row that fills the part, or else the run's last.
    for (size_t step = std::bit_floor(end - begin); step > 0; step /= 2) {
      if (last + step < end && has_room_after(last + step - 1)) last += step;
    }
    const size_t next = last + 1;
    Append(part, rows.Encoded(begin, next));
    if (part.file.size >= part_size_) Close(entry);
    begin = next;
  }
}

FileSink::Parts::iterator FileSink::OpenPart(const std::string& folder) {
  const auto [entry, added] = open_.try_emplace(folder);
  if (!added) return entry;
  const sdk::Subtask subtask = table_.subtask();
  // Names sort in the order of writing, which a reader of a changelog depends on.
  entry->second = {.file = {folder, fmt::format("{}{:04}-{}-{:08}", PartPrefix(table_), subtask.attempt, subtask.index,
                                                parts_made_++)},
                   .opened_at = now_};
  Append(entry->second, table_.file_header());
  return entry;
}

void FileSink::Append(Part& part, std::string_view bytes) {
  part.written_at = now_;
  part.file.size += std::ssize(bytes);
  if (part.buffer.size() + bytes.size() >= kWriteBytes) return Drain(part, bytes);
  part.buffer += bytes;
  buffered_ += bytes.size();
}

void FileSink::Drain(Part& part, std::string_view more) {
  const int64_t size = std::ssize(part.buffer) + std::ssize(more);
  if (part.exists && size == 0) return;
  if (!part.exists) std::filesystem::create_directories(root_);
  const std::string path = part.file.HiddenPath(root_);
  const Descriptor file(
      open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC | (part.exists ? 0 : O_CREAT | O_TRUNC), 0666));
  if (!file) FailSystemCall("write", path);
  part.exists = true;
  file.WriteAll(part.buffer, path);
  file.WriteAll(more, path);
  buffered_ -= part.buffer.size();
  part.buffer.clear();
  // The disk starts now, so that a checkpoint has little to wait for.
  const int64_t whole = part.file.size / kWritebackBytes * kWritebackBytes;
  if (whole > part.file.size - size) sync_file_range(file.get(), 0, whole, SYNC_FILE_RANGE_WRITE);
}

void FileSink::Close(Parts::iterator part) {
  Drain(part->second);
  part->second.buffer.shrink_to_fit();
  closed_.push_back(std::move(open_.extract(part).mapped()));
}

// Unless the table asks for longer lives, every checkpoint closes every part, and so shows it.
bool FileSink::MustRoll(const Part& part) const {
  constexpr int64_t kFlinkInterval = 30 * 60'000;
  if (table_.options().Boolean("auto-compaction") ||
      (!rolling_.Has("rollover-interval") && !rolling_.Has("inactivity-interval")))
    return true;
  const auto interval = [&](std::string_view name) {
    return rolling_.Has(name) ? rolling_.Integer(name) : kFlinkInterval;
  };
  return now_ - part.opened_at >= interval("rollover-interval") ||
         now_ - part.written_at >= interval("inactivity-interval");
}

// Those that were written, and the one that the statement names in full, even if it gets no rows.
std::vector<std::string> FileSink::OverwrittenFolders(const StagedParts& staged) const {
  std::set<std::string> folders;
  for (const PartFile& part : staged.closed) folders.insert(part.folder);
  const sdk::Options::Values named = table_.static_partition();
  if (named.size() == partition_keys_.size()) {
    std::string folder;
    for (size_t key = 0; key < partition_keys_.size(); ++key)
      AppendFolder(key, partition_columns_[key].Respell(named.at(partition_keys_[key])), folder);
    folders.insert(folder);
  }
  return {folders.begin(), folders.end()};
}

std::string FileSink::Stage(int64_t /*checkpoint*/, int64_t watermark) {
  now_ = SteadyMillis();
  StagedParts staged{.complete_partitions = commit_.TakeDue(watermark), .waiting_partitions = commit_.waiting()};
  for (auto part = open_.begin(); part != open_.end();) {
    const auto current = part++;
    const bool complete = std::ranges::binary_search(staged.complete_partitions, current->first);
    if (watermark == kEndOfInput || complete || MustRoll(current->second)) Close(current);
  }
  const auto make_durable = [&](Part& part) {
    Drain(part);
    if (part.staged_size != part.file.size) SyncPath(part.file.HiddenPath(root_));
    part.staged_size = part.file.size;
    return part.file;
  };
  for (Part& part : closed_) staged.closed.push_back(make_durable(part));
  for (auto& [folder, part] : open_) staged.open.push_back(make_durable(part));
  if (!closed_.empty() || !open_.empty()) SyncPath(root_);
  closed_.clear();
  if (table_.overwrite()) staged.overwritten = OverwrittenFolders(staged);
  return staged.Encode();
}

void FileSink::Publish(const std::string& staged) { publisher_.Publish(StagedParts::Decode(staged)); }

}  // namespace millrace::filesystem
