#include "connectors/filesystem/file_source.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/values/utf8.h"
#include "connectors/cell_text.h"
#include "connectors/filesystem/layout.h"

namespace millrace::filesystem {

namespace {

// Flink names the folder of a DATE by its days since 1970.
bool SetPartitionValue(sdk::Cell cell, sdk::Field field, std::string_view text) {
  constexpr size_t kDigits = 5;  // Fewer could be a year.
  const std::optional<int64_t> days = ParseWholeNumber(text);
  if (field.kind() != sdk::Kind::kDate || !days || text.size() != kDigits) return SetFromText(cell, field, text);
  cell.Set(sdk::Date{*days});
  return true;
}

}  // namespace

FileSource::FileSource(sdk::Table& table)
    : table_(table),
      root_(RootOf(table)),
      partition_keys_(table.partition_keys()),
      path_column_(table.BindMetadata<std::string_view>("file.path", "STRING NOT NULL")),
      name_column_(table.BindMetadata<std::string_view>("file.name", "STRING NOT NULL")),
      size_column_(table.BindMetadata<int64_t>("file.size", "BIGINT NOT NULL")),
      time_column_(table.BindMetadata<sdk::Timestamp>("file.modification-time", "TIMESTAMP_LTZ(3) NOT NULL")) {
  const sdk::Options& options = table.options();
  for (const std::string& key : partition_keys_) partition_columns_.push_back(table.Bind<sdk::Any>(key));
  if (options.Has("source.path.regex-pattern"))
    wanted_.emplace(options.String("source.path.regex-pattern"), Regex::Extent::kWhole);
  sdk::Traits& traits = table.traits();
  traits.summary = root_;
  traits.discovery_interval = options.Duration("source.monitor-interval");
  traits.bounded = !options.Has("source.monitor-interval");
  traits.loads_for_lookup = true;
}

void FileSource::Verify() {
  struct stat status {};
  if (stat(root_.c_str(), &status) != 0) {
    // As in Flink, a partitioned table that has not been written yet is empty.
    if (errno == ENOENT && !partition_keys_.empty()) return;
    const bool has_wildcard = root_.find_first_of("*?") != std::string::npos;
    Fail(Fault::kUser, "cannot read {}: {}{}", root_, std::strerror(errno),
         has_wildcard ? ". A path has no wildcards: name the folder, and choose files with 'source.path.regex-pattern'"
                      : "");
  }
  if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
    Fail(Fault::kUser, "{} is neither a file nor a folder", root_);
}

// A partition column's name may start as a hidden name does.
bool FileSource::IsPartitionFolder(std::string_view name) const {
  const sdk::Options::Values named = PartitionOf(name);
  return !named.empty() && std::ranges::count(partition_keys_, named.begin()->first) > 0;
}

void FileSource::AddFiles(const std::string& path, std::vector<std::pair<uint64_t, uint64_t>>& ancestors,
                          std::vector<sdk::Split>& files) {
  struct stat status {};
  const bool is_link = lstat(path.c_str(), &status) == 0 && S_ISLNK(status.st_mode);
  if ((is_link || status.st_mode == 0) && stat(path.c_str(), &status) != 0) {
    if (errno == ENOENT) return;
    FailSystemCall("read", path);
  }
  if (is_link || S_ISDIR(status.st_mode)) CheckOpenToSql(path);
  if (S_ISREG(status.st_mode) && (!wanted_ || wanted_->Find(RepairUtf8(path)))) {
    files.push_back(
        {path, std::to_string(status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1'000'000), status.st_size});
  }
  const std::pair<uint64_t, uint64_t> identity(status.st_dev, status.st_ino);
  if (!S_ISDIR(status.st_mode) || std::ranges::count(ancestors, identity) > 0) return;
  ancestors.push_back(identity);
  for (const std::string& name : NamesIn(path)) {
    if (!IsHidden(name) || IsPartitionFolder(name)) AddFiles(path + '/' + name, ancestors, files);
  }
  ancestors.pop_back();
}

std::vector<sdk::Split> FileSource::ListSplits(int /*parallelism*/) {
  Verify();
  std::vector<std::pair<uint64_t, uint64_t>> ancestors;
  std::vector<sdk::Split> files;
  AddFiles(root_, ancestors, files);
  // A file is read once, and one that is still empty is being written.
  if (table_.options().Has("source.monitor-interval"))
    std::erase_if(files, [](const sdk::Split& file) { return file.size == 0; });
  return files;
}

void FileSource::Describe(const sdk::Split& file, const sdk::Row& row) {
  const size_t slash = file.id.rfind('/');
  row.Set(path_column_, file.id).Set(name_column_, std::string_view(file.id).substr(slash + 1));
  row.Set(size_column_, file.size).Set(time_column_, {std::stoll(file.description)});
  const sdk::Options::Values partition = PartitionOf(file.id.substr(0, slash));
  for (size_t i = 0; i < partition_keys_.size(); ++i) {
    auto value = partition.find(partition_keys_[i]);
    if (value == partition.end()) {
      value = std::ranges::find_if(
          partition, [&](const auto& other) { return EqualsIgnoreCase(other.first, partition_keys_[i]); });
    }
    if (value == partition.end()) {
      Fail(Fault::kData, "{} lies in no folder named {}=..., so it belongs to no partition", file.id,
           partition_keys_[i]);
    }
    const sdk::Column<sdk::Any>& column = partition_columns_[i];
    if (!column.used() || value->second.empty() || value->second == table_.options().String("partition.default-name"))
      continue;
    if (!SetPartitionValue(row[column], column.field(), value->second)) {
      Fail(Fault::kData, "{}: '{}' does not fit the type of partition column '{}'", file.id, Excerpt(value->second),
           partition_keys_[i]);
    }
  }
}

void FileSource::Open(const sdk::Split& file, const sdk::Position& /*position*/) {
  path_ = file.id;
  CheckOpenToSql(path_);
  const int opened = open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (opened < 0) FailSystemCall("open", path_);
  file_ = Descriptor(opened);
  posix_fadvise(opened, 0, 0, POSIX_FADV_SEQUENTIAL);
}

size_t FileSource::ReadAt(int64_t offset, std::span<char> into) {
  const ssize_t size = TEMP_FAILURE_RETRY(pread(file_.get(), into.data(), into.size(), offset));
  if (size < 0) FailSystemCall("read", path_);
  return size;
}

}  // namespace millrace::filesystem
