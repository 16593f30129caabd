#include "taskmanager/state/disk_store.h"

#include <fcntl.h>
#include <rocksdb/cache.h>
#include <rocksdb/compaction_filter.h>
#include <rocksdb/convenience.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/sst_file_reader.h>
#include <rocksdb/table.h>
#include <unistd.h>

#include <climits>
#include <filesystem>

#include "common/base/error.h"
#include "common/types/values.h"

namespace millrace {
namespace {

void Require(const rocksdb::Status& status, const char* action, Fault if_damaged = Fault::kExternal) {
  if (status.ok()) return;
  Fail(status.IsIOError() ? Fault::kExternal : if_damaged, "cannot {}: {}", action, status.ToString());
}

rocksdb::Options FileOptions(SortedFileWriter::Use use, std::shared_ptr<rocksdb::Cache> cache = nullptr) {
  rocksdb::BlockBasedTableOptions table;
  table.checksum = rocksdb::kXXH3;
  table.no_block_cache = cache == nullptr;
  table.cache_index_and_filter_blocks = cache != nullptr;
  table.block_cache = std::move(cache);
  if (use == SortedFileWriter::Use::kSpill) {
    table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
    table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
    table.partition_filters = true;
  }
  rocksdb::Options options;
  options.compression = rocksdb::kNoCompression;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

rocksdb::ReadOptions ScanOptions() {
  rocksdb::ReadOptions options;
  options.fill_cache = false;
  return options;
}

// Some file systems, tmpfs among them, have no direct writes.
bool AllowsDirectWrites(const std::string& path) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_DIRECT | O_CLOEXEC, 0600);
  return file >= 0 && close(file) == 0;
}

class IteratorCursor final : public DiskCursor {
 public:
  IteratorCursor(std::shared_ptr<const void> source, rocksdb::Iterator* iterator, Fault if_damaged)
      : source_(std::move(source)), iterator_(iterator), if_damaged_(if_damaged) {}

  void ForEach(std::string_view prefix, const std::function<void(std::string_view, std::string_view)>& visit) override {
    for (iterator_->Seek(prefix); iterator_->Valid() && iterator_->key().starts_with(prefix); iterator_->Next()) {
      visit(iterator_->key().ToStringView(), iterator_->value().ToStringView());
    }
    Require(iterator_->status(), "read state", if_damaged_);
  }

 private:
  std::shared_ptr<const void> source_;
  std::unique_ptr<rocksdb::Iterator> iterator_;
  Fault if_damaged_;
};

class DeadlineFilter final : public rocksdb::CompactionFilter {
 public:
  explicit DeadlineFilter(std::function<int64_t()> clock) : clock_(std::move(clock)) {}
  const char* Name() const override { return "millrace.deadline"; }
  bool Filter(int, const rocksdb::Slice&, const rocksdb::Slice& value, std::string*, bool*) const override {
    return Load<int64_t>(value.data()) < clock_();
  }

 private:
  std::function<int64_t()> clock_;
};

}  // namespace

std::unique_ptr<DiskCursor> ReadSortedFile(const std::string& path) {
  // The reader's iterators refer to its options.
  struct Source {
    rocksdb::ReadOptions options = ScanOptions();
    rocksdb::SstFileReader reader{FileOptions(SortedFileWriter::Use::kSnapshot)};
  };
  const auto source = std::make_shared<Source>();
  Require(source->reader.Open(path), "read state", Fault::kData);
  return std::make_unique<IteratorCursor>(source, source->reader.NewIterator(source->options), Fault::kData);
}

struct SortedFileWriter::Impl : rocksdb::SstFileWriter {
  using SstFileWriter::SstFileWriter;
};

SortedFileWriter::SortedFileWriter(const std::string& path, Use use) {
  rocksdb::EnvOptions writing;
  writing.allow_fallocate = false;
  writing.use_mmap_writes = false;
  // A snapshot is seldom read again, and filling the page cache would cost more than all the rest.
  writing.use_direct_writes = use == Use::kSnapshot && AllowsDirectWrites(path);
  impl_ = std::make_unique<Impl>(writing, FileOptions(use), nullptr, false);
  Require(impl_->Open(path), "write state");
}

SortedFileWriter::~SortedFileWriter() = default;

void SortedFileWriter::Put(std::string_view key, std::string_view value) {
  Require(impl_->Put(key, value), "write state");
}

void SortedFileWriter::Delete(std::string_view key) { Require(impl_->Delete(key), "write state"); }

size_t SortedFileWriter::Finish() {
  Require(impl_->Finish(), "write state");
  return impl_->FileSize();
}

struct SpillStore::Impl {
  Impl(std::string path, std::function<int64_t()> clock) : folder(std::move(path)), filter(std::move(clock)) {}

  std::string folder;
  DeadlineFilter filter;
  std::unique_ptr<rocksdb::DB> db;
  std::atomic<uint64_t> paths = 0;
};

SpillStore::SpillStore(std::string folder, size_t cache_size, std::function<int64_t()> clock)
    : impl_(std::make_unique<Impl>(std::move(folder), std::move(clock))) {
  std::error_code ignored;  // Opening says what is wrong.
  std::filesystem::remove_all(impl_->folder, ignored);
  std::filesystem::create_directories(impl_->folder, ignored);
  rocksdb::Options options =
      FileOptions(SortedFileWriter::Use::kSpill, rocksdb::NewLRUCache(cache_size, 2, false, 0.9));
  options.create_if_missing = true;
  options.compaction_filter = &impl_->filter;
  // Runs of about one size merge, so a key is rewritten only a few times. Bloom filters pass over the other runs.
  options.compaction_style = rocksdb::kCompactionStyleUniversal;
  options.compaction_options_universal.min_merge_width = 8;
  options.compaction_options_universal.size_ratio = 20;
  options.compaction_options_universal.max_size_amplification_percent = 400;
  options.level0_file_num_compaction_trigger = 32;
  options.level0_slowdown_writes_trigger = options.level0_stop_writes_trigger = INT_MAX;
  options.target_file_size_base = uint64_t{1} << 30;
  options.max_open_files = 256;
  options.write_buffer_size = 1 << 20;
  options.allow_fallocate = false;
  options.avoid_flush_during_shutdown = true;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.info_log_level = rocksdb::ERROR_LEVEL;
  rocksdb::DB* db = nullptr;
  Require(rocksdb::DB::Open(options, impl_->folder, &db), "open the store for state beyond memory");
  impl_->db.reset(db);
}

SpillStore::~SpillStore() {
  impl_->db.reset();
  std::error_code ignored;
  std::filesystem::remove_all(impl_->folder, ignored);
}

std::string SpillStore::NewPath() { return fmt::format("{}/pending-{}", impl_->folder, ++impl_->paths); }

void SpillStore::Ingest(const std::string& path) {
  rocksdb::IngestExternalFileOptions options;
  options.move_files = true;
  options.write_global_seqno = false;
  Require(impl_->db->IngestExternalFile({path}, options), "move state to disk");
}

void SpillStore::Get(std::span<const std::string> keys, const std::function<void(std::string_view)>& found) {
  // Values pin their blocks, so they are read a few at a time.
  constexpr size_t kAtOnce = 32;
  for (size_t begin = 0; begin < keys.size(); begin += kAtOnce) {
    const size_t count = std::min(kAtOnce, keys.size() - begin);
    rocksdb::Slice wanted[kAtOnce];
    rocksdb::PinnableSlice values[kAtOnce];
    rocksdb::Status statuses[kAtOnce];
    std::copy_n(keys.data() + begin, count, wanted);
    impl_->db->MultiGet({}, impl_->db->DefaultColumnFamily(), count, wanted, values, statuses, true);
    for (size_t i = 0; i < count; ++i) {
      if (statuses[i].IsNotFound()) continue;
      Require(statuses[i], "read state from disk");
      found(values[i].ToStringView());
    }
  }
}

std::unique_ptr<DiskCursor> SpillStore::NewCursor() {
  return std::make_unique<IteratorCursor>(shared_from_this(), impl_->db->NewIterator(ScanOptions()), Fault::kExternal);
}

size_t SpillStore::SizeOf(std::string_view begin, std::string_view end) const {
  const rocksdb::Range range(begin, end);
  uint64_t size = 0;
  Require(impl_->db->GetApproximateSizes(&range, 1, &size), "measure state on disk");
  return size;
}

// A failure only leaves bytes that nothing reads.
void SpillStore::Discard(std::string_view begin, std::string_view end) noexcept {
  rocksdb::DB* db = impl_->db.get();
  const rocksdb::Slice from(begin);
  const rocksdb::Slice to(end);
  rocksdb::DeleteFilesInRange(db, db->DefaultColumnFamily(), &from, &to, false).PermitUncheckedError();
  rocksdb::WriteOptions writing;
  writing.disableWAL = true;
  db->DeleteRange(writing, db->DefaultColumnFamily(), from, to).PermitUncheckedError();
  rocksdb::FlushOptions flushing;
  flushing.wait = false;
  flushing.allow_write_stall = true;
  db->Flush(flushing).PermitUncheckedError();
}

}  // namespace millrace
